"""The executor's record of one provider's work, built from that worker's events."""

from __future__ import annotations

import math
from typing import Generic, TypeVar

from ..models.outcomes import Outcome
from ..models.records import Attempt, Denial
from .events import (
    AttemptOptions,
    CallEvent,
    Cancellation,
    Denied,
    Finished,
    Queued,
    Responded,
    Sent,
)
from .operation import ProviderOperation, RouteLog
from .planner import MAX_KEYLESS_WAIT, Candidate

T = TypeVar("T")
MAX_KEYED_WAIT = 5.0  # a longer wait for a keyed provider does not delay the next tier


class ProviderCall(Generic[T]):
    """Only the executor's thread reads or changes this object."""

    def __init__(
        self,
        candidate: Candidate,
        operation: ProviderOperation[T],
        options: AttemptOptions,
        started_at: float,
    ) -> None:
        self.candidate = candidate
        self.provider = candidate.provider
        self.options = options
        self.started_at = started_at
        self.cancellation = Cancellation()
        self.attempts: list[Attempt] = []
        self.denial: Denial | None = None
        self.value: T | None = None
        self.hedge_at = math.inf  # when the executor stops waiting for it before the next tier
        self.is_running = True
        self.is_answered = False  # true also for a response without results
        self.is_cached = False
        self.is_terminal = False
        self.is_settled = False
        self._operation = operation
        self._in_flight: Sent | None = None
        self._completed_cost = 0.0

    @property
    def cost_usd(self) -> float:
        return self._completed_cost + (self._in_flight.reserved_usd if self._in_flight else 0)

    @property
    def log(self) -> RouteLog:
        name = self.provider.name
        denials = {name: self.denial} if self.denial else {}
        return RouteLog(self.attempts, denials, {name: self.cost_usd} if self.cost_usd else {})

    def is_awaited(self, now: float) -> bool:
        return self.is_running and self.hedge_at > now

    def apply_event(self, event: CallEvent) -> None:
        if isinstance(event, Queued):
            max_wait = MAX_KEYED_WAIT if self.provider.keys else MAX_KEYLESS_WAIT
            is_too_late = event.ready_at > self.started_at + max_wait
            self.hedge_at = 0 if is_too_late else event.ready_at + self.options.hedge_delay
        elif isinstance(event, Denied):
            self.denial = event.denial
        elif isinstance(event, Sent):
            self.denial, self._in_flight = None, event
            runs_beside_next_tier = event.is_probe and self._operation.policy.is_hedged
            self.hedge_at = 0 if runs_beside_next_tier else event.sent_at + self.options.hedge_delay
        elif isinstance(event, Responded):
            self._apply_response(event)
        elif isinstance(event, Finished):
            self.is_running, self._in_flight = False, None
        else:
            self.is_settled = True

    def _apply_response(self, response: Responded) -> None:
        self._in_flight = None
        self._completed_cost += response.cost_usd
        self.is_terminal = response.is_terminal
        if response.attempt:
            self.attempts.append(response.attempt)
        if response.is_success:
            self.value, self.is_answered, self.is_running = response.value, True, False

    def record_abandonment(self, now: float) -> bool:
        """Add a timed-out attempt for the request in flight, and return True if there is one."""
        request, operation = self._in_flight, self._operation
        if not request or request.is_probe:
            return False
        self.attempts.append(
            Attempt(
                self.provider.name,
                operation.tool_name,
                operation.upstream_tool_name,
                request.masked_key,
                Outcome.TIMED_OUT,
                round((now - request.sent_at) * 1000),
                "no response yet",
            )
        )
        return True


class FallbackBudget(Generic[T]):
    """Limits the requests of one search that are made because a tier was slow or insufficient."""

    def __init__(self) -> None:
        self._metered_calls: list[ProviderCall[T]] = []
        self._paid_calls: list[ProviderCall[T]] = []

    def allows_metered_call(self, now: float) -> bool:
        """Too few results lead to at most one response from a metered provider."""
        return not any(call.is_answered or call.is_awaited(now) for call in self._metered_calls)

    def get_paid_request_limit(self) -> int:
        """A search makes at most one paid fallback request."""
        is_used = any(
            call.cost_usd or call.is_cached or call.is_running for call in self._paid_calls
        )
        return 0 if is_used else 1

    def record_call(self, call: ProviderCall[T], is_metered_fallback: bool) -> None:
        if is_metered_fallback:
            self._metered_calls.append(call)
        if call.options.max_paid_requests == 1:
            self._paid_calls.append(call)
