"""The rules that apply to an account and to each operation."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..models.records import ApiClient, Budget


class OperationPolicy(NamedTuple):
    """One type of work that a provider does. Each has its own circuit breaker."""

    name: str
    is_hedged: bool = False  # a slow request starts the next tier, so latencies are recorded
    has_circuit_breaker: bool = True
    has_timeout: bool = True  # the provider's default timeout applies


SEARCH = OperationPolicy("search", is_hedged=True)
FETCH = OperationPolicy("fetch")
MCP = OperationPolicy("mcp", has_circuit_breaker=False, has_timeout=False)


class QuotaPolicy(NamedTuple):
    """The limits and prices of one account in the ledger."""

    account_name: str
    key_fingerprints: Sequence[str] = ("",)  # keyless use has the single key ""
    monthly_limit: int | None = None
    monthly_allowance: int = 0  # free units
    daily_allowance: Mapping[str, int] = {}  # free requests, by operation
    unit_price: float = 0
    budget: Budget = Budget()
    min_interval: float = 0
    utc_offset: int = 0
    rate_limit_group: str = ""
    max_concurrency: int = 0

    @property
    def is_metered(self) -> bool:
        return self.monthly_limit is not None or self.unit_price > 0

    @property
    def is_limited_to_allowance(self) -> bool:
        """The limit is no higher than the allowance, so nothing may be paid."""
        return self.monthly_limit is not None and self.monthly_limit <= self.monthly_allowance

    @property
    def can_cost(self) -> bool:
        return self.unit_price > 0 and not self.is_limited_to_allowance

    @property
    def budget_usd(self) -> float | None:
        """The budget that limits this account, or None."""
        if not self.unit_price or self.account_name in self.budget.exempt:
            return None
        return self.budget.usd


def build_client_policy(client: ApiClient) -> QuotaPolicy:
    return QuotaPolicy(f"(client) {client.name.casefold()}", monthly_limit=client.limit)
