"""With no key: who is asked, in which order, and for how long that lasts."""

import time

import pytest

from providers._lib.models.records import CallerContext
from tests.support import services
from tests.support.keyless_simulation import BURST, BURSTS, ENGINES, KeylessSimulation
from tests.support.services import make_hits

NEW = {"you", "keenable", "openalex", "crossref", "commons"}


def asked(vendors):
    names = {seen.vendor for seen in vendors.requests}
    vendors.requests.clear()
    return names


@pytest.fixture
def app(env):
    env.update_config(keyless=True)
    return env.create_client()


def test_a_day_with_an_outage_is_answered_for_nothing_and_every_wait_is_kept(env, monkeypatch):
    day = KeylessSimulation(env, monkeypatch.setenv, outage=range(10, 44), pace=0).run()
    assert (day.answered, day.spend, day.early) == (BURSTS * BURST, 0, 0)
    assert all(day.services[name].refused for name in ("parallel", "you", "exa"))


def test_day_with_exhausted_keenable_budget_uses_other_allowances(env, monkeypatch):
    day = KeylessSimulation(env, monkeypatch.setenv, pace=0, is_budget_exhausted=True)
    for name in (*ENGINES, "wikipedia"):  # their request intervals would pass in real time
        env.configure_provider(name, minIntervalMs=0)
    day.run()
    assert (day.spend, day.early) == (0, 0)
    assert day.services["keenable"].refused <= BURST
    served_counts = {name: len(service.served) for name, service in day.services.items()}
    assert served_counts.pop("wikipedia") > 0
    assert served_counts == {"keenable": 0, "parallel": 30, "you": 100, "exa": 30, "tavily": 30}
    assert "`polysearch key keenable`" in day.replies[-1].text


def test_an_ordinary_search_reaches_at_most_three_third_parties(app, fake_vendor_server):
    assert app.search("tide tables").ok and asked(fake_vendor_server) == {"keenable"}
    assert app.search("潮汐表").ok and asked(fake_vendor_server) == {"keenable", "baidu", "sogou"}


def test_a_thin_answer_uses_one_small_allowance_at_most(app, fake_vendor_server):
    fake_vendor_server.override = lambda name, request: services.make_handler(name, make_hits(1))(
        request
    )
    assert app.search().ok
    assert asked(fake_vendor_server) & {"parallel", "you", "exa", "tavily"} == {"parallel"}


@pytest.mark.parametrize("switch", [{"enabled": False}, {"auto": False}])
def test_disabling_one_provider_leaves_the_others(env, app, switch):
    before = app.get_health()["providers"]
    env.configure_provider("bing", **switch)
    after = app.get_health()["providers"]
    assert [name for name in after if after[name] != before[name]] == ["bing"]


def test_keyless_false_allows_only_listed_providers(env, app, fake_vendor_server):
    env.update_config(keyless=False, providers={"parallel": {}})
    fake_vendor_server.override = lambda name, request: (400, {})
    app.search(topic="scholar")
    assert asked(fake_vendor_server) == {"parallel"}


def test_a_topics_sources_are_asked_beside_the_web_and_for_no_other_topic(app, fake_vendor_server):
    for topic, names in (
        ("scholar", {"keenable", "openalex", "crossref", "arxiv"}),
        ("code", {"keenable", "stackexchange", "github"}),
        ("images", {"commons"}),
    ):
        assert app.search(topic=topic).ok and asked(fake_vendor_server) == names


def test_the_web_fails_over_whatever_the_topics_sources_found(app, fake_vendor_server):
    fake_vendor_server.override = lambda name, request: (500, {}) if name == "keenable" else None
    route = app.search(topic="code").route
    assert {("stackexchange", "ok"), ("parallel", "ok")} <= set(route)


def test_nothing_found_by_a_topics_source_is_no_strike(env):
    env.add_fake_provider("stackexchange", found=[], keyless=True)
    env.add_fake_provider("doubao")
    for _ in range(4):
        assert "from doubao" in env.create_client().search(topic="code").text
    assert env.get_account("stackexchange")["strikes"] == 0


@pytest.mark.parametrize(("found", "is_bought"), [(make_hits(5), False), ([], True)])
def test_images_are_bought_only_when_the_free_ones_are_too_few(env, found, is_bought):
    env.add_fake_provider("commons", found=found, keyless=True)
    paid = env.add_fake_provider("serper")
    assert env.create_client().search(topic="images").ok and bool(paid.requests) == is_bought


def test_pages_are_no_answer_to_a_search_for_images(env):
    pages = env.add_fake_provider("doubao")
    assert (
        "No image provider" in env.create_client().search(topic="images").text
        and not pages.requests
    )


def test_a_daily_allowance_turns_with_the_vendors_day(env, advance_clock):
    env.add_fake_provider("qianfan", minIntervalMs=0)
    app = env.create_client()
    advance_clock(
        -(time.time() + 8 * 3600) % 86400 + 86400 - 600
    )  # ten minutes before Beijing's midnight
    assert [app.search().ok for _ in range(51)] == [True] * 50 + [False]
    advance_clock(900)
    assert app.search().ok and env.get_account("qianfan")["spend"] == 0


def test_a_traceback_past_the_limit_keeps_its_message(env):
    server = env.add_fake_provider("stackexchange", keyless=True)
    frames = '  File "/srv/app/tides.py", line 7, in level\n    return level(n - 1)\n' * 60
    pasted = f"Traceback (most recent call last):\n{frames}KeyError: 'harbour depth'"
    assert env.create_client().search(pasted, topic="code").ok
    assert (
        "KeyError" in server.requests[0].params["q"] and "srv" not in server.requests[0].params["q"]
    )


def test_live_covers_the_topics_and_the_site_readers(app, fake_vendor_server):
    checks = app.service.probe_all(len, CallerContext()).results
    made = {(check.provider, check.service) for check in checks if check.attempts}
    assert {("openalex", "scholar"), ("github", "code"), ("commons", "images")} <= made
    assert {(name, "fetch") for name in ("arxiv", "github", "hackernews", "stackexchange")} <= made
