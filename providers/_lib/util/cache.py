"""An LRU cache bounded by entry count and total size."""

import threading
import time
from collections.abc import Hashable
from typing import Any, NamedTuple

MAX_CACHE_ENTRIES = 256
MAX_CACHE_BYTES = 12_000_000


class CacheEntry(NamedTuple):
    value: Any
    size: int
    monotonic_time: float  # does not advance during system suspend
    wall_time: float  # can be adjusted backwards

    @property
    def age(self) -> float:
        return max(time.monotonic() - self.monotonic_time, time.time() - self.wall_time)


class Cache:
    """A thread-safe LRU cache. The newest entry is retained even if it exceeds the size limit."""

    def __init__(self, max_entries: int = MAX_CACHE_ENTRIES) -> None:
        self.max_entries = max_entries
        self.lock = threading.Lock()
        self.entries: dict[Hashable, CacheEntry] = {}
        self.size = 0

    def get(self, key: Hashable, max_age: float) -> Any:
        """Return the value for `key` if its age is under `max_age` seconds, otherwise None."""
        with self.lock:
            if key not in self.entries or self.entries[key].age >= max_age:
                return None
            self.entries[key] = self.entries.pop(key)
            return self.entries[key].value

    def put(self, key: Hashable, value: object, size: int) -> None:
        with self.lock:
            if key in self.entries:
                self._evict(key)
            self.entries[key] = CacheEntry(value, size, time.monotonic(), time.time())
            self.size += size
            while len(self.entries) > 1 and self.is_over_capacity:
                self._evict(next(iter(self.entries)))

    @property
    def is_over_capacity(self) -> bool:
        return len(self.entries) > self.max_entries or self.size > MAX_CACHE_BYTES

    def _evict(self, key: Hashable) -> None:
        self.size -= self.entries.pop(key).size
