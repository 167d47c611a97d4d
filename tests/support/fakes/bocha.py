"""Fake of the Bocha web search API."""

import re

from ._common import DATE_PATTERN, has_valid_key, is_int_in_range, require


def handle_request(request, hits):
    body = request.json
    require(has_valid_key(request), 401, {"code": "401", "message": "Invalid API KEY"})
    is_valid_date = re.fullmatch(
        rf"noLimit|one(Day|Week|Month|Year)|{DATE_PATTERN}(\.\.{DATE_PATTERN})?",
        body.get("freshness", "noLimit"),
    )
    is_valid = is_int_in_range(body["count"], 1, 50) and isinstance(body.get("include", ""), str)
    require(
        request.path == "/v1/web-search" and is_valid_date and is_valid,
        400,
        {"code": "400", "message": "no"},
    )
    rows = [
        {
            "name": hit.title,
            "url": hit.url,
            "summary": hit.text if body.get("summary") else None,
            "dateLastCrawled": "2026-12-30T23:18:30Z",
        }
        for hit in hits
    ]
    return {
        "code": 200,
        "data": {"_type": "SearchResponse", "webPages": {"value": rows} if rows else None},
    }
