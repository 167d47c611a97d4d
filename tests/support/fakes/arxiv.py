"""Fake of the arXiv query API and paper pages."""

import re
from xml.sax.saxutils import escape

from ._common import get_today, require

TERM_PATTERN = r'all:(\w+|"[\w ]+")|submittedDate:\[\d{12} TO \d{12}\]'
ATOM_HEADERS = {"Content-Type": "application/atom+xml"}
FEED_TEMPLATE = '<feed xmlns="http://www.w3.org/2005/Atom">{}</feed>'
PAPER_ENTRY = (
    "<entry><title>Tides of\n  Titan</title><summary>We measure them.</summary>"
    "<published>2016-05-26T17:59:46Z</published><author><name>Ada Ebb</name></author></entry>"
)


def handle_request(request, hits):
    require(request.path == "/api/query", 404, "<p>Not found</p>")
    require(request.headers["Accept"], 406, "")
    terms = request.params.get("search_query", "").split(" AND ")
    is_valid = "id_list" in request.params or all(
        re.fullmatch(TERM_PATTERN, term) for term in terms
    )
    require(is_valid, 400, FEED_TEMPLATE.format("<entry><title>Error</title></entry>"))
    entries = (
        f"<entry><title>{escape(hit.title)}</title><summary>{escape(hit.text)}</summary>"
        f'<link href="https://arxiv.org/abs/2601.{index:05}v2" rel="alternate"/>'
        f'<link href="https://arxiv.org/pdf/2601.{index:05}v2" rel="related" title="pdf"/>'
        f"<published>{get_today()}T00:00:00Z</published><author><name>Ada Ebb</name></author>"
        f'<arxiv:doi xmlns:arxiv="http://arxiv.org/schemas/atom">10.5555/Tide.{index}</arxiv:doi>'
        "</entry>"
        for index, hit in enumerate(hits)
    )
    return 200, FEED_TEMPLATE.format("".join(entries)), ATOM_HEADERS


def make_fetch_handler(pages):
    """Return a handler for the query API and for `pages`, a dict of responses by path."""

    def handle_fetch_request(request):
        if request.path != "/api/query":
            return pages.get(request.path, (404, "<p>Not found</p>"))
        if not request.headers["Accept"]:
            return 406, ""
        paper_id = request.params.get("id_list", "")
        if not re.fullmatch(r"(\d{4}\.\d{4,5}|[a-z-]+/\d{7})(v\d+)?", paper_id):
            return 400, FEED_TEMPLATE.format("<entry><title>Error</title></entry>"), ATOM_HEADERS
        return (
            200,
            FEED_TEMPLATE.format(PAPER_ENTRY if paper_id == "1605.08386" else ""),
            ATOM_HEADERS,
        )

    return handle_fetch_request
