"""Scraper for Baidu's result page."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from . import _kit as kit
from ._kit import Engine, Query, Result, Steps, dated, text_of, with_class_prefix

if TYPE_CHECKING:
    from ._kit import Node


class BaiduProvider(Engine):
    base_url = "https://www.baidu.com"
    domain = "baidu.com"
    challenge_address = r"wappass\.|captcha"
    languages = ("zh",)
    gap = 15.0
    block_rest = 600.0

    def search(self, query: Query) -> Steps[list[Result]]:
        if not self.memory.get("has_session_cookie"):
            yield self.visit(self.base + "/", query)  # for the BAIDUID cookie
            self.memory["has_session_cookie"] = True
        now = int(time.time())
        time_filter = f"stf={now - query.max_age_days * 86400},{now}|stftype=1"
        site = kit.site_operators(query.hosts) if len(query.hosts) == 1 else ""
        params = {
            "wd": self.fit(query.text, 200, [site]),
            "ie": "utf-8",
            "rn": 20 if query.count > 10 else 10,
            "gpc": time_filter if query.max_age_days else "",
        }
        return (yield from self.browse("/s", query, kit.present(params)))

    def results(self, page: Node) -> list[Result]:
        container = page.find(id="content_left")
        if not container:
            return []
        # An organic result has its destination in `mu`. Ads have none, and widgets are `result-op`.
        return [
            _parse_result(item)
            for item in container.find_all(cls="c-container")
            if "result" in item.classes and item.get("mu").startswith("http") and item.find("h3")
        ]

    def is_empty(self, page: Node) -> bool:
        return bool(page.find(cls="content_none") or page.find(cls="nors"))

    def is_blocked(self, page: Node) -> bool:
        links = (link.get("href") for link in page.find_all("a"))
        has_challenge_link = any("wappass.baidu.com/static/captcha" in link for link in links)
        return has_challenge_link or "安全验证" in text_of(page.find("title"))


def _parse_result(item: Node) -> Result:
    heading = item.find("h3")
    snippet = text_of(with_class_prefix(item, "summary-text", "content-right", "c-abstract"))
    result = dated(text_of(heading and (heading.find("a") or heading)), item.get("mu"), snippet)
    date_text = text_of(with_class_prefix(item, "prefix-time", "c-color-gray2"))
    return result._replace(published=result.published or kit.iso_date(date_text))
