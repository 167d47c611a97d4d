"""Exa search and contents. Without a key it searches through the vendor's free MCP server."""

from __future__ import annotations

import re

from . import _kit as kit
from ._kit import Json, Page, Query, Request, Result, Steps

_CATEGORIES = {"news": "news", "scholar": "publication"}
_PRICE_BY_SEARCH_TYPE = {"lite": 0.004, "auto": 0.007}
_DEEP_PRICE = 0.015
_ITEM_PRICE = 0.001  # per fetched page, and per result after the tenth
_MAX_RESULTS = 25  # more is reportedly for enterprise plans
# The start of a keyless result. The title may span several lines, but never a separator.
_RESULT_HEADER = r"Title: .*(?:\n(?!---\n|URL: ).*){0,8}\nURL: "
# One such line precedes the results for each restriction, such as `site:`, that Exa relaxed.
_NOTICE_LINES = r"\A(?:Note: .*\s*)+"
_FAILURE_BY_TAG: dict[str, type[kit.Failure]] = {
    "TEAM_BLOCKED": kit.BadKey,
    # No key was received, so the key's quota is not exhausted.
    "X402_PAYMENT_REQUIRED": kit.BadRequest,
    "ROBOTS_FILTER_FAILED": kit.PageFailed,
    "NO_CONTENT_FOUND": kit.PageFailed,
}


class ExaProvider(kit.Provider):
    base_url = "https://api.exa.ai"
    key_env = "EXA_API_KEY"
    keyless = ("search",)
    priority = 16
    keyless_priority = 54
    scarce = True
    filters = ("maxAgeDays", "news", "scholar")
    keyless_filters = ("news",)
    allowance = 2500
    price = _PRICE_BY_SEARCH_TYPE["lite"]
    mcp_jobs = ("deep_search_exa",)
    tools = {
        "search": kit.Tool(
            "Exa search by meaning: describe the page you want.",
            {
                "type": "string lite (default), auto or deep; each costs more than the last",
                "category": (
                    "string news, publication, company, people, personal site or financial report"
                ),
                "userLocation": "string Two-letter country code",
            },
        )
    }

    def official_server(self) -> Json:
        return {"url": f"{self.custom_url or 'https://mcp.exa.ai'}/mcp", "keyHeader": "x-api-key"}

    def units(self, query: Query | None) -> float:
        if not query:
            return _ITEM_PRICE / self.price
        count = min(query.count, _MAX_RESULTS)
        return _get_search_price(query.native.get("type", "lite"), count) / self.price

    def tool_units(self, tool: str, arguments: Json) -> float:
        if "urls" in arguments:
            return kit.size_of(arguments, "urls", 1) * _ITEM_PRICE / self.price
        search_type = kit.text(arguments, "type") or "auto"
        return _get_search_price(search_type, kit.size_of(arguments, "numResults", 10)) / self.price

    def stated_units(self, data: Json) -> float | None:
        cost = kit.number(kit.dig(data, "costDollars.total"))
        return None if cost is None else cost / self.price

    def search(self, query: Query) -> Steps[list[Result]]:
        if not self.key:
            return (yield from self._search_keyless(query))
        since, until = kit.first_day(query), kit.get_end_date(query)
        excluded = [site for site in query.exclude_sites if "." in site]
        body = {
            "query": query.text,
            "type": "lite",
            "numResults": min(query.count, _MAX_RESULTS),
            "category": _CATEGORIES.get(query.topic),
            "startPublishedDate": f"{since}T00:00:00.000Z" if since else "",
            "endPublishedDate": f"{until}T00:00:00.000Z" if until else "",
            "includeDomains": query.domains,
            "excludeDomains": [] if query.sites else excluded,
            "contents": {
                "highlights": True,
                "text": {"maxCharacters": 20000 if query.need_content else None},
            },
            **query.native,
        }
        rows = kit.rows((yield from self._post_json("search", body)), "results")
        return kit.results(rows, text="highlights", date="publishedDate", content="text")

    def fetch(self, url: str) -> Steps[Page]:
        body = {"urls": [url], "text": True}
        data = yield from self._post_json("contents", body, {422: kit.PageFailed})
        for row in kit.rows(data, "results"):
            published = kit.text(row, "publishedDate")
            return Page(kit.text(row, "title"), kit.text(row, "text"), published=published)
        raise kit.PageFailed("the page could not be read")

    def _post_json(
        self, path: str, body: Json, statuses: dict[int, type[kit.Failure]] | None = None
    ) -> Steps[Json]:
        response = yield Request(
            f"{self.base}/{path}", {}, {"x-api-key": self.key}, kit.present(body)
        )
        if response.status != 200 and (
            error_type := _FAILURE_BY_TAG.get(kit.text(response.json(), "tag"))
        ):
            raise kit.failure(response, error_type)
        data = kit.check(response, statuses or {})
        self.charged = self.stated_units(data)
        return data

    def _search_keyless(self, query: Query) -> Steps[list[Result]]:
        operators = [
            kit.site_operators(query.sites),
            "category:news" if query.topic == "news" else "",
        ]
        arguments = {
            "query": self.fit(query.text, 1000, operators),
            "objective": query.text,
            "numResults": min(query.count, _MAX_RESULTS),
        }
        tool_result = yield from self.call_official("web_search_exa", arguments)
        output = re.sub(_NOTICE_LINES, "", kit.result_text(tool_result).strip())
        if output.startswith("No search results found"):
            return []
        # Page text can also contain "---".
        return [
            _parse_result_block(block)
            for block in re.split(rf"\n---\n+(?={_RESULT_HEADER})", output)
        ]

    @classmethod
    def check_tool_result(cls, result: Json) -> None:
        is_rate_limited = (result.get("_meta") or {}).get("ai.exa/rateLimited")
        if is_rate_limited or kit.result_text(result).startswith(
            "You've hit Exa's free MCP rate limit"
        ):
            raise kit.RateLimited("the keyless rate limit was reached", wait=60)


def _get_search_price(search_type: str, count: float) -> float:
    return _PRICE_BY_SEARCH_TYPE.get(search_type, _DEEP_PRICE) + max(0, count - 10) * _ITEM_PRICE


def _parse_result_block(block: str) -> Result:
    header = re.match(
        rf"({_RESULT_HEADER})(.*)\n?((?:(?:Published|Author): .*\n?)*)(?:Highlights:|Text:)?", block
    )
    if not header:
        raise kit.Unreadable("the response is not a list of results")
    title = " ".join(header[1].removeprefix("Title: ").removesuffix("URL: ").split())
    published = kit.iso_date(header[3].partition("Published: ")[2])
    text = block[header.end() :].strip()
    return Result("" if title == "N/A" else title, header[2].strip(), text, published)
