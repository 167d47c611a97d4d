"""Loaded by every Python child of a test, through PYTHONPATH."""

import network_guard

network_guard.install()
