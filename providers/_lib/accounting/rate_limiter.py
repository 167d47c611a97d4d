"""The minimum request interval of an account, and its requests in flight."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .interval import Interval
from .policy import QuotaPolicy


class Lease(NamedTuple):
    """A request in flight that a concurrency limit counts. It expires if its process is killed."""

    interval: Interval
    is_open_ended: bool  # the request can cost more than its reservation


class RateLimiter(NamedTuple):
    interval: Interval = Interval()  # no request may start during it
    group: str = ""  # accounts in one group share their intervals
    leases: Mapping[str, Lease] = {}

    def get_active_leases(self, now: float) -> dict[str, Lease]:
        leases = self.leases.items()
        return {lease_id: lease for lease_id, lease in leases if lease.interval.get_remaining(now)}

    def start_interval(self, policy: QuotaPolicy, now: float) -> RateLimiter:
        interval = Interval()
        if policy.min_interval:
            interval = Interval.from_duration(now, policy.min_interval)
        return RateLimiter(interval, policy.rate_limit_group, self.leases)

    def cancel_interval(self, reserved_at: float) -> RateLimiter:
        """End the interval if the request that was reserved at `reserved_at` started it."""
        if self.interval.start != round(reserved_at, 3):
            return self
        return self._replace(interval=Interval())

    def extend_interval(self, seconds: float) -> RateLimiter:
        return self._replace(interval=self.interval._replace(end=self.interval.end + seconds))

    def acquire_lease(self, lease_id: str, lease: Lease, now: float) -> RateLimiter:
        return self._replace(leases={**self.get_active_leases(now), lease_id: lease})

    def release_lease(self, lease_id: str) -> RateLimiter:
        return self._replace(
            leases={key: self.leases[key] for key in self.leases if key != lease_id}
        )
