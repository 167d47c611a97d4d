"""Search results after validation and after ranking."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ..urls.site_filters import NormalizedUrl
from .provider_types import Result


class SanitizedText(NamedTuple):
    text: str = ""
    warnings: tuple[str, ...] = ()  # flags for removed text, which later scans cannot see
    is_modified: bool = False  # sanitizing changed more than the line breaks


class ProviderResults(NamedTuple):
    """One provider's validated and sanitized results."""

    provider: str
    index_name: str  # the search index that the provider queries
    weight: float
    results: Sequence[Result]
    applied_filters: Collection[str] = ()  # the filters that the provider applied exactly
    generated_answer: SanitizedText = SanitizedText()
    notes: Sequence[str] = ()

    @property
    def size(self) -> int:
        """The estimated memory use in bytes."""
        return estimate_memory_size(self.results) + sys.getsizeof(self.generated_answer.text)


class RankedResult(NamedTuple):
    """A merged result as displayed and cached, without the per-provider results."""

    result: Result
    url: NormalizedUrl
    providers: list[str]
    confidence: int
    key: tuple[str, ...]  # equal for results that are the same page, paper or image


def estimate_memory_size(results: Iterable[Result]) -> int:
    """Return the approximate memory use of `results` in bytes."""
    values = (value for result in results for value in (*result, *result.aliases) if value)
    return 1000 + sum(sys.getsizeof(value) + 300 for value in values)
