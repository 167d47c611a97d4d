"""Fake of the Firecrawl search and scrape APIs."""

from ._common import PAGE, has_only_fields, has_valid_key, require


def handle_request(request, hits):
    body = request.json
    error = {"success": False, "code": "BAD_REQUEST", "error": "no"}
    require(
        has_valid_key(request) or "Authorization" not in request.headers,
        401,
        {"success": False, "error": "Unauthorized: Invalid token"},
    )
    if request.path == "/v2/scrape":
        return {
            "success": True,
            "data": {"markdown": PAGE, "metadata": {"title": ["Tide tables"], "statusCode": 200}},
        }
    allowed_fields = (
        "query limit sources tbs includeDomains excludeDomains scrapeOptions highlights country "
        "location timeout origin toolDetail domainTools"
    )
    require(
        request.path == "/v2/search"
        and has_only_fields(body, allowed_fields)
        and len(body["query"]) <= 500,
        400,
        error,
    )
    require(not (body.get("includeDomains") and body.get("excludeDomains")), 400, error)
    source = "news" if body.get("sources") == ["news"] else "web"
    rows = [
        {
            "url": hit.url,
            "title": hit.title,
            "snippet" if source == "news" else "description": hit.text,
        }
        for hit in hits
    ]
    return {"success": True, "data": {source: rows} if rows else {}}
