"""Scraper for Sogou's result page."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _kit as kit
from ._kit import Engine, Query, Result, Steps, dated, text_of

if TYPE_CHECKING:
    from ._kit import Node


class SogouProvider(Engine):
    base_url = "https://www.sogou.com"
    domain = "sogou.com"
    challenge_address = "antispider"
    languages = ("zh",)
    weight = 0.7
    gap = 9.0
    block_rest = 300.0

    def search(self, query: Query) -> Steps[list[Result]]:
        site = kit.site_operators(query.hosts) if len(query.hosts) == 1 else ""
        params = {
            "query": self.fit(query.text, 200, [site]),
            "ie": "utf8",
            "tsn": kit.window(query.max_age_days, "1234"),
        }
        return self.browse("/web", query, kit.present(params))

    def results(self, page: Node) -> list[Result]:
        results = []
        for item in page.find_all("div"):
            if {"vrwrap", "rb"} & set(item.classes) and not _is_ad(item):
                heading = item.find("h3", "vr-title") or item.find("h3", "pt")
                link = heading and heading.find("a")
                if link and (url := _resolve_target_url(link, item)):
                    results.append(dated(link.text(), url, _extract_snippet(item)))
        return results

    def is_blocked(self, page: Node) -> bool:
        return bool(page.find(id="seccodeForm"))


def _extract_snippet(item: Node) -> str:
    return text_of(item.find(cls="space-txt") or item.find(cls="fz-mid") or item.find(cls="ft"))


def _is_ad(node: Node | None) -> bool:
    return node is not None and (
        any(name.startswith(("biz_", "sponsored")) for name in node.classes) or _is_ad(node.parent)
    )


def _resolve_target_url(link: Node, item: Node) -> str:
    """Return the result's URL. A relative link is an opaque redirect, so try `data-url` too."""
    candidates = (link.get("href"), *(node.get("data-url") for node in item.find_all()))
    absolute_urls = (url for url in candidates if url.startswith("http"))
    return next((url for url in absolute_urls if "sogou.com/link?" not in url), "")
