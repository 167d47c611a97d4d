"""The ledger's state for each account, and the interface of the ledger."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from .circuit_breaker import CircuitBreaker
from .key_pool import KeyPool
from .quota import USD_DIGITS, UsageCounter
from .rate_limiter import RateLimiter

DATA_LOSS_KEY = "(lost)"  # its `usage.reset_at` is when the ledger was lost with no backup


class ProviderState(NamedTuple):
    """One account's entry. Like its parts it is immutable, so threads can share it."""

    usage: UsageCounter = UsageCounter()
    breakers: Mapping[str, CircuitBreaker] = {}  # by operation; omitted if in its initial state
    key_pool: KeyPool = KeyPool()
    rate_limiter: RateLimiter = RateLimiter()
    latencies: tuple[float, ...] = ()  # of recent searches, in seconds
    unknown_fields: Mapping[str, object] = {}


Accounts = dict[str, ProviderState]


class Ledger(Protocol):
    """state.json, which all processes share. polysearch.py implements this."""

    error: str  # why the last transaction was not saved, or ""

    def read_accounts(self) -> Accounts:
        """Return a copy of the current accounts, without waiting for the lock."""

    def transaction(
        self, deadline: float, *, is_durable: bool = False, is_background: bool = False
    ) -> AbstractContextManager[Accounts]:
        """Yield the accounts under the lock, and save the changes made to them.

        `deadline` is a monotonic time. If the lock or the disk is unavailable, the changes stay
        in memory; with `is_durable` they are discarded and OSError is raised. A transaction
        that no caller waits for, marked `is_background`, waits for the lock until `deadline`.
        """

    def check_integrity(self, deadline: float) -> list[str]:
        """Repair any damage, retry saving, and return notices for the user."""


def record_data_loss(accounts: Mapping[str, ProviderState], now: float) -> Accounts:
    return {**accounts, DATA_LOSS_KEY: ProviderState(UsageCounter(reset_at=now))}


def compute_total_spend(
    accounts: Mapping[str, ProviderState], now: float, exempt: Collection[str] = ()
) -> float:
    """Return this month's spend in USD, over all accounts except those in `exempt`."""
    usages = (state.usage for name, state in accounts.items() if name not in exempt)
    return round(
        sum((usage.spend_usd for usage in usages if now < usage.month_end), 0.0), USD_DIGITS
    )
