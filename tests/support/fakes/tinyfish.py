"""Fake of the TinyFish search and fetch APIs."""

from ._common import PAGE, build_coded_error, has_only_fields, has_valid_key, require


def handle_request(request, hits):
    require(
        request.headers["X-API-Key"] and has_valid_key(request),
        401,
        build_coded_error("INVALID_API_KEY"),
    )
    if request.json:
        require(
            has_only_fields(request.json, "urls format ttl"),
            400,
            build_coded_error("INVALID_INPUT"),
        )
        return {
            "results": [{"url": request.json["urls"][0], "title": "Tide tables", "text": PAGE}],
            "errors": [],
        }
    allowed_fields = (
        "query page recency_minutes language location include_domains exclude_domains "
        "domain_type purpose"
    )
    require(
        has_only_fields(request.params, allowed_fields)
        and int(request.params.get("recency_minutes", 1)) <= 5_256_000,
        400,
        build_coded_error("INVALID_INPUT"),
    )
    return {
        "results": [
            {"title": hit.title, "snippet": hit.text, "url": hit.url, "date": "2026-12-30"}
            for hit in hits
        ]
    }
