from pathlib import Path

import pytest

from tests.support.chaos.runner import KINDS, ChaosRunner


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs /proc")
def test_nothing_is_lost_under_faults(env, monkeypatch):
    tally = ChaosRunner(env, monkeypatch.setenv, seed=1, calls=400).run()
    assert {*KINDS, "capped", "kill", "lose_ledger", "hanging pages"} <= set(tally)
    assert tally["billed"] and tally["caps reached"]
