"""Fake of Keenable's keyed and keyless search and fetch APIs."""

import re
from urllib.parse import urlsplit

from ._common import (
    DATE_PATTERN,
    PAGE,
    Hit,
    has_only_fields,
    has_valid_key,
    is_int_in_range,
    require,
)

# The HTTP status and `type` of each documented error code.
KEENABLE_ERRORS = {
    **dict.fromkeys(
        (
            "public_rate_limit_hourly",
            "public_rate_limit_per_second",
            "rate_limit_per_second",
            "paid_rate_limit_per_second",
            "keyless_monthly_budget_exhausted",
            "public_domain_requires_api_key",
            "public_rate_limit_domain",
        ),
        (429, "rate_limit_error"),
    ),
    **dict.fromkeys(("invalid_api_key", "missing_api_key"), (401, "authentication_error")),
    **dict.fromkeys(
        ("invalid_parameter", "missing_app_title", "query_rejected"), (400, "invalid_request_error")
    ),
    **dict.fromkeys(
        ("credentials_forbidden", "forbidden", "private_url_not_allowed"), (403, "permission_error")
    ),
    "insufficient_credits": (402, "billing_error"),
    "route_not_found": (404, "invalid_request_error"),
    "endpoint_moved": (410, "invalid_request_error"),
    "search_failed_upstream": (422, "api_error"),
    "search_overloaded": (529, "api_error"),
    "internal_error": (500, "api_error"),
    "page_not_found": (404, "target_error"),
    "content_not_extracted": (422, "target_error"),
    "target_blocked": (403, "target_error"),
    "target_rate_limited": (429, "target_error"),
    "target_unreachable": (502, "target_error"),
}
KEENABLE_RESTRICTED_HOST = "restricted.org"  # served only with a key


def build_keenable_error(code, **fields):
    """Return the HTTP status and body of the error `code`."""
    status, error_type = KEENABLE_ERRORS[code]
    body = {"error": "no", "type": error_type, "code": code, "message": "no", "fix": "no"}
    return status, {**body, "retryable": status >= 500 or status == 429, **fields}


def build_keenable_page_error(url, code, **fields):
    """Return the HTTP 200 body of a fetch whose only URL failed with `code`."""
    status, error = build_keenable_error(code, **fields)
    entry = {"url": url, "status": "failed", "error": {"status": status, **error}}
    return {"id": "fch_1", "status": "failed", "results": [entry]}


def handle_request(request, hits):
    """Respond to a keyed or keyless search or fetch request."""
    path = request.path.removesuffix("/public")
    is_keyless = request.path.endswith("/public")
    require(path in ("/v1/search", "/v1/fetch"), *build_keenable_error("route_not_found"))
    require((request.method, path) != ("GET", "/v1/fetch"), *build_keenable_error("endpoint_moved"))
    if is_keyless:
        require(request.headers["X-Keenable-Title"], *build_keenable_error("missing_app_title"))
    else:
        require(request.key, *build_keenable_error("missing_api_key"))
        require(has_valid_key(request), *build_keenable_error("invalid_api_key"))
    require(request.json, *build_keenable_error("invalid_parameter"))
    if path == "/v1/fetch":
        return handle_keenable_fetch(request.json, is_keyless)
    return handle_keenable_search(request.json, hits, is_keyless)


def handle_keenable_fetch(body, is_keyless):
    content = body.get("content", {})
    retrieval = body.get("retrieval", {})
    is_valid = (
        has_only_fields(body, "urls content retrieval")
        and has_only_fields(content, "max_chars")
        and has_only_fields(retrieval, "max_age_hours")
        and isinstance(body.get("urls"), list)
        and is_int_in_range(len(body["urls"]), 1, 10 if is_keyless else 20)
    )
    require(is_valid, *build_keenable_error("invalid_parameter"))
    is_restricted = any(urlsplit(url).hostname == KEENABLE_RESTRICTED_HOST for url in body["urls"])
    require(
        not (is_keyless and is_restricted), *build_keenable_error("public_domain_requires_api_key")
    )
    max_chars = content.get("max_chars", 50_000)
    page = {
        "title": "Tide tables",
        "content": PAGE[:max_chars],
        "truncated": len(PAGE) > max_chars,
        "published_at": 1_798_618_500,
        "status": "ok",
    }
    return {
        "id": "fch_1",
        "status": "ok",
        "results": [{"url": url, **page} for url in body["urls"]],
    }


def handle_keenable_search(body, hits, is_keyless):
    allowed_fields = (
        "query mode site exclude_domains max_results snippet_max_length published_after "
        "published_before acquired_after acquired_before disable_cards"
    )
    excluded_hosts = body.get("exclude_domains", [])
    is_valid = (
        body.get("query")
        and has_only_fields(body, allowed_fields)
        and isinstance(body.get("site", ""), str)
        and len(excluded_hosts) <= 1000
        and all(re.fullmatch(r"[^/.]+(\.[^/.]+)+", host) for host in excluded_hosts)
        and is_int_in_range(body.get("max_results", 10), 1, 50)
        and is_int_in_range(body.get("snippet_max_length", 180), 180, 10_000)
        and re.fullmatch(DATE_PATTERN, body.get("published_after", "2026-01-01"))
    )
    require(is_valid, *build_keenable_error("invalid_parameter"))
    is_restricted = body.get("site") == KEENABLE_RESTRICTED_HOST
    require(
        not (is_keyless and is_restricted), *build_keenable_error("public_domain_requires_api_key")
    )
    card = Hit("Tides", "https://keenable.example/card/1", "A text that the vendor wrote.")
    rows = [
        {
            "title": hit.title,
            "url": hit.url,
            "description": "",
            "snippet": hit.text,
            "published_at": "2026-12-30T08:15:00Z",
            "acquired_at": "2027-01-01T18:59:09Z",
        }
        for hit in (hits if body.get("disable_cards") is True else [card, *hits])
    ]
    return {"query": body["query"], "results": rows}
