"""Behaviour specific to You.com, Keenable, Qianfan, Zhipu and Perplexity.

See also test_keenable.py, and test_contract.py for the contract that all providers meet.
"""

import json
import time
from types import SimpleNamespace

import pytest

from tests.providers.helpers import (
    add_provider,
    make_field_renamer,
    make_static_handler,
    make_tool_handler,
    make_transforming_handler,
    search_results,
)
from tests.support import services
from tests.support.clients import run_cli
from tests.support.fakes._limits import RateLimitedHandler
from tests.support.fakes.qianfan import build_qianfan_error
from tests.support.services import KEY, make_hits

KEYLESS_LABELS = ["you keyless", "keenable keyless"]
LABELS = ["you", "keenable", "qianfan", "zhipu", "perplexity", *KEYLESS_LABELS]


def get_failed_key_state(env, account):
    (key_state,) = (state for state in env.get_account(account)["keys"].values() if state["error"])
    return key_state


def get_last_body(server):
    return server.requests[-1].json


# Filters that are not applied are reported


@pytest.mark.parametrize(
    ("label", "lang", "is_applied"),
    [
        ("you", "de", True),
        ("you", "fa", False),
        ("perplexity", "de", True),
        ("perplexity", "fil", False),
        *((label, "de", False) for label in (*KEYLESS_LABELS, "keenable", "qianfan", "zhipu")),
    ],
)
def test_unapplied_language_is_reported(env, label, lang, is_applied):
    add_provider(env, label)
    assert ("lang was not applied" not in env.create_client().search(lang=lang).text) == is_applied


@pytest.mark.parametrize("topic", ["news", "scholar"])
@pytest.mark.parametrize("label", LABELS)
def test_unapplied_topic_is_reported(env, label, topic):
    add_provider(env, label)
    assert "topic was not applied" in env.create_client().search(topic=topic).text


@pytest.mark.parametrize(
    ("label", "max_age_days", "is_exact"),
    [
        ("you", 7, False),
        ("zhipu", 7, True),
        ("zhipu", 3, False),
        ("zhipu", 400, False),
        *((label, 3, True) for label in ("keenable", "qianfan", "perplexity")),
    ],
)
def test_inexact_max_age_is_reported(env, label, max_age_days, is_exact):
    remove_dates = make_field_renamer({"page_age", "published_at", "date", "publish_date"})
    add_provider(env, label, make_transforming_handler(label, remove_dates))
    response = env.create_client().search(maxAgeDays=max_age_days)
    assert len(search_results(env.create_client(), maxAgeDays=max_age_days)) == 5
    assert ("maxAgeDays was not applied" not in response.text) == is_exact


@pytest.mark.parametrize("label", LABELS)
def test_site_filters_are_applied_locally(env, label):
    add_provider(
        env,
        label,
        hits=[*make_hits(3), *make_hits(3, "other.org"), *make_hits(3, "spam.example.org")],
    )
    results = search_results(
        env.create_client(), site="example.org,example.net", excludeSites=["spam.example.org"]
    )
    assert [result["url"] for result in results] == [hit.url for hit in make_hits(3)]


@pytest.mark.parametrize(
    ("label", "query", "expected_length"),
    [
        ("qianfan", "潮" * 36, 36),
        ("qianfan", "潮" * 37, 36),
        ("qianfan", "a" * 70 + "潮汐", 71),
        ("zhipu", "潮" * 71, 70),
    ],
)
def test_truncated_query_is_reported(env, label, query, expected_length):
    server = add_provider(env, label)
    response = env.create_client().search(query)
    body = get_last_body(server)
    assert (body.get("search_query") or body["messages"][0]["content"]) == query[:expected_length]
    assert ("only the start of the query" in response.text) == (expected_length < len(query))


# Keys and cost


@pytest.mark.parametrize("name", ["qianfan", "zhipu", "perplexity"])
def test_model_api_key_is_not_auto_detected(env, monkeypatch, name):
    for vendor in ("QIANFAN", "BAIDU", "ZHIPU", "ZHIPUAI", "ZAI", "PERPLEXITY"):
        monkeypatch.setenv(f"{vendor}_API_KEY", KEY)
    server = env.start_fake_server(services.make_handler(name))
    env.configure_provider(name, baseUrl=server.url)
    assert not env.create_client().search().ok
    assert not server.requests


def test_implicit_key_leaves_you_keyless(env, monkeypatch):
    monkeypatch.setenv("YDC_API_KEY", KEY)
    env.update_config(keyless=True)
    assert env.create_client().get_health()["providers"]["you"]["mode"] == "keyless"


@pytest.mark.parametrize(
    ("label", "options", "expected_cost"),
    [
        ("you", {}, 0.005),
        ("keenable", {}, 0),
        ("qianfan", {}, 0),
        ("zhipu", {}, 0.0014),
        ("zhipu", {"search_engine": "search_pro"}, 0.0042),
        ("zhipu", {"search_engine": "search_pro_sogou", "count": 7}, 0.007),
        ("perplexity", {}, 0.001),
        ("perplexity", {"search_type": "web"}, 0.005),
    ],
)
def test_search_cost_is_recorded(env, label, options, expected_cost):
    add_provider(env, label, toolPolicy={"allow": ["search"]})
    assert env.create_client().call_tool(f"{label}_search", query="tides", **options).ok
    assert env.get_account(label)["spend"] == pytest.approx(expected_cost)


def test_qianfan_stops_at_daily_allowance(env):
    server = add_provider(env, "qianfan", minIntervalMs=0)
    client = env.create_client()
    assert [client.search(f"tides {index}").ok for index in range(52)] == [True] * 50 + [False] * 2
    assert len(server.requests) == 50
    assert env.get_account("qianfan")["spend"] == 0


def test_keys_are_imported(env):
    settings_path = env.directory / "settings.json"
    entries = [{"type": name, "apiKey": f"demo-key-{name}"} for name in ("zhipu", "perplexity")]
    settings_path.write_text(
        json.dumps({"search_services_v1": json.dumps(entries)}), encoding="utf-8"
    )
    assert run_cli("import", "kelivo", settings_path).returncode == 0
    assert json.loads(env.config_path.read_bytes())["providers"] == {
        name: {"apiKey": [f"demo-key-{name}"]} for name in ("zhipu", "perplexity")
    }


# Cooldowns


@pytest.mark.parametrize(
    ("label", "account", "response", "utc_hour"),
    [
        ("you keyless", "you keyless", (429, {}), 0),
        ("you keyless", "you keyless", make_tool_handler("Too many requests", isError=True), 0),
        ("you keyless", "you keyless", make_tool_handler("Free limit reached", isError=True), 0),
        ("qianfan", "qianfan", (429, build_qianfan_error("QUOTA_USER_DAILY_FREE")), 16),
    ],
)
def test_daily_quota_resets_at_vendor_midnight(env, label, account, response, utc_hour):
    server = add_provider(env, label, make_static_handler(response))
    client = env.create_client()
    assert not client.search().ok
    assert not client.search("other words").ok
    assert len(server.requests) == 1
    reset_time = get_failed_key_state(env, account)["resets"]
    assert round(reset_time / 60) % 1440 == utc_hour * 60
    assert reset_time < time.time() + 86460


@pytest.mark.parametrize("label", ["you", "you keyless"])
def test_you_quota_resets_at_reported_time(env, label):
    reset_time = int(time.time()) + 3 * 86400
    reset_text = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(reset_time))
    add_provider(
        env,
        label,
        make_static_handler((402, {"error": "payment_required", "reset_at": reset_text})),
    )
    env.create_client().search()
    assert get_failed_key_state(env, label)["resets"] == pytest.approx(reset_time, abs=60)


@pytest.mark.parametrize(
    ("label", "response", "seconds"),
    [
        ("you keyless", (429, {}, {"Retry-After": "300"}), 300),
        ("you keyless", (429, {}, {"Retry-After": "0"}), 1),
    ],
)
def test_retry_after_sets_cooldown(env, label, response, seconds):
    add_provider(env, label, make_static_handler(response))
    env.update_config(deadlineMs=900)
    env.create_client().search()
    start, end = get_failed_key_state(env, label)["rest"]
    assert end - start == pytest.approx(seconds, abs=0.01)


def test_you_stops_after_keyless_quota(env):
    limiter = RateLimitedHandler("you", services.make_handler("you"), clock=lambda: 0)
    add_provider(env, "you keyless", limiter)
    client = env.create_client()
    assert sum(client.search(f"tides {index}").ok for index in range(105)) == 100
    assert (limiter.rejected_count, limiter.premature_count) == (1, 0)


def make_exhausted_limiter(clock):
    """Return Keenable's limiter after it has admitted one second's 10 requests to /search."""
    limiter = RateLimitedHandler("keenable", lambda request: (200,), clock, sends_retry_after=True)
    assert [limiter(SimpleNamespace(path="/search")) for _ in range(10)] == [(200,)] * 10
    return limiter


def test_fake_limit_resets_after_window():
    clock = SimpleNamespace(now=0.5)
    limiter = make_exhausted_limiter(lambda: clock.now)
    request = SimpleNamespace(path="/search")
    assert limiter(request)[0] == 429
    assert limiter(request)[2] == {"Retry-After": 1}
    clock.now = 1
    assert limiter(request) == (200,)
    assert (limiter.rejected_count, limiter.premature_count) == (2, 1)


def test_fake_limit_is_per_endpoint():
    limiter = make_exhausted_limiter(lambda: 0.5)
    assert limiter(SimpleNamespace(path="/search"))[0] == 429
    assert limiter(SimpleNamespace(path="/fetch")) == (200,)


# You.com

NEWS = [{"url": "https://news.example.org/1", "title": "Tide news", "description": "Tides rose."}]
WEB = [{"url": "https://example.org/1", "title": "Tide tables", "description": "Noon."}]
KNOWLEDGE = [{"url": "https://facts.example.org/1"}]


@pytest.mark.parametrize(
    ("sections", "topic", "expected_rows"),
    [
        ({"web": WEB, "news": NEWS}, "general", WEB + NEWS),
        ({"web": WEB, "news": NEWS}, "news", NEWS),
        ({"news": NEWS, "knowledge": KNOWLEDGE}, "general", NEWS),
    ],
)
def test_you_parses_result_sections(env, sections, topic, expected_rows):
    add_provider(env, "you", make_static_handler({"results": sections}))
    client = env.create_client()
    assert [result["url"] for result in search_results(client, topic=topic)] == [
        row["url"] for row in expected_rows
    ]
    assert "not applied" not in client.search(topic=topic).text


@pytest.mark.parametrize("response", [{"results": {"knowledge": KNOWLEDGE}}, {"metadata": {}}])
def test_you_without_pages_is_empty(env, response):
    add_provider(env, "you", make_static_handler(response))
    assert env.create_client().search().route == [("you", "empty")]


def test_you_omits_content_by_default(env):
    server = add_provider(env, "you")
    assert "The whole page" not in env.create_client().search().text
    assert "extraction" not in get_last_body(server)


def test_you_requests_only_cached_content(env):
    server = add_provider(env, "you")
    assert "The whole page" in env.create_client().search(needContent=True).text
    assert get_last_body(server)["extraction"]["extraction_source"] == "cache"


def test_you_receives_detected_language(env):
    server = add_provider(env, "you")
    env.create_client().search("潮汐表")
    assert get_last_body(server)["language"] == "ZH-HANS"


# Zhipu and Perplexity


def test_zhipu_omits_results_without_url(env):
    add_provider(env, "zhipu", hits=[make_hits()[0]._replace(url=""), *make_hits(3)])
    text = env.create_client().search().text
    assert "3 results" in text
    assert "without a URL" in text


def test_perplexity_accepts_20_exclusions(env):
    server = add_provider(env, "perplexity")
    assert env.create_client().search(excludeSites=[f"spam{index}.org" for index in range(20)]).ok
    assert get_last_body(server)["search_domain_filter"] == [
        f"-spam{index}.org" for index in range(20)
    ]
