"""The attempt and the chain: outcomes, breakers, hedging, key pools, order and the cache."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from providers._lib.util.cache import MAX_CACHE_BYTES, MAX_CACHE_ENTRIES, Cache
from tests.support import fake_server, services
from tests.support.clients import run_cli
from tests.support.environment import wait_until
from tests.support.fakes.doubao import build_doubao_error
from tests.support.services import KEY, make_hits

KEYS = [f"good-key-{letter * 8}" for letter in "abc"]


def pair(env, first, **settings):
    return env.add_fake_provider("doubao", first, priority=1, **settings), env.add_fake_provider(
        "deepseek", priority=2
    )


def together(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


@pytest.mark.parametrize(
    "fault", [(500, {}), fake_server.reset_connection, fake_server.send_garbage]
)
def test_a_failing_provider_is_retried_once_then_rested_after_three_strikes(env, fault):
    first, _ = pair(env, lambda request: fault)
    routes = [env.create_client().search().route for _ in range(4)]
    assert routes[:3] == [[("doubao", "transient")] * 2 + [("deepseek", "ok")]] * 3
    assert routes[3] == [("deepseek", "ok")]
    assert env.get_account("doubao")["count"] == len(first.requests) == 6


def test_the_breaker_doubles_and_a_good_trial_closes_it(env, advance_clock):
    first, _ = pair(env, lambda request: (500, {}))
    app = env.create_client()
    for _ in range(3):
        app.search()
    for rest, calls in ((30, 7), (60, 8), (120, 9), (240, 10), (300, 11)):
        since, until = env.get_account("doubao")["breaker"]
        assert until - since == pytest.approx(rest, abs=0.01)
        advance_clock(rest + 1)
        assert app.search().ok
        wait_until(lambda calls=calls: len(first.requests) == calls)
    first.answer = services.make_handler("doubao")
    advance_clock(301)
    app.search()
    wait_until(lambda: env.get_account("doubao")["strikes"] == 0)
    assert app.search().route == [("doubao", "ok")]


def test_nobody_waits_for_a_trial(env, advance_clock):
    first, _ = pair(env, lambda request: (500, {}))
    env.update_config(hedge=False)
    for _ in range(3):
        env.create_client().search()
    first.answer = lambda request: fake_server.hang
    advance_clock(31)
    assert env.create_client().search().route == [("deepseek", "ok")]


def test_resting_providers_are_tried_when_nothing_else_answers(env):
    only = env.add_fake_provider("doubao", lambda request: (500, {}))
    for _ in range(3):
        env.create_client().search()
    only.answer = services.make_handler("doubao")
    assert env.create_client().search().route == [("doubao", "ok")]


@pytest.mark.parametrize("fault", [fake_server.hang, fake_server.send_slowly])
def test_a_stalled_provider_is_overtaken_and_skipped_from_the_fourth_search(env, fault):
    first, _ = pair(env, lambda request: fault)
    attempts = [
        json.loads(run_cli("search", "tides", "--json").stdout)["attempts"] for _ in range(4)
    ]
    assert [[one["outcome"] for one in tried] for tried in attempts] == [["slow", "ok"]] * 3 + [
        ["ok"]
    ]
    assert len(first.requests) == env.get_account("doubao")["count"] == 3


def test_the_slow_call_keeps_running_and_can_still_win(env):
    hedged = threading.Event()
    env.add_fake_provider(
        "doubao", lambda request: hedged.wait(20) and services.make_handler("doubao")(request)
    )
    env.add_fake_provider("deepseek", lambda request: hedged.set() or fake_server.hang)
    assert "from doubao" in env.create_client().search().text
    assert env.get_account("doubao")["strikes"] == env.get_account("deepseek")["strikes"] == 0


def test_without_hedging_the_next_tier_waits_for_the_timeout(env):
    first, second = pair(env, lambda request: fake_server.hang, timeoutMs=1800)
    env.update_config(hedge=False)
    reply = env.create_client().search()
    assert reply.route == [("doubao", "slow"), ("deepseek", "ok")]
    assert (
        reply["_meta"]["polysearch/route"]["attempts"][0]["ms"] >= 1800
        and len(first.requests) == len(second.requests) == 1
    )


def test_one_deadline_covers_hangs_drips_and_dns_while_status_still_answers(env, monkeypatch):
    monkeypatch.setenv("TEST_DNS", "stuck.org=hang")
    env.add_fake_provider("doubao", lambda request: fake_server.hang)
    env.add_fake_provider("brave", lambda request: fake_server.send_slowly)
    env.add_fake_provider("deepseek", baseUrl="http://stuck.org")
    env.update_config(deadlineMs=2500)
    host = env.start_stdio_server()
    search = host.start("tools/call", {"name": "web_search", "arguments": {"query": "tides"}})
    assert host.request("ping")["result"] == {} and host.call_tool("search_status").ok
    assert host.inbox(search).empty()
    assert "deadline" in host.wait(search, 8)["result"]["content"][0]["text"]


def test_a_silent_engine_slows_only_the_first_searches_across_restarts(env):
    silent = env.add_fake_provider("baidu", lambda request: fake_server.hang)
    env.add_fake_provider("parallel", keyless=True)
    assert all(run_cli("search", "潮汐").returncode == 0 for _ in range(5))
    assert len(silent.requests) == 3


def test_a_bad_request_or_a_blank_query_disables_nothing(env):
    first, _ = pair(env, lambda request: (400, {}), apiKey=KEYS)
    app = env.create_client()
    assert all(
        app.search().route == [("doubao", "bad-request"), ("deepseek", "ok")] for _ in range(5)
    )
    assert "required" in app.search("  ").text
    assert (
        app.get_health()["providers"]["doubao"]["state"] == "failing" and len(first.requests) == 5
    )
    first.answer = services.make_handler("doubao")
    assert app.search().route == [("doubao", "ok")]
    assert app.get_health()["providers"]["doubao"]["state"] == "ready"


def test_keys_take_turns_across_processes(env):
    first, _ = pair(env, None, apiKey=KEYS)
    for _ in range(6):
        run_cli("search", "tides")
    assert [seen.key for seen in first.requests] == KEYS * 2


def test_a_spent_key_gives_way_to_the_next_and_reordering_keeps_history(env, monkeypatch):
    def answer(request):
        return (
            build_doubao_error(10406)
            if request.key == KEYS[0]
            else services.make_handler("doubao")(request)
        )

    monkeypatch.setenv("POOL", ",".join(KEYS[:2]))
    first, second = pair(env, answer, apiKey=None, apiKeyEnv="POOL")
    assert env.create_client().search().route == [("doubao", "quota"), ("doubao", "ok")]
    env.configure_provider("doubao", apiKey=KEYS[1::-1])
    assert env.create_client().search().route == [("doubao", "ok")]
    keys = env.create_client().get_health()["providers"]["doubao"]["keys"]
    assert [(key["state"], key["used"]) for key in keys] == [("ready", 2), ("quota", 0)]
    assert len(first.requests) == 3 and not second.requests


def test_a_refused_key_costs_one_call_among_many_processes(env):
    first, _ = pair(env, None, apiKey=["wrong-key-00000000", KEY])
    hosts = [env.start_stdio_server() for _ in range(4)]
    assert all(together(32, lambda n: hosts[n % 4].search(f"query {n}").ok))
    assert sum(seen.key != KEY for seen in first.requests) == 1


def test_quota_is_tried_every_six_hours_and_a_top_up_is_found(env, advance_clock):
    first, _ = (
        env.add_fake_provider("tavily", lambda request: (432, {})),
        env.add_fake_provider("deepseek"),
    )
    app = env.create_client()
    assert "tavily failed: quota" in app.search().text
    for hours, calls in ((0, 1), (6.01, 2), (0.1, 2)):
        advance_clock(hours * 3600)
        assert app.search().ok and len(first.requests) == calls
    first.answer = services.make_handler("tavily")
    advance_clock(6 * 3600)
    assert app.search().route == app.search().route == [("tavily", "ok")]


def test_a_bad_key_outlasts_the_month_but_not_a_reset_or_a_change(env, advance_clock):
    first, _ = pair(env, None, apiKey="wrong-key-00000000")
    app = env.create_client()
    app.search()
    advance_clock(40 * 86400)
    app.search()
    app.call_tool("search_status", reset="false")
    app.search()
    assert len(first.requests) == 1
    app.call_tool("search_status", reset=True)
    assert app.search().route[0] == ("doubao", "bad-key")
    env.configure_provider("doubao", apiKey=KEY)
    assert app.search().route == [("doubao", "ok")]


def test_retry_after_is_obeyed(env, advance_clock):
    first, _ = pair(env, lambda request: (429, {}, {"Retry-After": "120"}))
    for seconds, calls in ((0, 1), (110, 1), (11, 2)):
        advance_clock(seconds)
        assert env.create_client().search().ok and len(first.requests) == calls


def test_a_short_rate_limit_is_sat_out_once(env):
    first, _ = pair(env, lambda request: (429, {}, {"Retry-After": "0.2"}))
    assert env.create_client().search().route == [("doubao", "rate-limited")] * 2 + [
        ("deepseek", "ok")
    ]
    assert first.requests[1].at - first.requests[0].at >= 0.19


@pytest.mark.parametrize("gap", [1000, 0])
def test_five_parallel_calls_pass_a_plan_of_one_a_second(env, gap):
    served, lock = [0.0], threading.Lock()

    def answer(request):
        with lock:
            refused = request.at - served[-1] < 0.9
            if not refused:
                served.append(request.at)
            # The success and the refusals take turns to arrive first.
            late = refused == len(served) % 2 == 0
        time.sleep(0.1 if late else 0)
        return (
            (429, {}, {"Retry-After": "1"}) if refused else services.make_handler("brave")(request)
        )

    env.add_fake_provider("brave", answer, minIntervalMs=gap)
    app = env.create_client()
    assert all(together(5, lambda n: app.search(f"query {n}").ok))


def test_thin_results_buy_one_metered_call_and_any_free_ones(env):
    names = ("doubao", "brave", "tavily", "searxng")
    servers = [
        env.add_fake_provider(name, found=make_hits(int(name != "brave"), f"{name}.org"))
        for name in names
    ]
    assert env.create_client().search().text.startswith("2 results")
    assert [len(server.requests) for server in servers] == [1, 1, 0, 1]


def test_equal_priorities_run_together_and_named_providers_replace_the_chain(env):
    for name, priority in (("doubao", 1), ("brave", 1), ("deepseek", 2), ("bocha", 3)):
        env.add_fake_provider(name, priority=priority)
    assert sorted(env.create_client().search().route) == [("brave", "ok"), ("doubao", "ok")]
    assert sorted(env.create_client().search(providers="Deep_Seek, bocha").route) == [
        ("bocha", "ok"),
        ("deepseek", "ok"),
    ]
    assert "did you mean brave" in env.create_client().search(providers=["brav"]).text


def test_min_confidence_asks_further_independent_sources(env):
    for name, priority in (("duckduckgo", 1), ("bing", 2), ("searxng", 3), ("doubao", 4)):
        env.add_fake_provider(
            name, priority=priority, found=make_hits(3 if name == "searxng" else 5)
        )
    reply = env.create_client().search(minConfidence=2)
    assert [name for name, _ in reply.route] == ["duckduckgo", "bing", "searxng"]
    assert reply.text.startswith("3 results") and reply.text.count("confidence 2") == 3


def test_a_topic_moves_free_sources_forward_but_never_paid_ones(env):
    env.add_fake_provider("doubao"), env.add_fake_provider("serper")
    reply = env.create_client().search(topic="news")
    assert reply.route == [("doubao", "ok")] and "topic was not applied by doubao" in reply.text
    env.add_fake_provider("brave")
    assert env.create_client().search(topic="news").route == [("brave", "ok")]


def test_switch_early_moves_a_provider_to_the_end(env):
    _, second = pair(env, None, switchEarly=2, monthlyLimit=3)
    assert [env.create_client().search().route[0][0] for _ in range(3)] == [
        "doubao",
        "doubao",
        "deepseek",
    ]
    second.answer = lambda request: (400, {})
    assert [env.create_client().search().ok for _ in range(2)] == [True, False]


def test_identical_calls_share_one_answer_and_the_cache_keeps_it(env):
    first, _ = pair(env, fake_server.with_delay(0.5, services.make_handler("doubao")))
    app = env.create_client()
    assert all(together(8, lambda _: app.search().ok)) and len(first.requests) == 1
    first.answer = services.make_handler("doubao")
    env.update_config(cacheSeconds=300)
    assert [len(app.search(count=count).route) for count in (5, 5, 4)] == [1, 0, 1]


def test_news_leaves_the_cache_after_a_minute(env, monkeypatch):
    pair(env, None)
    env.update_config(cacheSeconds=300)
    app, real = env.create_client(), time.monotonic
    app.search(), app.search(topic="news")
    monkeypatch.setattr(time, "monotonic", lambda: real() + 61)
    assert (app.search().route, app.search(topic="news").route) == ([], [("doubao", "ok")])


def test_the_cache_ages_while_a_laptop_sleeps(env, advance_clock):
    pair(env, None)
    env.update_config(cacheSeconds=300)
    app = env.create_client()
    app.search()
    advance_clock(14 * 3600)
    assert app.search().route == [("doubao", "ok")]


def test_an_answer_made_thin_by_an_outage_is_not_kept_but_is_paid_for_once(env):
    first, second = (
        env.add_fake_provider("doubao", lambda request: (500, {})),
        env.add_fake_provider("deepseek", found=make_hits(1)),
    )
    env.update_config(cacheSeconds=300)
    app = env.create_client()
    assert ["$" in app.search().text for _ in range(2)] == [True, False] and len(
        second.requests
    ) == 1
    first.answer = services.make_handler("doubao")
    assert app.search().text.startswith("5 results from doubao.\nThe web text")


def test_what_went_wrong_in_one_call_is_not_told_to_the_next(env):
    pair(env, lambda request: (500, {}))
    env.update_config(cacheSeconds=300)
    app = env.create_client()
    assert "doubao failed" in app.search().text
    assert app.search().text.startswith("5 results from deepseek.\nFrom the cache.\nThe web text")


def test_the_cache_is_bounded_in_entries_and_bytes():
    cache, numbers = Cache(), itertools.count()
    for size in [10] * 1000 + [1_000_000] * 50:
        cache.put(next(numbers), "x", size)
        assert len(cache.entries) <= MAX_CACHE_ENTRIES and cache.size <= MAX_CACHE_BYTES
    assert cache.size == sum(stored.size for stored in cache.entries.values())


def test_cancelling_one_of_two_identical_calls_leaves_the_other_its_answer(env):
    first, _ = pair(env, lambda request: fake_server.hang)
    host, call = env.start_stdio_server(), {"name": "web_search", "arguments": {"query": "tides"}}
    leader = host.start("tools/call", call)
    wait_until(lambda: first.requests)
    follower = host.start("tools/call", call)
    host.write(
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": leader}}
    )
    assert not host.wait(follower)["result"]["isError"] and host.inbox(leader).empty()


def test_probe_spends_one_call_per_key_and_masks_them(env):
    first, _ = pair(env, None, apiKey=[KEYS[0], "wrong-key-00000000", KEYS[1]])
    done = run_cli("probe", "doubao")
    assert [line.split()[:2] for line in done.stdout.splitlines()[1:]] == [
        ["…aaaa", "ok"],
        ["…0000", "bad-key"],
        ["…bbbb", "ok"],
    ]
    assert len(first.requests) == 3 and done.returncode == 1
