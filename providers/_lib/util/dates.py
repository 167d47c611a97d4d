"""Convert providers' dates to ISO 8601. An unparsable date is unknown, never guessed."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from datetime import date, datetime, timedelta, timezone

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NUMERIC_DATE = re.compile(r"(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})(?!\d)")
_MONTH_NAME_DATE = r"(?:[a-z]{3}, )?(?:(\d{1,2}) )?([a-z]{3})[a-z]*\.? (?:(\d{1,2}),? )?(\d{4})\b"
_RELATIVE_DATE = (
    r"(\d{1,4}) ?(sec|min|hour|day|week|month|year|分钟|小时|天|周|个月|年)[a-z]* ?(?:ago|前)"
)
# For each unit: its length in days, and the length of the YYYY-MM-DD prefix that it determines.
_UNITS = {
    "sec": (1 / 86400, 10),
    **dict.fromkeys(("min", "分钟"), (1 / 1440, 10)),
    **dict.fromkeys(("hour", "小时"), (1 / 24, 10)),
    **dict.fromkeys(("day", "天"), (1, 10)),
    **dict.fromkeys(("week", "周"), (7, 10)),
    **dict.fromkeys(("month", "个月"), (30, 7)),
    **dict.fromkeys(("year", "年"), (365, 4)),
}
BEIJING = 8
"""The UTC offset of Beijing time, in hours."""
_MAX_TIMESTAMP = 2**32
DAYS_BY_PERIOD = {"day": 1, "week": 7, "month": 30, "year": 365}


def days_ago(days: float, utc_offset: int = 0) -> str:
    """Return the date `days` days ago, in the time zone `utc_offset` hours ahead of UTC."""
    return _format_date(time.time() - days * 86400, utc_offset)


def until_midnight(utc_offset: int = 0) -> float:
    """Return the seconds until midnight in the time zone `utc_offset` hours ahead of UTC."""
    return 86400 - (time.time() + utc_offset * 3600) % 86400


def unix_date(seconds: float) -> str:
    """Return the UTC date of the Unix timestamp `seconds`, or "" if it is 0 or out of range."""
    return _format_date(seconds, 0) if 0 < seconds < _MAX_TIMESTAMP else ""


def window(days: int, names: Sequence[str]) -> str:
    """Return the name of the shortest period that covers `days`, or "" if none does.

    `names` are the names for a day, a week, a month and a year, in that order.
    """
    periods = zip(names, DAYS_BY_PERIOD.values(), strict=True)
    return next((name for name, period_days in periods if 0 < days <= period_days), "")


def iso_date(written: str, utc_offset: int | None = None) -> str:
    """Return the date at the start of `written` in ISO format, or "" if there is none.

    If `utc_offset` is set, a timestamp with a time zone is first converted to that offset.
    """
    if not written:
        return ""
    try:
        parsed_date = _parse_date(written.strip()[:60], utc_offset)
    except (ValueError, OverflowError, OSError):
        return ""
    # Some services use year 1 or the Unix epoch to mean "unknown".
    return "" if parsed_date < "1000" or parsed_date == "1970-01-01" else parsed_date


def _parse_date(text: str, utc_offset: int | None) -> str:
    if utc_offset is not None and re.fullmatch(r".{10}T[\d:.]+(Z|[+-]\d\d:\d\d)", text):
        timestamp = datetime.fromisoformat(re.sub(r"\.\d+", "", text).replace("Z", "+00:00"))
        return _format_date(timestamp.timestamp(), utc_offset)
    if match := _NUMERIC_DATE.match(text):
        return date(*map(int, match.groups())).isoformat()
    if match := re.match(_RELATIVE_DATE, text.lower()):
        unit_days, prefix_length = _UNITS[match[2]]
        return days_ago(int(match[1]) * unit_days, utc_offset or 0)[:prefix_length]
    if match := re.match(_MONTH_NAME_DATE, text.lower()):
        day = match[1] or match[3]
        parsed_date = date(int(match[4]), _MONTHS.index(match[2]) + 1, int(day or 1)).isoformat()
        return parsed_date if day else parsed_date[:7]
    return text if re.fullmatch(r"[12][0-9]{3}", text) else ""


def _format_date(timestamp: float, utc_offset: int) -> str:
    # `fromtimestamp` fails for dates before 1970 on Windows.
    return (date(1970, 1, 1) + timedelta(seconds=timestamp, hours=utc_offset)).isoformat()


def get_billing_month(now: float, utc_offset: int) -> tuple[str, float]:
    """Return the month (YYYY-MM) of `now` at `utc_offset`, and the timestamp of its end."""
    local_time = datetime.fromtimestamp(now, timezone(timedelta(hours=utc_offset)))
    next_month = local_time.replace(day=28, hour=0, minute=0, second=0) + timedelta(days=4)
    return f"{local_time:%Y-%m}", int(next_month.replace(day=1).timestamp())
