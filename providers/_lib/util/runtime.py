"""Process-wide constants and interpreter tuning."""

from __future__ import annotations

from contextlib import suppress
from functools import cache

# A page's tree is usually freed before this many allocations, so the collector seldom scans one.
GC_THRESHOLD = 20_000
# After each system call, a ledger write waits this long for the GIL. The default is 5 ms.
THREAD_SWITCH_SECONDS = 0.00005
BUNDLE_INDEX_NAME = "MODULES"  # the module index of the bundle, whose directories cannot be listed

# Parameters of glibc's mallopt().
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
# Blocks under this size, such as a typical page's text, are reused. Mapping them again would add
# 5% to the time of a fetch.
_MALLOC_THRESHOLD_BYTES = 3_000_000


@cache
def tune_malloc() -> None:
    """Make glibc return large freed blocks to the OS. Has no effect with other allocators.

    By default glibc retains them in per-thread arenas, which triples peak memory on large pages.
    """
    with suppress(ImportError, OSError, AttributeError, TypeError):
        import ctypes

        for parameter in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(parameter, _MALLOC_THRESHOLD_BYTES)
