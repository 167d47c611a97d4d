"""Fake of Sogou's result page."""

from ._common import require


def handle_request(request, hits):
    require(request.path == "/web" and request.params["query"], 404, "")
    rows = (
        f'<div class=vrwrap><h3 class=vr-title><a href="/link?url=1">{hit.title}</a></h3>'
        f'<p class=space-txt>{hit.text}</p><div data-url="{hit.url}"></div></div>'
        for hit in hits
    )
    return "".join(rows)
