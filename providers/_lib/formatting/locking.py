"""Decides which formatting work may hold the global `compute_lock`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from ..models.responses import SearchResponse
from ..util.concurrency import compute_lock

MAX_LOCKED_CHARS = 100_000  # of result text; this much takes tens of milliseconds at most


def get_formatting_lock(batch: Sequence[SearchResponse]) -> AbstractContextManager[object]:
    """Return `compute_lock` if formatting `batch` is short and bounded, or else a no-op context.

    Serializing short steps improves throughput, but every other search waits for the lock.
    """
    if any(response.query.need_content for response in batch):
        return nullcontext()
    hits = [hit for response in batch if response.results for hit in response.results.hits]
    char_count = sum(len(hit.result.text or hit.result.content) for hit in hits)
    return compute_lock if char_count <= MAX_LOCKED_CHARS else nullcontext()
