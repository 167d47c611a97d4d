"""The HTTP client: keep-alive, compression, proxies and TLS."""

import gzip
import json
import ssl
import sys
import time
import urllib.request
import zlib
from datetime import datetime

import pytest

from providers._kit import Request, Transient
from providers._lib.http_client import proxies, session, tls
from providers._lib.util.deadline import Deadline
from tests.support import fake_proxy, fake_server, services

SUCCESS_HANDLER = services.make_handler("doubao")


@pytest.fixture
def root_ca():
    tls._create_context.cache_clear()
    return pytest.importorskip("trustme").CA()


def start_tls_provider(env, root_ca, name="127.0.0.1", is_trusted=True):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    root_ca.issue_cert(name).configure_cert(context)
    server = env.start_fake_server(SUCCESS_HANDLER, tls=context)
    env.configure_provider("doubao", apiKey=services.KEY, baseUrl=server.url)
    root_ca.cert_pem.write_to_path(env.home / "ca.pem")
    env.update_config(caFile="ca.pem" if is_trusted else "")
    return server


def test_searches_share_one_connection(env, root_ca):
    server = start_tls_provider(env, root_ca)
    client = env.start_stdio_server()
    assert all(client.search(f"query {n}").ok for n in range(100))
    assert server.connections == 1


@pytest.mark.parametrize(("name", "is_trusted"), [("127.0.0.1", False), ("another.org", True)])
def test_invalid_certificate_is_rejected(env, root_ca, name, is_trusted):
    server = start_tls_provider(env, root_ca, name, is_trusted)
    assert "caFile" in env.create_client().search().text
    assert not server.requests


def get_certificate_error(env, trusted_ca, certificate, chain_length=None):
    """Return the search response from a server that sends `chain_length` certificates."""
    pem_path = env.directory / "server.pem"
    blobs = [certificate.private_key_pem, *certificate.cert_chain_pems[:chain_length]]
    pem_path.write_bytes(b"".join(blob.bytes() for blob in blobs))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem_path)
    env.configure_provider(
        "doubao",
        apiKey=services.KEY,
        baseUrl=env.start_fake_server(SUCCESS_HANDLER, tls=context).url,
    )
    trusted_ca.cert_pem.write_to_path(env.home / "ca.pem")
    env.update_config(caFile="ca.pem")
    return env.create_client().search().text


def test_missing_intermediate_is_named(env, root_ca):
    certificate = root_ca.create_child_ca().issue_cert("127.0.0.1")
    text = get_certificate_error(env, root_ca, certificate, chain_length=1)
    assert "certificate refused: the server sent no intermediate certificate" in text
    assert "add the issuer to caFile" in text
    assert tls.CA_FILE_HINT not in text


def test_ca_file_supplies_intermediate(env, root_ca):
    intermediate = root_ca.create_child_ca()
    get_certificate_error(env, root_ca, intermediate.issue_cert("127.0.0.1"), chain_length=1)
    intermediate.cert_pem.write_to_path(env.home / "ca.pem", append=True)
    tls._create_context.cache_clear()
    assert env.create_client().search().ok


def test_unknown_root_suggests_ca_file(env, root_ca):
    certificate = type(root_ca)().create_child_ca().issue_cert("127.0.0.1")
    text = get_certificate_error(env, root_ca, certificate)
    assert tls.CA_FILE_HINT in text
    assert "intermediate" not in text


def test_expired_certificate_is_named(env, root_ca):
    certificate = root_ca.issue_cert("127.0.0.1", not_after=datetime(2020, 1, 1))
    text = get_certificate_error(env, root_ca, certificate)
    assert "certificate has expired" in text
    assert tls.CA_FILE_HINT not in text


def test_empty_ca_store_is_named(env, root_ca, monkeypatch):
    start_tls_provider(env, root_ca, is_trusted=False)
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda *_: None)
    monkeypatch.setattr(tls, "SYSTEM_BUNDLES", ())
    assert "Install Certificates.command" in env.create_client().search().text


def test_alpn_offers_http_1_1(env, root_ca):
    server = start_tls_provider(env, root_ca)
    negotiated_protocols = []
    server.tls.set_alpn_protocols(["h2", "http/1.1"])

    def record_protocol(handler, response):
        negotiated_protocols.append(handler.connection.selected_alpn_protocol())
        handler.send(200, response)

    server.answer = lambda request: (
        lambda handler: record_protocol(handler, SUCCESS_HANDLER(request))
    )
    assert env.create_client().search().ok
    assert negotiated_protocols == ["http/1.1"]


def test_empty_ca_store_uses_system_bundle(env, root_ca, monkeypatch):
    start_tls_provider(env, root_ca, is_trusted=False)
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda *_: None)
    monkeypatch.setattr(tls, "SYSTEM_BUNDLES", ("/no/such/file", str(env.home / "ca.pem")))
    assert env.create_client().search().ok


def test_authority_key_id_is_optional(env, root_ca, monkeypatch):
    from cryptography import x509

    add_extension = x509.CertificateBuilder.add_extension
    monkeypatch.setattr(
        x509.CertificateBuilder,
        "add_extension",
        lambda self, value, critical: (
            self
            if isinstance(value, x509.AuthorityKeyIdentifier)
            else add_extension(self, value, critical)
        ),
    )
    start_tls_provider(env, root_ca)
    assert env.create_client().search().ok


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_tls_through_proxy_tunnel(env, root_ca, scheme):
    server = start_tls_provider(env, root_ca, "vendor.org")
    proxy = env.close_at_exit(fake_proxy.start_proxy("me:p@ss"))
    env.configure_provider(
        "doubao",
        baseUrl=f"https://vendor.org:{server.port}",
        proxy=f"{scheme}://me:p%40ss@127.0.0.1:{proxy.port}",
    )
    assert env.create_client().search().ok
    assert proxy.requests == ["vendor.org"]
    assert "Proxy-Authorization" not in server.requests[0].headers


def add_provider_with_hostname(env, name="doubao"):
    env.configure_provider(name, baseUrl=f"http://vendor.org:{env.add_fake_provider(name).port}")


@pytest.mark.parametrize("credentials", ["", "me:secret"])
@pytest.mark.parametrize(
    ("variable", "scheme"),
    [
        ("ALL_PROXY", "socks"),
        ("all_proxy", "socks5"),
        ("ALL_PROXY", "socks5h"),
        ("HTTP_PROXY", "http"),
    ],
)
def test_environment_proxy_resolves_host(env, monkeypatch, variable, scheme, credentials):
    proxy = env.close_at_exit(fake_proxy.start_proxy(credentials))
    userinfo = f"{credentials}@" if credentials else ""
    monkeypatch.setenv(variable, f"{scheme}://{userinfo}127.0.0.1:{proxy.port}")
    add_provider_with_hostname(env)
    assert env.create_client().search().ok
    assert proxy.requests == ["vendor.org"]


@pytest.mark.parametrize(
    ("no_proxy", "host", "port", "is_direct"),
    [
        ("vendor.org:8443", "vendor.org", 8443, True),
        ("vendor.org:8443", "vendor.org", 443, False),
        ("vendor.org:443", "api.vendor.org", None, True),
        ("vendor.org:80", "vendor.org", None, False),
        ("a.org, *.Vendor.ORG:8443", "api.vendor.org", 8443, True),
        ("a.org .vendor.org", "vendor.org", 8443, True),
        ("vendor.org:8443", "othervendor.org", 8443, False),
        ("10.1.2.3:8443", "10.1.2.3", 8443, True),
        ("10.1.2.3:8443", "10.1.2.3", 443, False),
        ("10.0.0.0/8:8443", "10.1.2.3", 8443, True),
        ("[2001:db8::1]:8443", "2001:db8::1", 8443, True),
        ("[2001:db8::1]:8443", "2001:db8::1", 443, False),
        ("[2001:db8::1]", "2001:db8::1", 443, True),
        ("2001:db8::1:443", "2001:db8::1", 443, False),
        ("a.org,*", "vendor.org", 443, True),
        (",.,:443,vendor.org:x", "vendor.org", 443, False),
    ],
)
def test_no_proxy_matches_host_and_port(monkeypatch, no_proxy, host, port, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (proxies.select_proxy("", "https", host, port)[0] == "") == is_direct


@pytest.mark.parametrize(("no_proxy_port", "is_direct"), [(8080, True), (8081, False)])
def test_request_port_selects_the_proxy(monkeypatch, no_proxy_port, is_direct):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", f"vendor.org:{no_proxy_port}")
    exchange = session._HttpExchange(
        Request("http://vendor.org:8080/"), session.TransportConfig("test"), Deadline(9)
    )
    assert (exchange.proxy is None) == is_direct


def test_wrong_proxy_password_is_reported(env):
    add_provider_with_hostname(env)
    env.update_config(
        proxy=f"socks5://me:wrong@127.0.0.1:{env.close_at_exit(fake_proxy.start_proxy('me:secret')).port}"
    )
    assert "rejected the credentials" in env.create_client().search().text


def test_providers_use_proxy_unless_direct(env):
    proxy = env.close_at_exit(
        fake_proxy.start_proxy(
            ports={443: env.start_fake_server(lambda request: fake_server.reset_connection).port}
        )
    )
    env.update_config(keyless=True, proxy=proxy.url)
    env.configure_provider("bing", proxy="direct")
    env.create_client().search()
    assert set(proxy.requests) == {
        *("mcp.parallel.ai", "html.duckduckgo.com", "www.baidu.com", "www.sogou.com"),
        *("mcp.exa.ai", "api.tavily.com", "en.wikipedia.org"),
        *("api.keenable.ai", "api.you.com"),
    }


@pytest.mark.parametrize(
    ("platform", "suffix"), [("win32", "registry"), ("darwin", "macosx_sysconf")]
)
def test_system_proxy_selection(monkeypatch, platform, suffix):
    settings = {"https": "https://127.0.0.1:1"}
    monkeypatch.setattr(urllib.request, f"getproxies_{suffix}", lambda: settings, raising=False)
    monkeypatch.setattr(
        urllib.request, "proxy_bypass_macosx_sysconf", "bypassed.org".__eq__, raising=False
    )
    monkeypatch.setattr(proxies, "_read_windows_bypass_list", lambda: "bypassed.org")
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setenv("NO_PROXY", "*.mine.org, 10.0.0.0/8")
    assert proxies.select_proxy("", "https", "vendor.org") == ("http://127.0.0.1:1", "system")
    assert [
        proxies.select_proxy("", "https", host)[0]
        for host in ("a.mine.org", "10.1.2.3", "bypassed.org", "localhost")
    ] == [""] * 4
    settings.clear()
    settings["socks"] = "socks4://127.0.0.1:2"
    assert proxies.select_proxy("", "https", "vendor.org")[0] == "socks5://127.0.0.1:2"


def compress_raw_deflate(data):
    return zlib.compress(data)[2:-4]


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("deflate", compress_raw_deflate)],
)
def test_compressed_responses_are_decoded(env, encoding, compress):
    def build_response(status, body):
        return status, compress(json.dumps(body).encode()), {"Content-Encoding": encoding}

    server = env.add_fake_provider(
        "serper", lambda request: build_response(200, services.make_handler("serper")(request))
    )
    assert env.create_client().search().ok
    server.answer = lambda request: build_response(400, {"message": "Not enough credits"})
    assert env.create_client().search().route == [("serper", "quota")]


@pytest.mark.parametrize(
    ("encoding", "body", "cause"),
    [
        ("br", b"x", "brotli"),
        ("gzip", b"x" * 20, "corrupt"),
        ("gzip", gzip.compress(bytes(11_000_000)), "10 MB"),
    ],
    ids=["brotli", "corrupt", "bomb"],
)
def test_decompression_error_names_cause(env, encoding, body, cause):
    env.add_fake_provider("doubao", lambda request: (200, body, {"Content-Encoding": encoding}))
    assert cause in env.create_client().search().text


def test_closed_idle_connection_is_skipped(env):
    server = env.add_fake_provider(
        "doubao", lambda request: fake_server.respond_then_close(SUCCESS_HANDLER(request))
    )
    client = env.create_client()
    for _ in range(3):
        assert client.search().route == [("doubao", "ok")]
        time.sleep(0.2)
    assert len(server.requests) == env.get_account("doubao")["count"] == 3


def test_request_is_never_resent(env):
    server = env.start_fake_server(
        lambda request: {} if len(server.requests) == 1 else fake_server.reset_connection
    )
    request = Request(server.url, json={})
    config = session.TransportConfig("test")
    session.HttpSession(config, Deadline(9)).send(request)
    with pytest.raises(Transient) as error_info:
        session.HttpSession(config, Deadline(9)).send(request)
    assert error_info.value.billed
    assert len(server.requests) == 2


def test_truncated_body_is_an_error(env):
    server = env.start_fake_server(
        lambda request: lambda handler: handler.send(200, "abc", {"Content-Length": 99})
    )
    with pytest.raises(Transient):
        session.HttpSession(session.TransportConfig("test"), Deadline(9)).send(Request(server.url))


@pytest.mark.parametrize(
    ("suffix", "expected_path"),
    [
        ("?id=a/", "/search"),
        ("/prefix/?id=a/", "/prefix/search"),
        ("/search?id=a/", "/search"),
        ("/search?q=%s&id=a/", "/search"),
    ],
)
def test_base_url_query_is_retained(env, suffix, expected_path):
    server = env.add_fake_provider("searxng")
    env.configure_provider("searxng", baseUrl=server.url + suffix)
    env.create_client().search("tides")
    (request,) = server.requests
    assert (request.path, request.params["id"], request.params["q"]) == (
        expected_path,
        "a/",
        "tides",
    )
