"""Fake of the Perplexity Search API."""

import re

from ._common import has_only_fields, has_valid_key, is_int_in_range, require


def build_perplexity_error(error_type, status):
    return {"error": {"message": "no", "type": error_type, "code": status}}


def handle_request(request, hits):
    body = request.json
    require(has_valid_key(request), 401, build_perplexity_error("invalid_api_key", 401))
    require(request.path == "/search", 404, {})
    allowed_fields = (
        "query search_type search_mode max_results country search_context_size "
        "search_after_date_filter search_domain_filter search_language_filter"
    )
    domains = body.get("search_domain_filter", ())
    is_valid = (
        body.get("query")
        and has_only_fields(body, allowed_fields)
        and body.get("search_type", "web") in ("web", "fast", "people")
        and is_int_in_range(body.get("max_results", 10), 1, 20)
        and len(domains) <= 20
        and len({domain.startswith("-") for domain in domains}) <= 1
        and all(len(code) == 2 for code in body.get("search_language_filter", ()))
        and re.fullmatch(r"\d\d?/\d\d?/\d{4}", body.get("search_after_date_filter", "1/1/2026"))
    )
    require(is_valid, 400, build_perplexity_error("invalid_request", 400))
    rows = [
        {
            "title": hit.title,
            "url": hit.url,
            "snippet": hit.text,
            "date": "2026-12-30",
            "last_updated": "2027-01-02",
        }
        for hit in hits
    ]
    return {"id": "r", "results": rows, "server_time": None}
