"""Shares page indexes between calls, within a memory limit and an idle timeout."""

from __future__ import annotations

import sys
import threading
import time
from typing import NamedTuple
from weakref import WeakValueDictionary

from .page_index import PageIndex

MAX_CACHE_BYTES = 32_000_000
IDLE_TIMEOUT_SECONDS = 60.0
_MIN_CACHED_CHARS = 20_000  # a shorter page is indexed in a few milliseconds
_TEXT_COPIES = 3  # the Markdown, the blocks' text and its folded form
_BYTES_PER_LINE = 400  # object overhead, if every non-blank line is a block


class _Entry(NamedTuple):
    page_index: PageIndex
    byte_count: int
    used_at: float  # a time.monotonic() value


class IndexCache:
    """An LRU cache of indexes, keyed by the page's text.

    An index that was evicted, or that alone exceeds `max_bytes`, is still shared for as long as
    any call uses it.
    """

    def __init__(
        self, max_bytes: int = MAX_CACHE_BYTES, idle_timeout: float = IDLE_TIMEOUT_SECONDS
    ) -> None:
        self._max_bytes = max_bytes
        self._idle_timeout = idle_timeout
        self._lock = threading.Lock()
        self._entries: dict[str, _Entry] = {}  # least recently used first
        self._live_indexes: WeakValueDictionary[str, PageIndex] = WeakValueDictionary()
        self._is_expiry_scheduled = False

    def get_index(self, markdown: str) -> PageIndex:
        """Return the index of `markdown`. A new index is built by its first query, not here."""
        if len(markdown) < _MIN_CACHED_CHARS:
            return PageIndex(markdown)
        byte_count = _estimate_index_bytes(markdown)
        with self._lock:
            page_index = self._live_indexes.setdefault(markdown, PageIndex(markdown))
            if byte_count > self._max_bytes:
                return page_index
            key = page_index.document.markdown  # not `markdown`, which may be an equal copy
            self._entries.pop(key, None)
            self._entries[key] = _Entry(page_index, byte_count, time.monotonic())
            total_bytes = sum(entry.byte_count for entry in self._entries.values())
            while total_bytes > self._max_bytes:
                total_bytes -= self._entries.pop(next(iter(self._entries))).byte_count
            self._schedule_expiry()
        return page_index

    def _schedule_expiry(self) -> None:
        """Start a timer for the oldest entry, so that an idle server frees its memory too."""
        if self._is_expiry_scheduled or not self._entries:
            return
        expires_at = next(iter(self._entries.values())).used_at + self._idle_timeout
        timer = threading.Timer(expires_at - time.monotonic(), self._remove_idle_entries)
        timer.daemon = True
        try:
            timer.start()
        except RuntimeError:  # no thread is available, so the entries would never expire
            self._entries.clear()
        else:
            self._is_expiry_scheduled = True

    def _remove_idle_entries(self) -> None:
        with self._lock:
            cutoff = time.monotonic() - self._idle_timeout
            self._entries = {
                key: entry for key, entry in self._entries.items() if entry.used_at > cutoff
            }
            self._is_expiry_scheduled = False
            self._schedule_expiry()


def _estimate_index_bytes(markdown: str) -> int:
    line_count = markdown.count("\n") - markdown.count("\n\n")
    return _TEXT_COPIES * sys.getsizeof(markdown) + _BYTES_PER_LINE * line_count


shared_indexes = IndexCache()
