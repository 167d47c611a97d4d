"""Resolve, connect and read under one deadline.

A socket's own timeout is insufficient, because it restarts whenever data arrives.
"""

from __future__ import annotations

import io
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from queue import SimpleQueue
from typing import Any

from ..util.concurrency import receive_item, submit_task

Endpoint = tuple[socket.AddressFamily, tuple[Any, ...]]

_FALLBACK_DELAY_SECONDS = 1.5  # a broken IPv6 route must leave time for IPv4


def get_remaining_time(deadline: float) -> float:
    """Return the seconds until `deadline`. Raises TimeoutError if it has passed."""
    remaining = deadline - time.monotonic()
    if remaining <= 0:
        raise TimeoutError("timed out")
    return remaining


def resolve(host: str, port: int, deadline: float) -> list[Endpoint]:
    """Resolve `host` on a worker thread, because `getaddrinfo` has no timeout."""
    with suppress(OSError):
        socket.inet_pton(socket.AF_INET, host)
        return [(socket.AF_INET, (host, port))]  # `host` is an IPv4 literal
    results: SimpleQueue[list[Endpoint] | OSError] = SimpleQueue()

    def run_lookup() -> None:
        try:
            address_infos = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            results.put(
                [(family, socket_address) for family, _, _, _, socket_address in address_infos]
            )
        except OSError as error:
            results.put(error)

    submit_task(run_lookup)
    result = receive_item(results, get_remaining_time(deadline))
    if result is None:
        raise TimeoutError("timed out")
    if isinstance(result, OSError):
        raise result
    return result


def connect(endpoints: Sequence[Endpoint], deadline: float) -> socket.socket:
    """Connect to the first reachable endpoint, alternating between address families."""
    preferred = [endpoint for endpoint in endpoints if endpoint[0] == endpoints[0][0]]
    fallbacks = [endpoint for endpoint in endpoints if endpoint not in preferred]
    interleaved = (endpoint for pair in zip_longest(preferred, fallbacks) for endpoint in pair)
    *earlier, last = filter(None, interleaved)
    for endpoint in earlier:
        with suppress(OSError):
            return _connect_endpoint(
                endpoint, min(get_remaining_time(deadline), _FALLBACK_DELAY_SECONDS)
            )
    return _connect_endpoint(last, get_remaining_time(deadline))


def _connect_endpoint(endpoint: Endpoint, timeout: float) -> socket.socket:
    sock = socket.socket(endpoint[0], socket.SOCK_STREAM)
    try:
        sock.settimeout(timeout)
        sock.connect(endpoint[1])
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except BaseException:
        sock.close()
        raise
    return sock


class DeadlineSocket(io.RawIOBase):
    """A socket wrapper whose reads and writes all time out at `deadline`.

    Closing the wrapper leaves the socket open.
    """

    def __init__(self, sock: socket.socket, deadline: float) -> None:
        self.sock = sock
        self.deadline = deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.sock.settimeout(get_remaining_time(self.deadline))
        return self.sock.recv_into(buffer)

    def sendall(self, data: bytes) -> None:
        self.sock.settimeout(get_remaining_time(self.deadline))
        self.sock.sendall(data)

    def makefile(self, mode: str = "rb") -> io.BufferedReader[Any]:
        return io.BufferedReader(self, 65536)

    def close(self) -> None:
        """Do nothing: `http.client` closes its socket while the body is still being read."""

    def read_exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            chunk = self.read(size - len(data))
            if not chunk:
                raise ConnectionResetError(f"connection closed after {len(data)} of {size} bytes")
            data += chunk
        return data
