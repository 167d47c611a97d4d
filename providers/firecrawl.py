"""Firecrawl search and scrape.

If configured without a key, it uses the vendor's daily keyless allowance.
"""

from __future__ import annotations

import math
import re

from . import _kit as kit
from ._kit import Json, Page, Query, Request, Response, Result, Steps

_CREDITS_PER_SEARCH = 2
_MAX_PDF_PAGES = 30  # each page costs one credit
_PDF_TRUNCATION_NOTE = (
    f"only the first {_MAX_PDF_PAGES} pages of the PDF were read, since each is charged"
)
_DEFAULT_CRAWL_LIMIT = 10_000  # pages
_FAILURE_BY_TOOL_CODE: dict[str, type[kit.Failure]] = {
    "CREDENTIAL_INVALID": kit.BadKey,
    "KEYLESS_QUOTA_EXHAUSTED": kit.Quota,
    "KEYLESS_LIMIT_REACHED": kit.RateLimited,
    "KEYLESS_ELIGIBILITY_UNAVAILABLE": kit.Transient,
}
_HOUR = 3600.0


class FirecrawlProvider(kit.Provider):
    base_url = "https://api.firecrawl.dev"
    key_env = "FIRECRAWL_API_KEY"
    keyless = ("search", "fetch")
    opt_in = True
    priority = 26
    keyless_priority = 62
    filters = ("news",)
    latency = 1.5
    timeout = 15.0
    allowance = 1000 // _CREDITS_PER_SEARCH
    conditions = "renews on the account's billing date"
    price = 0.005  # an estimate, so that a budget applies; the price depends on the plan
    mcp_jobs = ("parse",)  # uploads a local file
    mcp_default = (
        *("search", "scrape", "map", "developer_search", "find_tools", "research_search_papers"),
        *("research_inspect_paper", "research_related_papers", "research_read_paper"),
    )
    tools = {
        "search": kit.Tool(
            "Firecrawl search.", {"country": "string Country code", "location": "string Place name"}
        )
    }

    def official_server(self) -> Json:
        env = {"FIRECRAWL_API_URL": self.custom_url} if self.custom_url else {}
        return {
            "command": "npx",
            "args": ["-y", "firecrawl-mcp@3.26.0"],
            "keyEnv": self.key_env,
            "env": env,
        }

    def units(self, query: Query | None) -> float:
        return math.ceil(query.count / 10) if query else _MAX_PDF_PAGES / _CREDITS_PER_SEARCH

    def tool_units(self, tool: str, arguments: Json) -> float:
        if tool == "crawl":
            return kit.size_of(arguments, "limit", _DEFAULT_CRAWL_LIMIT) / _CREDITS_PER_SEARCH
        if tool != "search":
            return 1
        result_count = kit.size_of(arguments, "limit", 10)
        source_count = kit.size_of(arguments, "sources", 1)
        scrape_units = result_count / _CREDITS_PER_SEARCH if arguments.get("scrapeOptions") else 0
        return (math.ceil(result_count / 10) + scrape_units) * source_count

    def stated_units(self, data: Json) -> float | None:
        paths = ("creditsUsed", "data.metadata.creditsUsed", "metadata.creditsUsed")
        credits = next(filter(None, (kit.number(kit.dig(data, path)) for path in paths)), None)
        return credits / _CREDITS_PER_SEARCH if credits else None

    def search(self, query: Query) -> Steps[list[Result]]:
        source = "news" if query.topic == "news" else "web"
        period = kit.window(query.max_age_days, "dwmy") if source == "web" else ""
        # needContent does not set `scrapeOptions`: that bills each result, and a local fetch is
        # free.
        body = {
            "query": self.fit(query.text, 500),
            "limit": query.count,
            "sources": [source],
            "tbs": f"qdr:{period}" if period else "",
            "includeDomains": query.hosts,
            "excludeDomains": [] if query.sites else query.excluded_hosts,
            **query.native,
        }
        response = yield Request(f"{self.base}/v2/search", {}, self.bearer, kit.present(body))
        rows = kit.rows(self._check_response(response), f"data.{source}", "data")
        return kit.results(rows, text="description snippet", date="date", content="markdown")

    def fetch(self, url: str) -> Steps[Page]:
        body = {
            "url": url,
            "formats": ["markdown"],
            "parsers": [{"type": "pdf", "maxPages": _MAX_PDF_PAGES}],
        }
        response = yield Request(f"{self.base}/v2/scrape", {}, self.bearer, body)
        page_count = kit.number(kit.dig(response.json(), "data.metadata.numPages")) or 1
        # Unless the response reports the cost.
        self.charged = min(page_count, _MAX_PDF_PAGES) / _CREDITS_PER_SEARCH
        if response.status == 403 and b"looks suspicious" not in response.body:
            raise kit.failure(response, kit.PageFailed, "the site is not supported")
        page = self._check_response(response).get("data")
        if not isinstance(page, dict):
            raise kit.Unreadable("the response has no `data`")
        if (status := kit.number(kit.dig(page, "metadata.statusCode")) or 0) >= 400:
            raise kit.PageFailed(f"the site returned HTTP {status:.0f}")
        total_pages = kit.number(kit.dig(page, "metadata.totalPages"))
        is_at_limit = max(page_count, self.charged * _CREDITS_PER_SEARCH) >= _MAX_PDF_PAGES
        is_truncated = total_pages > _MAX_PDF_PAGES if total_pages else is_at_limit
        omission = _PDF_TRUNCATION_NOTE if is_truncated else ""
        return Page(kit.text(page, "metadata.title"), kit.text(page, "markdown"), lacks=omission)

    def _check_response(self, response: Response) -> Json:
        data = response.json()
        if kit.text(data, "code").startswith("SCRAPE_"):
            raise kit.failure(response, kit.PageFailed, "the page could not be read")
        if response.status in (401, 403) and not self.key and data is not None:
            raise kit.failure(
                response, kit.Blocked, "keyless use is blocked for this IP address", 6 * _HOUR
            )
        if response.status == 429 and not self.key:
            wait = kit.number(kit.dig(data, "retry_after_seconds")) or _HOUR
            raise kit.failure(response, kit.Quota, "today's keyless allowance is exhausted", wait)
        if response.status == 429:
            retry_match = re.search(r"retry after (\d{1,6})s", kit.text(data, "error"))
            raise kit.failure(response, wait=int(retry_match[1]) if retry_match else None)
        if response.status == 200 and kit.dig(data, "success") is False:
            raise kit.failure(response, kit.Transient, "the API reported a failure")
        self.charged = self.stated_units(data) or self.charged
        return kit.check(response)

    @classmethod
    def check_tool_result(cls, result: Json) -> None:
        code = kit.text(result, "structuredContent.code")
        if result.get("isError") and code in _FAILURE_BY_TOOL_CODE:
            raise _FAILURE_BY_TOOL_CODE[code](code, wait=_HOUR if "QUOTA" in code else None)
