"""Fake of the Baidu Qianfan web search API."""

import re

from ._common import DATE_PATTERN, has_only_fields, has_valid_key, is_int_in_range, require


def build_qianfan_error(code):
    return {"request_id": "r", "code": code, "message": "no"}


def handle_request(request, hits):
    body = request.json
    require(has_valid_key(request), 401, build_qianfan_error(216003))
    require(request.path == "/v2/ai_search/web_search", 404, {})
    filters = body.get("search_filter", {})
    (resource,) = body["resource_type_filter"]
    date_range = filters.get("range", {}).get("page_time")
    allowed_fields = (
        "messages search_source edition resource_type_filter search_filter search_recency_filter"
    )
    is_valid = (
        has_only_fields(body, allowed_fields)
        and body["search_source"] == "baidu_search_v2"
        and 0 < len(body["messages"][-1]["content"].encode("gbk", "replace")) <= 72
        and resource["type"] == "web"
        and is_int_in_range(resource["top_k"], 1, 50)
        and len(filters.get("match", {}).get("site", ())) <= 20
        and (
            not date_range
            or all(re.fullmatch(DATE_PATTERN, date_range.get(bound, "")) for bound in ("gte", "lt"))
        )
    )
    require(is_valid, 400, build_qianfan_error(216001))
    rows = [
        {
            "id": index,
            "type": "web",
            "title": hit.title,
            "url": hit.url,
            "content": hit.text,
            "date": "2026-12-30 18:02:00",
        }
        for index, hit in enumerate(hits, 1)
    ]
    return {"request_id": "r", **({"references": rows} if rows else {})}
