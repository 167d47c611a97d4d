"""Retry an operation until a timeout."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

_INITIAL_DELAY_SECONDS = 0.0005
_MAX_DELAY_SECONDS = 0.004
_BACKOFF_FACTOR = 1.5


def retry_until_timeout(operation: Callable[[], T], timeout: float, retry_on: type[Exception]) -> T:
    """Call `operation` until it stops raising `retry_on`, or for `timeout` seconds."""
    deadline = time.monotonic() + timeout
    delay = _INITIAL_DELAY_SECONDS
    while time.monotonic() < deadline:
        with suppress(retry_on):
            return operation()
        time.sleep(delay)
        delay = min(delay * _BACKOFF_FACTOR, _MAX_DELAY_SECONDS)
    return operation()
