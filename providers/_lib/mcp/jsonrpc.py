"""Encode, decode and validate MCP's JSON-RPC messages, for stdio, HTTP and the MCP client."""

from __future__ import annotations

import json
from typing import Any

from ..util.json_parsing import Json, parse_json

STATELESS_VERSION = "2026-07-28"  # each request declares its protocol version
# Protocol versions whose sessions start with `initialize`.
HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
# The only version with batches, and the default for a request without a version header.
BATCH_VERSION = "2025-03-26"
META_PREFIX = "io.modelcontextprotocol/"
MAX_MESSAGE_BYTES = 1_000_000
MAX_BATCH_SIZE = 64
DRAIN_SECONDS = 1.8  # leaves time to exit within the 2 s that hosts allow

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
UNKNOWN_METHOD = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
UNKNOWN_RESOURCE = -32002
HEADER_MISMATCH = -32020
UNSUPPORTED_VERSION = -32022
VERSION_ERRORS = (HEADER_MISMATCH, UNSUPPORTED_VERSION)


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: Json | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data

    def to_response(self, request_id: object = None) -> Json:
        data = {"data": self.data} if self.data else {}
        error = {"code": self.code, "message": str(self), **data}
        return {"jsonrpc": "2.0", "id": request_id, "error": error}


def decode_message(raw: bytes) -> Any:
    try:
        return parse_json(raw)
    except ValueError as error:
        raise RpcError(PARSE_ERROR, f"Not valid JSON: {error}") from None


def encode_message(message: object) -> bytes:
    """Serialize `message`, replacing lone surrogates, which would break a model's conversation."""
    return json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def parse_id(value: Any) -> int | str | None:
    return value if type(value) in (int, str) else None


def get_request_id(message: Any) -> int | str | None:
    return parse_id(message.get("id")) if isinstance(message, dict) else None


def get_object(value: Any, name: str) -> Json:
    member = value.get(name) if isinstance(value, dict) else None
    return member if isinstance(member, dict) else {}


def get_meta(message: Any) -> Json:
    return get_object(get_object(message, "params"), "_meta")


def is_stateless(message: Any) -> bool:
    return META_PREFIX + "protocolVersion" in get_meta(message)


def needs_response(message: Any) -> bool:
    """Return False for a notification or a response."""
    if not isinstance(message, dict):
        return True
    if "method" not in message:
        return "result" not in message and "error" not in message
    return "id" in message or not isinstance(message["method"], str)


def validate_stateless_meta(meta: Json) -> None:
    version = meta.get(META_PREFIX + "protocolVersion")
    if isinstance(version, str) and version != STATELESS_VERSION:
        raise build_version_error(version)
    capabilities = meta.get(META_PREFIX + "clientCapabilities")
    if not isinstance(version, str) or not isinstance(capabilities, dict):
        raise RpcError(
            INVALID_PARAMS, f"_meta requires {META_PREFIX}protocolVersion and clientCapabilities"
        )


def build_version_error(version: str) -> RpcError:
    data = {"supported": [STATELESS_VERSION], "requested": version}
    return RpcError(UNSUPPORTED_VERSION, "Unsupported protocol version", data)


def validate_request(message: Any) -> None:
    is_request = get_request_id(message) is not None and isinstance(message.get("method"), str)
    if not is_request or message.get("jsonrpc") != "2.0":
        reason = "Not a JSON-RPC 2.0 request with a string or integer id"
        raise RpcError(INVALID_REQUEST, reason)
    if not isinstance(message.get("params") or {}, dict):
        raise RpcError(INVALID_PARAMS, "params must be an object")
    if is_stateless(message) or message["method"] == "server/discover":
        validate_stateless_meta(get_meta(message))


def validate_batch(batch: list[Any], version: str) -> None:
    if version != BATCH_VERSION:
        reason = f"Batches require protocol version {BATCH_VERSION}"
        raise RpcError(INVALID_REQUEST, reason)
    methods = [message.get("method") for message in batch if isinstance(message, dict)]
    if not 0 < len(batch) <= MAX_BATCH_SIZE or "initialize" in methods:
        reason = f"A batch must have 1 to {MAX_BATCH_SIZE} messages and must not include initialize"
        raise RpcError(INVALID_REQUEST, reason)


def add_cache_hints(result: Json, ttl_ms: int, is_stateless_request: bool) -> Json:
    return {**result, "ttlMs": ttl_ms, "cacheScope": "private"} if is_stateless_request else result


def build_subscription_meta(request_id: object) -> Json:
    return {META_PREFIX + "subscriptionId": request_id}
