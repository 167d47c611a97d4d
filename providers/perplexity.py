"""Perplexity's Search API, which returns results without a generated answer."""

from __future__ import annotations

from . import _kit as kit
from ._kit import Query, Request, Result, Steps

_MAX_DOMAINS = 20


class PerplexityProvider(kit.Provider):
    base_url = "https://api.perplexity.ai"
    priority = 75
    filters = ("maxAgeDays", "lang")
    price = 0.001
    tools = {
        "search": kit.Tool(
            "Perplexity search, with long passages.",
            {
                "search_type": "string fast (default), or web at five times the price",
                "country": "string Two-letter country code",
            },
        )
    }

    def units(self, query: Query | None) -> float:
        return 5 if query and _get_search_type(query) != "fast" else 1

    def search(self, query: Query) -> Steps[list[Result]]:
        has_language = bool(query.lang) and len(query.language) == 2  # ISO 639-1 only
        if not has_language:
            self.applied.discard("lang")
        body = {
            "query": query.text,
            "search_type": _get_search_type(query),
            "max_results": min(query.count, 20),
            "search_after_date_filter": _format_start_date(query.max_age_days),
            "search_language_filter": [query.language] if has_language else [],
            "search_domain_filter": _build_domain_filter(query),
            "country": query.native.get("country"),
        }
        response = yield Request(f"{self.base}/search", {}, self.bearer, kit.present(body))
        # An exhausted balance has the same HTTP status as an invalid key.
        if kit.text(response.json(), "error.type") == "insufficient_quota":
            raise kit.failure(response, kit.Quota, "the balance is exhausted")
        return kit.results(kit.rows(kit.check(response), "results"), text="snippet", date="date")


def _get_search_type(query: Query) -> str:
    """Return `search_type`. It is always sent, since the vendor's default is more expensive."""
    return str(query.native.get("search_type") or "fast")


def _format_start_date(max_age_days: int) -> str:
    year, month, day = kit.days_ago(max_age_days).split("-")
    return f"{month}/{day}/{year}" if max_age_days else ""


def _build_domain_filter(query: Query) -> list[str]:
    """Return the domains to include or those to exclude; the API does not accept both.

    The remaining filters are applied to the results.
    """
    if 0 < len(query.hosts) <= _MAX_DOMAINS:
        return query.hosts
    return [f"-{host}" for host in query.excluded_hosts[:_MAX_DOMAINS]]
