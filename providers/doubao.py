"""Doubao Search (Volcengine): the Custom edition, or Global with `"edition": "global"`."""

from __future__ import annotations

from . import _kit as kit
from ._kit import Json, Query, Request, Response, Result, Steps

_MAX_QUERY_CHARS = 100  # the API silently truncates a longer query
_FAILURE_BY_CODE: dict[float | None, tuple[type[kit.Failure], str]] = {
    10400: (kit.BadRequest, "a request field was rejected"),
    10402: (kit.BadRequest, "web search is not activated for the account"),
    10401: (kit.BadKey, "invalid token"),
    10403: (kit.BadKey, "wrong key, or the service is not activated"),
    700901: (kit.BadKey, "invalid key (Ark model keys do not work)"),
    100013: (kit.BadKey, "the sub-account lacks permission"),
    10409: (kit.BadKey, "a subscription key works on the Custom edition only"),
    10406: (kit.Quota, "the free calls are exhausted"),
    10407: (kit.Quota, "the account has no free calls"),
    10408: (kit.Quota, "the account is in arrears"),
    10410: (kit.Quota, "the subscription is not active"),
    10412: (kit.Quota, "the subscription is exhausted"),
    700429: (kit.RateLimited, "too many requests per second"),
    100018: (kit.RateLimited, "throttled by the gateway"),
}


class DoubaoProvider(kit.Provider):
    base_url = "https://open.feedcoopapi.com"
    options = {"edition": ("custom", "global")}
    priority = 10
    filters = ("maxAgeDays",)
    latency = 0.5
    allowance = 500
    price = 0.0028
    utc_offset = kit.BEIJING
    tools = {
        "search": kit.Tool(
            "Doubao web search, strongest in Chinese.",
            {
                "AuthInfoLevel": "integer 1 for top authorities only",
                "QueryRewrite": "boolean Rewrite the query",
            },
        )
    }

    @property
    def key_scope(self) -> str:
        return "global" if self.settings["edition"] == "global" else ""

    def search(self, query: Query) -> Steps[list[Result]]:
        return (
            self._search_global(query)
            if self.settings["edition"] == "global"
            else self._search_custom(query)
        )

    def _search_custom(self, query: Query) -> Steps[list[Result]]:
        body = {
            "Query": self.fit(query.text, _MAX_QUERY_CHARS),
            "SearchType": "web",
            "Count": query.count,
            "TimeRange": kit.day_range(query, "..", kit.BEIJING),
            "ContentFormats": "markdown" if query.need_content else "",
            "Filter": {
                "NeedUrl": True,
                "Sites": "|".join(query.hosts),
                "BlockHosts": "|".join(query.excluded_hosts[:5]),
                "AuthInfoLevel": query.native.get("AuthInfoLevel"),
            },
            "QueryControl": {"QueryRewrite": query.native.get("QueryRewrite")},
        }
        url = f"{self.base}/search_api/web_search"
        response = yield Request(url, {}, self.bearer, kit.present(body))
        rows = kit.rows(_check_response(response), "Result.WebResults", "ResponseMetadata")
        return kit.results(
            rows,
            title="Title",
            url="Url",
            text="Summary Snippet",
            date="PublishTime",
            content="Content",
        )

    def _search_global(self, query: Query) -> Steps[list[Result]]:
        self.applied.clear()
        if query.native:
            self.notes.append(f"takes no {' or '.join(query.native)} in its Global edition")
        body = {
            "Query": self.fit(query.text, _MAX_QUERY_CHARS, [kit.site_operators(query.sites)]),
            "DocCount": min(query.count, 20),
            "MaxImageCountPerDoc": 1,  # 0 counts as unset
            "MaxSnippetLength": 1000 if query.need_content else None,
        }
        url = f"{self.base}/search_api/global_search"
        response = yield Request(url, {}, self.bearer, kit.present(body))
        has_documents = kit.dig(response.json(), "Result.Documents")
        if b"engine intervene empty" in response.body and not has_documents:
            return []
        rows = kit.rows(_check_response(response), "Result.Documents", "ResponseMetadata")
        return [_parse_document(row) for row in rows]


def _parse_document(row: Json) -> Result:
    passages = (kit.text(part, "Text") for part in kit.listed(row, "Snippet"))
    return Result(
        kit.text(row, "Title"),
        kit.text(row, "Url"),
        "\n".join(filter(None, passages)),
        kit.iso_date(kit.text(row, "DocumentInfo.PublishTime")),
    )


def _check_response(response: Response) -> Json:
    """Return the response's JSON, or raise its error. Errors arrive with HTTP 200."""
    data = response.json()
    error = kit.dig(data, "ResponseMetadata.Error")
    code = kit.number(
        kit.dig(error, "CodeN") or kit.dig(error, "Code") or kit.dig(data, "Result.ErrorCode")
    )
    if code not in _FAILURE_BY_CODE and (response.status != 200 or not (error or code)):
        return kit.check(response)
    error_type, reason = _FAILURE_BY_CODE.get(code, (kit.Transient, "server error"))
    wait = 1 if error_type is kit.RateLimited else None
    raise kit.failure(response, error_type, f"error {code or 0:.0f}, {reason}", wait)
