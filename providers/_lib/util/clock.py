"""The source of time for routing and the ledger. Tests inject a simulated one."""

from __future__ import annotations

import time
from queue import SimpleQueue
from typing import TypeVar

from .concurrency import receive_item

T = TypeVar("T")


class Clock:
    def get_monotonic_time(self) -> float:
        return time.monotonic()

    def get_unix_time(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def receive_item(self, queue: SimpleQueue[T], deadline: float) -> T | None:
        """Return the next item of `queue`, or None at the monotonic time `deadline`."""
        return receive_item(queue, deadline - self.get_monotonic_time())
