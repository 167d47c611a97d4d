"""The messages between the executor and its workers."""

from __future__ import annotations

import math
import threading
from typing import Any, NamedTuple

from ..models.records import Attempt, Denial


class AttemptOptions(NamedTuple):
    bypass_breaker: bool = False
    is_last_resort: bool = False  # also wait for short rate limits
    key_fingerprint: str | None = None
    hedge_delay: float = math.inf  # seconds after which a request counts as slow
    max_paid_requests: float = math.inf


class Cancellation(threading.Event):
    """The only mutable object that the executor shares with a worker."""

    has_recorded_timeout = False  # the executor counted the request in flight as a failure


class Queued(NamedTuple):
    """The worker waits for a rate limit."""

    ready_at: float


class Denied(NamedTuple):
    denial: Denial


class Sent(NamedTuple):
    masked_key: str
    reserved_usd: float
    sent_at: float
    is_probe: bool


class Responded(NamedTuple):
    """A request ended. A cached response has no `attempt`."""

    attempt: Attempt | None
    cost_usd: float = 0
    is_success: bool = False
    value: Any = None
    is_terminal: bool = False  # no other provider may be queried


class Finished(NamedTuple):
    """The worker will send no further request."""


class Settled(NamedTuple):
    """The ledger has recorded all of the call's requests."""


CallEvent = Queued | Denied | Sent | Responded | Finished | Settled
