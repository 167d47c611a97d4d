"""The stages that every request passes: cache, single-flight, concurrency limit, executor."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from ..accounting.policy import FETCH, MCP, SEARCH, OperationPolicy
from ..util.cache import Cache
from .context import RequestContext
from .executor import FailoverExecutor
from .operation import DEADLINE_NOTE, OperationResult, ProviderOperation, RouteLog
from .planner import plan_single_request
from .provider import ConfiguredProvider

T = TypeVar("T")
MAX_CONCURRENT_REQUESTS = 64  # for each operation


class CacheOptions(NamedTuple):
    key: Hashable
    max_age: float  # 0 disables the cache, but not single-flight
    variant: Hashable = None  # requests that differ in this share the cache, but not a flight
    accepts_value: Callable[[Any], bool] | None = None  # rejects an unsuitable cached value


class _InFlightRequest:
    def __init__(self, leader: RequestContext) -> None:
        self.leader = leader
        self.done = threading.Event()
        self.result: OperationResult[Any] | None = None


class SingleFlight:
    """Lets identical concurrent requests share one result."""

    def __init__(self) -> None:
        self._requests: dict[Hashable, _InFlightRequest] = {}

    def run(
        self, context: RequestContext, key: Hashable, compute: Callable[[], OperationResult[T]]
    ) -> OperationResult[T]:
        while True:
            request = self._requests.setdefault(key, _InFlightRequest(context))
            if request.leader is context:
                return self._run_as_leader(request, key, compute)
            request.leader.add_follower(context)
            if not request.done.wait(context.remaining_time):
                return OperationResult(None, RouteLog(notes=[DEADLINE_NOTE]))
            if result := request.result:  # the leader reports the cost
                return OperationResult(result.value, result.log._replace(costs={}))

    def _run_as_leader(
        self, request: _InFlightRequest, key: Hashable, compute: Callable[[], OperationResult[T]]
    ) -> OperationResult[T]:
        try:
            result = compute()
            if request.leader.is_awaited():  # otherwise it ended early, and a follower starts over
                request.result = result
            return result
        finally:
            del self._requests[key]
            request.done.set()


class ConcurrencyLimiter:
    """Limits the running requests.

    An API client may hold only as many slots as remain free, so it cannot exclude other callers.
    """

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._free_count = MAX_CONCURRENT_REQUESTS
        self._count_by_client: Counter[str] = Counter()

    def run(
        self, context: RequestContext, compute: Callable[[], OperationResult[T]]
    ) -> OperationResult[T]:
        client_name = context.client_name
        with self._condition:
            if not self._condition.wait_for(
                lambda: self._has_slot(client_name), context.remaining_time
            ):
                note = "The deadline passed while other calls were being served."
                return OperationResult(None, RouteLog(notes=[note]))
            self._add_requests(client_name, 1)
        try:
            return compute()
        finally:
            with self._condition:
                self._add_requests(client_name, -1)
                self._condition.notify_all()

    def _has_slot(self, client_name: str) -> bool:
        return self._free_count > (self._count_by_client[client_name] if client_name else 0)

    def _add_requests(self, client_name: str, request_count: int) -> None:
        self._free_count -= request_count
        self._count_by_client[client_name] += request_count


class RequestPipeline:
    def __init__(self) -> None:
        self.cache = Cache()
        self._single_flight = SingleFlight()
        self._limiters = {policy: ConcurrencyLimiter() for policy in (SEARCH, FETCH, MCP)}

    def execute(
        self,
        context: RequestContext,
        policy: OperationPolicy,
        compute: Callable[[], OperationResult[T]],
        options: CacheOptions,
    ) -> OperationResult[T]:
        """Return a cached or shared result, or else call `compute` within the concurrency limit."""
        key = build_cache_key(context, policy, options.key)
        value = self.cache.get(key, options.max_age)
        if value is not None and (not options.accepts_value or options.accepts_value(value)):
            return OperationResult(value, RouteLog(notes=["From the cache."]))

        def compute_and_store() -> OperationResult[T]:
            result = self._limiters[policy].run(context, compute)
            if options.max_age and result.cache_size and context.is_awaited():
                self.cache.put(key, result.value, result.cache_size)
            return result

        return self._single_flight.run(context, (key, options.variant), compute_and_store)

    def call_provider(
        self,
        context: RequestContext,
        provider: ConfiguredProvider,
        operation: ProviderOperation[T],
        key_fingerprint: str | None = None,
    ) -> OperationResult[T]:
        """Query one provider that the caller named, without caching."""

        def compute() -> OperationResult[T]:
            executor = FailoverExecutor(
                context, operation, plan_single_request(provider, key_fingerprint)
            )
            executor.run()
            return OperationResult(next(iter(executor.values), None), executor.build_log())

        return self._limiters[operation.policy].run(context, compute)


def build_cache_key(context: RequestContext, *parts: Hashable) -> Hashable:
    """Scope `parts` to the config, and to the caller so that clients cannot observe each other."""
    return (context.registry, context.client_name, *parts)
