"""Deadlines for provider calls. Nested code gets the active one from `get_current_deadline`."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

POLL_INTERVAL_SECONDS = 0.1  # the interval at which a wait checks for cancellation


class DeadlineExceededError(Exception):
    """The deadline passed, or the caller cancelled."""


class Deadline:
    """A per-stage `timeout`, capped by the monotonic time `hard_deadline`.

    The deadline expires as soon as `is_active` returns False, which signals cancellation.
    """

    def __init__(
        self,
        timeout: float,
        hard_deadline: float = float("inf"),
        is_active: Callable[[], bool] = lambda: True,
    ) -> None:
        self._timeout = timeout
        self._hard_deadline = hard_deadline
        self._is_active = is_active
        self.restart()

    def restart(self) -> None:
        """Restart the timeout, for a new stage or after waiting for a local resource."""
        self.expires_at = min(time.monotonic() + self._timeout, self._hard_deadline)

    @property
    def remaining(self) -> float:
        return self.expires_at - time.monotonic() if self._is_active() else 0

    def check(self) -> None:
        """Raise DeadlineExceededError if the deadline has passed or the call is cancelled."""
        if self.remaining <= 0:
            raise DeadlineExceededError

    def wait_for(self, try_acquire: Callable[[float], bool]) -> None:
        """Call `try_acquire` with a timeout in seconds until it returns True.

        The wait counts against the hard deadline only.
        """
        while not try_acquire(POLL_INTERVAL_SECONDS):
            self.restart()
            self.check()
        self.restart()

    @contextmanager
    def acquire_lock(self, lock: threading.Lock) -> Iterator[None]:
        self.wait_for(lambda timeout: lock.acquire(timeout=timeout))
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Make this the deadline that `get_current_deadline` returns."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current = ContextVar("deadline", default=Deadline(float("inf")))  # noqa: B039 (never mutated)
get_current_deadline = _current.get
