"""Scraper for Bing's result page.

Bing often returns results for a different query without any indication, so relevance is checked.
"""

from __future__ import annotations

import base64
import re
import time
from typing import TYPE_CHECKING

from . import _kit as kit
from ._kit import Engine, Query, Result, Steps, dated, text_of, with_class_prefix

if TYPE_CHECKING:
    from ._kit import Node

_REDIRECT_URL = r"(?a)(?:https?://[\w.]*bing\.com)?/ck/a\?(?:.*&)?u=a1([\w-]+)"
_UNRELIABLE_COUNTRIES = ("us", "cn", "ru")  # as `cc`, these reportedly give unrelated results


class BingProvider(Engine):
    base_url = "https://www.bing.com"
    domain = "bing.com"  # clients in mainland China are redirected to cn.bing.com
    options = {"market": ""}
    weight = 0.7
    latency = 0.6
    gap = 3.0

    def search(self, query: Query) -> Steps[list[Result]]:
        today = int(time.time() // 86400)
        time_filter = f'ex1:"ez5_{today - query.max_age_days}_{today}"'
        params = {
            "q": self.fit(query.text, 500, kit.operators(query)),
            **_build_locale_params(query, self.settings["market"]),
            "filters": time_filter if query.max_age_days else "",
        }
        results = yield from self.browse("/search", query, kit.present(params))
        if results and kit.is_off_topic(query.text, results):
            raise kit.OffTopic("the results are unrelated to the query")
        return results

    def results(self, page: Node) -> list[Result]:
        container = page.find(id="b_results")
        if not container:
            return []
        results = []
        for item in container.find_all("li", "b_algo"):
            heading = item.find("h2")
            # An item's first link is the site's badge. Some layouts put the heading inside a link.
            link = heading and (heading.find("a") or heading.parent)
            url = _resolve_target_url(link.get("href")) if link else ""
            if url:
                results.append(dated(text_of(heading), url, _extract_snippet(item)))
        return results

    def is_empty(self, page: Node) -> bool:
        return bool(page.find("li", "b_no"))

    def is_blocked(self, page: Node) -> bool:
        """Detect a bot challenge, or the home page that cn.bing.com serves instead of results."""
        page_marker = (
            page.find(id="turnstile-widget") or page.find(cls="captcha") or page.find(id="sb_form")
        )
        return bool(page_marker) and not page.find(id="b_results")


def _build_locale_params(query: Query, market: str) -> dict[str, str]:
    """Return `setlang` and `cc` for a `market` such as "de-DE". `mkt` gives unrelated results.

    The market's language applies only if neither `lang` nor the query's script indicates one.
    """
    market_language, *subtags = re.split("[-_]", market.strip().lower())
    country = next((subtag for subtag in subtags if len(subtag) == 2), "")
    language = (market_language or "en") if query.language == "en" else query.language
    return {
        "setlang": query.lang or language,
        "cc": "" if country in _UNRELIABLE_COUNTRIES else country,
    }


def _extract_snippet(item: Node) -> str:
    caption = item.find(cls="b_caption")
    paragraph = with_class_prefix(item, "b_lineclamp") or (caption and caption.find("p"))
    badge = text_of(paragraph and paragraph.find(cls="algoSlug_icon"))
    return text_of(paragraph).removeprefix(badge).strip()


def _resolve_target_url(href: str) -> str:
    if redirect := re.match(_REDIRECT_URL, href):
        try:
            href = base64.urlsafe_b64decode(redirect[1] + "==").decode()
        except ValueError:
            return ""
    is_tracking_url = re.search(r"bing\.com/(aclick|ck/a)", href)
    return href if href.startswith("http") and not is_tracking_url else ""
