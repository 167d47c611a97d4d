"""The rotation, status and cooldowns of a provider's keys."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from ..models.outcomes import Availability, Outcome
from ..models.records import Denial, RequestError
from .interval import CLOCK_TOLERANCE, Interval
from .policy import SEARCH

QUOTA_PROBE_INTERVAL = 6 * 3600
INITIAL_BACKOFF = 2
MAX_BACKOFF = 300
DEFAULT_BLOCK_COOLDOWN = 600
REPEATED_BLOCK_COOLDOWN = 3600
MAX_RETRY_AFTER = 32 * 86400
FIRST_USE_TIMEOUT = 1.0  # how long other requests wait for the result of a key's first request
_MAX_REPEAT_COUNT = 10


class KeyStatus(Enum):
    UNTESTED = "new"
    OK = "ok"
    QUOTA_EXHAUSTED = "quota"
    BAD_KEY = "bad-key"
    RATE_LIMITED = "rate-limited"
    BLOCKED = "blocked"


STATUS_BY_OUTCOME = {
    Outcome.QUOTA_EXHAUSTED: KeyStatus.QUOTA_EXHAUSTED,
    Outcome.BAD_KEY: KeyStatus.BAD_KEY,
    Outcome.RATE_LIMITED: KeyStatus.RATE_LIMITED,
    Outcome.BLOCKED: KeyStatus.BLOCKED,
}
# These disable a key for all operations; other failures affect only the operation that failed.
_ACCOUNT_WIDE_STATUSES = (KeyStatus.QUOTA_EXHAUSTED, KeyStatus.BAD_KEY)


class KeyId(NamedTuple):
    """The entry for search also holds the key's request count and account-wide status."""

    fingerprint: str
    operation: str = SEARCH.name


class KeyFailure(NamedTuple):
    error: RequestError
    retry_after: float | None  # as the provider stated it
    reserved_at: float  # when the failed request was reserved


class KeyState(NamedTuple):
    request_count: int = 0
    status: KeyStatus = KeyStatus.UNTESTED
    cooldown: Interval = Interval()
    quota_resets_at: float = 0
    repeat_count: int = 0  # consecutive failures with this status
    error: RequestError | None = None
    unknown_fields: Mapping[str, object] = {}

    @property
    def has_failed(self) -> bool:
        return self.status not in (KeyStatus.UNTESTED, KeyStatus.OK)

    def check_request(self, now: float) -> Denial | None:
        remaining = self.cooldown.get_remaining(now)
        if self.status is KeyStatus.BAD_KEY:
            remaining = math.inf
        if not (self.has_failed and remaining):
            return None
        return Denial(Availability(self.status.value), str(self.error or ""), remaining)

    def has_newer_failure(self, reserved_at: float, now: float) -> bool:
        """Return True if the key failed after `reserved_at`, which makes that request stale."""
        failed_at = self.cooldown.start  # rounded to a millisecond
        return self.has_failed and reserved_at + 0.001 < failed_at <= now + CLOCK_TOLERANCE

    def is_duplicate_failure(self, status: KeyStatus, reserved_at: float, now: float) -> bool:
        """Return True if a failure with `status` belongs to a burst that is already recorded."""
        if status not in (self.status, KeyStatus.RATE_LIMITED):
            return False
        is_rate_limited = self.status is KeyStatus.RATE_LIMITED and self.cooldown.get_remaining(now)
        return bool(is_rate_limited) or self.has_newer_failure(reserved_at, now)

    def reset_status(self, status: KeyStatus) -> KeyState:
        return KeyState(self.request_count, status, unknown_fields=self.unknown_fields)


class KeyPool(NamedTuple):
    keys: Mapping[KeyId, KeyState] = {}
    cursor: int = 0  # the index of the next key; all processes share it

    def get_key(self, key_id: KeyId) -> KeyState:
        return self.keys.get(key_id, KeyState())

    def get_rotation(self, fingerprints: Sequence[str]) -> list[str]:
        """Return `fingerprints` in the order of their next use."""
        index = self.cursor % len(fingerprints)
        return [*fingerprints[index:], *fingerprints[:index]]

    def check_key(self, key_id: KeyId, now: float) -> Denial | None:
        denials = (self.get_key(entry).check_request(now) for entry in self._get_entry_ids(key_id))
        return next(filter(None, denials), None)

    def select_key(self, fingerprints: Sequence[str], operation: str, now: float) -> str | Denial:
        """Return the next usable fingerprint, or else the denial that ends first."""
        denials = []
        for fingerprint in self.get_rotation(fingerprints):
            denial = self.check_key(KeyId(fingerprint, operation), now)
            if not denial:
                return fingerprint
            denials.append(denial)
        return min(denials, key=lambda denial: denial.retry_after)

    def is_being_tested(self, fingerprint: str, now: float) -> bool:
        """Return True while a key's first request is in flight. A bad key then costs only one."""
        key = self.get_key(KeyId(fingerprint))
        return key.status is KeyStatus.UNTESTED and key.cooldown.get_remaining(now) > 0

    def acquire_key(self, fingerprint: str, fingerprints: Sequence[str], now: float) -> KeyPool:
        """Advance the rotation, and hold other requests back if this one tests the key."""
        key = self.get_key(KeyId(fingerprint))
        if key.status is KeyStatus.QUOTA_EXHAUSTED and now < key.quota_resets_at:
            duration = min(QUOTA_PROBE_INTERVAL, key.quota_resets_at - now)
            key = key._replace(cooldown=Interval.from_duration(now, duration))
        elif (
            key.status in (KeyStatus.UNTESTED, KeyStatus.QUOTA_EXHAUSTED) and len(fingerprints) > 1
        ):
            cooldown = Interval.from_duration(now, FIRST_USE_TIMEOUT)
            key = key._replace(status=KeyStatus.UNTESTED, cooldown=cooldown)
        cursor = fingerprints.index(fingerprint) + 1
        return KeyPool({**self.keys, KeyId(fingerprint): key}, cursor)

    def add_requests(self, fingerprint: str, request_count: int) -> KeyPool:
        key = self.get_key(KeyId(fingerprint))
        total = max(0, key.request_count + request_count)
        return self._set_key(KeyId(fingerprint), key._replace(request_count=total))

    def record_success(self, key_id: KeyId, reserved_at: float, now: float) -> KeyPool:
        pool = self
        for entry_id in self.keys.keys() & self._get_entry_ids(key_id):
            key = self.keys[entry_id]
            if key.has_newer_failure(reserved_at, now):
                pool = pool._set_key(entry_id, key._replace(repeat_count=0))
            else:
                pool = pool._set_key(entry_id, key.reset_status(KeyStatus.OK))
        return pool

    def record_failure(
        self, key_id: KeyId, failure: KeyFailure, now: float, month_end: float
    ) -> KeyPool:
        """Start a cooldown for `failure`, whose outcome must be in STATUS_BY_OUTCOME."""
        status = STATUS_BY_OUTCOME[failure.error.outcome]
        if status in _ACCOUNT_WIDE_STATUSES:
            key_id = KeyId(key_id.fingerprint)
        if self.get_key(key_id).is_duplicate_failure(status, failure.reserved_at, now):
            return self
        return self.start_cooldown(key_id, failure, now, month_end)

    def start_cooldown(
        self, key_id: KeyId, failure: KeyFailure, now: float, month_end: float
    ) -> KeyPool:
        key, status = self.get_key(key_id), STATUS_BY_OUTCOME[failure.error.outcome]
        repeat_count = min(key.repeat_count, _MAX_REPEAT_COUNT) if key.status is status else 0
        retry_after = failure.retry_after
        if retry_after is not None:
            retry_after = min(max(retry_after, 0), MAX_RETRY_AFTER)
        duration = resets_at = 0.0  # a bad key is disabled by its status alone
        if status is KeyStatus.QUOTA_EXHAUSTED:
            resets_at = now + retry_after if retry_after else month_end
            duration = resets_at - now
            if key_id.fingerprint or not retry_after:  # credit may be added before the reset
                duration = min(duration, QUOTA_PROBE_INTERVAL)
        elif status is KeyStatus.RATE_LIMITED:
            duration = compute_backoff(retry_after, repeat_count)
        elif status is KeyStatus.BLOCKED:
            minimum = REPEATED_BLOCK_COOLDOWN if repeat_count else 0
            duration = max(retry_after or DEFAULT_BLOCK_COOLDOWN, minimum)
        key = key._replace(
            status=status,
            cooldown=Interval.from_duration(now, duration),
            quota_resets_at=round(resets_at),
            repeat_count=repeat_count + 1,
            error=failure.error,
        )
        return self._set_key(key_id, key)

    def mark_tested(self, fingerprint: str) -> KeyPool:
        key = self.get_key(KeyId(fingerprint))
        if key.status is not KeyStatus.UNTESTED:
            return self
        key = key._replace(status=KeyStatus.OK, cooldown=Interval())
        return self._set_key(KeyId(fingerprint), key)

    def reset_counts(self) -> KeyPool:
        keys = {key_id: key._replace(request_count=0) for key_id, key in self.keys.items()}
        return self._replace(keys=keys)

    def reset_statuses(self) -> KeyPool:
        keys = {key_id: key.reset_status(KeyStatus.UNTESTED) for key_id, key in self.keys.items()}
        return self._replace(keys=keys)

    def _get_entry_ids(self, key_id: KeyId) -> list[KeyId]:
        """Return the entries that apply to `key_id`, with any account-wide one first."""
        shared_id = KeyId(key_id.fingerprint)
        if shared_id != key_id and self.get_key(shared_id).status in _ACCOUNT_WIDE_STATUSES:
            return [shared_id, key_id]
        return [key_id]

    def _set_key(self, key_id: KeyId, key: KeyState) -> KeyPool:
        return KeyPool({**self.keys, key_id: key}, self.cursor)


def compute_backoff(retry_after: float | None, repeat_count: int) -> float:
    """Return the cooldown after a rate limit that follows `repeat_count` others."""
    if retry_after is None:
        return float(min(INITIAL_BACKOFF * 2**repeat_count, MAX_BACKOFF))
    # A rejection often arrives before the success that resets the count, so allow one repeat.
    if repeat_count < 2:
        return retry_after
    return float(max(retry_after, min(2**repeat_count, MAX_BACKOFF)))
