"""Open a tunnel through an HTTP or SOCKS5 proxy."""

from __future__ import annotations

import http.client

from ..config.credentials import encode_basic_credentials
from ..models.errors import Transient
from ..urls.parser import Url
from . import ssrf
from .sockets import DeadlineSocket


def build_auth_header(url: Url, name: str) -> dict[str, str]:
    """Return the header `name` with the Basic credentials of `url`, or {} if it has none."""
    return {name: f"Basic {encode_basic_credentials(url)}"} if url.userinfo else {}


def open_tunnel(stream: DeadlineSocket, proxy: Url, url: Url) -> None:
    """Open a tunnel to the host of `url`. The proxy resolves the host name."""
    if proxy.scheme == "http":
        _open_http_tunnel(stream, proxy, url)
    else:
        _open_socks_tunnel(stream, proxy, url)


def _open_http_tunnel(stream: DeadlineSocket, proxy: Url, url: Url) -> None:
    target = url._replace(port=str(url.port_number)).netloc
    headers = {"Host": target, **build_auth_header(proxy, "Proxy-Authorization")}
    header_lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    stream.sendall(f"CONNECT {target} HTTP/1.1\r\n{header_lines}\r\n".encode())
    response = http.client.HTTPResponse(stream, method="CONNECT")  # type: ignore[arg-type]
    response.begin()
    if response.status != 200:
        raise Transient(f"the proxy responded to CONNECT with HTTP {response.status}", billed=False)


def _open_socks_tunnel(stream: DeadlineSocket, proxy: Url, url: Url) -> None:
    """Perform the SOCKS5 handshake (RFC 1928), with password authentication (RFC 1929)."""
    stream.sendall(b"\x05\x02\x00\x02" if proxy.userinfo else b"\x05\x01\x00")
    auth_method = stream.read_exactly(2)
    if auth_method == b"\x05\x02":
        stream.sendall(b"\x01" + b"".join(map(_encode_with_length, proxy.credentials)))
        if stream.read_exactly(2)[1]:
            raise Transient("the SOCKS5 proxy rejected the credentials", billed=False)
    elif auth_method != b"\x05\x00":
        raise Transient("the proxy requires credentials or does not support SOCKS5", billed=False)
    target = _encode_socks_host(url.host) + url.port_number.to_bytes(2, "big")
    stream.sendall(b"\x05\x01\x00" + target)
    _, code, _, address_type = stream.read_exactly(4)
    if code:
        raise Transient(f"the SOCKS5 proxy could not connect (code {code})", billed=False)
    # Discard the bound address (IPv4, IPv6 or a length-prefixed name) and the port.
    address_length = {1: 4, 4: 16}.get(address_type)
    if address_length is None:
        address_length = stream.read_exactly(1)[0]
    stream.read_exactly(address_length + 2)


def _encode_socks_host(host: str) -> bytes:
    ip_address = ssrf.parse_ip_literal(host)
    if ip_address is None:
        return b"\x03" + _encode_with_length(host)
    return (b"\x01" if ip_address.version == 4 else b"\x04") + ip_address.packed


def _encode_with_length(text: str) -> bytes:
    data = text.encode()[:255]
    return bytes([len(data)]) + data
