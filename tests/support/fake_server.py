"""A real HTTP server on loopback that records what it is sent and answers as it is told."""

import json
import socket
import socketserver
import struct
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit


class RecordedRequest:
    def __init__(self, handler):
        self.method, self.target, self.headers, self.at = (
            handler.command,
            handler.path,
            handler.headers,
            time.monotonic(),
        )
        self.path = urlsplit(self.target).path
        self.params = {
            name: ",".join(values) for name, values in parse_qs(urlsplit(self.target).query).items()
        }
        self.body = handler.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.json = (
            json.loads(self.body)
            if self.headers.get("Content-Type") == "application/json"
            else None
        )
        self.fields = self.json or self.params
        named = (
            self.headers.get(name)
            for name in ("Authorization", "X-API-Key", "X-Subscription-Token")
        )
        self.key = next(filter(None, named), "").removeprefix("Bearer ")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.server.connections += 1
        if self.server.tls:
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        super().setup()

    def answer(self):
        seen = RecordedRequest(self)
        if self.server.recording:
            self.server.requests.append(seen)
        reply = self.server.answer(seen)
        if callable(reply):
            self.close_connection = True
            reply(self)
        else:
            self.send(*reply if isinstance(reply, tuple) else (200, reply))

    do_GET = do_POST = answer

    def send(self, status, body, headers=None):
        kind = "text/html; charset=utf-8" if isinstance(body, str | bytes) else "application/json"
        data = (
            body
            if isinstance(body, bytes)
            else (body if isinstance(body, str) else json.dumps(body)).encode()
        )
        fields = {"Content-Type": kind, "Content-Length": len(data), **(headers or {})}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.wfile.write(f"HTTP/1.1 {status} -\r\n{head}\r\n".encode() + data)

    def log_message(self, *args):
        pass


class FakeServer(socketserver.ThreadingTCPServer):
    """`answer(seen)` returns a body, (status, body[, headers]), or a misbehaviour below."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, answer, tls=None, handler=Handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.answer, self.tls, self.requests, self.connections, self.recording = (
            answer,
            tls,
            [],
            0,
            True,
        )
        self.port = self.server_address[1]
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, client_address):
        pass

    def close(self):
        self.shutdown()
        self.server_close()


def hang(handler):
    """Says nothing until the client gives up."""
    handler.connection.settimeout(60)
    with suppress(OSError):
        handler.connection.recv(1)


def send_slowly(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n")
    for _ in range(1200):
        handler.wfile.write(b" ")
        time.sleep(0.05)


def reset_connection(handler):
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    socket.close(handler.connection.detach())


def send_garbage(handler):
    handler.wfile.write(b"\x00\xff not http \r\n\r\n")


def respond_then_close(reply):
    """A kept-alive reply, after which the server closes the idle connection."""
    return lambda handler: handler.send(200, reply)


def with_delay(seconds, answer):
    def delayed(request):
        time.sleep(seconds)
        return answer(request)

    return delayed
