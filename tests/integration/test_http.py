"""`serve`: routes, protocol versions, authentication and limits."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import fake_server, services
from tests.support.clients import COMMAND, STATELESS_META, run_cli
from tests.support.environment import wait_until

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
STATELESS_CALL = {
    **PING,
    "method": "tools/call",
    "params": {"name": "web_search", "arguments": {"query": "tides"}, "_meta": STATELESS_META},
}
STATELESS_PING = {**PING, "params": {"_meta": STATELESS_META}}
ROUTING_HEADERS = {
    "MCP-Protocol-Version": "2026-07-28",
    "Mcp-Method": "tools/call",
    "Mcp-Name": "=?base64?d2ViX3NlYXJjaA==?=",
}


@pytest.fixture
def client(env):
    return env.start_http_server()


@pytest.fixture
def restricted_client(env, monkeypatch):
    """Return a client of a server with a fixed token, one allowed origin and one allowed host."""
    monkeypatch.setenv("POLYSEARCH_HTTP_TOKEN", "chosen-token")
    env.update_config(allowedOrigins=["https://app.example"])
    return env.start_http_server("--allow-host", "search.example", token="chosen-token")


def send_raw_request(env, client, template):
    """Send `template`, with `$` replaced by the HTTP version and headers. Return the socket."""
    sock = env.enter_context(socket.create_connection(("127.0.0.1", client.port), timeout=20))
    head = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {client.token}\r\n"
    sock.sendall(template.replace("$", head).encode())
    return sock


def test_search_route_matches_cli_json(env):
    env.add_fake_provider("doubao")
    response = env.start_http_server().send("/search", {"query": "tides"})
    expected = json.loads(run_cli("search", "tides", "--json").stdout)
    assert response.data["results"] == expected["results"]


def test_fetch_route_matches_cli_json(env):
    site = env.start_fake_server(lambda request: "<p>High water.")
    env.update_config(allowPrivateNetwork=True)
    response = env.start_http_server().send("/fetch", {"url": site.url})
    assert response.data == json.loads(run_cli("fetch", site.url, "--json").stdout)


def test_health_requires_no_token(client):
    response = client.send("/health", headers={"Authorization": ""}, method="GET")
    assert response.data["status"] == "ok"


def test_search_error_statuses(env):
    env.add_fake_provider("doubao", lambda request: (400, {}))
    client = env.start_http_server()
    statuses = [client.send("/search", body).status for body in ({"query": "x"}, {}, "[", [])]
    assert statuses == [502, 400, 400, 400]


def test_mcp_serves_both_protocol_versions(env):
    env.add_fake_provider("doubao")
    client = env.start_http_server()
    assert client.search().ok
    response = client.send("/mcp", STATELESS_CALL, ROUTING_HEADERS)
    assert response.data["result"]["resultType"] == "complete"


def test_mcp_accepts_notification(client):
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    assert client.send("/mcp", notification).status == 202


def test_mcp_accepts_batch(client):
    assert len(client.send("/mcp", [PING, PING]).data) == 2


def test_mcp_error_codes(client):
    for body, headers, status, code in (
        (STATELESS_CALL, {**ROUTING_HEADERS, "Mcp-Name": "other"}, 400, -32020),
        (STATELESS_CALL, {}, 400, -32020),
        (PING, {"MCP-Protocol-Version": "1999"}, 400, -32022),
        (STATELESS_PING, {**ROUTING_HEADERS, "Mcp-Method": "ping"}, 404, -32601),
        ({**PING, "method": "unknown"}, {}, 200, -32601),
        ("[" * 5000, {}, 400, -32700),
    ):
        response = client.send("/mcp", body, headers)
        assert (response.status, response.data["error"]["code"]) == (status, code)


def test_mcp_rejects_other_methods(client):
    assert [client.send("/mcp", method=method).status for method in ("GET", "DELETE")] == [405, 405]


@pytest.mark.parametrize(
    ("header", "values", "status"),
    [
        ("Authorization", ["Bearer chosen-token"], 200),
        ("Authorization", ["", "Bearer chosen", "Basic chosen-token", "Bearer é"], 401),
        ("Host", ["search.example:443"], 200),
        ("Host", ["evil.example", "localhost.evil.example"], 403),
        ("Origin", ["https://evil.example", "null", "http://localhost:1"], 403),
    ],
)
def test_access_headers_are_validated(restricted_client, header, values, status):
    for value in values:
        response = restricted_client.send("/mcp", PING, {header: value})
        assert response.status == status
        assert not response.getheader("Access-Control-Allow-Origin")


def test_preflight_allows_listed_origin(restricted_client):
    headers = {"Origin": "https://app.example", "Authorization": ""}
    response = restricted_client.send("/mcp", None, headers, "OPTIONS")
    assert response.status == 204
    assert response.getheader("Access-Control-Allow-Origin") == "https://app.example"


def test_no_auth_works_on_loopback(env):
    assert env.start_http_server("--no-auth").send("/mcp", PING).status == 200


def test_no_auth_requires_loopback():
    result = run_cli("serve", "--no-auth", "--host", "0.0.0.0")
    assert result.returncode == 2
    assert "loopback" in result.stderr


def test_body_size_is_validated(env, client):
    assert client.send("/mcp", "x" * 3_000_000).status == 413
    for request, status in (
        ("POST /mcp $Content-Length: 99999999999\r\n\r\n", b"413"),
        ("POST /mcp $Content-Length: -1\r\n\r\n", b"400"),
        ("POST /mcp $Transfer-Encoding: chunked\r\n\r\nfffffff\r\n", b"413"),
    ):
        assert send_raw_request(env, client, request).recv(99).split()[1] == status


def test_chunked_body_is_accepted(env, client):
    body = json.dumps(PING)
    request = f"POST /mcp $Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n{body}\r\n0\r\n\r\n"
    assert send_raw_request(env, client, request).recv(99).split()[1] == b"200"


def test_idle_connections_are_evicted(env, client):
    idle_sockets = [send_raw_request(env, client, "POST /mcp HTT") for _ in range(300)]
    assert client.send("/mcp", PING).status == 200
    assert idle_sockets[-1].recv(99) == b""


def test_excess_requests_get_503(env):
    provider = env.add_fake_provider("doubao", lambda request: fake_server.hang)
    client = env.start_http_server()
    for index in range(64):
        request = f'POST /search $Content-Length: 16\r\n\r\n{{"query": "q{index:02}"}}'
        send_raw_request(env, client, request)
    wait_until(lambda: len(provider.requests) == 64)
    assert client.send("/mcp", PING).status == 503
    assert client.send("/health", method="GET").status == 200


def test_disconnect_cancels_stateless_call(env):
    primary = env.add_fake_provider("doubao", lambda request: fake_server.hang, timeoutMs=500)
    fallback = env.add_fake_provider("deepseek")
    client = env.start_http_server()
    body = json.dumps(STATELESS_CALL)
    headers = "".join(f"{name}: {value}\r\n" for name, value in ROUTING_HEADERS.items())
    request = f"POST /mcp ${headers}Content-Length: {len(body)}\r\n\r\n{body}"
    sock = send_raw_request(env, client, request)
    wait_until(lambda: primary.requests)
    sock.close()
    wait_until(lambda: env.get_account("doubao")["strikes"])
    assert client.search("another").ok
    assert len(fallback.requests) == 1


@pytest.mark.skipif(os.name == "nt", reason="a process cannot catch terminate() on Windows")
def test_shutdown_drains_active_requests(env):
    slow_handler = fake_server.with_delay(0.4, services.make_handler("doubao"))
    provider = env.add_fake_provider("doubao", slow_handler)
    client = env.start_http_server()
    with ThreadPoolExecutor() as pool:
        search = pool.submit(client.search)
        wait_until(lambda: provider.requests)
        client.process.terminate()
        assert search.result().ok
        assert client.process.wait(10) == 0


def test_stdio_runs_alongside_http(env):
    client = env.start_stdio_server([*COMMAND, "serve", "--stdio", "--port", "0"])
    assert b"listening" in client.process.stderr.readline()
    assert len(client.list_tools()) == 3
    client.close()
    assert client.process.returncode == 0


@pytest.mark.parametrize("is_in_use", [True, False])
def test_unavailable_port_is_reported(env, is_in_use):
    port = env.start_fake_server(None).port if is_in_use else 99999
    result = run_cli("serve", "--port", port)
    assert result.returncode == 1
    assert "--port" in result.stderr
    assert "Traceback" not in result.stderr
