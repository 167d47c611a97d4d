"""Fake of Bing's result page."""

from ._common import require


def handle_request(request, hits):
    require(request.path == "/search" and request.params["q"], 404, "")
    rows = (
        f'<li class=b_algo><h2><a href="{hit.url}">{hit.title}</a></h2><div class=b_caption>'
        f"<p>{hit.text}</div>"
        for hit in hits
    )
    return f"<ol id=b_results>{''.join(rows) or '<li class=b_no>'}</ol>"
