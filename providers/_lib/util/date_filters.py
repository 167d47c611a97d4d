"""Date filters of a search: the `after:` and `before:` operators."""

from __future__ import annotations

import re
from datetime import date, timedelta
from typing import NamedTuple

from .dates import days_ago

# A value that does not start with a year, such as CSS's before:hover, is not an operator.
_OPERATOR = re.compile(
    r"(?<![!-~])\(?(after|before)[:：][\"']?(\d{4})(?:[-/.](\d+)(?:[-/.](\d+))?)?"
    r"[\"']?[),;.?]?(?![!-~])",
    re.IGNORECASE | re.ASCII,
)


class DateRange(NamedTuple):
    """Inclusive bounds as YYYY-MM-DD. An empty bound is open."""

    first: str = ""
    last: str = ""

    def intersect(self, other: DateRange) -> DateRange:
        last_dates = filter(None, (self.last, other.last))
        return DateRange(max(self.first, other.first), min(last_dates, default=""))

    def may_contain(self, published: str) -> bool:
        """Return True if `published`, which may be a partial date or empty, can be in the range."""
        length = len(published)
        return self.first[:length] <= published <= (self.last[:length] or published)

    @property
    def is_empty(self) -> bool:
        return bool(self.last) and self.first > self.last

    @property
    def max_age_days(self) -> int:
        """The age of `first` in days (at least 1), or 0 if that bound is open."""
        if not self.first:
            return 0
        return max(1, (date.fromisoformat(days_ago(0)) - date.fromisoformat(self.first)).days)


def extract_date_operators(query: str) -> tuple[str, DateRange]:
    """Return `query` without its date operators, and their range. Raises ValueError.

    `after:` includes its date and `before:` excludes it. A year or a month means its first day.
    """
    date_range = DateRange()
    for match in _OPERATOR.finditer(query):
        date_range = date_range.intersect(_parse_operator(match))
    return " ".join(_OPERATOR.sub(" ", query).split()), date_range


def _parse_operator(match: re.Match[str]) -> DateRange:
    name, year, month, day = match.groups("1")
    try:
        bound = date(int(year), int(month), int(day))
        if name.lower() == "after":
            return DateRange(first=bound.isoformat())
        return DateRange(last=(bound - timedelta(days=1)).isoformat())
    except (ValueError, OverflowError):
        raise ValueError(f"{match[0][:40]} is not a valid date; use YYYY-MM-DD") from None
