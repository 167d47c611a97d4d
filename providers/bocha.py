"""Bocha (博查) web search."""

from __future__ import annotations

from . import _kit as kit
from ._kit import Query, Request, Result, Steps


class BochaProvider(kit.Provider):
    base_url = "https://api.bochaai.com"
    key_env = "BOCHA_API_KEY"
    priority = 74
    filters = ("maxAgeDays",)
    latency = 0.8
    price = 0.005
    utc_offset = kit.BEIJING
    tools = {
        "search": kit.Tool(
            "Bocha web search, strongest in Chinese.",
            {"freshness": "string oneDay, oneWeek, oneMonth, oneYear or YYYY-MM-DD..YYYY-MM-DD"},
        )
    }

    def search(self, query: Query) -> Steps[list[Result]]:
        body = {
            "query": query.text,
            "count": query.count,
            "summary": True,
            "freshness": kit.day_range(query, "..", kit.BEIJING),
            "include": "|".join(query.hosts),
            "exclude": "|".join(query.excluded_hosts),
            **query.native,
        }
        response = yield Request(f"{self.base}/v1/web-search", {}, self.bearer, kit.present(body))
        if response.status == 200:
            response = response._replace(status=kit.whole(response.json(), "code") or 200)
        # `dateLastCrawled` is the publication time, in Beijing time despite its Z suffix.
        rows = kit.rows(kit.check(response, {403: kit.Quota}), "data.webPages.value", "data")
        return kit.results(
            rows, title="name", text="summary snippet", date="datePublished dateLastCrawled"
        )
