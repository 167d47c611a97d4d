"""Reserve and settle requests against one account of the ledger."""

from __future__ import annotations

import os

from ..models.outcomes import Availability, Outcome
from ..models.records import Denial, RequestError, ServiceStatus
from ..util.dates import get_billing_month
from .circuit_breaker import CircuitBreaker, CircuitState
from .interval import Interval
from .key_pool import STATUS_BY_OUTCOME, KeyFailure, KeyId
from .policy import SEARCH, OperationPolicy, QuotaPolicy
from .quota import USD_DIGITS, UsageCounter
from .rate_limiter import Lease
from .reservation import RequestOutcome, Reservation, ReservationRequest
from .state import DATA_LOSS_KEY, Accounts, ProviderState, compute_total_spend

KEY_TEST_POLL_INTERVAL = 0.02
LEASE_POLL_INTERVAL = 0.05
MAX_LATENCY_SAMPLES = 21
MIN_LATENCY_SAMPLES = 3
LATENCY_SAMPLING_RATE = 7  # once the window is full, one request in this many is recorded

USAGE_LOST = Denial(Availability.USAGE_LOST, "this month's counts were lost with the ledger")
PAID_FALLBACK_USED = Denial(
    Availability.PAID_FALLBACK_USED, "a search makes at most one paid fallback request"
)
_PAUSE_ERROR = RequestError(Outcome.RATE_LIMITED, "the provider requested a pause")
_INITIAL_BREAKER = CircuitBreaker()


class Account:
    """One account at the time `now`, as one operation sees it.

    Methods that change the account store its new state in `accounts`. A denial changes nothing.
    """

    def __init__(
        self,
        accounts: Accounts,
        policy: QuotaPolicy,
        now: float,
        operation: OperationPolicy = SEARCH,
    ) -> None:
        self._accounts = accounts
        self._policy = policy
        self._now = now
        self._operation = operation
        state = accounts.get(policy.account_name, ProviderState())
        self._latencies = state.latencies
        self._breakers = state.breakers
        self._unknown_fields = state.unknown_fields
        self._breaker = state.breakers.get(operation.name, _INITIAL_BREAKER)
        self._rate_limiter = state.rate_limiter
        self._key_pool = state.key_pool
        self.usage = state.usage.roll_over(policy, now)
        if self.usage.month != state.usage.month:
            self._key_pool = self._key_pool.reset_counts()

    # Queries

    @property
    def is_free(self) -> bool:
        """The next ordinary request costs nothing."""
        return not self._compute_cost(1, 1)

    @property
    def key_rotation(self) -> list[str]:
        return self._key_pool.get_rotation(self._policy.key_fingerprints)

    @property
    def interval_remaining(self) -> float:
        """The seconds until the minimum request interval allows a request."""
        limiters = [self._rate_limiter]
        if group := self._policy.rate_limit_group:
            peers = (state.rate_limiter for state in self._accounts.values())
            limiters += [limiter for limiter in peers if limiter.group == group]
        remaining = max(limiter.interval.get_remaining(self._now) for limiter in limiters)
        return min(remaining, self._policy.min_interval)

    def estimate_latency(self, default: float) -> float:
        """Return the median latency. `default` stands in for missing samples."""
        padding = [default] * (MIN_LATENCY_SAMPLES - len(self._latencies))
        latencies = sorted([*self._latencies, *padding])
        return latencies[len(latencies) // 2]

    def check_quota(self, units: float) -> Denial | None:
        """Return a Denial if a request of `units` would exceed a limit or the budget."""
        if self._policy.is_metered and self._is_usage_lost():
            return USAGE_LOST._replace(retry_after=self.usage.month_end - self._now)
        denial = self.usage.check_limits(self._policy, self._operation.name, units, self._now)
        return denial or self._check_budget(self._compute_cost(1, units))

    def check_health(self) -> Denial | None:
        """Return a Denial if no key is usable or the circuit is open."""
        key = self._select_key()
        return key if isinstance(key, Denial) else self._breaker.check_request(self._now)

    def get_status(self) -> ServiceStatus:
        has_succeeded = self._operation.is_hedged and self._latencies
        health_denial = self.check_health()
        if not health_denial and self._breaker.last_error and not has_succeeded:
            health_denial = Denial(Availability.FAILING)
        return ServiceStatus(
            quota_denial=self.check_quota(1),
            health_denial=health_denial,
            used=self.usage.request_count,
            limit=self._policy.monthly_limit,
            allowance=self._policy.monthly_allowance,
            spend=self.usage.spend_usd,
            latency=self.estimate_latency(self._latencies[0]) if self._latencies else None,
            error=self._breaker.last_error,
            keys={key: self._get_key_status(key) for key in self._policy.key_fingerprints},
        )

    def _get_key_status(self, fingerprint: str) -> tuple[int, Denial | None]:
        key = self._key_pool.get_key(KeyId(fingerprint))
        denial = self._key_pool.check_key(KeyId(fingerprint, self._operation.name), self._now)
        if denial and denial.state is Availability.QUOTA_EXHAUSTED:  # report the reset, not a probe
            denial = denial._replace(retry_after=key.quota_resets_at - self._now)
        return key.request_count, denial

    def _compute_cost(self, request_count: int, units: float) -> float:
        return self.usage.compute_cost(self._policy, self._operation.name, request_count, units)

    def _select_key(self) -> str | Denial:
        fingerprints = self._policy.key_fingerprints
        return self._key_pool.select_key(fingerprints, self._operation.name, self._now)

    def _get_data_loss_time(self) -> float:
        marker = self._accounts.get(DATA_LOSS_KEY)
        return marker.usage.reset_at if marker else 0

    def _is_usage_lost(self) -> bool:
        """Return True if the ledger was lost this month and the user has not reset the usage."""
        lost_at = self._get_data_loss_time()
        if lost_at <= self.usage.reset_at:
            return False
        return get_billing_month(lost_at, self._policy.utc_offset)[0] >= self.usage.month

    def _check_budget(self, cost: float) -> Denial | None:
        budget, budget_usd = self._policy.budget, self._policy.budget_usd
        if not cost or budget_usd is None:
            return None
        others = [*budget.exempt, self._policy.account_name]
        spend = compute_total_spend(self._accounts, self._now, others) + self.usage.spend_usd
        if round(spend + cost, USD_DIGITS) <= budget_usd:
            return None
        setting = "the default monthlyBudgetUsd" if budget.is_default else "monthlyBudgetUsd"
        reason = f"{setting} of {budget_usd:g} is reached"
        return Denial(Availability.OVER_BUDGET, reason, self.usage.month_end - self._now)

    def _check_rate_limits(self, fingerprint: str, is_open_ended: bool) -> Denial | None:
        """Return a Denial if the request must wait for an interval or for another request."""
        if remaining := self.interval_remaining:
            reason = "the minimum request interval has not passed"
            return Denial(Availability.WAITING, reason, remaining)
        if self._key_pool.is_being_tested(fingerprint, self._now):
            reason = "the key's first request is in flight"
            return Denial(Availability.WAITING, reason, KEY_TEST_POLL_INTERVAL)
        limit = self._policy.max_concurrency
        if 0 < limit <= len(self._rate_limiter.get_active_leases(self._now)):
            reason = f"the concurrency limit of {limit} is reached"
            return Denial(Availability.WAITING, reason, LEASE_POLL_INTERVAL)
        if is_open_ended and self._has_open_ended_request():
            reason = "another request with an open-ended price is in flight"
            return Denial(Availability.WAITING, reason, LEASE_POLL_INTERVAL)
        return None

    def _has_open_ended_request(self) -> bool:
        return any(
            lease.is_open_ended
            for state in self._accounts.values()
            for lease in state.rate_limiter.get_active_leases(self._now).values()
        )

    # Changes

    def reserve(self, request: ReservationRequest) -> Reservation | Denial:
        """Count a request before it is sent.

        Under a budget, open-ended requests run one at a time, so only one can exceed it.
        """
        if denial := self.check_quota(request.units):
            return denial
        if not request.bypass_breaker and (denial := self._breaker.check_request(self._now)):
            return denial
        key = self._select_key() if request.key_fingerprint is None else request.key_fingerprint
        if isinstance(key, Denial):
            return key
        if not request.may_cost and self._compute_cost(1, request.units):
            return PAID_FALLBACK_USED
        if self._policy.budget_usd is None:
            request = request._replace(is_open_ended=False)
        denial = self._check_rate_limits(key, request.is_open_ended)
        return denial or self._create_reservation(key, request)

    def _create_reservation(self, fingerprint: str, request: ReservationRequest) -> Reservation:
        policy, now = self._policy, self._now
        is_half_open = self._breaker.get_state(now) is CircuitState.HALF_OPEN
        is_probe = is_half_open and not request.bypass_breaker
        if is_probe:
            self._breaker = self._breaker.start_probe(now)
        self._key_pool = self._key_pool.acquire_key(fingerprint, policy.key_fingerprints, now)
        self._rate_limiter = self._rate_limiter.start_interval(policy, now)
        lease_id = ""
        if request.is_open_ended or policy.max_concurrency:
            lease_id = os.urandom(6).hex()
            lease = Lease(Interval.from_duration(now, request.lease_timeout), request.is_open_ended)
            self._rate_limiter = self._rate_limiter.acquire_lease(lease_id, lease, now)
        cost = self._compute_cost(1, request.units)
        month = self.usage.month
        reservation = Reservation(fingerprint, request.units, cost, now, month, is_probe, lease_id)
        self._add_usage(reservation, 1, request.units)
        self._store_state()
        return reservation

    def settle(self, reservation: Reservation, outcome: RequestOutcome) -> float:
        """Record how a reserved request ended, and return its cost in USD."""
        cost = self._correct_usage(reservation, outcome)
        self._update_rate_limiter(reservation, outcome)
        self._update_key(reservation, outcome)
        if self._operation.has_circuit_breaker:
            self._update_breaker(outcome)
        self._store_state()
        return cost

    def _add_usage(self, reservation: Reservation, request_count: int, units: float) -> None:
        if reservation.month != self.usage.month:
            return
        self.usage = self.usage.add_usage(self._policy, self._operation.name, request_count, units)
        self._key_pool = self._key_pool.add_requests(reservation.key_fingerprint, request_count)

    def _correct_usage(self, reservation: Reservation, outcome: RequestOutcome) -> float:
        if not outcome.is_billed:
            self._add_usage(reservation, -1, -reservation.units)
            return 0
        if outcome.charged_units is None:
            return reservation.cost_usd
        extra_units = outcome.charged_units - reservation.units
        cost = reservation.cost_usd + self._compute_cost(0, extra_units)
        self._add_usage(reservation, 0, extra_units)
        return max(0, round(cost, USD_DIGITS))

    def _update_rate_limiter(self, reservation: Reservation, outcome: RequestOutcome) -> None:
        limiter = self._rate_limiter.release_lease(reservation.lease_id)
        if not outcome.is_delivered:
            limiter = limiter.cancel_interval(reservation.created_at)
        elif self._policy.rate_limit_group and outcome.http_request_count > 1:
            extra_count = outcome.http_request_count - 1
            limiter = limiter.extend_interval(self._policy.min_interval * extra_count)
        self._rate_limiter = limiter

    def _update_key(self, reservation: Reservation, outcome: RequestOutcome) -> None:
        pool, now, month_end = self._key_pool, self._now, self.usage.month_end
        key_id = KeyId(reservation.key_fingerprint, self._operation.name)
        if outcome.error and outcome.error.outcome in STATUS_BY_OUTCOME:
            failure = KeyFailure(outcome.error, outcome.retry_after, reservation.created_at)
            pool = pool.record_failure(key_id, failure, now, month_end)
        else:
            if not outcome.error:
                pool = pool.record_success(key_id, reservation.created_at, now)
            if outcome.requested_pause:
                pause = KeyFailure(_PAUSE_ERROR, outcome.requested_pause, reservation.created_at)
                pool = pool.start_cooldown(key_id, pause, now, month_end)
        self._key_pool = pool.mark_tested(reservation.key_fingerprint)

    def _update_breaker(self, outcome: RequestOutcome) -> None:
        if outcome.error:
            self._breaker = self._breaker.record_error(outcome.error, self._now, outcome.is_final)
            return
        if self._operation.is_hedged:
            self._record_latency(outcome.duration)
        else:  # status has no latency sample that shows this success
            self._breaker = self._breaker._replace(last_error=None)
        self._breaker = self._breaker.record_success()

    def _record_latency(self, latency: float) -> None:
        """Sampling keeps the median current, and lets most successes settle without a write."""
        is_sampled = int(latency * 1e6) % LATENCY_SAMPLING_RATE == 0
        is_window_full = len(self._latencies) >= MAX_LATENCY_SAMPLES
        if is_sampled or not is_window_full or self._breaker.consecutive_failures:
            self._latencies = (*self._latencies, round(latency, 3))[-MAX_LATENCY_SAMPLES:]

    def record_timeout(self) -> None:
        """Count a failure for a request in flight that a later tier has superseded."""
        error = RequestError(Outcome.TIMED_OUT, "superseded by another provider")
        self._breaker = self._breaker.record_error(error, self._now, is_final=True)
        self._store_state()

    def consume_quota(self, request_count: int) -> Denial | None:
        """Count an API client's requests: all of them, or none if they would exceed its limit."""
        limit, used = self._policy.monthly_limit, self.usage.request_count
        if limit is not None and self._is_usage_lost():
            return USAGE_LOST
        if limit is not None and used + request_count > limit:
            reason = f"{max(0, limit - used)} of {limit} left this month"
            return Denial(Availability.LIMIT_REACHED, reason)
        self.usage = self.usage._replace(request_count=used + request_count)
        self._store_state()
        return None

    def reset(self, includes_usage: bool = False) -> None:
        """Close all circuits and end all cooldowns. With `includes_usage`, zero the counts too."""
        self._breakers, self._breaker = {}, _INITIAL_BREAKER
        self._key_pool = self._key_pool.reset_statuses()
        self._rate_limiter = self._rate_limiter._replace(interval=Interval())
        if includes_usage:
            month, month_end = get_billing_month(self._now, self._policy.utc_offset)
            reset_at = max(self._now, self._get_data_loss_time())
            self.usage = UsageCounter(month, month_end, reset_at=reset_at)
            self._key_pool = self._key_pool.reset_counts()
        self._store_state()

    def _store_state(self) -> None:
        breakers = {**self._breakers, self._operation.name: self._breaker}
        if self._breaker == _INITIAL_BREAKER:
            del breakers[self._operation.name]
        self._accounts[self._policy.account_name] = ProviderState(
            self.usage,
            breakers,
            self._key_pool,
            self._rate_limiter,
            self._latencies,
            self._unknown_fields,
        )
