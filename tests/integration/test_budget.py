"""Money is spent only with consent, within every cap, once for a thin or slow search, and never in
silence.
"""

import json
import random
import re
import threading
import time
from collections import Counter

import pytest

import polysearch
from providers._lib.routing import executor, worker
from tests.support import fake_server, services
from tests.support.clients import run_cli
from tests.support.environment import wait_until
from tests.support.services import KEY, make_hits

CLASSES = polysearch.load_classes("")[0]
PAY_PER_CALL = {"bocha": 0.005, "serper": 0.001, "linkup": 0.005, "parallel": 0.001, "jina": 0.0005}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(executor, "MAX_HEDGE_DELAY", 0.06)
    monkeypatch.setattr(worker, "RETRY_DELAY", 0)


def behaving(kind, name, request):
    if kind == "slow":
        time.sleep(0.15)
    found = make_hits({"thin": 1, "empty": 0}.get(kind, 5))
    return (500, {}) if kind == "failing" else services.make_handler(name, found)(request)


def stated_cost(reply):
    return float(next(iter(re.findall(r"\$([\d.]+)", reply.text)), 0))


def test_a_day_with_every_vendors_variable_and_no_config_is_free(
    env, fake_vendor_server, monkeypatch, advance_clock, impatient
):
    for name in (
        "DEEPSEEK_API_KEY",
        "XAI_API_KEY",
        *(facts.key_env for facts in CLASSES.values() if facts.key_env),
    ):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setattr(CLASSES["brave"], "allowance", 9)  # so that one runs out today
    rng, app = random.Random(0), env.create_client()
    for number in range(120):
        kind = rng.choice(["thin", "empty", "failing"] * 4 + ["slow"])
        fake_vendor_server.override = lambda name, request, kind=kind: behaving(kind, name, request)
        assert "$" not in app.search(f"tide tables {number}", count=rng.choice([10, 50])).text
        advance_clock(720)
    keyed = Counter(seen.vendor for seen in fake_vendor_server.requests if seen.key)
    assert set(keyed) == {"brave", "exa", "tavily", "tinyfish", "querit", "firecrawl", "keenable"}
    assert app.get_health()["spendUsd"] == 0 and app.get_health()["providers"]["brave"]["used"] <= 9
    assert any(seen.vendor == "parallel" for seen in fake_vendor_server.requests)


@pytest.mark.parametrize("name", PAY_PER_CALL)
def test_a_key_that_was_only_found_waits_for_consent_and_status_says_how(
    env, fake_vendor_server, monkeypatch, name
):
    monkeypatch.setenv(CLASSES[name].key_env, KEY)
    env.create_client().search(providers=name)
    assert not any(seen.key for seen in fake_vendor_server.requests)
    assert f"polysearch key {name}" in env.create_client().call_tool("search_status").text
    assert run_cli("key", name, input=KEY).returncode == 0
    assert stated_cost(env.create_client().search(providers=name)) == PAY_PER_CALL[name]


def test_the_keyless_mode_carries_on_when_a_found_key_has_no_free_use_left(
    env, fake_vendor_server, monkeypatch
):
    monkeypatch.setenv("TAVILY_API_KEY", KEY)
    monkeypatch.setattr(CLASSES["tavily"], "allowance", 1)
    assert all(env.create_client().search(providers="tavily").ok for _ in range(2))
    assert [seen.key for seen in fake_vendor_server.requests] == [KEY, ""]


@pytest.mark.parametrize("name", ["linkup", "parallel"])
def test_a_conditional_allowance_counts_only_once_it_is_set(env, name):
    (
        env.add_fake_provider(name),
        env.add_fake_provider("searxng"),
        env.update_config(monthlyBudgetUsd=0),
    )
    assert (
        env.create_client().search().route == [("searxng", "ok")]
        and not env.create_client().search(providers=name).ok
    )
    env.configure_provider(name, allowance=1)
    assert [env.create_client().search().route[0][0] for _ in range(2)] == [name, "searxng"]


@pytest.mark.parametrize(
    ("entry", "settings", "calls"),
    [
        ({}, {}, 5),
        ({"monthlyLimit": None}, {}, 5),
        ({"monthlyLimit": 7}, {}, 7),
        ({}, {"monthlyBudgetUsd": None}, 9),
        ({"monthlyLimit": 7}, {"monthlyBudgetUsd": 3}, 3),
    ],
)
def test_the_default_budget_binds_those_without_a_cap_of_their_own(env, entry, settings, calls):
    server = env.add_fake_provider("bocha", priceUsd=1, **entry)
    env.add_fake_provider("serper", priceUsd=1, monthlyLimit=9, auto=False)
    assert settings or env.create_client().search(providers="serper").ok
    env.update_config(**settings)
    assert sum(env.create_client().search().ok for _ in range(9)) == len(server.requests) == calls


def test_a_limit_under_the_allowance_still_keeps_dear_calls_free(env):
    def dear(request):
        return {**services.make_handler("exa")(request), "costDollars": {"total": 0.044}}

    server, app = env.add_fake_provider("exa", dear, monthlyLimit=400), env.create_client()
    assert sum(app.search(count=50).ok for _ in range(240)) == len(server.requests) == 2500 // 11
    assert app.get_health()["spendUsd"] == 0


def test_a_thin_answer_and_slow_sellers_buy_one_call(env, impatient):
    env.add_fake_provider("searxng", found=make_hits(1))
    paid = [
        env.add_fake_provider(name, fake_server.with_delay(0.4, services.make_handler(name)))
        for name in ("deepseek", "serper", "bocha")
    ]
    assert stated_cost(env.create_client().search()) == 0.00075 and [
        len(server.requests) for server in paid
    ] == [1, 0, 0]


def test_what_slowness_could_not_buy_is_asked_once_all_else_has_failed(env, impatient):
    env.add_fake_provider("searxng", lambda request: fake_server.hang, timeoutMs=400)
    env.add_fake_provider("deepseek", lambda request: fake_server.hang, timeoutMs=400)
    env.add_fake_provider("serper")
    assert env.create_client().search().route == [
        ("searxng", "slow"),
        ("deepseek", "slow"),
        ("serper", "ok"),
    ]


def test_a_late_good_answer_clears_its_strike(env, impatient):
    released = threading.Semaphore(0)
    env.add_fake_provider(
        "tavily",
        lambda request: released.acquire(timeout=20) and services.make_handler("tavily")(request),
    )
    env.add_fake_provider("deepseek")
    for _ in range(4):
        assert env.create_client().search().route == [("tavily", "slow"), ("deepseek", "ok")]
        released.release()
        wait_until(lambda: env.get_account("tavily")["strikes"] == 0)


def test_an_empty_answer_is_cached(env):
    server, app = env.add_fake_provider("bocha", found=[]), env.create_client()
    env.update_config(cacheSeconds=300)
    assert [stated_cost(app.search()) for _ in range(4)] == [0.005, 0, 0, 0] and len(
        server.requests
    ) == 1


def test_every_entrance_tells_the_cost(env, monkeypatch):
    monkeypatch.setenv("TEST_DNS", "site.org=203.0.113.7")
    env.add_fake_provider("deepseek"), env.configure_provider("direct", enabled=False)
    for words in (["search", "x"], ["fetch", "site.org"], ["probe", "deepseek"]):
        for done in (run_cli(*words), run_cli(*words, "--json")):
            assert "$0.00075" in done.stdout + done.stderr


def random_set_up(rng, env, monkeypatch):
    """Returns the providers that have the user's consent, each with its cap."""
    providers, consented = {}, {}
    for name in ("brave", "tavily", *PAY_PER_CALL):
        way = rng.choice(["none", "found", "found", "variable", "entry", "config"])
        if way in ("found", "entry", "variable"):
            monkeypatch.setenv(
                f"POLYSEARCH_{name.upper()}_KEY" if way == "variable" else CLASSES[name].key_env,
                KEY,
            )
        if way in ("entry", "config"):
            limits = rng.choice(
                [{}, {"monthlyLimit": rng.randint(0, 4)}, {"allowance": 2, "monthlyLimit": None}]
            )
            providers[name] = {
                "priceUsd": rng.choice([0.5, 2]),
                **limits,
                **({"apiKey": KEY} if way == "config" else {}),
            }
        if way not in ("none", "found"):
            consented[name] = providers.get(name, {}).get("monthlyLimit")
    providers.update(
        {name: {"enabled": False} for name in ("bing", "baidu", "sogou", "wikipedia", "exa")}
    )
    env.config = {
        "providers": providers,
        **rng.choice([{}, {}, {"monthlyBudgetUsd": 0}, {"monthlyBudgetUsd": 3}]),
    }
    env.update_config(cacheSeconds=rng.choice([0, 300]), hedge=rng.random() < 0.8)
    return consented


@pytest.mark.parametrize("seed", range(25))
def test_any_set_up_spends_only_as_the_rules_allow(
    env, fake_vendor_server, monkeypatch, advance_clock, impatient, seed
):
    rng = random.Random(seed)
    consented, app, told = random_set_up(rng, env, monkeypatch), env.create_client(), 0
    for _ in range(12):
        advance_clock(7)
        failing = rng.random() < 0.4
        kinds = {
            name: rng.choice(["thin", "empty", "slow", "good", *["failing"] * 5 * failing])
            for name in CLASSES
        }
        fake_vendor_server.override = lambda name, request, kinds=kinds: behaving(
            kinds[name], name, request
        )
        before, reply = app.get_health(), app.search(f"tide tables {rng.randrange(6)}")
        # A booking made as the reply left is withdrawn a moment later.
        ceiling = before["spendUsd"] + stated_cost(reply) + 1e-9
        wait_until(lambda ceiling=ceiling: app.get_health()["spendUsd"] <= ceiling, 3)
        after = app.get_health()
        paid = [
            name
            for name, row in after["providers"].items()
            if row["spendUsd"] > before["providers"][name]["spendUsd"]
        ]
        assert set(paid) <= set(consented) and all(name in reply.text for name in paid)
        # One more if the first of all was priced, since neither thinness nor slowness bought that.
        assert failing or len(paid) <= 1 + bool(paid and reply.route[0][0] in paid)
        told += stated_cost(reply)
    rows = app.get_health()["providers"]
    assert all(cap is None or rows[name]["used"] <= cap for name, cap in consented.items())
    budget = env.config.get("monthlyBudgetUsd")
    bound = [
        row["spendUsd"]
        for name, row in rows.items()
        if budget is not None or consented.get(name) is None
    ]
    assert sum(bound) <= (5 if budget is None else budget) + 1e-9 and sum(bound) <= told + 1e-9
    assert not any(
        seen.key
        for seen in fake_vendor_server.requests
        if seen.vendor in PAY_PER_CALL.keys() - consented.keys()
    )
    assert KEY not in json.dumps(rows)
