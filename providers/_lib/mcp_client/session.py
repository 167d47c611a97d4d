"""The MCP client, for handshake and stateless servers, over HTTP (JSON or SSE) or stdio."""

from __future__ import annotations

import base64
import itertools
import json
import re
import threading
from collections.abc import Mapping
from functools import partial

from ..http_client.response_parsing import dig, failure, get_failure_type, result_text, rows, text
from ..mcp.jsonrpc import (
    HANDSHAKE_VERSIONS,
    INVALID_PARAMS,
    INVALID_REQUEST,
    META_PREFIX,
    STATELESS_VERSION,
    UNKNOWN_METHOD,
    VERSION_ERRORS,
)
from ..models.errors import (
    BadKey,
    BadRequest,
    Blocked,
    Failure,
    Quota,
    RateLimited,
    Transient,
    Unreadable,
)
from ..models.provider_types import Request, Response, Steps
from ..util.json_parsing import Json
from .sse import EventReader

_MAX_TOOL_LIST_PAGES = 20
_CLIENT_INFO = {"name": "polysearch", "version": "1"}
_NO_HANDSHAKE_ERROR_CODES = (UNKNOWN_METHOD, INVALID_PARAMS, *VERSION_ERRORS)
_RATE_LIMIT_COOLDOWN_SECONDS = 300.0  # keyless rate limits without a stated delay last minutes
# Matched against only the start of an error message, since a fetched page may contain these words.
_ERROR_PATTERNS: tuple[tuple[str, type[Failure]], ...] = (
    (
        r"invalid (\w+ )?(api.?key|token)|api.?key is (invalid|required)|^unauthorized\b"
        r"|unauthorized action",
        BadKey,
    ),
    (
        r"insufficient (credit|balance|funds)|not have enough credits|free limit reached"
        r"|exceeds [\w' ]{0,30}(usage|pay-as-you-go) limit",
        Quota,
    ),
    (r"rate.?limit|too many requests|excessive requests|concurrency limit", RateLimited),
    (
        r"internal server error|bad gateway|service unavailable|^fetch failed|socket hang up"
        r"|\b(ECONNREFUSED|ECONNRESET|ENOTFOUND|ETIMEDOUT|EAI_AGAIN)\b",
        Transient,
    ),
)
_STATUS_PATTERN = (
    r"(?:\w+ error \(|Error executing tool \w+: |.{0,80}status code |(?=\d{3} .{0,40}\n))"
    r"([45]\d\d)\b"
)
_NO_RESULTS_PATTERN = r"No (?:\w+ )?results found\.?"  # Brave's server reports this as an error
_RETRY_AFTER_PATTERN = r"(?i)retry after:? (\d{1,7}) ?s"
_request_ids = itertools.count(1)


class McpClientSession:
    """A session with one server and one key. `session_state` persists it between calls."""

    def __init__(self, session_state: Json, identity: object) -> None:
        self.state: Json = session_state.setdefault(f"mcp {identity!r}", {})

    def exchange(self, message: Json, headers: Mapping[str, str]) -> Steps[Response]:
        raise NotImplementedError

    def list_tools(self) -> Steps[list[Json]]:
        definitions: list[Json] = []
        cursor = ""
        for _ in range(_MAX_TOOL_LIST_PAGES):
            page = yield from self._request("tools/list", {"cursor": cursor} if cursor else {})
            definitions += rows(page, "tools")
            cursor = text(page, "nextCursor")
            if not cursor:
                break
        return definitions

    def call_tool(self, name: str, arguments: Json, schema: Json | None = None) -> Steps[Json]:
        """Call the tool `name`, mirroring into headers the arguments marked `x-mcp-header`."""
        properties = dig(schema, "properties") or {}
        parameter_headers = {
            f"Mcp-Param-{text(properties[field], 'x-mcp-header')}": _encode_header_value(value)
            for field, value in arguments.items()
            if re.fullmatch(r"[\w-]+", text(properties.get(field), "x-mcp-header"), re.ASCII)
        }
        params = {"name": name, "arguments": arguments}
        return self._request(
            "tools/call", params, {"Mcp-Name": _encode_header_value(name), **parameter_headers}
        )

    def _request(
        self, method: str, params: Json, routing_headers: Mapping[str, str] = {}
    ) -> Steps[Json]:
        is_new_session = "version" not in self.state
        if is_new_session:
            yield from self._initialize()
        response = yield from self._send_request(method, params, routing_headers)
        # The request did not run, so resending is safe.
        if not is_new_session and self._is_session_rejected(response):
            yield from self._initialize()
            response = yield from self._send_request(method, params, routing_headers)
        return _parse_result(response)

    def _is_session_rejected(self, response: Response) -> bool:
        if response.status == 404:
            return bool(self.state.get("id"))
        mentions_session = re.search(rb"(?i)session|initiali[sz]|version|_meta", response.body)
        return response.status == 400 and bool(mentions_session)

    def _initialize(self) -> Steps[None]:
        """Perform the handshake. A server without `initialize` uses the stateless protocol."""
        params = {
            "protocolVersion": HANDSHAKE_VERSIONS[0],
            "capabilities": {},
            "clientInfo": _CLIENT_INFO,
        }
        try:
            response = yield from self.exchange(_build_request("initialize", params), {})
            code = dig(response.json(), "error.code")
            if response.status in (200, 400, 404) and code in _NO_HANDSHAKE_ERROR_CODES:
                self.state.update(version=STATELESS_VERSION, id="")
                return
            version = text(_parse_result(response), "protocolVersion")
            new_state = {
                "version": version if version in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0],
                "id": response.headers.get("mcp-session-id"),
            }
            notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
            yield from self.exchange(notification, _build_session_headers(new_state))
            self.state.update(new_state)
        except Failure as error:
            error.billed = False
            raise

    def _send_request(
        self, method: str, params: Json, routing_headers: Mapping[str, str]
    ) -> Steps[Response]:
        headers = _build_session_headers(self.state)
        if self.state.get("version") == STATELESS_VERSION:
            meta = {
                "protocolVersion": STATELESS_VERSION,
                "clientCapabilities": {},
                "clientInfo": _CLIENT_INFO,
            }
            params = {
                **params,
                "_meta": {META_PREFIX + name: value for name, value in meta.items()},
            }
            headers.update({"Mcp-Method": method, **routing_headers})
        return self.exchange(_build_request(method, params), headers)


class HttpMcpSession(McpClientSession):
    def __init__(
        self,
        session_state: Json,
        url: str,
        headers: Mapping[str, str] = {},
        skip_handshake: bool = False,
    ) -> None:
        """`skip_handshake` tries without a handshake first, since some services meter it."""
        super().__init__(session_state, (url, headers))
        self.url = url
        self.headers = headers
        if skip_handshake:
            self.state.setdefault("version", "")

    def exchange(self, message: Json, headers: Mapping[str, str]) -> Steps[Response]:
        reader = EventReader()
        responses: list[bytes] = []

        def is_complete(chunk: bytes) -> bool:
            responses.extend(
                event for event in reader.feed(chunk) if _is_response_to(event, message)
            )
            return bool(responses)

        accept = {"Accept": "application/json, text/event-stream", "Accept-Encoding": "identity"}
        request_headers = {**accept, **self.headers, **headers}
        response = yield Request(self.url, {}, request_headers, message, complete=is_complete)
        if response.media_type == "text/event-stream" and not responses:
            reader = EventReader()
            is_complete(response.body + b"\n\n")  # compressed, or missing the final blank line
        return response._replace(body=responses[0]) if responses else response


class StdioMcpSession(McpClientSession):
    _start_lock = threading.Lock()

    def __init__(self, session_state: Json, command: list[str], env: Mapping[str, str]) -> None:
        from .process import ServerProcess

        identity = f"{command} {env}"
        with self._start_lock:
            processes: dict[str, ServerProcess] = session_state.setdefault("processes", {})
            if identity not in processes or not processes[identity].is_alive:
                processes[identity] = ServerProcess(command, env)
            self.process = processes[identity]
        super().__init__(self.process.session_state, "")

    def exchange(self, message: Json, headers: Mapping[str, str]) -> Steps[Response]:
        return (yield partial(self.process.exchange, message))


def connect(
    server: Json, key: str, session_state: Json, skip_handshake: bool = False
) -> McpClientSession:
    """Return a session for the `mcp` setting `server`. `skip_handshake` affects only HTTP."""
    if server.get("command"):
        env = dict(server.get("env", {}))
        if key and server.get("keyEnv"):
            env[server["keyEnv"]] = key
        return StdioMcpSession(session_state, [server["command"], *server.get("args", ())], env)
    header = server.get("keyHeader") or "Authorization"
    auth_headers = {header: f"Bearer {key}" if header.lower() == "authorization" else key}
    headers = auth_headers if key else server.get("keylessHeaders", {})
    return HttpMcpSession(session_state, server["url"], headers, skip_handshake)


def disconnect(session_state: Json) -> None:
    """Shut down the server processes that `connect` started with `session_state`."""
    for process in session_state.pop("processes", {}).values():
        process.shut_down()


def _build_request(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": next(_request_ids), "method": method, "params": params}


def _build_session_headers(state: Json) -> dict[str, str]:
    headers = {"MCP-Protocol-Version": state.get("version"), "Mcp-Session-Id": state.get("id")}
    return {name: value for name, value in headers.items() if value}


def _encode_header_value(value: object) -> str:
    """Encode `value` for a header, as base64 unless it is printable ASCII."""
    encoded = value if isinstance(value, str) else json.dumps(value)
    if re.fullmatch(r"[!-~]+", encoded) and not encoded.startswith("=?"):
        return encoded
    return f"=?base64?{base64.b64encode(encoded.encode()).decode()}?="


def _is_response_to(event: bytes, message: Json) -> bool:
    """Return True if the SSE data `event` is the response to `message`."""
    data = Response(200, {}, event).json()
    return (
        isinstance(data, dict)
        and "method" not in data
        and data.get("id") in (message.get("id"), None)
    )


def _parse_result(response: Response) -> Json:
    """Return the JSON-RPC result in `response`, or raise the corresponding Failure."""
    data = response.json()
    if response.status == 403 and data is None:
        raise failure(response, Blocked, "blocked by the server's CDN")
    # MCP servers reject a key with an arbitrary or empty body.
    if response.status == 401 and b"<" not in response.body:
        raise BadKey("HTTP 401")
    if response.status == 429:
        error = failure(response, wait=_RATE_LIMIT_COOLDOWN_SECONDS)
        raise failure(response, Quota) if (error.wait or 0) >= 3600 else error
    if response.status != 200:
        raise failure(response)
    if dig(data, "error") is not None:
        is_invalid_request = dig(data, "error.code") in (
            INVALID_REQUEST,
            UNKNOWN_METHOD,
            INVALID_PARAMS,
        )
        raise classify_tool_error(
            text(data, "error.message", "error"), BadRequest if is_invalid_request else Transient
        )
    if not isinstance(dig(data, "result"), dict):
        raise Unreadable("the response is not an MCP result")
    result: Json = data["result"]
    return result


def classify_tool_error(message: str, default_type: type[Failure] = BadRequest) -> Failure:
    """Return the Failure for a tool's error `message`, of `default_type` if it is unrecognized."""
    failure_type = _classify_error_message(message) or default_type
    wait = _parse_retry_delay(message) if failure_type is RateLimited else None
    billed = (
        True if failure_type is BadRequest else None
    )  # a tool that ran and failed may have been billed
    return failure_type("the tool reported an error", detail=message, wait=wait, billed=billed)


def _classify_error_message(message: str) -> type[Failure] | None:
    if status := re.match(_STATUS_PATTERN, message):
        return get_failure_type(int(status[1]))
    if re.match(r"Error fetching|.{0,120}https?://\S+: ", message):  # the text is from a site
        return None
    matching_types = (
        failure_type
        for pattern, failure_type in _ERROR_PATTERNS
        if re.search(pattern, message[:200], re.I)
    )
    return next(matching_types, None)


def _parse_retry_delay(message: str) -> float | None:
    if match := re.search(_RETRY_AFTER_PATTERN, message[:500]):
        return float(match[1])
    return _RATE_LIMIT_COOLDOWN_SECONDS if "free" in message[:200] else None


def check_tool_result(result: Json) -> Json:
    """Return a tool's `result`, or raise if it is an error. "No results found" is not an error."""
    if result.get("isError") and not re.fullmatch(_NO_RESULTS_PATTERN, result_text(result)):
        raise classify_tool_error(result_text(result))
    return result
