"""Zhipu (智谱 BigModel) web search."""

from __future__ import annotations

import math

from . import _kit as kit
from ._kit import Json, Query, Request, Response, Result, Steps

_DEFAULT_ENGINE = "search_std"
_UNITS_BY_ENGINE = {_DEFAULT_ENGINE: 1, "search_pro": 3}
_MAX_UNITS = 5
_RECENCY_FILTERS = ("oneDay", "oneWeek", "oneMonth", "oneYear")
_NO_RESULTS_CODE = "1703"
_FAILURE_BY_CODE: dict[str, tuple[type[kit.Failure], str]] = {
    **dict.fromkeys(("1000", "1001", "1002", "1003", "1004"), (kit.BadKey, "the key was rejected")),
    **dict.fromkeys(("1110", "1111", "1112", "1121"), (kit.BadKey, "the account is not active")),
    "1113": (kit.Quota, "the account is in arrears"),
    **dict.fromkeys(("1210", "1213", "1214"), (kit.BadRequest, "the request was rejected")),
    "1301": (kit.BadRequest, "the query was rejected as sensitive"),
    **dict.fromkeys(("1302", "1701"), (kit.RateLimited, "too many concurrent searches")),
    "1702": (kit.Transient, "no engine is available"),
}


class ZhipuProvider(kit.Provider):
    base_url = "https://open.bigmodel.cn"
    priority = 77
    filters = ("maxAgeDays",)
    price = 0.0014  # CNY 0.01
    utc_offset = kit.BEIJING
    tools = {
        "search": kit.Tool(
            "Zhipu web search, strongest in Chinese.",
            {
                "search_engine": (
                    "string search_std (default), search_pro at three times the price, "
                    "or search_pro_sogou and search_pro_quark at five times"
                )
            },
        )
    }

    def units(self, query: Query | None) -> float:
        return _UNITS_BY_ENGINE.get(_get_engine(query), _MAX_UNITS) if query else 1

    def search(self, query: Query) -> Steps[list[Result]]:
        recency = kit.window(query.max_age_days, _RECENCY_FILTERS)
        if recency == kit.window(query.max_age_days + 1, _RECENCY_FILTERS):  # wider than requested
            self.applied.discard("maxAgeDays")
        body = {
            "search_query": self.fit(query.text, 70),
            "search_engine": _get_engine(query),
            "search_intent": False,  # otherwise the API may skip the search
            "count": _get_result_count(query),
            "search_recency_filter": recency,
            "search_domain_filter": query.hosts[0] if len(query.hosts) == 1 else "",
            "content_size": "high" if query.need_content else "",
        }
        url = f"{self.base}/api/paas/v4/web_search"
        rows = _parse_rows((yield Request(url, {}, self.bearer, kit.present(body))))
        rows_with_url = [row for row in rows if row.get("link") != ""]
        if len(rows_with_url) < len(rows):
            self.notes.append("returned some results without a URL, which were omitted")
        return kit.results(rows_with_url, url="link", text="content", date="publish_date")


def _get_engine(query: Query) -> str:
    return str(query.native.get("search_engine") or _DEFAULT_ENGINE)


def _get_result_count(query: Query) -> int:
    """Return `count`, rounded up to a multiple of ten for the Sogou engine, which requires that."""
    return math.ceil(query.count / 10) * 10 if _get_engine(query).endswith("sogou") else query.count


def _parse_rows(response: Response) -> list[Json]:
    """Return the result rows. `error.code` overrides the status: an exhausted balance is a 429."""
    code = str(kit.dig(response.json(), "error.code") or "")
    if code == _NO_RESULTS_CODE:
        return []
    if code in _FAILURE_BY_CODE:
        raise kit.failure(response, *_FAILURE_BY_CODE[code])
    if code and response.status == 200:
        raise kit.failure(response, kit.Transient, "the API reported an error")
    return kit.rows(kit.check(response), "search_result", "created")
