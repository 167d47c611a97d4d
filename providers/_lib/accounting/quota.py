"""An account's usage in the current month and day, and the limits on it."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import NamedTuple

from ..models.outcomes import Availability
from ..models.records import Denial
from ..util.dates import get_billing_month
from .policy import QuotaPolicy

SECONDS_PER_DAY = 86400
USD_DIGITS = 8
_UNIT_DIGITS = 6


class UsageCounter(NamedTuple):
    month: str = ""  # YYYY-MM in the provider's time zone
    month_end: float = 0
    request_count: int = 0
    units: float = 0  # one unit is an ordinary search
    spend_usd: float = 0
    day: str = ""
    daily_counts: Mapping[str, int] = {}  # by operation
    reset_at: float = 0  # when the user last zeroed the usage

    def roll_over(self, policy: QuotaPolicy, now: float) -> UsageCounter:
        """Start a new month or day if one has begun.

        Periods never move backwards, so that a wrong clock cannot lift a limit.
        """
        usage = self
        if now >= self.month_end:
            month, month_end = get_billing_month(now, policy.utc_offset)
            if month > self.month:
                usage = UsageCounter(month, reset_at=self.reset_at)
            usage = usage._replace(month_end=month_end)
        if policy.daily_allowance:
            today = time.strftime("%Y-%m-%d", time.gmtime(_get_local_time(policy, now)))
            if today > usage.day:
                usage = usage._replace(day=today, daily_counts={})
        return usage

    def compute_cost(
        self, policy: QuotaPolicy, operation: str, request_count: int, units: float
    ) -> float:
        """Return the USD that this much more usage costs. Negative usage gives a refund."""
        daily_allowance = policy.daily_allowance.get(operation, math.inf)
        daily = _compute_excess(daily_allowance, self.daily_counts.get(operation, 0), request_count)
        monthly = _compute_excess(policy.monthly_allowance, self.units, units)
        return round((daily or monthly) * policy.unit_price, USD_DIGITS)

    def add_usage(
        self, policy: QuotaPolicy, operation: str, request_count: int, units: float
    ) -> UsageCounter:
        """Spend is accumulated here, so that a later change of price cannot rewrite it."""
        cost = self.compute_cost(policy, operation, request_count, units)
        daily_counts = dict(self.daily_counts)
        if policy.daily_allowance:
            daily_counts[operation] = max(0, daily_counts.get(operation, 0) + request_count)
        return self._replace(
            request_count=max(0, self.request_count + request_count),
            units=round(max(0, self.units + units), _UNIT_DIGITS),
            spend_usd=round(max(0, self.spend_usd + cost), USD_DIGITS),
            daily_counts=daily_counts,
        )

    def check_limits(
        self, policy: QuotaPolicy, operation: str, units: float, now: float
    ) -> Denial | None:
        """Return a Denial if one more request of `units` would exceed a monthly or daily limit."""
        limit, allowance = policy.monthly_limit, policy.monthly_allowance
        units_after = max(self.units + units - 10**-_UNIT_DIGITS, self.request_count + 1)
        if policy.is_limited_to_allowance and units_after > allowance > 0:
            reason = f"the free allowance of {allowance} is the default cap"
            return Denial(Availability.LIMIT_REACHED, reason, self.month_end - now)
        if limit is not None and self.request_count >= limit:
            reason = f"the monthlyLimit of {limit} is reached"
            return Denial(Availability.LIMIT_REACHED, reason, self.month_end - now)
        daily_allowance = policy.daily_allowance.get(operation, math.inf)
        is_day_exhausted = self.daily_counts.get(operation, 0) >= daily_allowance
        if policy.is_limited_to_allowance and is_day_exhausted:
            state = (
                Availability.LIMIT_REACHED if policy.unit_price else Availability.QUOTA_EXHAUSTED
            )
            reason = f"the free allowance of {daily_allowance} a day is the default cap"
            return Denial(state, reason, -_get_local_time(policy, now) % SECONDS_PER_DAY)
        return None


def _get_local_time(policy: QuotaPolicy, now: float) -> float:
    return now + policy.utc_offset * 3600


def _compute_excess(allowance: float, used: float, added: float) -> float:
    """Return the part of `added` that lies beyond `allowance`."""
    return max(0, used + added - allowance) - max(0, used - allowance)
