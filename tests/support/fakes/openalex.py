"""Fake of the OpenAlex API. A hit's ID and DOI are derived from its index."""

import re

from ._common import DATE_PATTERN, get_today, has_only_fields, parse_filters, require

SELECTABLE_FIELDS = (
    "id doi title publication_date authorships primary_location locations open_access "
    "is_retracted abstract_inverted_index cited_by_count"
)


def handle_request(request, hits):
    params = request.params
    error = {"error": "Invalid query parameters error."}
    require(
        request.path == "/works"
        and has_only_fields(params, "search filter per_page select api_key"),
        400,
        {},
    )
    require(params.get("api_key", "good").startswith("good"), 401, {"error": "Invalid API key"})
    require(not re.search(r"[?*]", params.get("search", "")), 400, error)
    require(has_only_fields(params["select"].split(","), SELECTABLE_FIELDS), 400, error)
    filter_pattern = rf"from_publication_date:{DATE_PATTERN}|doi:\S+"
    require(
        all(re.fullmatch(filter_pattern, expression) for expression in parse_filters(request)),
        400,
        error,
    )
    works = [build_openalex_work(index, hit) for index, hit in enumerate(hits)]
    return {"meta": {"count": len(works)}, "results": works[: int(params["per_page"])]}


def build_openalex_work(index, hit):
    positions = {}
    for position, word in enumerate(hit.text.split()):
        positions.setdefault(word, []).append(position)
    return {
        "id": f"https://openalex.org/W{index}",
        "doi": f"https://doi.org/10.5555/tide.{index}",
        "title": hit.title,
        "publication_date": get_today(),
        "authorships": [{"author": {"display_name": "Ada Ebb"}}],
        "primary_location": {"source": {"display_name": "Tidal Letters"}},
        "locations": [{"landing_page_url": hit.url}],
        "open_access": {"oa_url": f"{hit.url}.pdf"},
        "abstract_inverted_index": positions or None,
    }
