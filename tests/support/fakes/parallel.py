"""Fake of Parallel's REST API and keyless MCP server."""

from ._common import PAGE, has_only_fields, has_valid_key, require
from ._mcp import build_rpc_response, build_tool_result, require_tool_call


def build_results(hits):
    rows = [
        {"url": hit.url, "title": hit.title, "publish_date": "2026-12-30", "excerpts": [hit.text]}
        for hit in hits
    ]
    return {"search_id": "s", "session_id": "s", "results": rows}


def handle_request(request, hits):
    body = request.json
    require(
        request.headers["x-api-key"] and has_valid_key(request),
        401,
        {"code": 16, "message": "Invalid API key (C.1)"},
    )
    if request.path == "/v1/extract":
        full_content = PAGE if body["advanced_settings"]["full_content"] else None
        return {
            "results": [
                {"url": body["urls"][0], "title": "Tide tables", "full_content": full_content}
            ],
            "errors": [],
        }
    allowed_fields = (
        "search_queries objective mode advanced_settings max_chars_total session_id client_model"
    )
    is_valid = (
        body.get("search_queries")
        and all(len(query) <= 200 for query in body["search_queries"])
        and has_only_fields(body, allowed_fields)
        and body.get("advanced_settings", {}).get("max_results", 1) <= 20
    )
    require(
        request.path == "/v1/search" and is_valid,
        422,
        {"type": "error", "error": {"message": "no"}},
    )
    return build_results(hits)


def handle_mcp_request(request, hits):
    require_tool_call(request, "/mcp", "web_search", "objective search_queries")
    return build_rpc_response(
        request, build_tool_result(build_results(hits), structuredContent=build_results(hits))
    )
