"""Convert between typed accounts and format 1 of state.json. Unknown fields are preserved."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ..config.validators import parse_number, parse_object
from ..models.outcomes import Outcome
from ..models.records import RequestError
from ..util.json_parsing import Json
from ..util.names import normalize_name
from .circuit_breaker import CircuitBreaker
from .interval import Interval
from .key_pool import KeyId, KeyPool, KeyState, KeyStatus
from .policy import SEARCH
from .quota import UsageCounter
from .rate_limiter import Lease, RateLimiter
from .state import ProviderState

FORMAT_VERSION = 1
_MAX_NUMBER = 1e15
_MAX_TIMESTAMP = 1e11  # later times cannot be converted to a date


class LedgerSnapshot(NamedTuple):
    """One version of the ledger, as bytes, as JSON and as typed accounts."""

    raw: bytes | None = None
    entries: Mapping[str, Json] = {}
    accounts: Mapping[str, ProviderState] = {}
    unknown_fields: Mapping[str, object] = {}


def decode_ledger(raw: bytes, previous: LedgerSnapshot) -> LedgerSnapshot:
    """Parse `raw`, reusing the accounts of `previous` whose entries are unchanged.

    Raises ValueError if `raw` is damaged, and OSError if its format is newer.
    """
    try:
        document = parse_object(json.loads(raw))
    except RecursionError:
        raise ValueError("the ledger is nested too deeply") from None
    if "version" not in document:
        document = {"version": FORMAT_VERSION, "accounts": _convert_node_ledger(document)}
    if parse_number(document.pop("version")) > FORMAT_VERSION:
        raise OSError(0, "a newer polysearch wrote the file")
    entries = parse_object(document.pop("accounts", None))
    accounts = {
        name: previous.accounts[name]
        if name in previous.entries and previous.entries[name] == entry
        else decode_account(entry)
        for name, entry in entries.items()
    }
    return LedgerSnapshot(raw, entries, accounts, document)


def encode_ledger(
    accounts: Mapping[str, ProviderState], previous: LedgerSnapshot
) -> LedgerSnapshot:
    """Serialize `accounts`. Those that equal their state in `previous` keep their entries."""
    entries = {
        name: previous.entries[name]
        if previous.accounts.get(name) == state
        else encode_account(state)
        for name, state in accounts.items()
    }
    document = {"version": FORMAT_VERSION, "accounts": entries, **previous.unknown_fields}
    raw = json.dumps(document, separators=(",", ":")).encode()
    return LedgerSnapshot(raw, entries, dict(accounts), previous.unknown_fields)


def _convert_node_ledger(document: Json) -> dict[str, Json]:
    """Return the counts of the Node polysearch's ledger. Its open circuits are dropped."""
    entries = {}
    for name, entry in document.items():
        count = parse_object(entry).get("count", 0)
        month = entry.get("month") or ""
        entries[normalize_name(name)] = {"month": month, "count": count, "units": count}
    return entries


class _FieldReader:
    """Removes validated fields from a JSON object, which leaves the unknown ones."""

    def __init__(self, entry: object) -> None:
        self.remaining_fields = dict(parse_object(entry))

    def pop_number(self, name: str, maximum: float = _MAX_NUMBER) -> float:
        return _validate_number(self.remaining_fields.pop(name, 0), maximum)

    def pop_text(self, name: str, pattern: str = "(?s).*") -> str:
        value = self.remaining_fields.pop(name, "")
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise ValueError(f"the ledger's field {name} is invalid")
        return value

    def pop_numbers(self, name: str) -> tuple[float, ...]:
        values = self.remaining_fields.pop(name, [])
        if not isinstance(values, list):
            raise ValueError(f"the ledger's field {name} must be a list")
        return tuple(map(_validate_number, values))

    def pop_interval(self, name: str) -> Interval:
        start, end = self.pop_numbers(name) or Interval()
        return Interval(start, end)

    def pop_object(self, name: str) -> Json:
        return parse_object(self.remaining_fields.pop(name, {}))

    def pop_error(self) -> RequestError | None:
        """The field is stored as "OUTCOME: MESSAGE"."""
        stored = self.pop_text("error")
        outcome, _, message = stored.partition(": ")
        with suppress(ValueError):
            return RequestError(Outcome(outcome), message) if stored else None
        return RequestError(Outcome.TRANSIENT, stored)


def _validate_number(value: Any, maximum: float = _MAX_NUMBER) -> float:
    if type(value) not in (int, float) or not 0 <= value < maximum:
        raise ValueError(f"a number in the ledger must be at least 0 and below {maximum:g}")
    number: float = value
    return number


def decode_account(entry: object) -> ProviderState:
    """Convert one entry of `accounts`. Raises ValueError if it is invalid."""
    fields = _FieldReader(entry)
    # The breaker for search is stored at the entry's top level.
    breakers = {SEARCH.name: _decode_breaker(fields)._replace(unknown_fields={})}
    for operation, stored_breaker in fields.pop_object("services").items():
        breakers.setdefault(operation, _decode_breaker(_FieldReader(stored_breaker)))
    keys = {
        _decode_key_id(name): _decode_key(key) for name, key in fields.pop_object("keys").items()
    }
    leases = {name: _decode_lease(lease) for name, lease in fields.pop_object("leases").items()}
    return ProviderState(
        usage=_decode_usage(fields),
        breakers={
            name: breaker for name, breaker in breakers.items() if breaker != CircuitBreaker()
        },
        key_pool=KeyPool(keys, int(fields.pop_number("cursor"))),
        rate_limiter=RateLimiter(fields.pop_interval("gap"), fields.pop_text("group"), leases),
        latencies=fields.pop_numbers("latencies"),
        unknown_fields=fields.remaining_fields,
    )


def encode_account(state: ProviderState) -> Json:
    breakers = dict(state.breakers)
    search_breaker = breakers.pop(SEARCH.name, CircuitBreaker())
    limiter = state.rate_limiter
    return {
        **_encode_usage(state.usage),
        **_encode_breaker(search_breaker),
        "services": {
            operation: _encode_breaker(breaker) for operation, breaker in breakers.items()
        },
        "keys": {
            _encode_key_id(key_id): _encode_key(key) for key_id, key in state.key_pool.keys.items()
        },
        "cursor": state.key_pool.cursor,
        "gap": list(limiter.interval),
        "group": limiter.group,
        "leases": {lease_id: _encode_lease(lease) for lease_id, lease in limiter.leases.items()},
        "latencies": list(state.latencies),
        **state.unknown_fields,
    }


def _decode_usage(fields: _FieldReader) -> UsageCounter:
    daily_counts = fields.pop_object("daily").items()
    return UsageCounter(
        month=fields.pop_text("month", r"(\d{4}-\d\d)?"),
        month_end=fields.pop_number("ends"),
        request_count=int(fields.pop_number("count")),
        units=fields.pop_number("units"),
        spend_usd=fields.pop_number("spend"),
        day=fields.pop_text("day"),
        daily_counts={name: int(_validate_number(count)) for name, count in daily_counts},
        reset_at=fields.pop_number("zeroed", _MAX_TIMESTAMP),
    )


def _encode_usage(usage: UsageCounter) -> Json:
    return {
        "month": usage.month,
        "ends": usage.month_end,
        "count": usage.request_count,
        "units": usage.units,
        "spend": usage.spend_usd,
        "day": usage.day,
        "daily": usage.daily_counts,
        "zeroed": usage.reset_at,
    }


def _decode_breaker(fields: _FieldReader) -> CircuitBreaker:
    return CircuitBreaker(
        consecutive_failures=int(fields.pop_number("strikes")),
        open_interval=fields.pop_interval("breaker"),
        last_error=fields.pop_error(),
        unknown_fields=fields.remaining_fields,
    )


def _encode_breaker(breaker: CircuitBreaker) -> Json:
    return {
        "strikes": breaker.consecutive_failures,
        "breaker": list(breaker.open_interval),
        "error": str(breaker.last_error or ""),
        **breaker.unknown_fields,
    }


def _decode_key_id(name: str) -> KeyId:
    fingerprint, _, operation = name.partition(" ")
    return KeyId(fingerprint, operation or SEARCH.name)


def _encode_key_id(key_id: KeyId) -> str:
    return key_id.fingerprint if key_id.operation == SEARCH.name else " ".join(key_id)


def _decode_key(entry: object) -> KeyState:
    fields = _FieldReader(entry)
    return KeyState(
        request_count=int(fields.pop_number("count")),
        status=_decode_key_status(fields.pop_text("state")),
        cooldown=fields.pop_interval("rest"),
        quota_resets_at=fields.pop_number("resets"),
        repeat_count=int(fields.pop_number("repeats")),
        error=fields.pop_error(),
        unknown_fields=fields.remaining_fields,
    )


def _decode_key_status(stored: str) -> KeyStatus:
    with suppress(ValueError):
        return KeyStatus(stored)
    return KeyStatus.UNTESTED


def _encode_key(key: KeyState) -> Json:
    return {
        "count": key.request_count,
        "state": key.status.value,
        "rest": list(key.cooldown),
        "resets": key.quota_resets_at,
        "repeats": key.repeat_count,
        "error": str(key.error or ""),
        **key.unknown_fields,
    }


def _decode_lease(entry: object) -> Lease:
    fields = _FieldReader(entry)
    return Lease(fields.pop_interval("period"), bool(fields.pop_number("openEnded")))


def _encode_lease(lease: Lease) -> Json:
    return {"period": list(lease.interval), "openEnded": int(lease.is_open_ended)}
