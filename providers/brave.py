"""Brave Search: web, news, images and LLM context."""

from __future__ import annotations

import re

from . import _kit as kit
from ._kit import Json, Query, Request, Response, Result, Steps

# The values that `search_lang` accepts; any other causes HTTP 422.
_LANGUAGES = (
    "ar bg bn ca cs da de en en-gb es et eu fi fr gl gu he hi hr hu is it kn ko lt lv ml mr "
    "ms nb nl pa pl pt-br pt-pt ro ru sk sl sr sv ta te th tr uk vi"
)
_LANGUAGE_ALIASES = {"zh": "zh-hans", "ja": "jp", "pt": "pt-br", "no": "nb"}
_FAILURE_BY_CODE: dict[str, type[kit.Failure]] = {
    "SUBSCRIPTION_TOKEN_INVALID": kit.BadKey,
    "SUBSCRIPTION_NOT_FOUND": kit.BadKey,
    "QUOTA_LIMITED": kit.Quota,
}
_OPTIONS = {
    "country": "string Two-letter code, or ALL",
    "safesearch": "string off, moderate or strict",
    "offset": "integer Page number, 0-9",
    "goggles": "string Re-ranking rules, one a line",
}
_IMAGE_OPTIONS = ("country", "safesearch")


class BraveProvider(kit.Provider):
    base_url = "https://api.search.brave.com"
    key_env = "BRAVE_API_KEY"
    priority = 14
    filters = ("maxAgeDays", "lang", "news", "images")
    latency = 0.7
    allowance = 1000
    conditions = "needs a card"
    price = 0.005
    unbilled = kit.REFUSALS | {"transient"}
    tools = {
        "search": kit.Tool(
            "Brave web search.", {**_OPTIONS, "extra_snippets": "boolean More excerpts a result"}
        ),
        "news": kit.Tool("Brave news search.", _OPTIONS),
        "llm_context": kit.Tool(
            "Brave LLM context: the passages of each page that bear on the query.",
            {"maximum_number_of_tokens": "integer 1024-32768, default 8192"},
        ),
    }

    def search(self, query: Query) -> Steps[list[Result]]:
        if query.topic == "news":
            return (yield from self.news(query))
        if query.topic == "images":
            return (yield from self._search_images(query))
        params = {
            "count": min(query.count, 20),
            "result_filter": "web",
            "text_decorations": False,
            "extra_snippets": query.need_content or None,
        }
        response = yield self._build_request("web/search", query, params)
        return [
            _parse_result(row)
            for row in kit.rows(_check_response(response), "web.results", "query")
        ]

    def news(self, query: Query) -> Steps[list[Result]]:
        response = yield self._build_request("news/search", query, {"count": query.count})
        return [_parse_result(row) for row in kit.rows(_check_response(response), "results")]

    def llm_context(self, query: Query) -> Steps[list[Result]]:
        response = yield self._build_request(
            "llm/context", query, {"maximum_number_of_urls": query.count}
        )
        if _get_error_code(response) == "OPTION_NOT_IN_PLAN":
            return (yield from self.search(query._replace(native={})))
        data = _check_response(response)
        results = []
        for row in kit.rows(data, "grounding.generic"):
            url = kit.text(row, "url")
            ages = kit.text((data.get("sources") or {}).get(url), "age").splitlines()
            published = next((kit.iso_date(age) for age in ages if age[:4].isdigit()), "")
            results.append(
                Result(kit.text(row, "title"), url, kit.text(row, "snippets"), published)
            )
        return results

    def _search_images(self, query: Query) -> Steps[list[Result]]:
        """Search images, which have no age filter, goggles, paging or moderate `safesearch`."""
        self.applied.discard("maxAgeDays")
        options = {name: value for name, value in query.native.items() if name in _IMAGE_OPTIONS}
        if options.get("safesearch") == "moderate":
            options["safesearch"] = "strict"
        if unsupported := sorted(query.native.keys() - options.keys()):
            self.notes.append(f"takes no {' or '.join(unsupported)} for images")
        unfiltered_query = query._replace(
            max_age_days=0, sites=(), exclude_sites=(), native=options
        )
        response = yield self._build_request(
            "images/search", unfiltered_query, {"count": query.count}
        )
        return [_parse_image(row) for row in kit.rows(_check_response(response), "results")]

    def _build_request(self, path: str, query: Query, params: Json) -> Request:
        language = _select_language(query)
        if not language:
            self.applied.discard("lang")
        common_params = {
            "q": self.fit(query.text, min(400, len(" ".join(query.text.split()[:50])))),
            "freshness": kit.day_range(query, "to"),
            "search_lang": language,
            "goggles": _build_goggles(query),
        }
        headers = {"X-Subscription-Token": self.key}
        all_params = kit.present({**common_params, **params, **query.native})
        return Request(f"{self.base}/res/v1/{path}", all_params, headers)

    @classmethod
    def check_tool_result(cls, result: Json) -> None:
        """Raise the API error that Brave's npm server relays as a status line and a body."""
        message = kit.result_text(result) if result.get("isError") else ""
        if message.startswith("Body is unusable"):  # its error for a non-JSON body
            raise kit.Transient("a gateway or filter responded instead of the API")
        if error_match := re.match(r"([45]\d\d) .*\n((?s:.*))", message):
            _check_response(
                Response(int(error_match[1]), {}, error_match[2].encode(errors="replace"))
            )


def _build_goggles(query: Query) -> str:
    """Return the site filters as ranking rules. `$discard` alone would drop every result."""
    if query.hosts:
        return "\n".join(["$discard", *(f"$site={host}" for host in query.hosts)])
    return "\n".join(f"$discard,site={host}" for host in query.excluded_hosts)


def _select_language(query: Query) -> str:
    if query.traditional:
        return "zh-hant"
    supported = (code for code in (query.lang, query.language) if code in _LANGUAGES.split())
    return next(supported, _LANGUAGE_ALIASES.get(query.language, ""))


def _get_error_code(response: Response) -> str:
    data = response.json() if response.status != 200 else None
    return kit.text(next(iter(kit.listed(data, "errors")), kit.dig(data, "error")), "code")


def _check_response(response: Response) -> Json:
    error_type = _FAILURE_BY_CODE.get(_get_error_code(response))
    if not error_type and response.status != 429:
        return kit.check(response)
    # The header has two reset delays: of the per-second limit and of the monthly quota.
    rate_reset, _, quota_reset = response.headers.get("x-ratelimit-reset", "").partition(",")
    raise kit.failure(
        response,
        error_type,
        wait=kit.number(quota_reset if error_type is kit.Quota else rate_reset),
    )


def _parse_image(row: Json) -> Result:
    return Result(
        kit.plain(kit.text(row, "title")),
        kit.text(row, "url"),
        image=kit.text(row, "properties.url"),
        width=kit.whole(row, "properties.width"),
        height=kit.whole(row, "properties.height"),
    )


def _parse_result(row: Json) -> Result:
    return Result(
        kit.plain(kit.text(row, "title")),
        kit.text(row, "url"),
        kit.plain(f"{kit.text(row, 'description')}\n{kit.text(row, 'extra_snippets')}".strip()),
        kit.iso_date(kit.text(row, "page_age")),
    )
