"""A pool of idle connections, so that consecutive requests share one handshake."""

from __future__ import annotations

import socket
import ssl
import threading
import time
from collections.abc import Hashable

MAX_IDLE_CONNECTIONS = 64
IDLE_TIMEOUT_SECONDS = 50.0  # most servers close an idle connection after 60 s

_idle_connections: list[tuple[Hashable, socket.socket, float]] = []
_lock = threading.Lock()


def acquire_connection(destination: Hashable) -> socket.socket | None:
    """Remove and return the most recently used open connection to `destination`, or None."""
    while True:
        with _lock:
            newest_first = reversed(range(len(_idle_connections)))
            index = next(
                (index for index in newest_first if _idle_connections[index][0] == destination),
                None,
            )
            if index is None:
                return None
            _, sock, expires_at = _idle_connections.pop(index)
        if 0 < expires_at - time.time() <= IDLE_TIMEOUT_SECONDS and _is_reusable(sock):
            return sock
        sock.close()


def release_connection(destination: Hashable, sock: socket.socket) -> None:
    """Add `sock` to the pool, and close expired and excess connections."""
    now = time.time()  # the wall clock advances during system suspend
    with _lock:
        _idle_connections.append((destination, sock, now + IDLE_TIMEOUT_SECONDS))
        while len(_idle_connections) > MAX_IDLE_CONNECTIONS or _idle_connections[0][2] < now:
            _idle_connections.pop(0)[1].close()


def close_connections(destination: Hashable) -> None:
    """Close every idle connection to `destination`."""
    while sock := acquire_connection(destination):
        sock.close()


def _is_reusable(sock: socket.socket) -> bool:
    """Return True if `sock` is not readable. A readable idle socket is closed or out of sync."""
    try:
        sock.setblocking(False)
        sock.recv(1)
    except (BlockingIOError, ssl.SSLWantReadError):
        return True
    except OSError:
        pass
    return False
