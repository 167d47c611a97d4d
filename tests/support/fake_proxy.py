"""An HTTP and SOCKS5 proxy that resolves every host to loopback, and records the hosts."""

import base64
import select
import socket
import socketserver
from urllib.parse import urlsplit

from .fake_server import FakeServer


class ProxyHandler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        first_byte = self.rfile.read(1)
        destination = self.accept_socks() if first_byte == b"\x05" else self.accept_http(first_byte)
        if destination:
            host, port, initial_data = destination
            self.server.requests.append(host)
            with socket.create_connection(
                ("127.0.0.1", self.server.ports.get(port, port))
            ) as target:
                target.sendall(initial_data)
                self.relay(target)

    def read_length_prefixed(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def accept_socks(self):
        credentials = self.server.credentials
        method = b"\x02" if self.server.credentials else b"\x00"
        if method not in self.read_length_prefixed():
            self.wfile.write(b"\x05\xff")
            return None
        self.wfile.write(b"\x05" + method)
        if credentials:
            self.rfile.read(1)
            is_accepted = (
                b":".join([self.read_length_prefixed(), self.read_length_prefixed()]).decode()
                == credentials
            )
            self.wfile.write(b"\x01" + bytes([not is_accepted]))
            if not is_accepted:
                return None
        assert self.rfile.read(4) == b"\x05\x01\x00\x03", "expected a CONNECT to a host name"
        host = self.read_length_prefixed().decode()
        port = int.from_bytes(self.rfile.read(2), "big")
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        return host, port, b""

    def accept_http(self, head):
        while not head.endswith(b"\r\n\r\n"):
            head += self.rfile.readline()
        if (
            self.server.credentials
            and base64.b64encode(self.server.credentials.encode()) not in head
        ):
            self.wfile.write(b"HTTP/1.1 407 -\r\nContent-Length: 0\r\n\r\n")
            return None
        method, target, _ = head.decode().split(" ", 2)
        url = urlsplit("//" + target if method == "CONNECT" else target)
        if method == "CONNECT":
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return url.hostname, url.port or 80, b"" if method == "CONNECT" else head

    def relay(self, target):
        while ready := select.select([self.connection, target], [], [], 30)[0]:
            data = ready[0].recv(65536)
            if not data:
                return
            (target if ready[0] is self.connection else self.connection).sendall(data)


def start_proxy(credentials="", ports=None):
    """Start a proxy that requires `credentials` ("user:password") and remaps `ports`."""
    server = FakeServer(None, handler=ProxyHandler)
    server.credentials = credentials
    server.ports = ports or {}
    return server
