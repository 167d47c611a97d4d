"""Tavily search and extract. Without a key, both use a small keyless allowance."""

from __future__ import annotations

import json
import re

from . import _kit as kit
from ._kit import Json, Page, Query, Request, Response, Result, Steps

_FAILURE_BY_STATUS: dict[int, type[kit.Failure]] = {
    432: kit.Quota,
    433: kit.Quota,
    434: kit.Transient,
}
_KEYLESS_HEADERS = {"X-Tavily-Access-Mode": "keyless"}
# The npm server's keyless limit error: one line, then the retry delay or the payment options.
_KEYLESS_LIMIT_TEXT = r"(?!Answer: ).*\n(?:Retry after: (\d{1,9})|\nContinuation options:)"
_STATUS_ERROR_TEXT = r"Tavily API error: Request failed with status code (\d{3})"


class TavilyProvider(kit.Provider):
    base_url = "https://api.tavily.com"
    key_env = "TAVILY_API_KEY"
    keyless = ("search", "fetch")
    priority = 18
    keyless_priority = 56
    scarce = True
    filters = ("maxAgeDays", "lang", "news")
    latency = 1.8
    allowance = 1000
    price = 0.008
    mcp_jobs = ("map",)
    tools = {
        "search": kit.Tool(
            "Tavily search.",
            {
                "search_depth": (
                    "string basic (default), fast, ultra-fast, or advanced at twice the price"
                ),
                "country": "string Full country name; for the general topic only",
                "end_date": "string YYYY-MM-DD",
            },
        )
    }

    def official_server(self) -> Json:
        # The trailing slash is required.
        url = f"{self.custom_url or 'https://mcp.tavily.com'}/mcp/"
        return {"url": url, "keylessHeaders": _KEYLESS_HEADERS}

    def units(self, query: Query | None) -> float:
        if not query:
            return 0.2
        return 2 if query.native.get("search_depth") == "advanced" else 1

    def tool_units(self, tool: str, arguments: Json) -> float:
        depth = 2 if kit.text(arguments, "search_depth", "extract_depth") == "advanced" else 1
        return depth * (kit.size_of(arguments, "urls", 1) / 5 if tool == "extract" else 1)

    def stated_units(self, data: Json) -> float | None:
        # An extract reports 0 credits until five extracts have accumulated.
        return kit.number(kit.dig(data, "usage.credits")) or None

    def search(self, query: Query) -> Steps[list[Result]]:
        body = {
            "query": self.fit(query.text, 400),
            "max_results": min(query.count, 20),
            "search_depth": "basic",
            "start_date": kit.first_day(query),
            "end_date": kit.get_end_date(query),
            "include_domains": query.hosts,
            "exclude_domains": query.excluded_hosts,
            "include_raw_content": query.need_content or None,
            "topic": "news" if query.topic == "news" else "general",
            "language": _select_language(query),
            "filter_by_language": True if query.lang else None,
            "include_published_date": True,
            **query.native,
        }
        rows = kit.rows((yield from self._post_json("search", body)), "results")
        return kit.results(rows, text="content", date="published_date", content="raw_content")

    def fetch(self, url: str) -> Steps[Page]:
        body = {"urls": [url], "extract_depth": "basic", "format": "markdown"}
        for row in kit.rows((yield from self._post_json("extract", body)), "results"):
            return Page(kit.text(row, "title"), kit.text(row, "raw_content"))
        raise kit.PageFailed("the page could not be read", billed=False)

    def _post_json(self, path: str, body: Json) -> Steps[Json]:
        response = yield Request(
            f"{self.base}/{path}", {}, self.bearer or _KEYLESS_HEADERS, kit.present(body)
        )
        if not self.key and response.status != 200:
            _check_keyless_limit(
                kit.dig(response.json(), "error"), response.headers.get("retry-after")
            )
        if not self.key and response.status == 403 and response.json() is None:
            raise kit.failure(response, kit.Blocked, "rejected by Tavily's CDN")
        if response.status == 403 and path == "extract":
            raise kit.failure(response, kit.PageFailed, "the URL is not allowed")
        if response.status == 403:
            raise kit.failure(response, kit.RateLimited, "temporarily forbidden", wait=60)
        return kit.check(response, _FAILURE_BY_STATUS)

    @classmethod
    def check_tool_result(cls, result: Json) -> None:
        """Raise the errors that the server returns with `isError: false` instead of results."""
        data = kit.result_json(result)
        if "results" in data:
            return
        if limit_match := re.match(_KEYLESS_LIMIT_TEXT, kit.result_text(result)):
            raise _build_quota_error(kit.number(limit_match[1]))
        status_match = re.match(_STATUS_ERROR_TEXT, kit.result_text(result))
        if status_match and int(status_match[1]) in _FAILURE_BY_STATUS:
            raise _FAILURE_BY_STATUS[int(status_match[1])](f"HTTP {status_match[1]}")
        _check_keyless_limit(data)
        _check_keyless_limit(data.get("error"))
        if data.get("error"):
            default_status = 401 if "API key" in kit.text(data, "detail") else 500
            status = int(kit.number(data.get("status")) or default_status)
            response = Response(status, {}, json.dumps(data).encode())
            raise kit.failure(response, _FAILURE_BY_STATUS.get(status))


def _select_language(query: Query) -> str:
    if query.language == "zh":
        return kit.google_locale(query)
    return query.language if query.lang else ""


def _check_keyless_limit(error: Json | None, retry_after: str | None = None) -> None:
    """Raise if `error` reports a keyless limit.

    Only the code and the retry delay are read; the other fields offer payments and surveys.
    """
    code = kit.text(error, "code")
    wait = kit.number(kit.dig(error, "retry_after_seconds")) or kit.number(retry_after)
    if "cap_reached" in code:
        raise _build_quota_error(wait)
    if code and (wait or "rate_limit" in code):
        raise kit.RateLimited("the keyless rate limit was reached", wait=wait)


def _build_quota_error(wait: float | None) -> kit.Quota:
    return kit.Quota("the keyless allowance is exhausted", wait=wait)
