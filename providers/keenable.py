"""Keenable search and fetch, with a key or through its public endpoints."""

from __future__ import annotations

import json

from . import _kit as kit
from ._kit import Json, Page, Query, Request, Response, Result, Steps

_MAX_RESULTS = 50
_MAX_PAGE_CHARS = 200_000  # the API's default is 50,000
_KEY_HINT = "add a free key with `polysearch key keenable`"
_BUDGET_CODE = "keyless_monthly_budget_exhausted"

# These arrive as HTTP 429 but concern one site, so they must not start a cooldown.
_RESTRICTED_SITE_CODES = ("public_domain_requires_api_key", "public_rate_limit_domain")
_PAGE_ERROR_CODES = ("page_not_found", "content_not_extracted", "private_url_not_allowed")
_FAILURE_BY_CODE: dict[str, type[kit.Failure]] = {
    "insufficient_credits": kit.Quota,
    "credentials_forbidden": kit.BadKey,
    "search_failed_upstream": kit.Transient,
}


class KeenableProvider(kit.Provider):
    base_url = "https://api.keenable.ai"
    key_env = "KEENABLE_API_KEY"
    keyless = ("search", "fetch")
    priority = 30
    keyless_priority = 48
    filters = ("maxAgeDays",)
    latency = 0.6
    gap = 0.12  # the limit is ten per second; the margin covers network jitter
    allowance = 100_000
    conditions = "without a key, a 30-day budget of unpublished size"
    price = 0.004
    tools = {
        "search": kit.Tool(
            "Keenable search by meaning: describe the page you want.",
            {
                "published_before": "string YYYY-MM-DD",
                "acquired_after": "string YYYY-MM-DD; only pages first indexed since then",
            },
        )
    }

    def search(self, query: Query) -> Steps[list[Result]]:
        site = query.hosts[0] if len(query.hosts) == 1 else ""
        # The API takes one site and no paths. Other filters are applied to the results, so
        # request the maximum, which costs the same.
        is_filtered_locally = query.sites not in ((), (site,)) or (
            len(query.excluded_hosts) < len(query.exclude_sites)
        )
        body = {
            "query": query.text,
            "max_results": _MAX_RESULTS if is_filtered_locally else query.count,
            "site": site,
            "exclude_domains": query.excluded_hosts,
            "published_after": kit.first_day(query),
            "published_before": kit.get_end_date(query),
            "snippet_max_length": 10_000 if query.need_content else 2000,
            "disable_cards": True,  # cards are vendor-written texts at URLs that expire in a day
            **query.native,
        }
        data = yield from self._post_json("search", body, kit.BadRequest)
        rows = kit.rows(data, "results")
        return kit.results(rows, text="snippet description", date="published_at")

    def fetch(self, url: str) -> Steps[Page]:
        body = {
            "urls": [url],
            "content": {"max_chars": _MAX_PAGE_CHARS},
            "retrieval": {"max_age_hours": 0},  # a live read instead of the indexed copy
        }
        data = yield from self._post_json("fetch", body, kit.PageFailed)
        for entry in kit.rows(data, "results"):
            if isinstance(entry.get("error"), dict):
                raise _build_entry_failure(entry["error"])
            return _parse_page(entry)
        raise kit.Unreadable("the response's `results` list is empty")

    def _post_json(self, endpoint: str, body: Json, site_failure: type[kit.Failure]) -> Steps[Json]:
        """Return the response's JSON. An error about one site is raised as `site_failure`."""
        response = yield Request(self._build_url(endpoint), {}, self._headers, kit.present(body))
        if response.status >= 400:
            raise _classify_error(response, site_failure) or kit.failure(response)
        return kit.check(response)

    def _build_url(self, endpoint: str) -> str:
        return f"{self.base}/v1/{endpoint}{'' if self.key else '/public'}"

    @property
    def _headers(self) -> Json:
        # The public endpoints reject a request without an application name.
        return kit.present({"X-Keenable-Title": "polysearch", "X-API-Key": self.key})


def _classify_error(response: Response, site_failure: type[kit.Failure]) -> kit.Failure | None:
    """Return the failure for the error's `code`, or None if the code adds nothing to the status."""
    error = response.json()
    code = kit.text(error, "code")
    retry_after = kit.number(kit.dig(error, "retry_after_seconds"))
    if code in _RESTRICTED_SITE_CODES:
        return kit.failure(
            response, site_failure, f"keyless use is restricted for this site; {_KEY_HINT}"
        )
    if code in _PAGE_ERROR_CODES or code.startswith("target_"):
        return kit.failure(response, site_failure, "the page could not be read")
    if code == _BUDGET_CODE:
        message = f"the keyless 30-day budget is exhausted; {_KEY_HINT}"
        return kit.failure(response, kit.Quota, message, retry_after)
    if code in _FAILURE_BY_CODE or response.status == 429:
        return kit.failure(response, _FAILURE_BY_CODE.get(code), wait=retry_after)
    return None


def _build_entry_failure(error: Json) -> kit.Failure:
    """Classify one URL's error, which arrives under HTTP 200 with its own `status`.

    The page is at fault unless the error reports a limit of the account.
    """
    response = Response(kit.whole(error, "status") or 500, {}, json.dumps(error).encode())
    return _classify_error(response, kit.PageFailed) or kit.failure(
        response, kit.PageFailed, "the page could not be read"
    )


def _parse_page(entry: Json) -> Page:
    if not isinstance(entry.get("content"), str):
        raise kit.Unreadable("the response has no `results[0].content` string")
    markdown = entry["content"]
    is_truncated = entry.get("truncated") is True or len(markdown) >= _MAX_PAGE_CHARS
    return Page(
        kit.text(entry, "title"),
        markdown,
        lacks=f"only its first {len(markdown)} characters were read" if is_truncated else "",
        published=_get_publication_date(entry),
    )


def _get_publication_date(page: Json) -> str:
    """Return `published_at`, which is Unix seconds or a string, as an ISO date."""
    seconds = page.get("published_at")
    if isinstance(seconds, (int, float)):
        return kit.unix_date(seconds)
    return kit.iso_date(kit.text(page, "published_at"))
