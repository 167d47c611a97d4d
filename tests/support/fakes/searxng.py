"""Fake of a SearXNG instance's JSON API."""

import re

from ._common import require


def handle_request(request, hits):
    params = request.params
    require(request.path == "/search" and params.get("format") == "json", 200, "<html></html>")
    require(not re.search(r"(?<!\S)!!", params["q"]), 302, "")
    require(
        re.fullmatch(r"[a-z]{2,3}(-[A-Za-z]{2})?|auto", params.get("language", "en")),
        400,
        {"error": "no"},
    )
    rows = [
        {
            "url": hit.url,
            "title": hit.title,
            "content": hit.text,
            "score": 1.0,
            "publishedDate": "2026-12-30T00:00:00",
        }
        for hit in hits
    ]
    if params.get("categories") == "images":
        rows = [
            {**row, "img_src": f"{row['url']}.jpg", "resolution": "1920 x 1080"} for row in rows
        ]
    return {"query": params["q"], "results": rows, "unresponsive_engines": []}
