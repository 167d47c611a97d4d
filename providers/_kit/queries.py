"""Converts a query to API parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from .._lib.models.provider_types import Query
from .._lib.util.dates import days_ago
from .._lib.util.json_parsing import Json

_MIN_QUERY_CHARS = 40  # operators never truncate the query text below this length
_GOOGLE_CODES = {"he": "iw", "pt": "pt-br", "nb": "no"}


def present(fields: Mapping[str, Any]) -> Json:
    """Return `fields` without None, "", [] and {} at any depth. APIs reject such values."""
    pruned = {
        name: present(value) if isinstance(value, dict) else value for name, value in fields.items()
    }
    return {name: value for name, value in pruned.items() if value not in (None, "", [], {})}


def first_day(query: Query, utc_offset: int = 0) -> str:
    """Return the earliest date that the age filter accepts, or "" without that filter."""
    if query.dates.first and query.max_age_days == query.dates.max_age_days:
        return min(query.dates.first, days_ago(0, utc_offset))
    return days_ago(query.max_age_days, utc_offset) if query.max_age_days else ""


def get_end_date(query: Query) -> str:
    """Return the first date that `before:` excludes, or "" without that filter."""
    last = query.dates.last
    return "" if not last or last >= days_ago(0) else str(date.fromisoformat(last) + timedelta(1))


def day_range(query: Query, joiner: str, utc_offset: int = 0) -> str:
    """Return `first_day`, `joiner` and the last date to include; or "" without an age filter."""
    first = first_day(query, utc_offset)
    if not first:
        return ""
    today = days_ago(0, utc_offset)
    return f"{first}{joiner}{max(first, min(query.dates.last or today, today))}"


def site_operators(sites: Sequence[str]) -> str:
    """Return `site:` operators for `sites`, joined with OR."""
    return " OR ".join(f"site:{site}" for site in sites)


def operators(query: Query) -> list[str]:
    """Return the site filters as search operators, most important first.

    The first item includes all of `query.sites`, and is "" if there are none.
    """
    return [site_operators(query.sites), *(f"-site:{site}" for site in query.exclude_sites)]


def fit(words: str, limit: int, extras: Iterable[str] = ()) -> str:
    """Return `words` followed by `extras` in at most `limit` characters, truncating `words`.

    An operator that still does not fit is omitted; its filter is applied to the results.
    """
    suffix = ""
    for operator in filter(None, extras):
        if len(suffix) + 1 + len(operator) <= limit - min(len(words), _MIN_QUERY_CHARS):
            suffix += " " + operator
    max_text_length = limit - len(suffix)
    if len(words) > max_text_length:
        space_index = words.rfind(" ", max_text_length * 3 // 4, max_text_length + 1)
        words = words[: space_index if space_index > 0 else max_text_length]
    return words + suffix


def google_locale(query: Query) -> str:
    """Return `query.lang` as a Google language code, or "". Several vendors use these codes."""
    if query.lang.startswith("zh"):
        return "zh-tw" if query.traditional else "zh-cn"
    if query.lang in ("pt-br", "pt-pt"):
        return query.lang
    return _GOOGLE_CODES.get(query.language, query.language) if query.lang else ""
