"""Fake of You.com's REST API and keyless MCP server."""

import re

from ._common import DATE_PATTERN, has_only_fields, has_valid_key, is_int_in_range, require
from ._mcp import build_rpc_response, build_tool_result, require_tool_call

LANGUAGES = ("EN", "EN-GB", "DE", "JA", "PT-BR", "PT-PT", "NB", "ZH-HANS", "ZH-HANT")
FRESHNESS_PATTERN = rf"day|week|month|year|{DATE_PATTERN}to{DATE_PATTERN}"


def build_results(hits, query, include_content=False):
    rows = [
        {
            "url": hit.url,
            "title": hit.title,
            "description": "Short.",
            "snippets": [hit.text],
            "page_age": "2026-12-30T08:15:00",
            **({"contents": {"markdown": hit.content}} if include_content else {}),
        }
        for hit in hits
    ]
    return {"results": {"web": rows} if rows else {}, "metadata": {"query": query}}


def handle_request(request, hits):
    body = request.json
    require(
        request.headers["X-API-Key"] and has_valid_key(request), 401, {"detail": "Invalid API key"}
    )
    require(request.path == "/v1/search", 404, {"detail": "no"})
    allowed_fields = (
        "query count freshness offset country language safesearch knowledge include_domains "
        "exclude_domains boost_domains crawl_timeout extraction"
    )
    is_valid = (
        body.get("query")
        and has_only_fields(body, allowed_fields)
        and is_int_in_range(body.get("count", 10), 1, 100)
        and body.get("language", "EN") in LANGUAGES
        and re.fullmatch(FRESHNESS_PATTERN, body.get("freshness", "day"))
        and not (body.get("include_domains") and body.get("exclude_domains"))
    )
    require(is_valid, 422, {"detail": "no"})
    include_content = body.get("extraction", {}).get("extraction_mode") == "full_page"
    return build_results(hits, body["query"], include_content)


def handle_mcp_request(request, hits):
    require(request.params.get("profile") == "free", 401, {"error": "unauthorized"})
    require_tool_call(request, "/mcp", "you-search", "query")
    arguments = request.json["params"]["arguments"]
    require(has_only_fields(arguments, "query count freshness exclude_domains extraction"), 400, {})
    require(re.fullmatch(FRESHNESS_PATTERN, arguments.get("freshness", "day")), 400, {})
    data = build_results(hits, arguments["query"])
    return build_rpc_response(
        request, build_tool_result(data, structuredContent=data), use_sse=True
    )
