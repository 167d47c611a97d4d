"""Detects that a page's text changed between two reads, which invalidates earlier offsets."""

import time
from collections.abc import Hashable
from typing import NamedTuple

from ..util.cache import Cache

MAX_TRACKED_PAGES = 4000


class _Revision(NamedTuple):
    length: int
    text_hash: int
    changed_at: float  # Unix time of the last detected change; 0 if there was none


class RevisionTracker:
    """Stores a hash of each page's latest text, and outlives the page's cache entry."""

    def __init__(self, max_age: float) -> None:
        self._max_age = max_age
        self._revisions = Cache(MAX_TRACKED_PAGES)

    def record_text(self, key: Hashable, text: str) -> bool:
        """Record `text` for `key`, and return True if the page changed within `max_age` seconds.

        Appended text is no change, because it moves no offset.
        """
        previous: _Revision | None = self._revisions.get(hash(key), self._max_age)
        changed_at = previous.changed_at if previous else 0
        if previous and hash(text[: previous.length]) != previous.text_hash:
            changed_at = time.time()
        self._revisions.put(hash(key), _Revision(len(text), hash(text), changed_at), 0)
        return time.time() - changed_at < self._max_age
