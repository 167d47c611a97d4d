"""Fake of the DeepSeek search and fetch APIs."""

from ._common import PAGE, has_valid_key, is_int_in_range, require


def handle_request(request, hits):
    body = request.json
    error = {
        "error": {
            "message": f"Your api key: ****{request.key[-4:]} is invalid",
            "code": "invalid_request_error",
        }
    }
    require(has_valid_key(request), 401, error)
    if request.path == "/v1/tools/fetch":
        return {"title": "Tide tables", "content": PAGE.replace(".", "\\.")}
    require(request.path == "/v1/tools/search", 404, error)
    require(
        0 < len(body["query"].strip()) <= 128 and is_int_in_range(body.get("count", 10), 1, 50),
        400,
        error,
    )
    if "(site:" in body["query"]:
        hits = []
    include_content = body.get("need_content")
    return {
        "results": [
            {
                "title": hit.title,
                "url": hit.url,
                "summary": hit.text,
                "content": hit.content if include_content else "",
                "date": "2026-12-29T16:00:00+00:00",
            }
            for hit in hits
        ]
    }
