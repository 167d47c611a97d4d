"""LinkUp search and fetch. Errors are classified by `error.code`, since statuses are ambiguous."""

from __future__ import annotations

from . import _kit as kit
from ._kit import Json, Page, Query, Request, Response, Result, Steps

_FAILURE_BY_CODE: dict[str, tuple[type[kit.Failure], str]] = {
    "INSUFFICIENT_FUNDS_CREDITS": (kit.Quota, "the account's credit is exhausted"),
    "EXCEED_BUDGET_LIMIT": (kit.Quota, "this key's budget is exhausted"),
    "IP_NOT_WHITELISTED": (kit.BadKey, "the key is not allowed from this IP address"),
}


class LinkUpProvider(kit.Provider):
    base_url = "https://api.linkup.so"
    key_env = "LINKUP_API_KEY"
    priority = 81
    filters = ("maxAgeDays",)
    conditions = "eligible accounts are refilled to $20: `allowance` 4000"
    price = 0.005
    job_price = 2.5
    unbilled = kit.REFUSALS | {"empty", "transient", "page-failed"}
    tools = {
        "search": kit.Tool(
            "LinkUp search.",
            {
                "depth": "string flash, fast (default), standard, or deep at ten times the price",
                "toDate": "string YYYY-MM-DD",
            },
        )
    }

    def official_server(self) -> Json:
        return {"url": f"{self.custom_url or 'https://mcp.linkup.so'}/mcp"}

    def units(self, query: Query | None) -> float:
        if not query:
            return 0.2
        return 10 if query.native.get("depth") == "deep" else 1

    def tool_units(self, tool: str, arguments: Json) -> float:
        if tool == "fetch" and not arguments.get("renderJs"):
            return self.units(None)
        return self.units(Query("", native=arguments))

    def search(self, query: Query) -> Steps[list[Result]]:
        body = {
            "q": query.text,
            "depth": "fast",
            "outputType": "searchResults",
            "maxResults": query.count,
            "fromDate": kit.first_day(query),
            "includeDomains": query.hosts,
            "excludeDomains": query.excluded_hosts,
            **query.native,
        }
        response = yield Request(f"{self.base}/v1/search", {}, self.bearer, kit.present(body))
        if (
            response.status == 400
            and kit.text(response.json(), "error.code") == "SEARCH_QUERY_NO_RESULT"
        ):
            return []
        rows = (
            row
            for row in kit.rows(_check_response(response), "results")
            if row.get("type") != "image"
        )
        return kit.results(rows, title="name", text="content")

    def fetch(self, url: str) -> Steps[Page]:
        data = _check_response(
            (yield Request(f"{self.base}/v1/fetch", {}, self.bearer, {"url": url}))
        )
        if "markdown" not in data:
            raise kit.Unreadable("the response has no `markdown`")
        return Page("", kit.text(data, "markdown"))


def _check_response(response: Response) -> Json:
    code = kit.text(response.json(), "error.code") if response.status != 200 else ""
    if code.startswith("FETCH_"):
        raise kit.failure(response, kit.PageFailed, "the page could not be read")
    if code in _FAILURE_BY_CODE:
        raise kit.failure(response, *_FAILURE_BY_CODE[code])
    # 402 is a pay-per-call challenge to a request without a key, not an empty balance.
    return kit.check(response, {402: kit.BadRequest, 403: kit.BadKey})
