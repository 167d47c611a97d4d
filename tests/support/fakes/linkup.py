"""Fake of the Linkup search and fetch APIs."""

from ._common import PAGE, build_coded_error, has_valid_key, require


def handle_request(request, hits):
    body = request.json
    require(has_valid_key(request), 401, {"statusCode": 401, **build_coded_error("UNAUTHORIZED")})
    if request.path == "/v1/fetch":
        return {"markdown": PAGE, "favicon": ""}
    is_valid = (
        body.get("q")
        and body.get("depth") in ("flash", "fast", "standard", "deep")
        and body.get("outputType")
    )
    require(request.path == "/v1/search" and is_valid, 400, build_coded_error("VALIDATION_ERROR"))
    require(hits, 400, build_coded_error("SEARCH_QUERY_NO_RESULT"))
    rows = [
        {"type": "text", "name": hit.title, "url": hit.url, "content": hit.text, "favicon": ""}
        for hit in hits
    ]
    return {
        "results": [
            *rows,
            {"type": "image", "name": "Chart", "url": "https://example.org/chart.png"},
        ]
    }
