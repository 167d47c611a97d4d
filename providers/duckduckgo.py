"""Scraper for DuckDuckGo's JavaScript-free result pages, html and lite."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING
from urllib.parse import parse_qs

from . import _kit as kit
from ._kit import Engine, Query, Result, Steps, text_of

if TYPE_CHECKING:
    from ._kit import Node

_REGIONS = {"en": "us-en", "zh": "cn-zh", "zh-tw": "tw-tzh", "zh-hant": "tw-tzh", "zh-hk": "hk-tzh"}


class DuckDuckGoProvider(Engine):
    base_url = "https://html.duckduckgo.com"
    domain = "duckduckgo.com"
    index = "bing"
    weak_languages = ("zh",)
    weight = 0.9
    latency = 0.7
    gap = 6.0

    def search(self, query: Query) -> Steps[list[Result]]:
        query_text = re.sub(r"(?<!\S)(![^\s\"]+)", r'"\1"', query.text)  # a !bang would redirect
        region = _REGIONS.get(query.lang, _REGIONS.get(query.language)) if query.lang else None
        params = {
            "q": self.fit(query_text, 499, kit.operators(query)),
            "kl": region or "wt-wt",
            "df": kit.window(query.max_age_days, "dwmy"),
        }
        if query.language in _REGIONS:
            self.applied.add("lang")
        return self.browse("/html/", query, kit.present(params))

    def results(self, page: Node) -> list[Result]:
        # In both layouts, a result's title link precedes its other elements.
        results: list[Result] = []
        for node in page.find_all():
            classes = set(node.classes)
            if classes & {"result__a", "result-link"}:
                url = "" if _is_ad(node) else _resolve_target_url(node.get("href"))
                results.append(Result(node.text(), url))
            elif results and classes & {"result__snippet", "result-snippet"}:
                results[-1] = results[-1]._replace(text=text_of(node))
            elif results and classes & {"result__extras__url", "timestamp"}:
                date_match = re.search(r"(\d{4}-\d\d-\d\d)T\d", node.text())
                published = kit.iso_date(date_match[1]) if date_match else ""
                results[-1] = results[-1]._replace(published=published)
        return [result for result in results if result.url]

    def is_empty(self, page: Node) -> bool:
        return bool(page.find(cls="no-results") or page.find(cls="result--no-result"))

    def is_blocked(self, page: Node) -> bool:
        return bool(page.find(id="challenge-form") or page.find(cls="anomaly-modal__modal"))


def _is_ad(node: Node | None) -> bool:
    return node is not None and bool(
        {"result--ad", "result-sponsored"} & set(node.classes) or _is_ad(node.parent)
    )


def _resolve_target_url(href: str) -> str:
    if re.match(r"((https?:)?//(\w+\.)?duckduckgo\.com)?/l/\?", href):
        href = parse_qs(kit.parse_url(href).query).get("uddg", [""])[0]
    return href if href.startswith("http") and "duckduckgo.com/y.js" not in href else ""
