"""Fake of the Crossref API. A hit's DOI is derived from its index."""

import re
from xml.sax.saxutils import escape

from ._common import DATE_PATTERN, get_today, has_only_fields, parse_filters, require

SELECTABLE_FIELDS = "DOI title subtitle author abstract issued container-title relation type URL"


def handle_request(request, hits):
    params = request.params
    error = {"status": "failed", "message-type": "validation-failure"}
    require(request.path == "/works", 404, "Resource not found.")
    require(has_only_fields(params, "query filter rows select mailto"), 400, error)
    require(has_only_fields(params["select"].split(","), SELECTABLE_FIELDS), 400, error)
    filter_pattern = rf"type:[a-z-]+|from-pub-date:{DATE_PATTERN}|doi:\S+"
    require(
        all(re.fullmatch(filter_pattern, expression) for expression in parse_filters(request)),
        400,
        error,
    )
    items = [
        {
            "DOI": f"10.5555/TIDE.{index}",
            "title": [hit.title],
            "author": [{"given": "Ada", "family": "Ebb"}],
            "abstract": f"<jats:title>Abstract</jats:title><jats:p>{escape(hit.text)}</jats:p>",
            "issued": {"date-parts": [[int(part) for part in get_today().split("-")]]},
            "container-title": ["Tidal Letters"],
        }
        for index, hit in enumerate(hits)
    ]
    return {"status": "ok", "message": {"items": items[: int(params["rows"])]}}
