"""You.com search. Without a key it uses the free profile of the vendor's MCP server."""

from __future__ import annotations

import time
from datetime import datetime, timezone

from . import _kit as kit
from ._kit import Json, Query, Request, Response, Result, Steps

# The API rejects any other value.
_LANGUAGES = (
    "AR BG BN CA CS DA DE EL EN EN-GB ES ET EU FI FR GL GU HE HI HR HU IS IT JA KN KO LT LV ML MR "
    "MS NB NL PA PL PT-BR PT-PT RO RU SK SL SR SV TA TE TH TR UK VI ZH-HANS ZH-HANT"
)
_LANGUAGE_ALIASES = {"pt": "PT-BR", "no": "NB"}
_SECTIONS = ("web", "news", "knowledge")  # "knowledge" has no pages
# A live crawl is billed.
_CACHED_EXTRACTION = {"extraction_mode": "full_page", "extraction_source": "cache"}
_DAILY_QUOTA_MESSAGE = "today's keyless searches are exhausted"


class YouProvider(kit.Provider):
    base_url = "https://ydc-index.io"
    key_env = "YDC_API_KEY"
    keyless = ("search",)
    scarce = True
    priority = 79
    keyless_priority = 52
    filters = ("lang",)  # not maxAgeDays: a word such as "year" in the query widens the range
    keyless_filters = ()
    latency = 2.0
    conditions = "about 100 per day without a key; a key's credit is one-off"
    price = 0.005
    tools = {
        "search": kit.Tool(
            "You.com search.",
            {
                "country": "string Two-letter country code in capitals",
                "safesearch": "string off, moderate or strict",
            },
        )
    }

    def official_server(self) -> Json:
        # The other profiles have research tools, which cost far more than is reserved.
        return {"url": f"{self.custom_url or 'https://api.you.com'}/mcp?profile=free"}

    def search(self, query: Query) -> Steps[list[Result]]:
        data = yield from (
            self._search_with_key(query) if self.key else self._search_keyless(query)
        )
        web, news = _get_section_rows(data, "web"), _get_section_rows(data, "news")
        # The API has no news filter, but adds a news section when the query implies it.
        if query.topic == "news" and news:
            self.applied.add("news")
            web = []
        return kit.results(
            [*web, *news],
            text="contents.highlights snippets description",
            date="page_age",
            content="contents.markdown",
        )

    def _search_with_key(self, query: Query) -> Steps[Json]:
        language = _select_language(query)
        if not language:
            self.applied.discard("lang")
        body = {
            "query": query.text,
            "count": query.count,
            "freshness": kit.day_range(query, "to"),
            "language": language,
            "include_domains": query.hosts,
            "exclude_domains": [] if query.hosts else query.excluded_hosts,
            "extraction": _CACHED_EXTRACTION if query.need_content else None,
            **query.native,
        }
        headers = {"X-API-Key": self.key}
        response = yield Request(f"{self.base}/v1/search", {}, headers, kit.present(body))
        if response.status == 402:
            raise kit.failure(response, wait=_get_reset_delay(response))
        return kit.check(response)

    def _search_keyless(self, query: Query) -> Steps[Json]:
        arguments = {
            "query": self.fit(query.text, 1000, [kit.site_operators(query.sites)]),
            "count": min(query.count, 20),
            "freshness": kit.window(query.max_age_days, ("day", "week", "month", "year")),
        }
        try:
            result = yield from _detect_daily_quota(
                self.call_official("you-search", kit.present(arguments))
            )
        except kit.RateLimited as error:  # from a tool result, which has no retry delay
            raise kit.Quota(
                _DAILY_QUOTA_MESSAGE, detail=error.detail, wait=kit.until_midnight()
            ) from None
        except kit.Quota as error:
            error.wait = kit.until_midnight() if error.wait is None else max(error.wait, 1)
            raise
        return kit.result_json(result)


def _detect_daily_quota(steps: Steps[Json]) -> Steps[Json]:
    """Run an MCP call, raising Quota on HTTP 402 or 429.

    Here 429 means the daily quota; the MCP client would assume a rate limit of a few minutes.
    """
    request = next(steps)
    while True:
        response = yield request
        if response.status in (402, 429):
            raise kit.failure(response, kit.Quota, _DAILY_QUOTA_MESSAGE, _get_reset_delay(response))
        try:
            request = steps.send(response)
        except StopIteration as stop:
            result: Json = stop.value
            return result


def _get_reset_delay(response: Response) -> float | None:
    try:
        reset = datetime.fromisoformat(kit.text(response.json(), "reset_at").replace("Z", "+00:00"))
    except ValueError:
        return None
    seconds = reset.replace(tzinfo=reset.tzinfo or timezone.utc).timestamp() - time.time()
    return seconds if seconds > 0 else None


def _select_language(query: Query) -> str:
    """Return the vendor's language code, or "".

    The API defaults to English, so a language inferred from the script is also sent.
    """
    if query.language == "zh":
        return "ZH-HANT" if query.traditional else "ZH-HANS"
    codes = (query.lang.upper(), query.language.upper(), _LANGUAGE_ALIASES.get(query.language, ""))
    return next((code for code in codes if code in _LANGUAGES.split()), "")


def _get_section_rows(data: Json, name: str) -> list[Json]:
    """Return the rows of section `name`.

    The API omits empty sections, so URLs in the other known sections do not indicate a schema
    change.
    """
    sections = data.get("results")
    if isinstance(sections, dict):
        retained = {key: sections[key] for key in sections if key == name or key not in _SECTIONS}
        data = {**data, "results": retained}
    return kit.rows(data, f"results.{name}", "metadata" if "metadata" in data else "results")
