"""The scraped engines: off-topic detection, routing and known failure modes."""

import pytest

from providers._kit import Result
from providers._lib.ranking.off_topic import is_off_topic
from tests.providers.helpers import search_results
from tests.support import services
from tests.support.fakes import duckduckgo
from tests.support.services import Hit, make_hits


@pytest.mark.parametrize(
    ("query", "title", "expected"),
    [
        ("install nginx debian", "Install Chrome on your phone", True),
        ("install nginx debian", "Installing NGINX: a guide", False),
        ("北京 天气预报", "北京旅游攻略", True),
        ("北京 天气预报", "北京一周天气", False),
        ("thoi tiet ha noi", "Thời tiết Hà Nội", False),
        ("颱風預報 臺灣", "台风预报与台湾天气", False),
        ("臺北 天氣預報 一周", "美国股市今日开盘", True),
        ("nginx filetype:pdf -apache", "NGINX manual", False),
        ("what is the", "Anything", False),
        ("rust", "Amazon deals", True),
        ("哔哩", "哔哩哔哩", False),
    ],
)
def test_off_topic_detection(query, title, expected):
    assert (
        is_off_topic(query, [Result(title, f"https://example.org/{index}") for index in range(8)])
        == expected
    )


def add_keyless_providers(env, **handlers):
    names = ("parallel", "duckduckgo", "bing", "baidu", "sogou", "exa", "tavily", "wikipedia")
    hits = make_hits(text="tide tables 潮汐表")
    return {
        name: env.add_fake_provider(name, handlers.get(name), found=hits, keyless=True)
        for name in names
    }


def get_queried_names(servers):
    return {name for name, server in servers.items() if server.requests}


@pytest.mark.parametrize(
    ("query", "expected_engines"), [("tide tables", set()), ("潮汐表", {"baidu", "sogou"})]
)
def test_only_language_engines_run_with_api(env, query, expected_engines):
    servers = add_keyless_providers(env)
    response = env.create_client().search(query)
    assert get_queried_names(servers) == {"parallel", *expected_engines}
    assert ("confidence 3" in response.text) == bool(expected_engines)


def test_language_engines_run_with_fallback_api(env):
    servers = add_keyless_providers(env, parallel=lambda request: (429, {}, {"Retry-After": "60"}))
    env.create_client().search()
    for server in servers.values():
        server.requests.clear()
    env.create_client().search("潮汐表")
    assert get_queried_names(servers) == {"exa", "baidu", "sogou"}


def test_keyless_failover_order(env):
    failing_handlers = dict.fromkeys(
        ("parallel", "duckduckgo", "bing", "baidu", "sogou", "exa", "tavily"),
        lambda request: (403, ""),
    )
    add_keyless_providers(env, **failing_handlers)
    order = [*dict.fromkeys(name for name, _ in env.create_client().search().route)]
    assert order[:4] == ["parallel", "exa", "tavily", "duckduckgo"]
    assert order[-1] == "wikipedia"


def test_challenge_fails_over_with_cooldown(env):
    challenged_server = env.add_fake_provider("duckduckgo", lambda request: (202, ""))
    env.add_fake_provider("bing")
    for _ in range(2):
        assert env.create_client().search().route[-1] == ("bing", "ok")
    assert len(challenged_server.requests) == 1
    assert env.create_client().get_health()["providers"]["duckduckgo"]["state"] == "blocked"


def test_engine_within_min_interval_is_skipped(env):
    duckduckgo_server = env.add_fake_provider("duckduckgo", minIntervalMs=None)
    bing_server = env.add_fake_provider("bing")
    assert [env.create_client().search().route for _ in range(2)] == [
        [("duckduckgo", "ok")],
        [("bing", "ok")],
    ]
    assert len(duckduckgo_server.requests) == len(bing_server.requests) == 1


def test_bing_follows_redirect_with_cookie(env):
    def redirect_to_mainland(request):
        if "Cookie" in request.headers:
            return services.make_handler("bing")(request)
        return 302, "", {"Location": request.target + "&mkt=zh-CN", "Set-Cookie": "a=1"}

    env.add_fake_provider("bing", redirect_to_mainland)
    assert env.create_client().search().route == [("bing", "ok")]


def test_ads_are_dropped(env):
    ad = (
        '<div class="result result--ad"><a class="result__a" href="https://shop.org/">Buy</a></div>'
    )
    hits = [Hit("Tracked", "https://duckduckgo.com/y.js?ad=1", "x"), *make_hits(3)]
    env.add_fake_provider(
        "duckduckgo", lambda request: ad + duckduckgo.handle_request(request, hits)
    )
    assert [result["url"] for result in search_results(env.create_client())] == [
        hit.url for hit in make_hits(3)
    ]


def test_keyless_false_sends_no_requests(env):
    env.update_config()
    response = env.create_client().search()
    assert not response.ok
    assert response.route == []


def test_default_config_uses_keyless_providers(env):
    names = {name for name, _ in env.create_client().search().route}
    assert names == {
        "keenable",
        "you",
        "parallel",
        "duckduckgo",
        "bing",
        "baidu",
        "sogou",
        "exa",
        "tavily",
        "wikipedia",
    }
