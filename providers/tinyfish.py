"""TinyFish Search and Fetch, with a daily allowance."""

from __future__ import annotations

from . import _kit as kit
from ._kit import Json, Page, Query, Request, Response, Result, Steps

_DOMAIN_TYPES = {"news": "news", "scholar": "research_paper"}


class TinyFishProvider(kit.Provider):
    base_url = "https://api.search.tinyfish.ai"
    key_env = "TINYFISH_API_KEY"
    priority = 22
    filters = ("maxAgeDays", "lang", "news", "scholar")
    daily_allowance = {"search": 12_000, "fetch": 1000}
    allowance = 28 * daily_allowance["search"]
    price = 0.005  # unpublished; an estimate, so that a budget applies
    tools = {
        "search": kit.Tool(
            "TinyFish search.",
            {
                "purpose": "string Why you are searching",
                "location": "string Country code",
                "page": "integer From 0",
            },
        )
    }

    def search(self, query: Query) -> Steps[list[Result]]:
        params = {
            "query": query.text,
            "recency_minutes": min(query.max_age_days * 1440, 5_256_000) or None,
            "language": query.language if query.lang else "",
            "include_domains": ",".join(query.hosts),
            "exclude_domains": ",".join(query.excluded_hosts),
            "domain_type": _DOMAIN_TYPES.get(query.topic),
            **query.native,
        }
        response = yield Request(f"{self.base}/", kit.present(params), {"X-API-Key": self.key})
        return [_parse_result(row) for row in kit.rows(_check_response(response), "results")]

    def fetch(self, url: str) -> Steps[Page]:
        fetch_url = self.custom_url or "https://api.fetch.tinyfish.ai"
        body = {"urls": [url], "format": "markdown"}
        response = yield Request(f"{fetch_url}/", {}, {"X-API-Key": self.key}, body)
        for row in kit.rows(_check_response(response), "results"):
            return Page(kit.text(row, "title"), kit.text(row, "text"))
        raise kit.PageFailed("the page could not be read", billed=False)


def _parse_result(row: Json) -> Result:
    published = kit.iso_date(kit.text(row, "date") or str(row.get("year")))
    return Result(kit.text(row, "title"), kit.text(row, "url"), kit.text(row, "snippet"), published)


def _check_response(response: Response) -> Json:
    is_exhausted = response.status == 429 and b"free_allowance_exhausted" in response.body.lower()
    if is_exhausted or response.status == 402:
        raise kit.Quota("today's allowance is exhausted", wait=kit.until_midnight())
    return kit.check(response)
