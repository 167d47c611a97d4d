"""Fake of the Zhipu web search API."""

import json
import re

from ._common import has_only_fields, has_valid_key, is_int_in_range, require


def build_zhipu_error(code):
    return {"error": {"code": str(code), "message": "no"}}


def handle_request(request, hits):
    body = json.loads(request.body)  # request.json is None: Zhipu's SDK adds a charset
    require(has_valid_key(request), 401, build_zhipu_error(1000))
    require(request.path == "/api/paas/v4/web_search", 404, {})
    allowed_fields = (
        "search_query search_engine search_intent count search_domain_filter "
        "search_recency_filter content_size request_id user_id"
    )
    engine = body.get("search_engine")
    count = body.get("count", 10)
    is_valid = (
        has_only_fields(body, allowed_fields)
        and 0 < len(body["search_query"]) <= 70
        and engine in ("search_std", "search_pro", "search_pro_sogou", "search_pro_quark")
        and isinstance(body.get("search_intent"), bool)
        and is_int_in_range(count, 1, 50)
        and not (engine == "search_pro_sogou" and count % 10)
        and isinstance(body.get("search_domain_filter", ""), str)
        and re.fullmatch(
            "noLimit|one(Day|Week|Month|Year)", body.get("search_recency_filter", "noLimit")
        )
    )
    require(is_valid, 400, build_zhipu_error(1214))
    require(hits, 400, build_zhipu_error(1703))
    rows = [
        {
            "title": hit.title,
            "link": hit.url,
            "content": hit.text,
            "media": "Example",
            "icon": "",
            "refer": f"ref_{index}",
            "publish_date": "2026-12-30",
        }
        for index, hit in enumerate(hits, 1)
    ]
    return {"id": "r", "created": 1_798_900_000, "request_id": "r", "search_result": rows}
