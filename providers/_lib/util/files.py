"""Read and write private files on Unix and Windows."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Protocol


def read_file(path: str, limit: int = -1) -> bytes | None:
    """Return up to `limit` bytes of the file at `path`, or None if it does not exist."""
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except (FileNotFoundError, NotADirectoryError):
        return None


def get_modified_time(path: str) -> int:
    """Return the modification time of `path` in nanoseconds, or 0 if it is unavailable."""
    try:
        return os.stat(path).st_mtime_ns
    except (OSError, ValueError):
        return 0


def write_private_file(path: str, data: bytes, extra_flags: int = os.O_TRUNC) -> None:
    """Write `data` to `path`. A new file is created with mode 0600, not restricted afterwards."""
    flags = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0) | extra_flags
    descriptor = os.open(path, flags, 0o600)
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    finally:
        os.close(descriptor)


def overwrite_file(path: str, data: bytes) -> None:
    """Overwrite `path` in place, padding `data` with spaces to the previous size.

    This avoids truncation, which forces a disk flush. The write is not atomic.
    """
    with suppress(FileNotFoundError):
        data = data.ljust(os.path.getsize(path))
    write_private_file(path, data, extra_flags=0)


def sync_to_disk(path: str) -> None:
    """Flush the file or directory at `path` to disk."""
    is_directory = os.path.isdir(path)
    if not (is_directory and os.name == "nt"):  # Windows cannot open a directory
        descriptor = os.open(path, os.O_RDONLY if is_directory else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def find_broken_symlink(path: str) -> str:
    """Return the component of `path` that is a broken symlink, or ""."""
    while not os.path.lexists(path) and os.path.dirname(path) != path:
        path = os.path.dirname(path)
    return path if os.path.islink(path) and not os.path.exists(path) else ""


class ReplaceFile(Protocol):
    """The atomic write that polysearch.py provides."""

    def __call__(self, path: str, data: bytes, /, *, synced: bool = True) -> None: ...


# The inter-process lock that polysearch.py provides. It takes a path and a timeout in seconds.
LockFile = Callable[[str, float], AbstractContextManager[None]]
