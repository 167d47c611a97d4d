"""The HTTP client.

It supports only http(s), follows no redirects and never resends a request: routing decides whether
to retry, and reserves quota for each request.
"""

from __future__ import annotations

import http.client
import json
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, urlencode

from ..models.errors import BadRequest, Failure, Slow, Transient, convert_deadline_error
from ..models.provider_types import Request, Response, Steps, T
from ..urls.parser import Url, parse_http_url, parse_url
from ..util.deadline import Deadline
from . import connection_pool, proxies, proxy_tunnel, response_body, sockets, ssrf, tls
from .memory_budget import MemoryReservation

if TYPE_CHECKING:
    import urllib.request


class TransportConfig(NamedTuple):
    """The network settings for a provider's requests."""

    user_agent: str
    proxy: str = ""
    ca_file: str = ""
    allow_private: bool | Sequence[str] = False
    is_guarded: bool = False  # whether the SSRF guard applies by default
    base_url: str = ""  # the configured baseUrl, which is exempt from that default

    def should_guard(self, request: Request, url: Url) -> bool:
        """Return True if the SSRF guard applies to `request`."""
        if request.guarded is not None:
            return request.guarded
        return self.is_guarded and not (
            self.base_url and parse_http_url(self.base_url).netloc == url.netloc
        )

    def apply_base_query(self, url: Url) -> Url:
        """Add the query string of the configured baseUrl to `url`, if `url` is under it."""
        base = parse_url(self.base_url)
        is_same_origin = (url.scheme, url.netloc) == (base.scheme, base.netloc)
        if not (base.query and is_same_origin and url.path.startswith(base.path)):
            return url
        request_names = {pair.partition("=")[0] for pair in url.query.split("&")}
        base_pairs = [
            pair for pair in base.query.split("&") if pair.partition("=")[0] not in request_names
        ]
        # A baseUrl with parameters is often the endpoint's complete URL.
        endpoint = url.path.removeprefix(base.path)
        path = base.path if endpoint and base.path.endswith(endpoint) else url.path
        return url._replace(path=path, query="&".join(filter(None, (url.query, *base_pairs))))

    def find_duplicated_path(self, url: Url) -> str:
        """Return the suffix of the baseUrl path that the provider repeated in `url`, or ""."""
        base_path = parse_url(self.base_url).path
        if not url.path.startswith(base_path):
            return ""
        segments = url.path.removeprefix(base_path).split("/")
        index = f"{base_path}/".find(f"/{segments[1]}/") if len(segments) > 1 else -1
        return base_path[index:] if index >= 0 else ""


class HttpSession:
    """Drives a provider's generator: sends each request it yields, and passes the response."""

    def __init__(self, config: TransportConfig, deadline: Deadline) -> None:
        self.config = config
        self.deadline = deadline
        self.request_count = 0
        self._reservation = MemoryReservation(deadline)

    @property
    def has_sent(self) -> bool:
        return self.request_count > 0

    def run(self, steps: Steps[T]) -> T:
        """Run `steps` to completion, and return its return value."""
        try:
            with self.deadline.activate(), convert_deadline_error():
                step = next(steps)
                while True:
                    try:
                        response = (
                            self.send(step)
                            if isinstance(step, Request)
                            else self._run_callable_step(step)
                        )
                    except Failure as failure:
                        step = steps.throw(failure)
                    else:
                        step = steps.send(response)
        except StopIteration as stop:
            value: T = stop.value
            return value
        finally:
            self._reservation.release()

    def _run_callable_step(self, step: Callable[[float], Response]) -> Response:
        if not callable(step):
            raise TypeError(f"a provider must yield a Request, not {type(step).__name__}")
        self.request_count += 1
        return step(self.deadline.expires_at)

    def send(self, request: Request) -> Response:
        self._reservation.release()
        try:
            exchange = _HttpExchange(request, self.config, self.deadline)
        except ValueError:
            raise BadRequest("the request URL is not a valid http(s) URL", billed=False) from None
        self.request_count += 1
        response = exchange.execute(self._reservation)
        if response.status not in (404, 405):
            return response
        if suffix := self.config.find_duplicated_path(exchange.url):
            hint = f"remove {suffix} from the end of baseUrl; the provider appends it"
            raise BadRequest(f"HTTP {response.status}: {hint}", billed=False)
        return response


class _FinalResponse(http.client.HTTPResponse):
    """Skips every 1xx response. `http.client` skips 100, but treats 103 Early Hints as final."""

    def _read_status(self) -> tuple[str, int, str]:
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, http.client.CONTINUE if status < 200 else status, reason


class _HttpExchange:
    """One request and its response."""

    def __init__(self, request: Request, config: TransportConfig, deadline: Deadline) -> None:
        """Prepare the URL, body, headers and proxy. Raises ValueError if the URL is invalid."""
        self.request = request
        self.config = config
        self.deadline = deadline
        request_url = parse_http_url(request.url)
        query = "&".join(filter(None, (request_url.query, _encode_params(request))))
        self.url = config.apply_base_query(request_url._replace(userinfo="", query=query))
        self.body, content_headers = _encode_body(request)
        headers = {
            "Host": self.url.netloc,
            "User-Agent": config.user_agent,
            "Accept": "application/json",
            "Accept-Encoding": "gzip",
            **content_headers,
            **proxy_tunnel.build_auth_header(request_url, "Authorization"),
            **request.headers,
        }
        self.headers = {name.title(): value for name, value in headers.items()}
        proxy_url, _ = proxies.select_proxy(
            config.proxy, self.url.scheme, self.url.host, self.url.port_number
        )
        self.proxy = proxies.parse_proxy(proxy_url) if proxy_url else None
        self.is_guarded = config.should_guard(request, self.url)

    @property
    def is_forwarded(self) -> bool:
        """True for plain HTTP through an HTTP proxy, the only proxied case without a tunnel."""
        return bool(self.proxy and self.proxy.scheme == self.url.scheme == "http")

    def execute(self, reservation: MemoryReservation) -> Response:
        """Send the request on a pooled or new connection, and return the response."""
        destination = (self.url.scheme, self.url.netloc, self.proxy, self.config.ca_file)
        # Guarded requests are not pooled: each connection is validated, and hosts seldom recur.
        is_pooled = not self.is_guarded
        with _convert_network_errors(billed=False):
            sock = connection_pool.acquire_connection(destination) if is_pooled else None
            if sock is None:
                sock = self.connect()
        is_reusable = False
        try:
            with _convert_network_errors(billed=True), convert_deadline_error():
                response, is_reusable = self._round_trip(sock, reservation)
            return response
        except (Slow, Transient):
            # After a network change, the other connections to this destination are broken too.
            connection_pool.close_connections(destination)
            raise
        finally:
            if is_reusable and is_pooled:
                connection_pool.release_connection(destination, sock)
            else:
                sock.close()

    def connect(self) -> socket.socket:
        url = self.url
        proxy = self.proxy
        expires_at = self.deadline.expires_at
        allowed = self.config.allow_private
        validated_endpoints = (
            ssrf.validate_destination(url, allowed, bool(proxy), expires_at)
            if self.is_guarded
            else None
        )
        first_hop = proxy or url
        endpoints = validated_endpoints or sockets.resolve(
            first_hop.host, first_hop.port_number, expires_at
        )
        sock = sockets.connect(endpoints, expires_at)
        try:
            if proxy and not self.is_forwarded:
                proxy_tunnel.open_tunnel(sockets.DeadlineSocket(sock, expires_at), proxy, url)
            if url.scheme == "https":
                context = tls.get_context(self.config.ca_file)
                sock.settimeout(sockets.get_remaining_time(expires_at))
                return tls.perform_handshake(context, sock, url.host)
        except BaseException:
            sock.close()
            raise
        return sock

    def _round_trip(
        self, sock: socket.socket, reservation: MemoryReservation
    ) -> tuple[Response, bool]:
        """Return the response, and whether the connection is reusable."""
        stream = sockets.DeadlineSocket(sock, self.deadline.expires_at)
        raw_response = self._send_request(stream)
        body = response_body.read_body(
            raw_response, stream, reservation, self.deadline, self.request.complete
        )
        headers = {name.lower(): value for name, value in raw_response.getheaders()}
        body, is_complete = response_body.decompress_body(
            body, headers.get("content-encoding", ""), reservation
        )
        reservation.finish_body()
        response = Response(
            raw_response.status, headers, body, self.url.text, is_truncated=not is_complete
        )
        return response, not raw_response.will_close and (
            raw_response.isclosed() or raw_response.length == 0
        )

    def _send_request(self, stream: sockets.DeadlineSocket) -> http.client.HTTPResponse:
        headers = dict(self.headers)
        jar = self.request.cookies
        if self.proxy and self.is_forwarded:
            headers.update(proxy_tunnel.build_auth_header(self.proxy, "Proxy-Authorization"))
        if jar:  # an empty jar adds no header
            cookie_request = self._build_cookie_request()
            jar.add_cookie_header(cookie_request)
            headers.update(cookie_request.header_items())
        connection = http.client.HTTPConnection("", 0)
        connection.sock = stream
        connection.response_class = _FinalResponse
        target = self.url.text if self.is_forwarded else self.url.target
        connection.request("GET" if self.body is None else "POST", target, self.body, headers)
        raw_response = connection.getresponse()
        if jar is not None and "set-cookie" in raw_response.headers:
            jar.extract_cookies(raw_response, self._build_cookie_request())
        return raw_response

    def _build_cookie_request(self) -> urllib.request.Request:
        """Return the request in the form that `http.cookiejar` requires."""
        import urllib.request

        return urllib.request.Request(self.url.text)


def _encode_params(request: Request) -> str:
    params = {
        name: json.dumps(value) if isinstance(value, bool) else value
        for name, value in request.params.items()
    }
    return urlencode(params, doseq=True, quote_via=quote)


def _encode_body(request: Request) -> tuple[bytes | None, dict[str, str]]:
    if request.json is not None:
        body = json.dumps(request.json, ensure_ascii=False).encode(errors="replace")
        return body, {"Content-Type": "application/json"}
    if request.form is not None:
        body = urlencode(request.form).encode()
        return body, {"Content-Type": "application/x-www-form-urlencoded"}
    return None, {}


@contextmanager
def _convert_network_errors(billed: bool) -> Iterator[None]:
    """Convert socket errors to Failures, omitting their text, which can quote a URL or a header."""
    try:
        yield
    except TimeoutError:
        message = "no response in time" if billed else "no connection in time"
        raise Slow(message, billed=billed) from None
    except socket.gaierror:
        is_system_root_missing = os.name == "nt" and "SYSTEMROOT" not in os.environ
        message = (
            "the MCP host did not pass the SYSTEMROOT environment variable"
            if is_system_root_missing
            else "the name does not resolve"
        )
        raise Transient(message, billed=False) from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        stage = "the connection was lost" if billed else "could not connect"
        raise Transient(f"{stage} ({type(error).__name__})", billed=billed) from None
