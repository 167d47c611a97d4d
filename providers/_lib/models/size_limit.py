"""Response size limits, in characters, bytes and lines."""

from __future__ import annotations

from typing import NamedTuple


class SizeLimit(NamedTuple):
    chars: int
    bytes: int


# Hosts truncate longer responses or save them to a file. The default fits every measured host.
DEFAULT_SIZE_LIMIT = SizeLimit(7_900, 10_900)
MAX_SIZE_LIMIT = SizeLimit(39_000, 39_000)
MAX_LINES = 1_900


def get_size_limit(max_chars: int) -> SizeLimit:
    """Return the limit for the `maxChars` argument, where 0 selects the default."""
    if not max_chars:
        return DEFAULT_SIZE_LIMIT
    return SizeLimit(min(max_chars, MAX_SIZE_LIMIT.chars), MAX_SIZE_LIMIT.bytes)


def subtract_text(limit: SizeLimit, text: str) -> SizeLimit:
    return SizeLimit(limit.chars - len(text), limit.bytes - len(text.encode()))


def divide_limit(limit: SizeLimit, divisor: int) -> SizeLimit:
    return SizeLimit(limit.chars // divisor, limit.bytes // divisor)


def truncate_to_limit(text: str, limit: SizeLimit) -> str:
    return text[: max(0, limit.chars)].encode()[: max(0, limit.bytes)].decode(errors="ignore")


def limit_lines(text: str) -> str:
    return "\n".join(text.split("\n", MAX_LINES)[:MAX_LINES])
