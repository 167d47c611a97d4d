"""Run a plan: start tiers until the responses suffice, hedging slow providers.

The executor's thread owns all state. The web tiers and the topic tier each run as a generator,
which yields the time at which it must run again unless an event arrives first.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from queue import SimpleQueue
from typing import Generic, TypeVar

from ..accounting.account import Account
from ..models.outcomes import Availability
from ..util.concurrency import submit_task
from .call import FallbackBudget, ProviderCall
from .context import RequestContext
from .events import AttemptOptions, CallEvent, Responded, Settled
from .operation import DEADLINE_NOTE, ProviderOperation, RouteLog, merge_logs
from .planner import Candidate, Plan, Tier
from .provider import ConfiguredProvider
from .worker import SETTLEMENT_TIMEOUT, ProviderWorker

T = TypeVar("T")
WakeTimes = Iterator[float]

HEDGE_DELAY_FACTOR = 3  # times the provider's median latency
MIN_HEDGE_DELAY = 1.0
MAX_HEDGE_DELAY = 6.0
# Once the responses suffice, the rest of the tier has a grace period.
GRACE_FACTOR = 1.5
MIN_GRACE_PERIOD = 0.3
MAX_GRACE_PERIOD = 1.0
SETTLEMENT_GRACE_PERIOD = 0.2  # lets the caller's next request see this one's failures


class _Lane(Generic[T]):
    """The calls of the web tiers, or of the topic tier."""

    def __init__(self, is_sufficient: Callable[[list[T]], bool]) -> None:
        self.calls: list[ProviderCall[T]] = []
        self.is_satisfied = False
        self._is_sufficient = is_sufficient

    @property
    def values(self) -> list[T]:
        return [call.value for call in self.calls if call.value is not None]

    @property
    def is_answered(self) -> bool:
        return any(call.is_answered for call in self.calls)

    @property
    def is_fully_answered(self) -> bool:
        skipped = self.get_denied_calls(Availability.PAID_FALLBACK_USED)
        return all(call.is_answered or call in skipped for call in self.calls)

    def get_denied_calls(self, *states: Availability) -> list[ProviderCall[T]]:
        return [
            call
            for call in self.calls
            if call.denial
            and call.denial.state in states
            and not call.denial.is_retired
            and not call.is_running
        ]

    def update_satisfaction(self) -> None:
        self.is_satisfied = self._is_sufficient(self.values)


class FailoverExecutor(Generic[T]):
    """Runs `plan` once.

    `cached_responses` replace the requests to their providers. `may_start_tier` can end the plan
    before a tier.
    """

    def __init__(
        self,
        context: RequestContext,
        operation: ProviderOperation[T],
        plan: Plan,
        *,
        is_sufficient: Callable[[list[T]], bool] = bool,
        cached_responses: Mapping[ConfiguredProvider, T | None] = {},
        may_start_tier: Callable[[Tier], bool] | None = None,
    ) -> None:
        self._context = context
        self._operation = operation
        self._plan = plan
        self._is_sufficient = is_sufficient
        self._cached_responses = cached_responses
        self._may_start_tier = may_start_tier
        self._clock = context.app.clock
        self._web = _Lane(is_sufficient)
        self._topic = _Lane[T](lambda values: False)
        self._is_topic_tier_done = False
        self._budget = FallbackBudget[T]()
        self._events: SimpleQueue[tuple[ProviderCall[T], CallEvent]] = SimpleQueue()

    # Results

    @property
    def calls(self) -> list[ProviderCall[T]]:
        return [*self._topic.calls, *self._web.calls]

    @property
    def values(self) -> list[T]:
        return [*self._topic.values, *self._web.values]

    @property
    def is_terminal(self) -> bool:
        """A provider reported that no other provider may be queried."""
        return any(call.is_terminal for call in self.calls)

    @property
    def is_complete(self) -> bool:
        """No failing provider could have added a needed response, so the result may be cached."""
        is_satisfied = self._web.is_satisfied and not self._plan.is_explicit
        return self._topic.is_fully_answered and (is_satisfied or self._web.is_fully_answered)

    def build_log(self) -> RouteLog:
        log = merge_logs([call.log for call in self.calls])
        if self._context.remaining_time or any(call.is_answered for call in self.calls):
            return log
        return log.add_notes(DEADLINE_NOTE)

    # The event loop

    def run(self) -> None:
        self._run_until_done(self._run_topic_tier(), self._run_web_tiers())
        if not self._web.values:
            self._run_until_done(self._wait_for_any_value(self._topic))
        self._abandon_running_calls()

    def _run_until_done(self, *generators: WakeTimes) -> None:
        while True:
            wake_times = [next(generator, None) for generator in generators]
            pending = [wake_time for wake_time in wake_times if wake_time is not None]
            if not pending:
                return
            self._process_event(min(*pending, self._context.deadline))

    def _process_event(self, deadline: float) -> bool:
        """Apply the next event, and return False if none arrives by `deadline`."""
        item = self._clock.receive_item(self._events, deadline)
        if not item:
            return False
        call, event = item
        call.apply_event(event)
        if isinstance(event, Responded) and event.is_success and call in self._web.calls:
            self._web.update_satisfaction()
        return True

    # Tiers

    def _run_topic_tier(self) -> WakeTimes:
        yield from self._run_tier(self._topic, self._plan.topic_tier.candidates)
        self._is_topic_tier_done = True

    def _run_web_tiers(self) -> WakeTimes:
        lane = self._web
        for tier in self._plan.tiers:
            if tier.waits_for_topic:
                while not self._is_topic_tier_done:
                    yield math.inf
                if self._is_sufficient(self.values):
                    break
            if self._may_start_tier and not self._may_start_tier(tier):
                break
            yield from self._run_tier(lane, tier.candidates)
            if lane.is_satisfied or self.is_terminal or not self._context.is_active:
                break
        if self._plan.has_last_resort:  # the failures may have been the user's own network
            for call in lane.get_denied_calls(Availability.CIRCUIT_OPEN, Availability.RATE_LIMITED):
                if not (lane.is_answered or self.is_terminal):
                    yield from self._run_tier(lane, [call.candidate], is_last_resort=True)
        yield from self._wait_for_any_value(lane)

    def _run_tier(
        self, lane: _Lane[T], candidates: Sequence[Candidate], is_last_resort: bool = False
    ) -> WakeTimes:
        """Run until no call of the tier is worth waiting for."""
        first_index = len(lane.calls)
        standby = list(candidates)
        cutoff = math.inf
        while self._context.is_active:
            now = self._clock.get_monotonic_time()
            if not lane.is_satisfied:
                self._start_standby_calls(lane, first_index, standby, is_last_resort)
            tier_calls = lane.calls[first_index:]
            awaited = [call for call in tier_calls if call.is_awaited(now)]
            if not awaited:
                return
            if lane.is_satisfied and not self._plan.is_explicit:
                if not any(call.is_answered for call in tier_calls):
                    return  # a slow call of an earlier tier has responded
                cutoff = min(cutoff, _compute_grace_deadline(awaited, now))
            if now >= cutoff:
                for call in awaited:
                    call.hedge_at = now
                return
            yield min(cutoff, *(call.hedge_at for call in awaited))

    def _wait_for_any_value(self, lane: _Lane[T]) -> WakeTimes:
        """Wait for slow calls. If all fail, query the paid providers that the budget deferred."""
        attempted = {call.provider for call in lane.calls if call.attempts}
        denied = lane.get_denied_calls(Availability.PAID_FALLBACK_USED)
        deferred = [call.candidate for call in denied if call.provider not in attempted]
        while not lane.values and self._context.is_active:
            if any(call.is_running for call in lane.calls):
                yield math.inf
            elif deferred and not lane.is_answered:
                yield from self._run_tier(lane, [deferred.pop(0)])
            else:
                return

    # Starting calls

    def _start_standby_calls(
        self, lane: _Lane[T], first_index: int, standby: list[Candidate], is_last_resort: bool
    ) -> None:
        """Start the preferred provider of each index; start the others if no call is awaited."""
        now = self._clock.get_monotonic_time()
        is_explicit = self._plan.is_explicit
        for requires_preferred in (not is_explicit, False):
            for candidate in list(standby):
                if requires_preferred and not candidate.is_preferred:
                    continue
                if is_explicit or not _is_index_covered(candidate, lane.calls[first_index:], now):
                    standby.remove(candidate)
                    self._start_call(lane, first_index, candidate, is_last_resort)
            if any(call.is_awaited(now) for call in lane.calls[first_index:]):
                return

    def _start_call(
        self, lane: _Lane[T], first_index: int, candidate: Candidate, is_last_resort: bool
    ) -> None:
        now, provider = self._clock.get_monotonic_time(), candidate.provider
        is_explicit = self._plan.is_explicit
        is_insufficient = lane.is_answered and not is_explicit
        is_hedge = not is_explicit and any(
            call.is_running and (index < first_index or not call.is_awaited(now))
            for index, call in enumerate(lane.calls)
        )
        is_metered_fallback = is_insufficient and provider.is_metered
        if is_metered_fallback and not self._budget.allows_metered_call(now):
            return
        is_paid_fallback = (is_insufficient or is_hedge) and provider.quota_policy.can_cost
        options = AttemptOptions(
            bypass_breaker=is_last_resort or is_explicit,
            is_last_resort=is_last_resort,
            key_fingerprint=self._plan.key_fingerprint,
            hedge_delay=self._compute_hedge_delay(candidate),
            max_paid_requests=self._budget.get_paid_request_limit()
            if is_paid_fallback
            else math.inf,
        )
        call = ProviderCall(candidate, self._operation, options, now)
        lane.calls.append(call)
        self._budget.record_call(call, is_metered_fallback)
        if provider in self._cached_responses:
            call.is_cached = call.is_settled = True
            value = self._cached_responses[provider]
            self._events.put((call, Responded(None, is_success=True, value=value)))
        else:
            self._start_worker(call, lambda event: self._events.put((call, event)))

    def _compute_hedge_delay(self, candidate: Candidate) -> float:
        if not (self._operation.policy.is_hedged and self._context.config.settings.hedge):
            return math.inf
        delay = max(HEDGE_DELAY_FACTOR * candidate.expected_latency, MIN_HEDGE_DELAY)
        if self._plan.is_explicit:
            return delay
        # Under a short deadline, the next tier gets at least half of the remaining time.
        return min(delay, MAX_HEDGE_DELAY, self._context.remaining_time / 2)

    def _start_worker(self, call: ProviderCall[T], emit: Callable[[CallEvent], None]) -> None:
        worker = ProviderWorker(
            self._context, call.provider, self._operation, call.options, call.cancellation, emit
        )
        submit_task(worker.run)

    # Ending

    def _abandon_running_calls(self) -> None:
        """Stop further requests. A request in flight continues, so that its worker settles it."""
        for call in self.calls:
            call.cancellation.set()
        while self._process_event(deadline=0):
            pass
        now = self._clock.get_monotonic_time()
        counts_timeouts = self._operation.policy.is_hedged and self._context.is_awaited()
        timed_out_calls = []
        for call in self.calls:
            if call.record_abandonment(now) and counts_timeouts and call.hedge_at <= now:
                call.cancellation.has_recorded_timeout = True
                timed_out_calls.append(call)
        if timed_out_calls:
            self._record_timeouts(timed_out_calls)
        self._wait_for_settlements(
            [call for call in self.calls if not call.is_running] + timed_out_calls
        )

    def _wait_for_settlements(self, calls: Sequence[ProviderCall[T]]) -> None:
        deadline = self._clock.get_monotonic_time() + SETTLEMENT_GRACE_PERIOD
        while not all(call.is_settled for call in calls):
            item = self._clock.receive_item(self._events, deadline)
            if not item:
                return
            if isinstance(item[1], Settled):  # later responses must not change the result
                item[0].apply_event(item[1])

    def _record_timeouts(self, calls: Sequence[ProviderCall[T]]) -> None:
        """Count a failure for each call in the background, since the ledger may be locked."""
        app, policy = self._context.app, self._operation.policy

        def record_timeouts() -> None:
            deadline = self._clock.get_monotonic_time() + SETTLEMENT_TIMEOUT
            with (
                app.pending_tasks.track_task(SETTLEMENT_TIMEOUT),
                app.ledger.transaction(deadline, is_background=True) as accounts,
            ):
                now = self._clock.get_unix_time()
                for call in calls:
                    Account(accounts, call.provider.quota_policy, now, policy).record_timeout()
            for call in calls:
                self._events.put((call, Settled()))

        submit_task(record_timeouts)


def _is_index_covered(
    candidate: Candidate, tier_calls: Sequence[ProviderCall[T]], now: float
) -> bool:
    """Return True if the tier has, or awaits, results from the index that `candidate` serves."""
    return any(
        call.provider.index_name == candidate.provider.index_name
        for call in tier_calls
        if call.value is not None or call.is_awaited(now)
    )


def _compute_grace_deadline(awaited: Sequence[ProviderCall[T]], now: float) -> float:
    expected = max(
        call.started_at + GRACE_FACTOR * call.candidate.expected_latency for call in awaited
    )
    return min(max(expected, now + MIN_GRACE_PERIOD), now + MAX_GRACE_PERIOD)
