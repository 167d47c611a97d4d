"""A period in Unix time, such as a cooldown."""

from __future__ import annotations

from typing import NamedTuple

CLOCK_TOLERANCE = 1.0  # seconds by which another process's clock reading may be ahead


class Interval(NamedTuple):
    """The start is stored too, so that setting the clock back ends the interval."""

    start: float = 0
    end: float = 0

    @classmethod
    def from_duration(cls, now: float, duration: float) -> Interval:
        return cls(round(now, 3), round(now + duration, 3))

    def get_remaining(self, now: float) -> float:
        return self.end - now if self.start - CLOCK_TOLERANCE <= now < self.end else 0
