"""Keeps a process on loopback, and stands in for DNS, the clock and a failing disk.

TEST_DNS    "name=address,...". No other name resolves, and no resolver is asked. A connection
            to one of these addresses goes to loopback instead, so tests can have "public" sites.
TEST_CLOCK  a file holding the seconds to add to time.time()
TEST_DISK   a file; while it exists, replacing state.json fails
TEST_BREACH a file that any other connection is reported to, after being refused
"""

import _socket  # not `socket`, whose import would weigh on start-up measurements
import os
import sys
import time

_connect, _getaddrinfo, _time, _replace = (
    _socket.socket.connect,
    _socket.getaddrinfo,
    time.time,
    os.replace,
)


def _names():
    return dict(pair.split("=") for pair in os.environ.get("TEST_DNS", "").split(",") if pair)


def _is_loopback(host):
    return host in ("localhost", "::1") or (
        host.startswith("127.") and host.replace(".", "").isdigit()
    )


def getaddrinfo(host, port, *args, **options):
    if host is None or _is_loopback(host):
        return _getaddrinfo(host, port, *args, **options)
    address = _names().get(host)
    if address == "hang":
        time.sleep(60)
    if not address:
        raise _socket.gaierror(_socket.EAI_NONAME, "Name or service not known")
    return [(_socket.AF_INET, _socket.SOCK_STREAM, 6, "", (address, port))]


def connect(sock, address):
    if isinstance(address, tuple) and not _is_loopback(address[0]):
        if address[0] not in _names().values():
            with open(os.environ.get("TEST_BREACH", os.devnull), "a") as log:
                print(address, file=log)
            raise PermissionError(f"tests stay on loopback, not {address[0]}")
        address = ("127.0.0.1", address[1])
    return _connect(sock, address)


def shifted_time():
    with open(os.environ["TEST_CLOCK"]) as file:
        return _time() + float(file.read())


def replace(source, target, **options):
    if str(target).endswith("state.json") and os.path.exists(os.environ["TEST_DISK"]):
        raise OSError(28, "No space left on device")
    return _replace(source, target, **options)


def install():
    _socket.getaddrinfo = getaddrinfo
    if "socket" in sys.modules:
        sys.modules["socket"].socket.connect = connect
    else:
        _socket.socket = type("socket", (_socket.socket,), {"connect": connect, "__slots__": ()})
    if os.environ.get("TEST_CLOCK"):
        time.time = shifted_time
    if os.environ.get("TEST_DISK"):
        os.replace = replace
