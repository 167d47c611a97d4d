"""Fake of DuckDuckGo's HTML result page."""

from ._common import require


def handle_request(request, hits):
    require(request.path == "/html/" and len(request.params["q"]) < 500, 404, "")
    rows = (
        f'<div class="result web-result"><a class="result__a" href="{hit.url}">{hit.title}</a>'
        f'<a class="result__snippet">{hit.text}</a></div>'
        for hit in hits
    )
    return (
        "".join(rows)
        or '<div class="result result--no-result"><div class="no-results"></div></div>'
    )
