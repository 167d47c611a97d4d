"""How a request ended, and whether a provider can be used. The values are published."""

from enum import Enum


class _StringEnum(str, Enum):
    """An enum that is formatted as its value, like `enum.StrEnum` in Python 3.11."""

    def __str__(self) -> str:
        return str(self.value)


class Outcome(_StringEnum):
    """How one request to a provider ended."""

    OK = "ok"
    EMPTY = "empty"
    TRANSIENT = "transient"
    TIMED_OUT = "slow"
    RATE_LIMITED = "rate-limited"
    QUOTA_EXHAUSTED = "quota"
    BAD_KEY = "bad-key"
    BAD_REQUEST = "bad-request"
    RETIRED = "retired"
    BLOCKED = "blocked"
    UNREADABLE = "unreadable"
    OFF_TOPIC = "off-topic"
    PROVIDER_BUG = "faulty"
    PAGE_FAILED = "page-failed"
    NOT_SENT = "withdrawn"

    @property
    def is_success(self) -> bool:
        return self in (Outcome.OK, Outcome.EMPTY)


class Availability(_StringEnum):
    """Whether a provider or a key can be used, or why not."""

    READY = "ready"
    FAILING = "failing"
    CIRCUIT_OPEN = "resting"
    WAITING = "waiting"
    RATE_LIMITED = "rate-limited"
    QUOTA_EXHAUSTED = "quota"
    BAD_KEY = "bad-key"
    BLOCKED = "blocked"
    LIMIT_REACHED = "limit-reached"
    OVER_BUDGET = "over-budget"
    USAGE_LOST = "uncounted"
    LEDGER_UNAVAILABLE = "unrecorded"
    PAID_FALLBACK_USED = "not-bought"
    NO_KEY = "no-key"
    NOT_CONFIGURED = "off"
    DISABLED = "disabled"
    MISCONFIGURED = "misconfigured"
    NOT_READY = "not-ready"
    SKIPPED = "skipped"
