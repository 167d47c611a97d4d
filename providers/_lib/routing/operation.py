"""What to request from a provider, and the result of requesting it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from ..._kit import Provider, Steps
from ..accounting.policy import OperationPolicy
from ..models.records import Attempt, Denial
from .provider import ConfiguredProvider

T = TypeVar("T")
DEADLINE_NOTE = "The deadline passed."


class ProviderOperation(Generic[T]):
    """One piece of work that any suitable provider can do.

    `build_requests` returns None if the provider has no results.
    """

    def __init__(
        self,
        policy: OperationPolicy,
        tool_name: str,
        build_requests: Callable[[ConfiguredProvider, Provider], Steps[T | None]],
        estimate_units: Callable[[Provider], float],
        *,
        upstream_tool_name: str = "",
        is_retryable: bool = True,
        is_open_ended: bool = False,
    ) -> None:
        self.policy = policy
        self.tool_name = tool_name
        self.build_requests = build_requests
        self.estimate_units = estimate_units
        self.upstream_tool_name = upstream_tool_name
        self.is_retryable = is_retryable
        self.is_open_ended = is_open_ended


class RouteLog(NamedTuple):
    """The requests behind a result. It belongs to one tool call and is never cached."""

    attempts: Sequence[Attempt] = ()
    denials: Mapping[str, Denial] = {}  # by provider: why it made no request, or no further one
    costs: Mapping[str, float] = {}  # USD by provider
    notes: Sequence[str] = ()

    def add_notes(self, *notes: str) -> RouteLog:
        return self._replace(notes=[*self.notes, *notes])


def merge_logs(logs: Sequence[RouteLog]) -> RouteLog:
    costs: dict[str, float] = {}
    for log in logs:
        for name, cost in log.costs.items():
            costs[name] = costs.get(name, 0) + cost
    return RouteLog(
        [attempt for log in logs for attempt in log.attempts],
        {name: denial for log in logs for name, denial in log.denials.items()},
        costs,
        [note for log in logs for note in log.notes],
    )


class OperationResult(Generic[T]):
    """`value` is None if the operation failed. A `cache_size` of 0 prevents caching."""

    def __init__(self, value: T | None, log: RouteLog, cache_size: int = 0) -> None:
        self.value = value
        self.log = log
        self.cache_size = cache_size
