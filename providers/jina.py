"""Jina Search, which needs a key, and Jina Reader, which does not."""

from __future__ import annotations

import re

from . import _kit as kit
from ._kit import Json, Page, Query, Request, Response, Result, Steps

_TOKENS_PER_SEARCH = 10_000
_MAX_PAGE_TOKENS = 200_000  # with a key, a longer page is rejected instead of charged
_FAILURE_BY_NAME: dict[str, type[kit.Failure]] = {
    "TierFeatureConstraintError": kit.BadRequest,
    "BudgetExceededError": kit.PageFailed,
    "TargetFileTooLargeError": kit.PageFailed,
    "SecurityCompromiseError": kit.PageFailed,
}
# Maps a phrase in the response's `warning` to what the page text omits.
_OMISSION_BY_WARNING = {
    "not yet fully loaded": "the page had not finished loading",
    "contains iframe": "the page's iframes were not read",
    "contains shadow DOM": "the page's shadow DOM was not read",
}


class JinaProvider(kit.Provider):
    base_url = "https://s.jina.ai"
    key_env = "JINA_API_KEY"
    keyless = ("fetch",)
    priority = 76
    keyless_priority = 50
    filters = ("lang", "news")
    latency = 2.0
    timeout = 15.0
    price = 0.0005  # unconfirmed; an estimate, so that a budget applies
    tools = {
        "search": kit.Tool(
            "Jina search.",
            {
                "gl": "string Country code",
                "location": "string Place to search from",
                "page": "integer Page number",
            },
        )
    }

    def units(self, query: Query | None) -> float:
        if not query:
            return _MAX_PAGE_TOKENS / _TOKENS_PER_SEARCH
        return (5 if query.topic == "news" else 1) * (2 if query.count > 10 else 1)

    def search(self, query: Query) -> Steps[list[Result]]:
        params = {
            "q": self.fit(query.text, 1000, [f"-site:{host}" for host in query.excluded_hosts]),
            "num": min(query.count, 20),
            "type": "news" if query.topic == "news" else "",
            "hl": kit.google_locale(query),
            "site": query.hosts,
            **query.native,
        }
        # Without this header Jina fetches and bills every result, which exceeds the timeout.
        headers = {**self.bearer, "X-Respond-With": "no-content"}
        response = yield Request(f"{self.base}/", kit.present(params), headers)
        error_message = kit.text(response.json(), "message") if response.status == 422 else ""
        if error_message.startswith("No search results available"):
            return []
        rows = kit.rows(self._check_response(response, kit.Transient), "data")
        return kit.results(rows, text="description", date="date")

    def fetch(self, url: str) -> Steps[Page]:
        reader_url = self.custom_url or "https://r.jina.ai"
        budget_header = {"X-Token-Budget": str(_MAX_PAGE_TOKENS)} if self.key else {}
        headers = {**self.bearer, **budget_header, "X-Retain-Images": "none"}
        response = yield Request(f"{reader_url}/", {}, headers, {"url": url})
        self.charged = 1  # unless the response reports the cost
        if response.status != 200 and "could not be resolved" in kit.text(
            response.json(), "message"
        ):
            raise kit.failure(response, kit.PageFailed, "the host name does not resolve")
        page = self._check_response(response, kit.PageFailed).get("data")
        if not isinstance(page, dict) or "content" not in page:
            raise kit.Unreadable("the response has no `data.content`")
        has_error_warning = re.search(
            r"Target URL returned error|CAPTCHA", kit.text(page, "warning")
        )
        if has_error_warning or (kit.number(page.get("httpStatus")) or 0) >= 400:
            raise kit.PageFailed("the site rejected the request", detail=kit.text(page, "warning"))
        return Page(
            kit.text(page, "title"),
            kit.text(page, "content"),
            lacks=_describe_omissions(kit.text(page, "warning")),
            published=_get_publication_date(page),
        )

    def _check_response(self, response: Response, error_for_422: type[kit.Failure]) -> Json:
        data = response.json()
        if response.status != 200 and (error_type := _FAILURE_BY_NAME.get(kit.text(data, "name"))):
            raise kit.failure(response, error_type)
        if response.status == 429:
            raise kit.failure(response, wait=kit.number(kit.dig(data, "retryAfter")))
        if self.key and kit.text(data, "name") == "AuthenticationRequiredError":
            raise kit.failure(response, kit.BadRequest, "the API did not receive the key")
        token_usage = kit.dig(data, "meta.usage.tokens") or kit.dig(data, "data.usage.tokens")
        if tokens := kit.number(token_usage):
            self.charged = tokens / _TOKENS_PER_SEARCH
        return kit.check(response, {422: error_for_422, 451: kit.PageFailed})


def _describe_omissions(warning: str) -> str:
    return "; ".join(text for phrase, text in _OMISSION_BY_WARNING.items() if phrase in warning)


def _get_publication_date(page: Json) -> str:
    """Return `publishedTime`, unless it is an HTTP date.

    For an undated page the reader substitutes the last modification time.
    """
    published = kit.text(page, "publishedTime")
    return "" if published.endswith(" GMT") else published
