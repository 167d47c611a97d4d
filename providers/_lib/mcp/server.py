"""Dispatch MCP requests, independently of the transport."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from ..config.loader import ConfigLoader
from ..models.records import CallerContext, ToolResult
from ..util.concurrency import run_concurrently
from ..util.json_parsing import Json, parse_json
from ..util.names import quote_name
from . import jsonrpc
from .jsonrpc import RpcError
from .tool_definitions import COMMON_TOOLS, INSTRUCTIONS, RESOURCES

LIST_TTL_MS = 60_000


class ToolHandler(Protocol):
    """The tools, which are imported only when a request needs them."""

    def list_tools(self) -> list[Json]: ...
    def call_tool(
        self, name: str, raw_arguments: Json, caller: CallerContext
    ) -> ToolResult | None: ...
    def get_resource(self, uri: str) -> Json: ...


class McpServer:
    """Holds no state between requests. `can_notify` says whether the transport can push."""

    def __init__(
        self,
        version: str,
        config_loader: ConfigLoader,
        get_tools: Callable[[], ToolHandler],
        can_notify: bool = False,
    ) -> None:
        self._server_info = {"name": "polysearch", "version": version}
        self._config_loader = config_loader
        self._get_tools = get_tools
        self._can_notify = can_notify

    def respond(self, message: Any, caller: CallerContext) -> Json:
        """Return the JSON-RPC response to `message`. Never raises."""
        request_id = jsonrpc.get_request_id(message)
        is_stateless = jsonrpc.is_stateless(message)
        try:
            jsonrpc.validate_request(message)
            params = jsonrpc.get_object(message, "params")
            result = self._dispatch(message["method"], params, caller, is_stateless)
        except RpcError as error:
            return error.to_response(request_id)
        except Exception as error:  # its message could contain a key
            reason = f"Internal error ({type(error).__name__})"
            return RpcError(jsonrpc.INTERNAL_ERROR, reason).to_response(request_id)
        if is_stateless:
            meta = {
                **result.get("_meta", {}),
                jsonrpc.META_PREFIX + "serverInfo": self._server_info,
            }
            result = {**result, "resultType": "complete", "_meta": meta}
        return {"jsonrpc": "2.0", "id": request_id, "result": result}

    def respond_to_all(self, requests: Sequence[tuple[Any, CallerContext]]) -> list[Json]:
        """Return the responses to a batch, without those that were cancelled."""
        responses = run_concurrently([partial(self.respond, *request) for request in requests])
        pairs = zip(responses, requests, strict=True)
        return [response for response, (_, caller) in pairs if not caller.cancelled]

    def _dispatch(
        self, method: str, params: Json, caller: CallerContext, is_stateless: bool
    ) -> Json:
        resources = [] if caller.client else RESOURCES  # they describe the user's keys
        listings: dict[str, Callable[[], Json]] = {
            "tools/list": lambda: {"tools": self._list_tools(caller)},
            "resources/list": lambda: {"resources": resources},
            "resources/templates/list": lambda: {"resourceTemplates": []},
            "server/discover": lambda: {
                "supportedVersions": [jsonrpc.STATELESS_VERSION],
                **self._describe_server(),
            },
        }
        if method in listings:
            return jsonrpc.add_cache_hints(listings[method](), LIST_TTL_MS, is_stateless)
        if method == "tools/call":
            return self._call_tool(params, caller)
        if method == "resources/read":
            contents = self._read_resource(params.get("uri"), resources, is_stateless)
            return jsonrpc.add_cache_hints(contents, 0, is_stateless)
        if method == "initialize" and not is_stateless:
            return self._initialize(params.get("protocolVersion"))
        if method == "ping" and not is_stateless:
            return {}
        raise RpcError(jsonrpc.UNKNOWN_METHOD, f"Method not found: {quote_name(method)}")

    def _initialize(self, requested_version: object) -> Json:
        supported = jsonrpc.HANDSHAKE_VERSIONS
        version = requested_version if requested_version in supported else supported[0]
        return {
            "protocolVersion": version,
            "serverInfo": self._server_info,
            **self._describe_server(),
        }

    def _describe_server(self) -> Json:
        list_may_change = self._config_loader.has_provider_tools and self._can_notify
        tools = {"listChanged": True} if list_may_change else {}
        return {"capabilities": {"tools": tools, "resources": {}}, "instructions": INSTRUCTIONS}

    def _list_tools(self, caller: CallerContext) -> list[Json]:
        if caller.client or not self._config_loader.has_provider_tools:
            return COMMON_TOOLS
        return self._get_tools().list_tools()

    def _call_tool(self, params: Json, caller: CallerContext) -> Json:
        name, arguments = params.get("name"), params.get("arguments")
        if isinstance(arguments, str):  # some hosts pass the model's JSON unparsed
            with suppress(ValueError):
                arguments = parse_json(arguments)
        if not isinstance(arguments, dict):
            arguments = {}
        if isinstance(name, str) and (
            result := self._get_tools().call_tool(name, arguments, caller)
        ):
            return result.to_json()
        raise RpcError(jsonrpc.INVALID_PARAMS, f"Unknown tool: {quote_name(name)}")

    def _read_resource(self, uri: object, resources: Sequence[Json], is_stateless: bool) -> Json:
        if all(uri != resource["uri"] for resource in resources):
            code = jsonrpc.INVALID_PARAMS if is_stateless else jsonrpc.UNKNOWN_RESOURCE
            raise RpcError(code, "Resource not found", {"uri": uri})
        text = json.dumps(self._get_tools().get_resource(str(uri)), ensure_ascii=False)
        return {"contents": [{"uri": uri, "mimeType": "application/json", "text": text}]}
