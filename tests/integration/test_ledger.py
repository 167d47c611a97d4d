"""The ledger: exact under load, safe under damage, and right as a state machine."""

import calendar
import json
import os
import shutil
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from providers._lib.util.dates import get_billing_month
from tests.support import ROOT
from tests.support.clients import run_cli
from tests.support.environment import wait_until

JANUARY = calendar.timegm((2027, 1, 15, 0, 0, 0))


def under_load(env, processes, searches):
    hosts = [env.start_stdio_server() for _ in range(processes)]
    with ThreadPoolExecutor(32) as pool:
        return list(
            pool.map(lambda n: hosts[n % processes].search(f"query {n}").ok, range(searches))
        )


@pytest.mark.parametrize("processes", [4, 8])
def test_four_hundred_searches_count_four_hundred(env, processes):
    server = env.add_fake_provider("doubao")
    assert all(under_load(env, processes, 400))
    assert env.get_account("doubao")["count"] == len(server.requests) == 400


def test_a_cap_is_exact_under_load(env):
    first, second = (
        env.add_fake_provider("doubao", monthlyLimit=50),
        env.add_fake_provider("deepseek"),
    )
    env.update_config(hedge=False)
    assert all(under_load(env, 4, 400))
    assert (len(first.requests), len(second.requests)) == (50, 350)


def test_the_budget_is_exact_under_load_and_free_sources_carry_on(env):
    paid = [
        env.add_fake_provider("bocha", priority=1, monthlyLimit=10),
        env.add_fake_provider("serper", priority=2),
    ]
    env.add_fake_provider("searxng", priority=3)
    env.update_config(monthlyBudgetUsd=0.075, hedge=False)
    assert all(under_load(env, 4, 120))
    spent = len(paid[0].requests) * 0.005 + len(paid[1].requests) * 0.001
    assert spent == pytest.approx(0.075) == env.create_client().get_health()["spendUsd"]


def write_state(env, state):
    env.state_path.write_text(json.dumps(state))


def node_ledger(count, month=None):
    month = month or time.strftime("%Y-%m", time.gmtime(time.time() + 8 * 3600))
    return {
        "doubao": {
            "month": month,
            "count": count,
            "circuitOpen": True,
            "openReason": "400",
            "openedAt": None,
        }
    }


def test_the_node_ledger_carries_over_and_the_allowance_is_the_default_cap(env):
    env.add_fake_provider("doubao"), env.add_fake_provider("deepseek")
    write_state(env, node_ledger(499))
    assert env.create_client().search().route == [("doubao", "ok")]
    reply = env.create_client().search()
    assert (
        reply.route == [("deepseek", "ok")] and "default cap" in reply.text and "null" in reply.text
    )
    env.configure_provider("doubao", monthlyLimit=None, priceUsd=0.5)
    assert env.create_client().search().route == [("doubao", "ok")]
    assert (env.get_account("doubao")["count"], env.get_account("doubao")["spend"]) == (501, 0.5)


def test_an_old_month_does_not_carry_over(env):
    env.add_fake_provider("doubao")
    write_state(env, node_ledger(500, "2020-01"))
    assert env.create_client().search().ok and env.get_account("doubao")["count"] == 1


def test_format_one_opens_whole(env, advance_clock):
    advance_clock(JANUARY - time.time())
    env.add_fake_provider("doubao")
    key = {
        "count": 7,
        "state": "bad-key",
        "rest": [0, 0],
        "resets": 0,
        "repeats": 1,
        "error": "bad-key: HTTP 401",
    }
    entry = {
        "month": "2027-01",
        "ends": 1801411200,
        "count": 7,
        "units": 7,
        "keys": {"other": key},
        "later": 1,
    }
    write_state(
        env,
        {"version": 1, "accounts": {"doubao": entry, "retired": {"month": "2026-12", "count": 3}}},
    )
    assert env.create_client().search().ok
    assert env.get_account("doubao")["count"] == 8 and env.get_account("retired")["count"] == 3
    assert (
        env.get_account("doubao")["keys"]["other"] == key
        and env.get_account("doubao")["later"] == 1
    )


def summarize_listed_providers(health):
    return {
        name: (row["state"], row["used"], row["spendUsd"])
        for name, row in health["providers"].items()
        if row["listed"]
    }


def test_the_files_of_the_first_release_open_whole(env, advance_clock):
    """They were written by commit df7600c."""
    shutil.copytree(ROOT / "tests/fixtures/format-1", env.home)
    before = json.loads(env.state_path.read_bytes())["accounts"]
    advance_clock(before["serper"]["breaker"][0] + 1 - time.time())
    health = env.create_client().get_health()
    assert summarize_listed_providers(health) == {
        "doubao": ("limit-reached", 6, 0),
        "tavily": ("ready", 4, 0),
        "linkup": ("ready", 5, 0),
        "bocha": ("ready", 3, 0.015),
        "serper": ("resting", 0, 0),
        "exa": ("ready", 2, 0),
    }
    assert [key["state"] for key in health["providers"]["tavily"]["keys"]] == [
        "ready",
        "bad-key",
        "quota",
    ]
    assert health["spendUsd"] == 0.015 and not health["notices"]
    env.config = json.loads(env.config_path.read_bytes())
    env.add_fake_provider("linkup")
    assert env.create_client().search(providers="linkup").ok
    after = json.loads(env.state_path.read_bytes())["accounts"]
    assert (after.pop("linkup")["spend"], before.pop("linkup")["spend"]) == (
        0.005,
        0,
    ) and after == before


def test_files_of_commit_9141410_open_whole(env, advance_clock):
    shutil.copytree(ROOT / "tests/fixtures/format-1-9141410", env.home)
    before = json.loads(env.state_path.read_bytes())["accounts"]
    advance_clock(before["serper"]["breaker"][0] + 5 - time.time())
    health = env.create_client().get_health()
    assert summarize_listed_providers(health) == {
        "serper": ("resting", 0, 0),
        "doubao": ("limit-reached", 2, 0),
        "tavily": ("ready", 5, 0),
        "jina": ("rate-limited", 0, 0),
        "bocha": ("ready", 2, 0.01),
    }
    assert health["clients"]["team"] == {"used": 1, "limit": 5, "problem": None}
    assert health["notices"] == []


def capped_at_three(env):
    server = env.add_fake_provider("doubao", monthlyLimit=3)
    env.add_fake_provider("searxng")
    assert all(run_cli("search", "tides").returncode == 0 for _ in range(3))
    return server


@pytest.mark.parametrize("left", [None, b"{}", b'{"version": 1, "accounts": {}}'])
def test_a_missing_or_emptied_ledger_is_restored_from_its_copy(env, left):
    server = capped_at_three(env)
    env.state_path.write_bytes(left) if left else env.state_path.unlink()
    assert env.create_client().search().route == [("searxng", "ok")] and len(server.requests) == 3
    assert "restored from a backup" in env.create_client().call_tool("search_status").text


@pytest.mark.parametrize("left", [b"", bytes(400)])
def test_a_synced_copy_outlasts_a_power_cut(env, left):
    env.add_fake_provider("doubao")
    host, synced = env.start_stdio_server(), env.home / "state.json.synced"
    assert all(host.search().ok for _ in range(3))
    wait_until(
        lambda: (
            synced.exists() and json.loads(synced.read_bytes())["accounts"]["doubao"]["count"] == 3
        )
    )
    host.process.kill()
    for name in ("state.json", "state.json.bak"):
        (env.home / name).write_bytes(left)
    assert env.create_client().search().ok and env.get_account("doubao")["count"] == 4


@pytest.mark.parametrize("remedy", ["reset", "new month"])
def test_with_no_good_copy_metered_calls_wait(env, advance_clock, remedy):
    capped_at_three(env)
    for path in env.home.glob("state.json*"):
        path.write_bytes(bytes(99))
    env.create_client().call_tool("search_status", reset=True)
    reply = env.create_client().search()
    assert reply.route == [("searxng", "ok")] and "reset --usage" in reply.text
    run_cli("reset", "--usage") if remedy == "reset" else advance_clock(32 * 86400)
    assert env.create_client().search().route == [("doubao", "ok")]


def test_the_tool_cannot_lift_a_cap_but_the_command_can(env):
    env.add_fake_provider("doubao", monthlyLimit=1)
    env.create_client().search()
    env.create_client().call_tool("search_status", reset=True, usage=True)
    assert not env.create_client().search().ok
    assert run_cli("reset", "doubao", "--usage").returncode == 0 and env.create_client().search().ok


@pytest.mark.parametrize(
    "damage",
    [
        b"",
        b'{"version": 1, "acc',
        b"[]",
        b"\xff" * 9,
        b'{"version":1,"accounts":{"doubao":{"count":"x"}}}',
    ],
)
def test_a_damaged_ledger_is_set_aside_for_the_last_good_copy(env, damage):
    env.add_fake_provider("doubao")
    for _ in range(3):
        env.create_client().search()
    env.state_path.write_bytes(damage)
    assert env.create_client().search().ok and env.get_account("doubao")["count"] == 4
    assert (env.home / "state.json.damaged").read_bytes() == damage
    assert "moved to" in env.create_client().call_tool("search_status").text


def test_a_newer_ledger_is_left_alone(env):
    metered, _ = env.add_fake_provider("doubao"), env.add_fake_provider("searxng")
    write_state(env, {"version": 99})
    reply = env.create_client().search()
    assert reply.ok and "newer polysearch" in reply.text and not metered.requests
    assert json.loads(env.state_path.read_bytes()) == {"version": 99}


def failing_replace(monkeypatch, times):
    real, failures = os.replace, iter(range(times))

    def replace(source, target):
        if next(failures, None) is not None:
            raise PermissionError(13, "Access is denied")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)
    return real


def test_a_briefly_held_file_loses_nothing(env, monkeypatch):
    env.add_fake_provider("doubao")
    failing_replace(monkeypatch, 20)
    assert env.create_client().search().ok and env.get_account("doubao")["count"] == 1


def test_an_unwritable_ledger_stops_metered_calls_only(env, monkeypatch):
    metered, _ = env.add_fake_provider("doubao"), env.add_fake_provider("searxng")
    real, app = failing_replace(monkeypatch, 10**9), env.create_client()
    reply = app.search()
    assert (
        reply.route == [("searxng", "ok")]
        and "cannot be saved" in reply.text
        and not metered.requests
    )
    assert not list(env.home.glob("*.tmp"))
    monkeypatch.setattr(os, "replace", real)
    assert app.search().route == [("doubao", "ok")] and env.get_account("searxng")["count"] == 1


def test_the_windows_lock_branch(env, monkeypatch):
    env.add_fake_provider("doubao")
    ledger, calls = env.create_client().home.ledger, []

    def locking(descriptor, mode, size):
        calls.append(mode)
        if len(calls) < 3:
            raise PermissionError(13, "locked")

    monkeypatch.setitem(
        sys.modules,
        "msvcrt",
        types.SimpleNamespace(locking=locking, LK_NBLCK="lock", LK_UNLCK="unlock"),
    )
    monkeypatch.setattr(sys, "platform", "win32")
    with ledger.transaction(time.monotonic() + 10, is_durable=True):
        pass
    assert calls[:3] == ["lock"] * 3 and "unlock" in calls


@pytest.mark.parametrize(
    ("name", "status", "count"), [("doubao", 500, 2), ("deepseek", 500, 0), ("doubao", 429, 0)]
)
def test_only_calls_that_surely_cost_nothing_are_refunded(env, name, status, count):
    env.add_fake_provider(name, lambda request: (status, {}))
    env.create_client().search()
    assert env.get_account(name)["count"] == count


def test_a_call_that_never_connected_is_refunded(env):
    env.add_fake_provider("doubao").close()
    assert not env.create_client().search().ok and env.get_account("doubao")["count"] == 0


@pytest.mark.parametrize(("utc_offset", "month"), [(0, "2027-01"), (8, "2027-02")])
def test_each_provider_has_its_own_month(utc_offset, month):
    found, ends = get_billing_month(calendar.timegm((2027, 1, 31, 17, 0, 0)), utc_offset)
    assert found == month and time.gmtime(ends + utc_offset * 3600)[2:6] == (1, 0, 0, 0)
