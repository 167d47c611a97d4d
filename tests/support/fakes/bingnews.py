"""Fake of the Bing News RSS feed."""

import time
from email.utils import formatdate
from urllib.parse import quote
from xml.sax.saxutils import escape

from ._common import require


def handle_request(request, hits):
    require(
        request.path == "/news/search" and request.params.get("format") == "rss",
        200,
        "<html></html>",
    )
    items = (
        f"<item><title>{escape(hit.title)}</title><description>{escape(hit.text)}</description>"
        f"<link>http://www.bing.com/news/apiclick.aspx?ref=FexRss&amp;url={quote(hit.url, '')}"
        f"</link><pubDate>{formatdate(time.time(), usegmt=True)}</pubDate>"
        "<News:Source>The Tide Times</News:Source></item>"
        for hit in hits
    )
    namespace = f"https://www.bing.com/news/search?q={quote(request.params['q'])}"
    feed = f'<rss xmlns:News="{namespace}"><channel>{"".join(items)}</channel></rss>'
    return 200, feed, {"Content-Type": "application/xml; charset=utf-8"}
