"""Bing's news feed. Its terms allow only personal, non-commercial use in an RSS reader."""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import parse_qs

from . import _kit as kit
from ._kit import Query, Request, Result, Steps

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_INTERVALS = ('interval="7"', 'interval="8"', 'interval="9"', "")  # a day, a week, a month
_MARKETS = {
    "en": "en-US",
    "zh": "zh-CN",
    "ja": "ja-JP",
    "ko": "ko-KR",
    "de": "de-DE",
    "fr": "fr-FR",
    "es": "es-ES",
    "it": "it-IT",
    "nl": "nl-NL",
    "pt": "pt-BR",
    "ru": "ru-RU",
}


class BingNewsProvider(kit.Provider):
    base_url = "https://www.bing.com"
    takes_key = False
    keyless = ("search",)
    opt_in = True
    index = "bing"
    topics = ("news",)
    filters = ("news",)
    conditions = "personal, non-commercial use in an RSS reader"
    gap = 1.0

    def searches(self, query: Query) -> bool:
        return bool(_select_market(query))

    def search(self, query: Query) -> Steps[list[Result]]:
        params = {
            "q": self.fit(query.text, 400, kit.operators(query)),
            "format": "rss",
            "setmkt": _select_market(query),
            "qft": kit.window(query.max_age_days, _INTERVALS),
        }
        headers = {"Accept": "application/rss+xml, application/xml"}
        response = yield Request(f"{self.base}/news/search", kit.present(params), headers)
        if response.status != 200:
            is_blocked = response.status == 403 or 300 <= response.status < 400
            raise kit.failure(response, kit.Blocked if is_blocked else None)
        if response.media_type == "text/html" and b"<rss" not in response.body[:500]:
            raise kit.Blocked("the response is HTML instead of RSS")
        return [
            _parse_result(item) for item in kit.parse_feed(response, "rss").iterfind("channel/item")
        ]


def _select_market(query: Query) -> str:
    if query.traditional:
        return "zh-TW"
    language, _, region = query.lang.partition("-")
    return f"{language}-{region.upper()}" if len(region) == 2 else _MARKETS.get(query.language, "")


def _parse_result(item: Element) -> Result:
    return Result(
        title=kit.plain(item.findtext("title", "")),
        url=_resolve_article_url(item.findtext("link", "").strip()),
        text=kit.plain(item.findtext("description", "")),
        published=kit.iso_date(item.findtext("pubDate", "")),
        facts=item.findtext("Source", ""),
    )


def _resolve_article_url(link: str) -> str:
    """Return the target of a click-tracking link, or `link` itself if it is not one."""
    parsed_url = kit.parse_url(link)
    if not parsed_url.path.endswith("/apiclick.aspx"):
        return link
    return parse_qs(parsed_url.query).get("url", [""])[0]
