"""Fake of the Brave Search API."""

import re

from ._common import DATE_PATTERN, has_only_fields, has_valid_key, require


def build_brave_error(code):
    return {
        "type": "ErrorResponse",
        "error": {"code": code, "detail": "no", "meta": {"quota_limit": 2000}},
    }


def handle_request(request, hits):
    params = request.params
    endpoint = request.path.removeprefix("/res/v1/")
    require(
        request.headers["X-Subscription-Token"] and has_valid_key(request),
        422,
        build_brave_error("SUBSCRIPTION_TOKEN_INVALID"),
    )
    is_known_language = params.get("search_lang", "en") in (
        "en",
        "de",
        "zh-hans",
        "zh-hant",
        "jp",
        "pt-br",
    )
    is_short_query = len(params["q"]) <= 400 and len(params["q"].split()) <= 50
    is_valid_date = re.fullmatch(
        rf"p[dwmy]|{DATE_PATTERN}to{DATE_PATTERN}", params.get("freshness", "pd")
    )
    require(
        is_known_language
        and is_short_query
        and is_valid_date
        and int(params.get("count", 1)) <= (20 if endpoint == "web/search" else 50),
        422,
        build_brave_error("VALIDATION"),
    )
    if endpoint == "images/search":
        is_valid = has_only_fields(params, "q country search_lang count safesearch spellcheck")
        require(
            is_valid and params.get("safesearch") != "moderate",
            422,
            build_brave_error("VALIDATION"),
        )
        size = {"width": 1920, "height": 1080}
        rows = [
            {"title": hit.title, "url": hit.url, "properties": {"url": f"{hit.url}.jpg", **size}}
            for hit in hits
        ]
        return {"type": "images", "query": {"original": params["q"]}, "results": rows}
    if endpoint == "llm/context":
        sources = {hit.url: {"age": ["Wednesday, December 30, 2026", "2026-12-30"]} for hit in hits}
        return {
            "grounding": {
                "generic": [
                    {"url": hit.url, "title": hit.title, "snippets": [hit.text]} for hit in hits
                ]
            },
            "sources": sources,
        }
    rows = [
        {
            "title": hit.title.replace("Tide", "<strong>Tide</strong>"),
            "url": hit.url,
            "description": hit.text,
            "page_age": "2026-12-30T14:22:41",
        }
        for hit in hits
    ]
    if endpoint == "news/search":
        return {"type": "news", "query": {"original": params["q"]}, "results": rows}
    require(endpoint == "web/search", 404, {})
    return {
        "type": "search",
        "query": {"original": params["q"]},
        **({"web": {"results": rows}} if rows else {}),
    }
