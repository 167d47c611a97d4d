"""The fixture that keeps tests on loopback and away from the real home."""

import os
import sys
from pathlib import Path

import network_guard
import pytest

from tests.support.clients import run_cli


def test_an_outside_address_is_refused_before_any_connection(monkeypatch):
    monkeypatch.delenv("TEST_BREACH")
    with pytest.raises(PermissionError):
        network_guard.connect(
            None, ("203.0.113.1", 80)
        )  # no socket is given, so none could connect


def test_children_are_fenced_and_homes_are_scratch(tmp_path):
    shown = (
        "import socket, _socket; print(socket.socket.connect.__module__, "
        "_socket.getaddrinfo.__module__)"
    )
    assert run_cli(command=(sys.executable, "-c", shown)).stdout.split() == [
        "network_guard",
        "network_guard",
    ]
    assert Path.home() == tmp_path == Path(os.environ["POLYSEARCH_HOME"]).parent
