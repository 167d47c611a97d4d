"""Fake of Querit's REST API and keyless MCP server."""

from ._common import PAGE, has_only_fields, has_valid_key, require
from ._mcp import build_rpc_response, build_tool_result, require_tool_call


def handle_request(request, hits):
    body = request.json
    require(has_valid_key(request), 401, {"error_code": 401, "error_msg": "no"})
    if request.path == "/v1/contents":
        return {
            "results": [{"id": "1", "content": PAGE, "extrasMeta": {"title": "Tide tables"}}],
            "statuses": [{"id": "1", "status": "success"}],
        }
    filters = body.get("filters") or {}
    languages = set((filters.get("languages") or {}).get("include", ()))
    is_valid = request.path == "/v1/search" and has_only_fields(
        body, "query count filters needContent chunksPerDoc"
    )
    require(
        is_valid
        and languages
        <= {"english", "japanese", "korean", "german", "french", "spanish", "portuguese"},
        200,
        {"error_code": "400", "error_msg": "no"},
    )
    rows = [
        {
            "url": hit.url,
            "title": hit.title,
            "snippet": hit.text,
            "page_age": "2026-12-30T08:15:00Z",
            "sentence": [hit.content] if body.get("needContent") else None,
        }
        for hit in hits
    ]
    return {
        "error_code": 200,
        "error_msg": "",
        "search_id": 1,
        "results": {"result": rows} if rows else None,
    }


def handle_mcp_request(request, hits):
    require_tool_call(request, "/mcp", "querit_search", "query")
    require(request.json["params"]["arguments"]["count"] <= 5, 400, {})
    return build_rpc_response(
        request,
        build_tool_result(
            "",
            structuredContent={
                "results": [
                    {"url": hit.url, "title": hit.title, "snippet": hit.text} for hit in hits
                ]
            },
        ),
    )
