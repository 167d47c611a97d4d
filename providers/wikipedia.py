"""Wikipedia's search API: reliable, but limited to encyclopedia articles."""

from __future__ import annotations

from urllib.parse import quote

from . import _kit as kit
from ._kit import Json, Query, Result, Steps


class WikipediaProvider(kit.WikimediaProvider):
    base_url = "https://{language}.wikipedia.org"
    keyless_priority = 65
    filters = ("lang",)
    weight = 0.6
    latency = 0.5

    def search(self, query: Query) -> Steps[list[Result]]:
        site_url = self.base_url.format(language=query.language)
        params = {"list": "search", "srsearch": self.fit(query.text, 300), "srlimit": query.count}
        contact = self.settings["contact"]
        data = yield from kit.ask_mediawiki(self.custom_url or site_url, params, contact)
        return [_parse_result(row, site_url) for row in kit.rows(data, "query.search")]


def _parse_result(row: Json, site_url: str) -> Result:
    """Convert a row to an undated result. `timestamp` is the time of the last edit."""
    title = kit.text(row, "title")
    slug = quote(title.replace(" ", "_"), "()/:,")
    url = f"{site_url}/wiki/{slug}" if slug else ""
    return Result(title, url, kit.plain(kit.text(row, "snippet")))
