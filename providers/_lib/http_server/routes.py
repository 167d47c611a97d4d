"""HTTP route handlers. `HttpServer` has already validated the host, origin, token and size."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from ..config.validators import parse_object
from ..mcp import jsonrpc
from ..mcp.jsonrpc import RpcError
from ..mcp.server import McpServer
from ..models.errors import UserError
from ..models.outcomes import Availability
from ..models.records import EXIT_FAILURE, EXIT_OK, EXIT_USAGE, ApiClient, CallerContext
from ..tools import json_api
from ..tools.service import ToolService
from ..util.json_parsing import Json, parse_json
from . import searxng_api, tavily_api
from .server import MAX_LINE_BYTES, Endpoint, HttpError, HttpRequest

Operation = Callable[[ToolService, Json, CallerContext], json_api.Data]
_POST = ("POST",)
_STATUS_BY_EXIT_CODE = {EXIT_OK: 200, EXIT_FAILURE: 502, EXIT_USAGE: 400}
_FETCH_CALL_PATTERN = re.compile(rb'"name"\s*:\s*"fetch_page"')


def build_endpoints(tools: ToolService) -> dict[str, Endpoint]:
    """Return the endpoints by path."""
    health = {"status": "ok", "name": "polysearch", "version": tools.context.version}
    server = McpServer(tools.context.version, tools.context.config_loader, lambda: tools)

    def create_json_handler(operation: Operation) -> Callable[[HttpRequest], tuple[int, Json]]:
        return partial(_handle_json, operation, tools)

    searxng_endpoint = partial(Endpoint, ("GET", "POST"), format_error=searxng_api.format_error)
    tavily_endpoint = partial(
        Endpoint,
        _POST,
        format_error=tavily_api.format_error,
        get_body_token=tavily_api.get_body_token,
    )
    searxng_search = searxng_endpoint(partial(_handle_form, searxng_api.search, tools))
    return {
        "/mcp": Endpoint(_POST, partial(_handle_mcp, server), is_fetch=_FETCH_CALL_PATTERN.search),
        "/search": Endpoint(_POST, create_json_handler(json_api.search)),
        "/fetch": Endpoint(_POST, create_json_handler(json_api.page), is_fetch=lambda body: True),
        "/health": Endpoint(("GET",), lambda request: (200, health), is_public=True),
        "/searxng": searxng_search,
        "/searxng/search": searxng_search,
        "/searxng/config": searxng_endpoint(lambda request: (200, searxng_api.CONFIG)),
        "/tavily/search": tavily_endpoint(create_json_handler(tavily_api.search)),
        "/tavily/extract": tavily_endpoint(
            create_json_handler(tavily_api.extract), is_fetch=lambda body: True
        ),
    }


def _handle_json(
    operation: Operation, tools: ToolService, request: HttpRequest
) -> tuple[int, Json]:
    try:
        arguments = parse_object(parse_json(request.body))
    except ValueError as error:
        raise HttpError(400, f"The request body must be a JSON object: {error}") from None
    return _run_operation(operation, tools, arguments, request)


def _handle_form(
    operation: Operation, tools: ToolService, request: HttpRequest
) -> tuple[int, Json]:
    if len(request.body) > MAX_LINE_BYTES:  # the same limit as a GET's query string
        raise HttpError(413, f"The form body exceeds {MAX_LINE_BYTES} bytes.")
    # The request line was decoded as Latin-1, but some clients send unescaped UTF-8 in it.
    form = b"&".join((request.query.encode("latin-1"), request.body)).decode(errors="replace")
    return _run_operation(operation, tools, dict(parse_qsl(form)), request)


def _run_operation(
    operation: Operation, tools: ToolService, arguments: Json, request: HttpRequest
) -> tuple[int, Json]:
    caller = CallerContext(is_disconnected=request.is_disconnected, client=request.client)
    try:
        body, exit_code = operation(tools, arguments, caller)
    except UserError as error:
        raise HttpError(_get_denial_status(caller) or 400, str(error)) from None
    return _get_denial_status(caller) or _STATUS_BY_EXIT_CODE[exit_code], body


def _get_denial_status(caller: CallerContext) -> int | None:
    """Return the HTTP status for a call that the client's quota rejected, or else None."""
    if not caller.client_denial:
        return None
    return 503 if caller.client_denial.state is Availability.LEDGER_UNAVAILABLE else 429


def _handle_mcp(server: McpServer, request: HttpRequest) -> tuple[int, object]:
    """Serve MCP's Streamable HTTP transport, with JSON responses and no sessions."""
    message = None
    version = request.headers.get("mcp-protocol-version", jsonrpc.BATCH_VERSION)
    try:
        message = jsonrpc.decode_message(request.body)
        if isinstance(message, list):
            return _handle_batch(server, message, version, request.client)
        if not jsonrpc.needs_response(message):
            return 202, None
        is_stateless = jsonrpc.is_stateless(message)
        needs_routing_headers = is_stateless or version not in jsonrpc.HANDSHAKE_VERSIONS
        if isinstance(message, dict) and needs_routing_headers:
            _validate_routing_headers(message, request.headers)
        jsonrpc.validate_request(message)
    except RpcError as error:
        return 400, error.to_response(jsonrpc.get_request_id(message))
    if not is_stateless:  # in the handshake versions, a disconnect does not cancel the request
        return 200, server.respond(message, CallerContext(client=request.client))
    caller = CallerContext(is_disconnected=request.is_disconnected, client=request.client)
    response = server.respond(message, caller)
    if jsonrpc.get_object(response, "error").get("code") == jsonrpc.UNKNOWN_METHOD:
        return 404, response
    return 200, response


def _handle_batch(
    server: McpServer, batch: list[Any], version: str, client: ApiClient | None
) -> tuple[int, object]:
    jsonrpc.validate_batch(batch, version)
    requests = filter(jsonrpc.needs_response, batch)
    responses = server.respond_to_all(
        [(request, CallerContext(client=client)) for request in requests]
    )
    return (200, responses) if responses else (202, None)


def _validate_routing_headers(message: Json, headers: Mapping[str, str]) -> None:
    """Raise RpcError unless the headers that gateways route by match a stateless `message`."""
    params = jsonrpc.get_object(message, "params")
    version = jsonrpc.get_meta(message).get(jsonrpc.META_PREFIX + "protocolVersion")
    if version is None:
        if headers["mcp-protocol-version"] != jsonrpc.STATELESS_VERSION:
            raise jsonrpc.build_version_error(headers["mcp-protocol-version"])
        jsonrpc.validate_stateless_meta({})
    expected = {"mcp-protocol-version": version, "mcp-method": message.get("method")}
    if message.get("method") in ("tools/call", "resources/read"):
        expected["mcp-name"] = params.get("name") or params.get("uri")
    for name, value in expected.items():
        if name not in headers or _decode_header(headers[name]) != value:
            reason = f"The {name} header is missing or differs from the body"
            raise RpcError(jsonrpc.HEADER_MISMATCH, reason)


def _decode_header(value: str) -> str:
    """Decode MCP's `=?base64?...?=` header encoding. Return any other `value` unchanged."""
    with suppress(ValueError):
        if match := re.fullmatch(r"=\?base64\?(.*)\?=", value):
            return base64.b64decode(match[1], validate=True).decode()
    return value
