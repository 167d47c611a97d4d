"""Vendor-specific request parameters, notices and throttling responses."""

import time

import pytest

from tests.providers.helpers import (
    URL,
    add_provider,
    make_static_handler,
    make_tool_handler,
    search_results,
)
from tests.support import services
from tests.support.fakes import exa
from tests.support.services import make_hits

RELAXED_NOTICE = "No page matched site:other.org, so the restriction was dropped."


def search_scholar(env, name, query="tide tables"):
    return env.create_client().search(query, providers=[name], topic="scholar")


def add_exa_with_notices(env, hits, notices):
    add_provider(env, "exa keyless", lambda request: exa.handle_mcp_request(request, hits, notices))


# Exa


@pytest.mark.parametrize("notices", [[RELAXED_NOTICE], [RELAXED_NOTICE, "Title: another notice"]])
def test_exa_notices_before_results_are_skipped(env, notices):
    add_exa_with_notices(env, make_hits(text="Note: high water at noon."), notices)
    results = search_results(env.create_client())
    assert [(result["title"], result["url"]) for result in results] == [
        hit[:2] for hit in make_hits()
    ]
    assert "Note: high water at noon." in results[0]["excerpt"]


def test_exa_notice_before_no_results_is_empty(env):
    add_exa_with_notices(env, [], [RELAXED_NOTICE])
    assert env.create_client().search().route == [("exa", "empty")]


def test_exa_relaxed_site_filter_is_applied_locally(env):
    add_exa_with_notices(env, [*make_hits(3), *make_hits(1, "other.org")], [RELAXED_NOTICE])
    results = search_results(env.create_client(), site="other.org")
    assert [result["url"] for result in results] == ["https://other.org/0"]


def test_exa_notice_without_results_is_unreadable(env):
    add_provider(
        env, "exa keyless", make_static_handler(make_tool_handler(f"Note: {RELAXED_NOTICE}"))
    )
    assert env.create_client().search().route == [("exa", "unreadable")]


# Parallel


def test_parallel_receives_exclusions_inside_included_site(env):
    server = add_provider(env, "parallel")
    assert env.create_client().search(site="example.org", excludeSites="blog.example.org").ok
    assert server.requests[0].json["advanced_settings"]["source_policy"] == {
        "include_domains": ["example.org"],
        "exclude_domains": ["blog.example.org"],
    }


# Jina


def fetch_with_jina(fetch_env, **fields):
    add_provider(
        fetch_env,
        "jina keyless",
        make_static_handler({"data": {"content": services.PAGE, **fields}}),
    )
    return fetch_env.create_client().fetch(URL)


@pytest.mark.parametrize(
    ("warning", "expected_note"),
    [
        ("Page not yet fully loaded.", "had not finished loading"),
        ("Page contains iframe.", "iframes were not read"),
        ("A cached snapshot.\nPage contains shadow DOM.", "shadow DOM was not read"),
    ],
)
def test_jina_incomplete_page_is_reported(fetch_env, warning, expected_note):
    response = fetch_with_jina(fetch_env, warning=warning)
    assert services.PAGE in response.text
    assert expected_note in response.text


@pytest.mark.parametrize(
    ("published_time", "is_reported"),
    [("2026-12-30T08:15:00Z", True), ("Wed, 30 Dec 2026 08:15:00 GMT", False)],
)
def test_jina_ignores_modification_time(fetch_env, published_time, is_reported):
    response = fetch_with_jina(fetch_env, publishedTime=published_time)
    assert response.ok
    assert ("2026-12-30" in response.text) == is_reported


# arXiv


@pytest.mark.parametrize(
    ("response", "cooldown"),
    [((406, ""), 300), ((406, "", {"Retry-After": 900}), 900), ((429, "Rate exceeded"), 300)],
)
def test_arxiv_throttling_starts_cooldown(env, advance_clock, response, cooldown):
    server = env.add_fake_provider("arxiv", make_static_handler(response), keyless=True)
    assert search_scholar(env, "arxiv").route == [("arxiv", "rate-limited")]
    server.answer = services.make_handler("arxiv")
    advance_clock(cooldown - 20)
    assert not search_scholar(env, "arxiv").ok
    assert len(server.requests) == 1
    advance_clock(21)
    assert search_scholar(env, "arxiv").ok


def test_arxiv_406_during_fetch_starts_cooldown(fetch_env, monkeypatch):
    monkeypatch.setenv("TEST_DNS", "arxiv.org=203.0.113.7")
    server = fetch_env.add_fake_provider("arxiv", make_static_handler((406, "")), keyless=True)
    url = "https://arxiv.org/abs/1605.08386"
    assert fetch_env.create_client().fetch(url).route == [("arxiv", "rate-limited")]
    server.requests.clear()
    assert "arxiv skipped" in fetch_env.create_client().fetch(url).text
    assert not server.requests


# OpenAlex


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ({"reason": "daily_budget"}, {"x-ratelimit-remaining": 9, "x-ratelimit-reset": 5000}),
        ({"reason": "daily_budget"}, {"x-ratelimit-remaining": 1, "Retry-After": 5000}),
        ({}, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 5000}),
    ],
)
def test_openalex_budget_error_is_quota(env, advance_clock, body, headers):
    server = env.add_fake_provider(
        "openalex", make_static_handler((429, body, headers)), keyless=True
    )
    assert search_scholar(env, "openalex").route == [("openalex", "quota")]
    assert "retry after the cooldown" not in env.create_client().call_tool("search_status").text
    server.answer = services.make_handler("openalex")
    advance_clock(4980)
    assert not search_scholar(env, "openalex").ok
    advance_clock(21)
    assert search_scholar(env, "openalex").ok


def test_openalex_budget_resets_at_midnight(env):
    env.add_fake_provider(
        "openalex", make_static_handler((429, {"reason": "daily_budget"})), keyless=True
    )
    search_scholar(env, "openalex")
    reset_time = env.get_account("openalex keyless")["keys"][""]["resets"]
    assert round(reset_time / 60) % 1440 == 0
    assert reset_time < time.time() + 86460


@pytest.mark.parametrize(("body", "remaining"), [({}, 500), ({"reason": "another_limit"}, 0)])
def test_openalex_other_429_is_rate_limited(env, body, remaining):
    response = (429, body, {"x-ratelimit-remaining": remaining})
    env.add_fake_provider("openalex", make_static_handler(response), keyless=True)
    assert search_scholar(env, "openalex").route == [("openalex", "rate-limited")]


def test_openalex_is_ready_after_last_credit(env):
    def handle_request(request):
        return 200, services.make_handler("openalex")(request), {"x-ratelimit-remaining": 0}

    env.add_fake_provider("openalex", handle_request, keyless=True)
    assert search_scholar(env, "openalex").ok
    assert env.create_client().get_health()["providers"]["openalex"]["state"] == "ready"


@pytest.mark.parametrize(
    ("query", "expected_expression"),
    [
        ('"attention is all you need" transformer', '"attention is all you need" transformer'),
        ('“tides of Titan” and "deep ocean"', '"tides of titan" "deep ocean"'),
        ('"to be OR not*?" hamlet', '"to be or not" hamlet'),
        ('tide "tables', "tide tables"),
        ('tide "?" tables', "tide tables"),
    ],
)
def test_openalex_receives_quoted_phrases(env, query, expected_expression):
    server = env.add_fake_provider("openalex", keyless=True)
    assert search_scholar(env, "openalex", query).ok
    assert server.requests[0].params["search"] == expected_expression


@pytest.mark.parametrize("extra_count", [0, 1])
@pytest.mark.parametrize(("name", "max_keywords"), [("openalex", 10), ("arxiv", 6)])
def test_omitted_keywords_are_reported(env, name, max_keywords, extra_count):
    env.add_fake_provider(name, keyless=True)
    query = " of ".join(f"tide{index}" for index in range(max_keywords + extra_count))
    response = search_scholar(env, name, query)
    assert (f"only the first {max_keywords} keywords" in response.text) == bool(extra_count)


# Bing


@pytest.mark.parametrize(
    ("market", "arguments", "expected_params"),
    [
        ("", {}, {"setlang": "en"}),
        ("de-DE", {}, {"setlang": "de", "cc": "de"}),
        ("en_GB", {}, {"setlang": "en", "cc": "gb"}),
        ("zh-Hant-TW", {}, {"setlang": "zh", "cc": "tw"}),
        ("fr", {}, {"setlang": "fr"}),
        ("de-DE", {"lang": "en"}, {"setlang": "en", "cc": "de"}),
        ("en-GB", {"query": "潮汐表"}, {"setlang": "zh", "cc": "gb"}),
        ("en-US", {}, {"setlang": "en"}),
        ("zh-CN", {}, {"setlang": "zh"}),
        ("ru-RU", {}, {"setlang": "ru"}),
    ],
)
def test_bing_market_maps_to_parameters(env, market, arguments, expected_params):
    server = env.add_fake_provider("bing", **({"market": market} if market else {}))
    env.create_client().search(**arguments)
    params = server.requests[0].params
    assert {name: value for name, value in params.items() if name != "q"} == expected_params
