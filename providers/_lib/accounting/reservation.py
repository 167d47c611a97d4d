"""The values that describe one request, from its reservation to its settlement."""

from typing import NamedTuple

from ..models.records import RequestError


class ReservationRequest(NamedTuple):
    units: float = 1  # the most that the request is expected to cost
    bypass_breaker: bool = False
    key_fingerprint: str | None = None  # use this key, even during its cooldown
    may_cost: bool = True
    is_open_ended: bool = False  # the request can cost more than `units`
    lease_timeout: float = 0  # seconds after which it no longer counts as in flight


class Reservation(NamedTuple):
    """Usage that was counted before its request was sent."""

    key_fingerprint: str
    units: float
    cost_usd: float
    created_at: float
    month: str
    is_probe: bool  # the half-open probe of a circuit breaker
    lease_id: str


class RequestOutcome(NamedTuple):
    """How a reserved request ended."""

    error: RequestError | None = None  # None for a success
    retry_after: float | None = None  # as the provider stated it
    is_billed: bool = True
    is_delivered: bool = True  # it reached the provider
    charged_units: float | None = None  # if the provider stated them
    duration: float = 0
    is_final: bool = True  # no retry follows, and no timeout was recorded for it
    requested_pause: float = 0  # seconds of cooldown that the provider requested without an error
    http_request_count: int = 1
