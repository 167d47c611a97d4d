"""Fake of Exa's REST API and keyless MCP server."""

from ._common import PAGE, has_valid_key, is_int_in_range, require
from ._mcp import build_rpc_response, build_tool_result, require_tool_call


def build_exa_error(tag):
    return {"requestId": "r", "error": "no", "tag": tag}


def handle_request(request, hits):
    body = request.json
    require("urllib" not in request.headers["User-Agent"].lower(), 403, "error code: 1010")
    require(has_valid_key(request), 401, build_exa_error("INVALID_API_KEY"))
    if request.path == "/contents":
        url = body["urls"][0]
        return {
            "results": [{"id": url, "url": url, "title": "Tide tables", "text": PAGE}],
            "statuses": [{"id": url, "status": "success", "source": "cached"}],
        }
    require(request.path == "/search", 404, build_exa_error(""))
    has_both_filters = body.get("includeDomains") and body.get("excludeDomains")
    require(
        body["query"]
        and not has_both_filters
        and is_int_in_range(body.get("numResults", 10), 1, 100),
        400,
        build_exa_error("INVALID_REQUEST_BODY"),
    )
    require(body.get("numResults", 10) <= 25, 400, build_exa_error("NUM_RESULTS_EXCEEDED"))
    contents = body.get("contents", {})
    rows = [
        {
            "id": hit.url,
            "url": hit.url,
            "title": hit.title,
            "publishedDate": "2026-12-30T00:00:00.000Z",
            "highlights": [hit.text] if contents.get("highlights") else None,
            "text": hit.content if contents.get("text") else None,
        }
        for hit in hits
    ]
    return {"requestId": "r", "results": rows, "costDollars": {"total": 0.004}}


def handle_mcp_request(request, hits, notices=()):
    require_tool_call(request, "/mcp", "web_search_exa", "query objective")
    blocks = [
        f"Title: {hit.title}\nURL: {hit.url}\nPublished: 2026-12-30T00:00:00.000Z\nAuthor: "
        f"N/A\nHighlights:\n"
        f"{hit.text}\n\n---\n\nMore."
        for hit in hits
    ]
    text = "\n\n---\n\n".join(blocks) or "No search results found. Try again."
    notice_lines = "".join(f"Note: {notice}\n" for notice in notices)
    return build_rpc_response(
        request, build_tool_result(f"{notice_lines}\n{text}" if notices else text), use_sse=True
    )
