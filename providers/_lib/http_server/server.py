"""The HTTP server: size and concurrency limits, and validation of host, origin and token."""

from __future__ import annotations

import re
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from http.client import LineTooLong
from http.server import BaseHTTPRequestHandler
from itertools import chain
from typing import Any, NamedTuple, cast

from ..http_client import ssrf
from ..http_client.sockets import DeadlineSocket
from ..mcp.jsonrpc import MAX_MESSAGE_BYTES, encode_message
from ..models.errors import UserError
from ..models.records import ApiClient
from ..util.json_parsing import Json
from ..util.names import quote_name
from .auth import Authenticator, iter_header_tokens, split_path_token

IO_TIMEOUT_SECONDS = 10.0  # applies separately to the headers, the body and the response
IDLE_TIMEOUT_SECONDS = 30.0
MAX_CONCURRENT_REQUESTS = 64  # applies separately to fetches and to all other requests
MAX_CONNECTIONS = 256
MAX_LINE_BYTES = 65_536  # the standard library's limit on the request line
MAX_HEADER_BYTES = 65_536  # the total of all headers
_SIZE_ERROR_MESSAGES = {
    414: f"The request URL exceeds {MAX_LINE_BYTES} bytes.",
    431: f"The request exceeds 100 headers or {MAX_HEADER_BYTES} bytes of headers.",
}
_LINGER_SECONDS = 1.0
_JSON_CONTENT_TYPE = {"Content-Type": "application/json"}
_PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, X-API-Key, "
    "MCP-Protocol-Version, Mcp-Method, Mcp-Name, Mcp-Session-Id",
}


def _format_default_error(message: str) -> object:
    return {"error": message}


class HttpRequest(NamedTuple):
    headers: Mapping[str, str]  # with lowercase names
    query: str  # the URL's query string
    body: bytes
    is_disconnected: Callable[[], bool]
    client: ApiClient | None


class Endpoint(NamedTuple):
    methods: Sequence[str]
    handle: Callable[[HttpRequest], tuple[int, object]]  # returns the status and the JSON body
    is_public: bool = False  # requires no token
    is_fetch: Callable[[bytes], object] = lambda body: False  # selects the concurrency limit
    format_error: Callable[[str], object] = _format_default_error
    get_body_token: Callable[[bytes], str] | None = None  # set if the body may contain the token


class HttpError(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] = {}) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


def is_loopback(host: str) -> bool:
    return ssrf.is_loopback(host.strip("[]").lower())


def _encode_incrementally(data: Json) -> Iterator[bytes]:
    """Yield the JSON of `data` in non-empty parts. A value that is an iterator becomes an array."""
    yield b"{"
    for field_index, (name, value) in enumerate(data.items()):
        prefix = (b"," if field_index else b"") + encode_message(name) + b":"
        if not isinstance(value, Iterator):
            yield prefix + encode_message(value)
            continue
        yield prefix + b"["
        for item_index, encoded_item in enumerate(map(encode_message, value)):
            if item_index:
                yield b","
            yield encoded_item
        yield b"]"
    yield b"}"


def _encode_chunked(parts: Iterable[bytes]) -> Iterator[bytes]:
    """Yield non-empty `parts` in chunked transfer encoding, followed by the last-chunk marker."""
    for part in parts:
        yield b"%x\r\n%b\r\n" % (len(part), part)
    yield b"0\r\n\r\n"


class HttpServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    # On Windows, SO_REUSEADDR would let two processes bind the same port.
    allow_reuse_address = not hasattr(socket, "SO_EXCLUSIVEADDRUSE")
    request_queue_size = MAX_CONNECTIONS

    def __init__(
        self, host: str, port: int, endpoints: Mapping[str, Endpoint], authenticator: Authenticator
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.host = host
        self.endpoints = endpoints
        self.authenticator = authenticator
        self.request_slots = threading.Semaphore(MAX_CONCURRENT_REQUESTS)
        self.fetch_slots = threading.Semaphore(MAX_CONCURRENT_REQUESTS)
        self.lock = threading.Lock()
        # Least recently used first. The value is True while a request is being handled.
        self.connections: dict[socket.socket, bool] = {}
        try:
            super().__init__((host, port), _RequestHandler)
        except (OSError, OverflowError) as error:
            raise OSError(
                f"cannot listen on {host}:{port} ({error}); choose another --host or --port"
            ) from None

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.server_address[1]}"

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Accept the connection. At MAX_CONNECTIONS, evict the longest-idle one.

        Eviction prevents idle connections from denying service to new clients.
        """
        with self.lock:
            if len(self.connections) >= MAX_CONNECTIONS:
                oldest = next(sock for sock, is_busy in self.connections.items() if not is_busy)
                del self.connections[oldest]
                with suppress(OSError):
                    oldest.shutdown(socket.SHUT_RDWR)
            self.connections[request] = False
        return True

    def set_busy(self, sock: socket.socket, is_busy: bool) -> None:
        with self.lock:
            if self.connections.pop(sock, None) is not None:
                self.connections[sock] = is_busy

    def close_request(self, request: Any) -> None:
        with self.lock:
            self.connections.pop(request, None)
        request.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Suppress the traceback, since client disconnects are routine."""

    def stop(self, timeout: float) -> None:
        """Stop accepting connections, and wait up to `timeout` seconds for active requests."""
        deadline = time.monotonic() + timeout
        self.shutdown()
        self.server_close()
        while any(list(self.connections.values())) and time.monotonic() < deadline:
            time.sleep(0.01)

    def is_allowed_host(self, host_header: str) -> bool:
        """Return True if `host_header` identifies this server.

        A non-loopback server accepts any IP address, since DNS rebinding requires a hostname.
        """
        name = re.sub(r":\d+$", "", host_header.lower()).strip("[]")
        if is_loopback(name) or name in map(str.lower, self.authenticator.allowed_hosts):
            return True
        if is_loopback(self.host):
            return False
        local_names = (self.host.lower(), socket.gethostname().lower())
        return name in local_names or ssrf.parse_ip_literal(name) is not None


class _HeaderReader:
    """Enforce MAX_HEADER_BYTES. The standard library's per-line limit allows 6 MB in total."""

    def __init__(self, readline: Callable[[int], bytes]) -> None:
        self._readline = readline
        self._remaining_bytes = MAX_HEADER_BYTES

    def readline(self, max_bytes: int) -> bytes:
        line = self._readline(min(max_bytes, self._remaining_bytes + 1))
        self._remaining_bytes -= len(line)
        if self._remaining_bytes < 0:
            raise LineTooLong("headers")
        return line


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: HttpServer

    def setup(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = DeadlineSocket(self.request, 0)
        self.rfile = self.reader = self.stream.makefile()
        self.wfile = self.request.makefile("wb")

    def set_timeout(self, seconds: float) -> None:
        self.stream.deadline = time.monotonic() + seconds

    def handle_one_request(self) -> None:
        self.reader.peek(1)
        self.set_timeout(IO_TIMEOUT_SECONDS)
        super().handle_one_request()
        self.set_timeout(IDLE_TIMEOUT_SECONDS)

    def handle(self) -> None:
        self.set_timeout(IO_TIMEOUT_SECONDS)
        super().handle()

    def parse_request(self) -> bool:
        self.rfile = cast(Any, _HeaderReader(self.reader.readline))
        try:
            return super().parse_request()
        finally:
            self.rfile = self.reader

    def handle_expect_100(self) -> bool:
        return True  # `read_body` sends 100 Continue, after the request has been validated

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since queries are private."""

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """Send an error without `message`, which quotes the request line and any token in it."""
        self.cors_headers: dict[str, str] = {}
        reason = _SIZE_ERROR_MESSAGES.get(code, f"{self.responses[code][0]}.")
        self.reject_request(HttpError(code, reason), None)

    def route_request(self) -> None:
        self.cors_headers = {}
        path, _, query = self.path.partition("?")
        path_token, path = split_path_token(path)
        endpoint = self.server.endpoints.get(re.sub("/+", "/", path).rstrip("/"))
        try:
            self.validate_host_and_origin()
            if self.command == "OPTIONS" and self.cors_headers:
                self.send_json(204, None, _PREFLIGHT_HEADERS)
            elif endpoint:
                self.call_endpoint(endpoint, self.read_request(endpoint, path_token, query))
            else:
                raise HttpError(
                    404, f"Unknown path. Valid paths: {', '.join(self.server.endpoints)}."
                )
        except HttpError as error:
            self.reject_request(error, endpoint)

    do_GET = do_POST = do_DELETE = do_PUT = do_PATCH = do_OPTIONS = route_request

    def validate_host_and_origin(self) -> None:
        """Raise HttpError for a disallowed Host or Origin; set `cors_headers` for a listed one."""
        authenticator = self.server.authenticator
        host = self.headers.get("Host", "")
        origin = self.headers.get("Origin")
        if not self.server.is_allowed_host(host):
            raise HttpError(
                403, f"Host {quote_name(host)} is not allowed; add it with --allow-host."
            )
        # Any web page can make the browser send a GET, which has no Origin header.
        is_cross_site = self.headers.get("Sec-Fetch-Site", "").endswith("-site")
        if origin is None and is_cross_site and not authenticator.owner_token:
            raise HttpError(403, "Cross-site browser requests are rejected with --no-auth.")
        if origin is None or origin.lower() == f"http://{host.lower()}":
            return
        allowed_origins = authenticator.load_allowed_origins()
        if origin.lower() not in (allowed.lower().rstrip("/") for allowed in allowed_origins):
            raise HttpError(403, f"Origin {quote_name(origin)} is not in allowedOrigins.")
        self.cors_headers = {"Access-Control-Allow-Origin": origin, "Vary": "Origin"}

    def read_request(self, endpoint: Endpoint, path_token: str, query: str) -> HttpRequest:
        """Authenticate the request, then read its body (earlier, if it may contain the token)."""
        headers = {name.lower(): value.strip() for name, value in self.headers.items()}
        tokens = list(iter_header_tokens(headers))
        body = client = None
        if endpoint.get_body_token:
            body = self.read_body()
            tokens.append(endpoint.get_body_token(body))
        if not endpoint.is_public:
            client = self.authenticate(path_token, list(filter(None, tokens)))
        if self.command not in endpoint.methods:
            allowed = ", ".join(endpoint.methods)
            message = f"Method {self.command} is not allowed; use {' or '.join(endpoint.methods)}."
            raise HttpError(405, message, {"Allow": allowed})
        if body is None:
            body = self.read_body()
        return HttpRequest(headers, query, body, self.is_disconnected, client)

    def authenticate(self, path_token: str, tokens: Sequence[str]) -> ApiClient | None:
        """Return the API client, or None for the owner.

        The owner's token is rejected as `path_token`, since paths appear in logs.
        """
        authenticator = self.server.authenticator
        if not path_token and authenticator.is_owner(tokens):
            return None
        try:
            client = authenticator.find_client([path_token] if path_token else tokens)
        except UserError:  # the original message contains the owner's file paths
            raise HttpError(
                503, "The server's config is invalid, so the token cannot be checked."
            ) from None
        if client:
            return client
        challenge = {"WWW-Authenticate": "Bearer"}
        if path_token:
            raise HttpError(401, "The token in the path must be an API client's.", challenge)
        if authenticator.owner_token:
            raise HttpError(401, "The bearer token is missing or invalid.", challenge)
        return None

    def read_body(self) -> bytes:
        lengths = self.headers.get_all("Content-Length", ["0"])
        if len(lengths) > 1 or not re.fullmatch(r"[0-9]{1,18}", lengths[0].strip()):
            raise HttpError(400, "Content-Length must be a single non-negative integer.")
        self.validate_body_size(int(lengths[0]))
        self.set_timeout(IO_TIMEOUT_SECONDS)
        if self.headers.get("Expect", "").lower() == "100-continue":
            self.stream.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        if "Transfer-Encoding" in self.headers:
            return self.read_chunked_body()
        return self.reader.read(int(lengths[0]))

    def validate_body_size(self, size: int) -> None:
        if size > MAX_MESSAGE_BYTES:
            raise HttpError(413, f"The request body exceeds {MAX_MESSAGE_BYTES} bytes.")

    def read_chunked_body(self) -> bytes:
        body = bytearray()
        while size_match := re.match(rb"[0-9a-fA-F]{1,8}\b", self.reader.readline(256)):
            size = int(size_match[0], 16)
            self.validate_body_size(len(body) + size)
            body += self.reader.read(size + 2)[:size]
            if not size:
                return bytes(body)
        raise HttpError(400, "The request body has invalid chunked encoding.")

    def call_endpoint(self, endpoint: Endpoint, request: HttpRequest) -> None:
        if endpoint.is_public:
            self.send_json(*endpoint.handle(request))
            return
        is_fetch = endpoint.is_fetch(request.body)
        slots = self.server.fetch_slots if is_fetch else self.server.request_slots
        if not slots.acquire(blocking=False):
            message = f"The limit of {MAX_CONCURRENT_REQUESTS} concurrent requests was reached."
            raise HttpError(503, message, {"Retry-After": "1"})
        self.server.set_busy(self.request, True)
        self.request.setblocking(False)  # `is_disconnected` must not block
        try:
            self.send_json(*endpoint.handle(request))
        finally:
            self.server.set_busy(self.request, False)
            slots.release()

    def is_disconnected(self) -> bool:
        if self.request.gettimeout():  # sending the response has set a timeout
            return False
        try:
            return not self.request.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        except OSError:
            return True

    def send_json(self, status: int, data: object, extra_headers: Mapping[str, str] = {}) -> None:
        """Send a response with `data` as its JSON body, or with no body if `data` is None."""
        if isinstance(data, dict) and any(isinstance(value, Iterator) for value in data.values()):
            self.stream_json(status, data, extra_headers)
            return
        body = b"" if data is None else encode_message(data)
        content_type = _JSON_CONTENT_TYPE if body else {}
        headers = {**content_type, "Content-Length": str(len(body)), **extra_headers}
        self.set_timeout(IO_TIMEOUT_SECONDS)
        self.stream.sendall(self.encode_head(status, headers) + body)

    def stream_json(self, status: int, data: Json, extra_headers: Mapping[str, str]) -> None:
        """Send `data` as it is encoded, so that the complete body is never in memory."""
        # HTTP/1.0, which nginx uses by default, has no chunked encoding: EOF ends the body.
        is_chunked = self.request_version == "HTTP/1.1"
        framing = {"Transfer-Encoding": "chunked"} if is_chunked else {"Connection": "close"}
        headers = {**_JSON_CONTENT_TYPE, **framing, **extra_headers}
        parts = _encode_incrementally(data)
        if is_chunked:
            parts = _encode_chunked(parts)
        else:
            self.close_connection = True
        # The timeout covers all writes together, and excludes the time to produce each part.
        remaining_seconds = IO_TIMEOUT_SECONDS
        for part in chain([self.encode_head(status, headers)], parts):
            self.set_timeout(remaining_seconds)
            self.stream.sendall(part)
            remaining_seconds = self.stream.deadline - time.monotonic()

    def encode_head(self, status: int, headers: Mapping[str, str]) -> bytes:
        """Return the status line, `headers`, and the headers that every response has."""
        all_headers = {**headers, "Cache-Control": "no-store", **self.cors_headers}
        header_lines = "".join(f"{name}: {value}\r\n" for name, value in all_headers.items())
        return f"HTTP/1.1 {status} {self.responses[status][0]}\r\n{header_lines}\r\n".encode()

    def reject_request(self, error: HttpError, endpoint: Endpoint | None) -> None:
        """Send `error` in the endpoint's format, and close the connection."""
        self.close_connection = True
        format_error = endpoint.format_error if endpoint else _format_default_error
        headers = {**error.headers, "Connection": "close"}
        self.send_json(error.status, format_error(str(error)), headers)
        # Drain the input: closing with unread data sends a TCP reset, which discards the response.
        self.request.shutdown(socket.SHUT_WR)
        self.set_timeout(_LINGER_SECONDS)
        while self.reader.read1():
            pass
