"""JSON-RPC responses for the fakes of the vendors' hosted MCP servers."""

import json

from ._common import require


def build_tool_result(text, **fields):
    """Return an MCP tool result. `text` is encoded as JSON unless it is a string."""
    return {
        "content": [{"type": "text", "text": text if isinstance(text, str) else json.dumps(text)}],
        **fields,
    }


def build_rpc_response(request, result, use_sse=False):
    """Return `result` in a JSON-RPC response, or in an event stream after a notification."""
    require("text/event-stream" in request.headers["Accept"], 406, {})
    message = {"jsonrpc": "2.0", "id": request.json["id"], "result": result}
    events = "".join(
        f"event: message\ndata: {json.dumps(event)}\n\n"
        for event in ({"method": "notifications/x"}, message)
    )
    return (200, events, {"Content-Type": "text/event-stream"}) if use_sse else message


def require_tool_call(request, path, tool_name, required_arguments):
    """Reject the request unless it calls `tool_name` with the space-separated arguments."""
    require(request.path == path and request.json["params"]["name"] == tool_name, 404, {})
    require(set(required_arguments.split()) <= set(request.json["params"]["arguments"]), 400, {})
