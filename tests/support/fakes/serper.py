"""Fake of the Serper API. A key that contains `free` is on the free plan."""

import re

from ._common import has_valid_key, require


def handle_request(request, hits):
    body = request.json
    endpoint = request.path[1:]
    require(
        request.headers["X-API-KEY"] and has_valid_key(request),
        403,
        {"message": "Unauthorized.", "statusCode": 403},
    )
    require(
        body.get("q") and endpoint in ("search", "news", "scholar", "images"),
        400,
        {"message": "Missing query parameter"},
    )
    is_allowed_query = body.get("num", 10) <= 10 and not (
        "free" in request.key and re.search(r'site:|"', body["q"])
    )
    require(is_allowed_query, 400, {"message": "Query pattern not allowed for free accounts"})
    if endpoint == "images":
        size = {"imageWidth": 1920, "imageHeight": 1080}
        rows = [
            {"title": hit.title, "link": hit.url, "imageUrl": f"{hit.url}.jpg", **size}
            for hit in hits
        ]
        return {"searchParameters": {"q": body["q"]}, "images": rows, "credits": 1}
    date_fields = (
        {"year": 2024, "citedBy": 12} if endpoint == "scholar" else {"date": "Dec 30, 2026"}
    )
    rows = [
        {"title": hit.title, "link": hit.url, "snippet": hit.text, **date_fields} for hit in hits
    ]
    return {
        "searchParameters": {"q": body["q"]},
        "news" if endpoint == "news" else "organic": rows,
        "credits": 1,
    }
