"""Baidu's search API on Qianfan (千帆). Its daily allowance resets at midnight, Beijing time."""

from __future__ import annotations

from itertools import accumulate

from . import _kit as kit
from ._kit import Json, Query, Request, Response, Result, Steps

_MAX_QUERY_WIDTH = 72
_MAX_SITES = 20
_FAILURE_BY_CODE: dict[str, tuple[type[kit.Failure], str]] = {
    **dict.fromkeys(("216001", "216002"), (kit.BadRequest, "the request was rejected")),
    "216003": (kit.BadKey, "the key was rejected"),
    **dict.fromkeys(("276003", "276004"), (kit.BadKey, "search is not activated for the account")),
    "276001": (kit.RateLimited, "too many requests"),
    "BILLING_INSUFFICIENT_BALANCE": (kit.Quota, "the account balance is insufficient"),
}


class QianfanProvider(kit.Provider):
    base_url = "https://qianfan.baidubce.com"
    priority = 28
    index = "baidu"
    filters = ("maxAgeDays",)
    gap = 0.34
    # With postpaid billing, a request beyond either allowance is billed instead of rejected.
    daily_allowance = {"search": 50}
    allowance = 1500
    conditions = "1,500 per month, for a verified Baidu Cloud account"
    price = 0.005  # CNY 0.036
    utc_offset = kit.BEIJING
    tools = {
        "search": kit.Tool(
            "Baidu search, strongest in Chinese.",
            {"search_recency_filter": "string week, month, semiyear or year"},
        )
    }

    def search(self, query: Query) -> Steps[list[Result]]:
        query_text = self.fit(query.text, _count_fitting_chars(query.text))
        body = {
            "messages": [{"role": "user", "content": query_text}],
            "search_source": "baidu_search_v2",
            "resource_type_filter": [{"type": "web", "top_k": query.count}],
            "search_filter": {
                "match": {"site": query.hosts if len(query.hosts) <= _MAX_SITES else []},
                "range": {"page_time": _build_date_range(query)},
            },
            **query.native,
        }
        url = f"{self.base}/v2/ai_search/web_search"
        response = yield Request(url, {}, self.bearer, kit.present(body))
        rows = kit.rows(_check_response(response), "references", "request_id")
        return kit.results(rows, text="content snippet", date="date")


def _count_fitting_chars(query_text: str) -> int:
    """Return how many characters fit in `_MAX_QUERY_WIDTH`. A non-ASCII character counts as two."""
    widths = accumulate(1 if character.isascii() else 2 for character in query_text)
    return sum(width <= _MAX_QUERY_WIDTH for width in widths)


def _build_date_range(query: Query) -> Json:
    """Return the `page_time` range. The API requires both bounds."""
    since = kit.first_day(query, kit.BEIJING)
    return {"gte": since, "lt": kit.days_ago(-1, kit.BEIJING)} if since else {}


def _check_response(response: Response) -> Json:
    """Return the response's JSON, or raise its error.

    `code` is a number or a string, and overrides the HTTP status, even 200.
    """
    code = str(kit.dig(response.json(), "code") or 0)
    if code.startswith("QUOTA_USER_DAILY"):
        wait = kit.until_midnight(kit.BEIJING)
        raise kit.failure(response, kit.Quota, "today's allowance is exhausted", wait)
    if code.startswith("RATE_LIMIT"):
        raise kit.failure(response, kit.RateLimited, "too many requests")
    if code in _FAILURE_BY_CODE:
        raise kit.failure(response, *_FAILURE_BY_CODE[code])
    if code != "0" and response.status == 200:
        raise kit.failure(response, kit.Transient, "the API reported an error")
    return kit.check(response)
