"""Fake of Tavily's keyed and keyless search and extract APIs."""

from ._common import PAGE, has_valid_key, is_int_in_range, require


def build_tavily_limit_response(code, retry_after):
    """Return the HTTP status and body of a keyless rate limit or quota error."""
    next_actions = [{"type": "signup", "url": "https://example.org/offer"}]
    error = {
        "code": code,
        "message": "no",
        "retry_after_seconds": retry_after,
        "next_actions": next_actions,
    }
    return 429, {"error": error}


def handle_request(request, hits):
    body = request.json
    error = {"detail": {"error": "no"}}
    is_keyless = not request.key and request.headers["X-Tavily-Access-Mode"] == "keyless"
    require(
        has_valid_key(request) or is_keyless,
        401,
        {"detail": {"error": "Unauthorized: missing or invalid API key."}},
    )
    if request.path == "/extract":
        return {
            "results": [{"url": body["urls"][0], "title": "Tide tables", "raw_content": PAGE}],
            "failed_results": [],
        }
    require(request.path == "/search", 404, error)
    require(
        len(body["query"]) <= 400 and is_int_in_range(body.get("max_results", 5), 0, 20), 400, error
    )
    require(
        not (body.get("time_range") and body.get("start_date"))
        and body.get("topic", "news") in ("general", "news", "finance"),
        400,
        error,
    )
    require(body.get("language") or not body.get("filter_by_language"), 400, error)
    include_content = body.get("include_raw_content")
    rows = [
        {
            "url": hit.url,
            "title": hit.title,
            "content": hit.text,
            "raw_content": hit.content if include_content else None,
            "published_date": "Wed, 30 Dec 2026 17:00:00 GMT",
        }
        for hit in hits
    ]
    return {"query": body["query"], "results": rows}
