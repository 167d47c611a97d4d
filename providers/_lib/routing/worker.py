"""Query one provider: reserve, send, report, settle, and retry."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import Generic, NamedTuple, TypeVar

from ..._kit import Provider, number
from ..accounting.account import Account
from ..accounting.circuit_breaker import FAILURE_OUTCOMES
from ..accounting.reservation import RequestOutcome, Reservation, ReservationRequest
from ..accounting.state import Accounts
from ..config.credentials import mask_key
from ..config.validators import get_first_non_null
from ..models.errors import Failure, PageFinal
from ..models.outcomes import Availability, Outcome
from ..models.records import Attempt, Denial, RequestError
from ..security.provider_output import (
    MAX_DETAIL_CHARS,
    convert_to_failure,
    sanitize_message,
    validate_charge,
    validate_units,
)
from ..util.deadline import Deadline
from .context import RequestContext
from .events import (
    AttemptOptions,
    CallEvent,
    Cancellation,
    Denied,
    Finished,
    Queued,
    Responded,
    Sent,
    Settled,
)
from .operation import ProviderOperation
from .planner import SHORT_INTERVAL
from .provider import ConfiguredProvider

T = TypeVar("T")

RETRY_DELAY = 0.05
MAX_RETRY_AFTER_WAIT = 1.0  # a shorter Retry-After is waited for
LAST_RESORT_MAX_WAIT = 1.5
LAST_RESORT_MAX_RETRIES = 8
LEASE_MARGIN = 1.0  # covers the settlement that follows a request's timeout
SETTLEMENT_TIMEOUT = 30.0
MAX_PROBE_EXIT_WAIT = 6.0  # how long a command delays its exit for a half-open probe
PROBE_EXIT_WAIT_FACTOR = 3  # times the hedge delay
_WAKE_MARGIN = 0.002

LEDGER_UNAVAILABLE = Denial(
    Availability.LEDGER_UNAVAILABLE,
    "a request with a cap or a price is made only if the ledger records it",
)
_NOT_SENT = RequestOutcome(RequestError(Outcome.NOT_SENT, ""), is_billed=False, is_delivered=False)
_KEY_ROTATION_OUTCOMES = (Outcome.RATE_LIMITED, Outcome.QUOTA_EXHAUSTED, Outcome.BAD_KEY)


class _Settlement(NamedTuple):
    reservation: Reservation
    outcome: RequestOutcome
    will_retry: bool = False


class ProviderWorker(Generic[T]):
    """Runs on its own thread, and reports to the executor only through `emit`."""

    def __init__(
        self,
        context: RequestContext,
        provider: ConfiguredProvider,
        operation: ProviderOperation[T],
        options: AttemptOptions,
        cancellation: Cancellation,
        emit: Callable[[CallEvent], None],
    ) -> None:
        self._context = context
        self._provider = provider
        self._operation = operation
        self._options = options
        self._cancellation = cancellation
        self._emit = emit
        self._clock = context.app.clock
        self._ledger = context.app.ledger
        self._exit_stack = ExitStack()
        self._last_failure: Failure | None = None
        self._paid_request_count = 0
        self._may_retry_transient = provider.quota_policy.min_interval <= SHORT_INTERVAL

    def run(self) -> None:
        """Report the result before the last settlement, so that the ledger cannot delay it."""
        with self._exit_stack:
            try:
                settlement = self._send_requests()
                self._delay_exit(SETTLEMENT_TIMEOUT)
            finally:
                self._emit(Finished())
            if settlement:
                self._settle(settlement)
            self._emit(Settled())

    def _send_requests(self) -> _Settlement | None:
        """Return the settlement of the last request, if it is still to be recorded."""
        max_retries = LAST_RESORT_MAX_RETRIES if self._options.is_last_resort else 1
        for _ in range(len(self._provider.key_by_fingerprint) + max_retries):
            reservation = self._wait_for_reservation()
            if not reservation:
                break
            settlement = self._send_request(reservation)
            if not settlement.will_retry:
                return settlement
            self._settle(settlement)
            if self._last_failure and self._last_failure.outcome is Outcome.TRANSIENT:
                self._may_retry_transient = False
                self._clock.sleep(RETRY_DELAY)
        return None

    def _delay_exit(self, timeout: float) -> None:
        self._exit_stack.enter_context(self._context.app.pending_tasks.track_task(timeout))

    def _open_account(self, accounts: Accounts) -> Account:
        now = self._clock.get_unix_time()
        return Account(accounts, self._provider.quota_policy, now, self._operation.policy)

    # Reserving

    def _wait_for_reservation(self) -> Reservation | None:
        try:
            units = validate_units(self._operation.estimate_units(self._provider.create_instance()))
        except Exception as error:
            failure = convert_to_failure(error, self._provider.provider_class, False)
            self._emit(Responded(self._build_attempt(failure.outcome, failure, "", 0)))
            return None
        while self._context.is_active and not self._cancellation.is_set():
            result = self._reserve(units)
            if isinstance(result, Reservation):
                return result
            self._emit(Denied(result))
            if not self._should_wait(result):
                break
            self._emit(Queued(self._clock.get_monotonic_time() + result.retry_after))
            self._clock.sleep(result.retry_after + _WAKE_MARGIN)
        return None

    def _reserve(self, units: float) -> Reservation | Denial:
        provider, options = self._provider, self._options
        timeout = min(provider.get_timeout(self._operation.policy), self._context.remaining_time)
        request = ReservationRequest(
            units=units,
            bypass_breaker=options.bypass_breaker,
            key_fingerprint=options.key_fingerprint,
            may_cost=self._paid_request_count < options.max_paid_requests,
            is_open_ended=self._operation.is_open_ended or provider.provider_class.open_ended_price,
            lease_timeout=timeout + LEASE_MARGIN,
        )
        is_durable = provider.quota_policy.is_metered
        try:
            with self._ledger.transaction(
                self._context.deadline, is_durable=is_durable
            ) as accounts:
                return self._open_account(accounts).reserve(request)
        except OSError:
            return LEDGER_UNAVAILABLE

    def _should_wait(self, denial: Denial) -> bool:
        if denial.retry_after > self._context.remaining_time:
            return False
        if denial.state is not Availability.RATE_LIMITED:
            return denial.state is Availability.WAITING
        if self._options.is_last_resort:
            return denial.retry_after <= LAST_RESORT_MAX_WAIT
        failure = self._last_failure
        if not failure or failure.outcome is not Outcome.RATE_LIMITED or failure.wait is None:
            return False
        return max(failure.wait, denial.retry_after) < MAX_RETRY_AFTER_WAIT

    # Sending

    def _send_request(self, reservation: Reservation) -> _Settlement:
        key = self._provider.key_by_fingerprint[reservation.key_fingerprint]
        instance = self._provider.create_instance(key)
        sent_at = self._clock.get_monotonic_time()
        # Emitting first means that the executor knows the cost of every request that is sent.
        self._emit(Sent(mask_key(key), reservation.cost_usd, sent_at, reservation.is_probe))
        if self._cancellation.is_set():
            return _Settlement(reservation, _NOT_SENT)
        if reservation.is_probe:  # the circuit closes only if the probe is settled
            self._may_retry_transient = False
            self._delay_exit(
                min(PROBE_EXIT_WAIT_FACTOR * self._options.hedge_delay, MAX_PROBE_EXIT_WAIT)
            )
        self._context.caller.report_progress(f"Querying {self._provider.name}")
        value, failure, http_request_count = self._run_operation(instance)
        self._last_failure = failure
        duration = self._clock.get_monotonic_time() - sent_at
        outcome = _classify_outcome(value, failure)
        will_retry = self._should_retry(outcome)
        request_outcome = self._describe_outcome(instance, outcome, failure, http_request_count)
        is_final = not (will_retry or self._cancellation.has_recorded_timeout)
        request_outcome = request_outcome._replace(duration=duration, is_final=is_final)
        cost = self._compute_cost(reservation, request_outcome)
        if cost:
            self._paid_request_count += 1
        attempt = self._build_attempt(outcome, failure, key, duration)
        self._emit(Responded(attempt, cost, not failure, value, isinstance(failure, PageFinal)))
        return _Settlement(reservation, request_outcome, will_retry)

    def _run_operation(self, instance: Provider) -> tuple[T | None, Failure | None, int]:
        """Return the value or the failure, and the number of HTTP requests that were sent."""
        from ..http_client.session import HttpSession

        provider, context = self._provider, self._context
        timeout = provider.get_timeout(self._operation.policy)
        session = HttpSession(
            provider.transport_config, Deadline(timeout, context.deadline, context.is_awaited)
        )
        try:
            value = session.run(self._operation.build_requests(provider, instance))
        except (Exception, SystemExit) as error:
            failure = convert_to_failure(
                error, provider.provider_class, session.has_sent, instance.key
            )
            return None, failure, session.request_count
        return value, None, session.request_count

    def _should_retry(self, outcome: Outcome) -> bool:
        if not self._operation.is_retryable or self._cancellation.is_set():
            return False
        if outcome is Outcome.TRANSIENT:
            return self._may_retry_transient
        return outcome in _KEY_ROTATION_OUTCOMES

    def _describe_outcome(
        self, instance: Provider, outcome: Outcome, failure: Failure | None, http_request_count: int
    ) -> RequestOutcome:
        has_sent = http_request_count > 0
        declared_billed = failure.billed if failure else None
        is_billed = get_first_non_null(declared_billed, outcome not in instance.unbilled)
        never_arrived = declared_billed is False and outcome in FAILURE_OUTCOMES
        redact = self._context.registry.redact
        return RequestOutcome(
            error=RequestError(outcome, redact(str(failure))) if failure else None,
            retry_after=failure.wait if failure else None,
            is_billed=has_sent and is_billed,
            is_delivered=has_sent and not never_arrived,
            charged_units=validate_charge(instance.charged),
            requested_pause=number(instance.pause) or 0,
            http_request_count=http_request_count,
        )

    def _build_attempt(
        self, outcome: Outcome, failure: Failure | None, key: str, duration: float
    ) -> Attempt:
        operation, redact = self._operation, self._context.registry.redact
        attempt = Attempt(
            self._provider.name,
            operation.tool_name,
            operation.upstream_tool_name,
            mask_key(key),
            outcome,
            round(duration * 1000),
        )
        if not failure:
            return attempt
        # A rejection of a key often quotes part of it, which redaction would not find.
        detail = "" if outcome is Outcome.BAD_KEY else redact(failure.detail, True)
        is_network_error = outcome in (Outcome.TRANSIENT, Outcome.TIMED_OUT)
        return attempt._replace(
            error=sanitize_message(redact(str(failure))),
            detail=detail[:MAX_DETAIL_CHARS],
            is_connection_failure=is_network_error and failure.billed is False,
        )

    # Settling

    def _compute_cost(self, reservation: Reservation, outcome: RequestOutcome) -> float:
        """Return the request's cost by settling it on a snapshot, which needs no lock."""
        if not self._provider.quota_policy.unit_price:
            return 0
        return self._open_account(self._ledger.read_accounts()).settle(reservation, outcome)

    def _settle(self, settlement: _Settlement) -> None:
        """Record `settlement`. Most successes change nothing, and then take no lock."""
        reservation, outcome, will_retry = settlement
        accounts = self._ledger.read_accounts()
        previous_state = accounts.get(self._provider.quota_policy.account_name)
        self._open_account(accounts).settle(reservation, outcome)
        if accounts[self._provider.quota_policy.account_name] == previous_state:
            return
        deadline = self._clock.get_monotonic_time() + SETTLEMENT_TIMEOUT
        if will_retry:
            deadline = self._context.deadline
        with self._ledger.transaction(deadline, is_background=not will_retry) as accounts:
            self._open_account(accounts).settle(reservation, outcome)


def _classify_outcome(value: object, failure: Failure | None) -> Outcome:
    if failure:
        return failure.outcome
    return Outcome.EMPTY if value is None else Outcome.OK
