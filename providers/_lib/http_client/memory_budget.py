"""Bound the memory of all response bodies, reserving it as their bytes arrive.

Reserving a body's final size in advance would let a few slow downloads block all others. Reserving
incrementally can deadlock when partly downloaded bodies fill the budget, so each pool applies the
banker's algorithm. Medium bodies have their own pool, so that large ones cannot starve them.
"""

from __future__ import annotations

import threading
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from ..util.deadline import Deadline
from ..util.runtime import tune_malloc

MAX_SMALL_BODY_BYTES = 1_000_000  # needs no reservation: the concurrency limit bounds the total
MAX_MEDIUM_BODY_BYTES = 3_000_000
MEDIUM_POOL_BYTES = 18_000_000
LARGE_POOL_BYTES = 32_000_000  # must be at least the size limit of one body


class Allocation(NamedTuple):
    size: int
    max_size: int

    @property
    def max_growth(self) -> int:
        return self.max_size - self.size


class MemoryPool:
    """Grants an allocation only if every owner can still reach its `max_size`, in some order."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._allocations: dict[Hashable, Allocation] = {}
        self._condition = threading.Condition()

    @property
    def allocated_bytes(self) -> int:
        with self._condition:
            return sum(allocation.size for allocation in self._allocations.values())

    def try_allocate(self, owner: Hashable, allocation: Allocation, timeout: float = 0) -> bool:
        """Replace the allocation of `owner`. Return False if that is unsafe for `timeout` s."""
        with self._condition:
            if not self._condition.wait_for(partial(self._is_safe, owner, allocation), timeout):
                return False
            self._allocations[owner] = allocation
            return True

    def release(self, owner: Hashable) -> None:
        with self._condition:
            del self._allocations[owner]
            self._condition.notify_all()

    def _is_safe(self, owner: Hashable, requested: Allocation) -> bool:
        allocations = {**self._allocations, owner: requested}.values()
        free_bytes = self._capacity - sum(allocation.size for allocation in allocations)
        for allocation in sorted(allocations, key=lambda allocation: allocation.max_growth):
            if allocation.max_growth > free_bytes:
                return False
            free_bytes += allocation.size
        return True


medium_pool = MemoryPool(MEDIUM_POOL_BYTES)
large_pool = MemoryPool(LARGE_POOL_BYTES)


class MemoryReservation:
    """The memory of one body, held until the body has been processed.

    A body can wait for the large pool while it holds memory in the medium pool, but never the
    reverse, so the two pools cannot deadlock.
    """

    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._pool: MemoryPool | None = None
        self._size = 0
        self._declared_size = 0
        self.max_size = 0

    def start_body(self, declared_size: int, max_size: int) -> None:
        """Begin a body whose Content-Length is `declared_size` (0 if unknown). Reserves nothing."""
        self.release()
        self._declared_size = declared_size
        self.max_size = max_size

    def grow_to(self, size: int) -> None:
        """Reserve `size` bytes in total, waiting if necessary. Raises DeadlineExceededError."""
        min_final_size = max(size, self._declared_size)
        if min_final_size <= MAX_SMALL_BODY_BYTES or size <= self._size:
            return
        tune_malloc()
        if min_final_size <= MAX_MEDIUM_BODY_BYTES:
            pool = medium_pool
            allocation = Allocation(size, min(self.max_size, MAX_MEDIUM_BODY_BYTES))
        else:
            pool = large_pool
            allocation = Allocation(size, self.max_size)
        # `wait_for` restarts the timeout, so calling it for every chunk would disable the timeout.
        if not pool.try_allocate(self, allocation):
            self._deadline.wait_for(partial(pool.try_allocate, self, allocation))
        if self._pool is not pool:
            self.release()
        self._pool = pool
        self._size = size

    def finish_body(self) -> None:
        """Declare that the body has stopped growing, so that others can use its unused maximum."""
        if self._pool:
            self._pool.try_allocate(self, Allocation(self._size, self._size))

    def release(self) -> None:
        if self._pool:
            self._pool.release(self)
            self._pool = None
            self._size = 0
