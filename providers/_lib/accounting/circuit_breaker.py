"""The circuit breaker of one operation of a provider."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from ..models.outcomes import Availability, Outcome
from ..models.records import Denial, RequestError
from .interval import Interval

FAILURE_THRESHOLD = 3
INITIAL_OPEN_SECONDS = 30
MAX_OPEN_SECONDS = 300
FAILURE_OUTCOMES = (Outcome.TRANSIENT, Outcome.TIMED_OUT, Outcome.UNREADABLE, Outcome.OFF_TOPIC)


class CircuitState(Enum):
    CLOSED = auto()
    OPEN = auto()
    HALF_OPEN = auto()


class CircuitBreaker(NamedTuple):
    consecutive_failures: int = 0
    open_interval: Interval = Interval()
    last_error: RequestError | None = None
    unknown_fields: Mapping[str, object] = {}

    def get_state(self, now: float) -> CircuitState:
        if not self.open_interval.end:
            return CircuitState.CLOSED
        if self.open_interval.get_remaining(now):
            return CircuitState.OPEN
        return CircuitState.HALF_OPEN

    def check_request(self, now: float) -> Denial | None:
        """Return a Denial while the circuit is open."""
        if self.get_state(now) is not CircuitState.OPEN:
            return None
        error = self.last_error
        return Denial(
            Availability.CIRCUIT_OPEN,
            str(error or ""),
            self.open_interval.get_remaining(now),
            is_retired=error is not None and error.outcome is Outcome.RETIRED,
        )

    def start_probe(self, now: float) -> CircuitBreaker:
        """Reopen for twice as long before a half-open probe, so that only one probe is sent."""
        duration = min(2 * (self.open_interval.end - self.open_interval.start), MAX_OPEN_SECONDS)
        return self._replace(open_interval=Interval.from_duration(now, duration))

    def record_success(self) -> CircuitBreaker:
        return self._replace(consecutive_failures=0, open_interval=Interval())

    def record_error(self, error: RequestError, now: float, is_final: bool) -> CircuitBreaker:
        """Record `error`. It counts as a failure only if `is_final`, so a retry counts once."""
        if error.outcome in (Outcome.PAGE_FAILED, Outcome.NOT_SENT):
            return self
        breaker = self._replace(last_error=error)
        if error.outcome is Outcome.RETIRED:
            return breaker._replace(open_interval=Interval.from_duration(now, MAX_OPEN_SECONDS))
        if not is_final or error.outcome not in FAILURE_OUTCOMES:
            return breaker
        breaker = breaker._replace(consecutive_failures=self.consecutive_failures + 1)
        is_closed = self.get_state(now) is CircuitState.CLOSED
        if is_closed and breaker.consecutive_failures >= FAILURE_THRESHOLD:
            return breaker._replace(open_interval=Interval.from_duration(now, INITIAL_OPEN_SECONDS))
        return breaker
