"""Keenable: request bodies, error codes, and keyless and keyed allowances."""

import json
import urllib.error
import urllib.request

import pytest

from tests.providers.helpers import (
    URL,
    add_provider,
    assert_fetch_outcome,
    assert_search_outcome,
    make_static_handler,
    search_results,
)
from tests.support import services
from tests.support.clients import run_cli
from tests.support.fakes.keenable import (
    KEENABLE_RESTRICTED_HOST,
    build_keenable_error,
    build_keenable_page_error,
)
from tests.support.services import KEY, make_hits

LABELS = ["keenable", "keenable keyless"]
KEY_COMMAND = "`polysearch key keenable`"
BUDGET_CODE = "keyless_monthly_budget_exhausted"
BUDGET_RETRY_AFTER = 3 * 86400
BUDGET_ERROR = build_keenable_error(BUDGET_CODE, retry_after_seconds=BUDGET_RETRY_AFTER)
RATE_LIMIT_CODES = [
    "public_rate_limit_hourly",
    "public_rate_limit_per_second",
    "rate_limit_per_second",
    "paid_rate_limit_per_second",
]
RESTRICTED_SITE_CODES = ["public_domain_requires_api_key", "public_rate_limit_domain"]
PAGE_ERROR_CODES = [
    "page_not_found",
    "content_not_extracted",
    "private_url_not_allowed",
    "target_blocked",
    "target_rate_limited",
    "target_unreachable",
]


def build_fetch_response(**entry):
    return {"id": "fch_1", "status": "ok", "results": [{"url": URL, "status": "ok", **entry}]}


def call_operation(client, operation):
    return client.search() if operation == "search" else client.fetch(URL)


# Search


@pytest.mark.parametrize("label", LABELS)
def test_search_omits_vendor_written_cards(env, label):
    add_provider(env, label)
    assert [record["url"] for record in search_results(env.create_client())] == [
        hit.url for hit in make_hits()
    ]


@pytest.mark.parametrize(
    ("filters", "expected_exclusions", "expected_count"),
    [
        ({"site": "example.org"}, None, 7),
        ({"site": "example.org/docs"}, None, 50),
        ({"site": "a.org,b.org"}, None, 50),
        ({"excludeSites": "a.org,b.org"}, ["a.org", "b.org"], 7),
        ({"excludeSites": "a.org,b.org/blog"}, ["a.org"], 50),
        ({"excludeSites": "gov"}, None, 50),
        ({"site": "example.org", "excludeSites": "a.example.org"}, ["a.example.org"], 7),
    ],
)
def test_local_filters_request_max_results(env, filters, expected_exclusions, expected_count):
    server = add_provider(env, "keenable")
    assert env.create_client().search(count=7, **filters).ok
    assert server.requests[0].json.get("exclude_domains") == expected_exclusions
    assert server.requests[0].json["max_results"] == expected_count


@pytest.mark.parametrize(("need_content", "expected_length"), [(False, 2000), (True, 10_000)])
def test_need_content_sets_snippet_length(fetch_env, need_content, expected_length):
    server = add_provider(fetch_env, "keenable")
    assert fetch_env.create_client().search(needContent=need_content).ok
    assert server.requests[0].json["snippet_max_length"] == expected_length


@pytest.mark.parametrize(
    ("code", "expected_outcome"),
    [
        *((code, "rate-limited") for code in RATE_LIMIT_CODES),
        *((code, "bad-request") for code in RESTRICTED_SITE_CODES),
        (BUDGET_CODE, "quota"),
        ("insufficient_credits", "quota"),
        ("invalid_api_key", "bad-key"),
        ("missing_api_key", "bad-key"),
        ("credentials_forbidden", "bad-key"),
        ("forbidden", "bad-request"),
        ("invalid_parameter", "bad-request"),
        ("missing_app_title", "bad-request"),
        ("query_rejected", "bad-request"),
        ("search_failed_upstream", "transient"),
        ("search_overloaded", "transient"),
        ("internal_error", "transient"),
    ],
)
def test_search_error_is_classified_by_code(env, code, expected_outcome):
    assert_search_outcome(env, "keenable", build_keenable_error(code), expected_outcome)


# Fetch


@pytest.mark.parametrize(
    ("label", "expected_path"),
    [("keenable", "/v1/fetch"), ("keenable keyless", "/v1/fetch/public")],
)
def test_fetch_posts_uncached_request(fetch_env, label, expected_path):
    server = add_provider(fetch_env, label)
    response = fetch_env.create_client().fetch(URL)
    assert services.PAGE in response.text
    assert "2026-12-30" in response.text
    assert [(request.method, request.path) for request in server.requests] == [
        ("POST", expected_path)
    ]
    assert server.requests[0].json == {
        "urls": [URL],
        "content": {"max_chars": 200_000},
        "retrieval": {"max_age_hours": 0},
    }


@pytest.mark.parametrize("path", ["/v1/fetch", "/v1/fetch/public"])
def test_fake_returns_410_for_get_fetch(env, path):
    server = env.start_fake_server(services.make_handler("keenable"))
    with pytest.raises(urllib.error.HTTPError) as raised:
        urllib.request.urlopen(f"{server.url}{path}?url={URL}")
    with raised.value as response:
        assert (response.code, json.load(response)["code"]) == (410, "endpoint_moved")


@pytest.mark.parametrize(("length", "fields"), [(200_000, {}), (50_000, {"truncated": True})])
def test_truncated_page_is_reported(fetch_env, length, fields):
    content = ("High water. " * length)[:length]
    add_provider(
        fetch_env, "keenable", make_static_handler(build_fetch_response(content=content, **fields))
    )
    assert f"only its first {length} characters" in fetch_env.create_client().fetch(URL).text


@pytest.mark.parametrize("is_entry_error", [False, True])
@pytest.mark.parametrize(
    ("code", "expected_outcome"),
    [
        *((code, "page-failed") for code in (*PAGE_ERROR_CODES, *RESTRICTED_SITE_CODES)),
        ("rate_limit_per_second", "rate-limited"),
        ("insufficient_credits", "quota"),
        (BUDGET_CODE, "quota"),
    ],
)
def test_fetch_error_is_classified_by_code(fetch_env, code, expected_outcome, is_entry_error):
    fields = {"retry_after_seconds": 30}
    response = build_keenable_error(code, **fields)
    if is_entry_error:
        response = build_keenable_page_error(URL, code, **fields)
    assert_fetch_outcome(fetch_env, "keenable", response, expected_outcome)


@pytest.mark.parametrize(
    ("response", "expected_outcome"),
    [
        (build_fetch_response(error={"status": 401, "code": "unknown_code"}), "page-failed"),
        (build_fetch_response(error={"status": 410}), "page-failed"),
        (build_fetch_response(error={}), "page-failed"),
        (build_fetch_response(content=""), "page-failed"),
        (build_fetch_response(content={"text": "High water."}), "unreadable"),
        (build_fetch_response(), "unreadable"),
        ({"results": []}, "unreadable"),
        ({"content": "High water."}, "unreadable"),
        (build_keenable_error("route_not_found"), "bad-request"),
    ],
)
def test_unexpected_fetch_response_is_classified(fetch_env, response, expected_outcome):
    assert_fetch_outcome(fetch_env, "keenable", response, expected_outcome)


# Cooldowns


def test_restricted_site_does_not_disable_search(env):
    add_provider(env, "keenable keyless")
    client = env.create_client()
    for _ in range(4):
        response = client.search(site=KEENABLE_RESTRICTED_HOST)
        assert response.route == [("keenable", "bad-request")]
        assert KEY_COMMAND in response.text
    assert client.search().route == [("keenable", "ok")]


def test_restricted_site_does_not_disable_fetch(fetch_env, monkeypatch):
    monkeypatch.setenv("TEST_DNS", f"site.org=203.0.113.7,{KEENABLE_RESTRICTED_HOST}=203.0.113.8")
    add_provider(fetch_env, "keenable keyless")
    client = fetch_env.create_client()
    for _ in range(4):
        response = client.fetch(f"https://{KEENABLE_RESTRICTED_HOST}/tides")
        assert response.route == [("keenable", "page-failed")]
    assert client.fetch(URL).route == [("keenable", "ok")]


@pytest.mark.parametrize(
    ("response", "retry_after"),
    [
        *((build_keenable_error(code, retry_after_seconds=90), 90) for code in RATE_LIMIT_CODES),
        ((*build_keenable_error("public_rate_limit_hourly"), {"Retry-After": 3000}), 3000),
        (BUDGET_ERROR, BUDGET_RETRY_AFTER),
        ((*build_keenable_error(BUDGET_CODE), {"Retry-After": 29 * 86400}), 29 * 86400),
    ],
)
def test_cooldown_lasts_for_retry_after(env, advance_clock, response, retry_after):
    server = add_provider(env, "keenable keyless", make_static_handler(response))
    client = env.create_client()
    assert not client.search().ok
    server.answer = services.make_handler("keenable")
    advance_clock(retry_after - 20)
    assert not client.search().ok
    assert len(server.requests) == 1
    advance_clock(21)
    assert client.search().ok


@pytest.mark.parametrize("first_operation", ["search", "fetch"])
def test_budget_errors_name_key_command(fetch_env, advance_clock, first_operation):
    server = add_provider(fetch_env, "keenable keyless", make_static_handler(BUDGET_ERROR))
    for operation in (first_operation, "search", "fetch"):
        response = call_operation(fetch_env.create_client(), operation)
        assert not response.ok
        assert KEY_COMMAND in response.text
        advance_clock(8 * 3600)
    assert len(server.requests) == 1


@pytest.mark.parametrize("operation", ["search", "fetch"])
def test_budget_status_names_key_command(fetch_env, operation):
    add_provider(fetch_env, "keenable keyless", make_static_handler(BUDGET_ERROR))
    client = fetch_env.create_client()
    call_operation(client, operation)
    assert client.get_health()["providers"]["keenable"]["state"] == "quota"
    assert KEY_COMMAND in client.call_tool("search_status").text
    assert KEY_COMMAND in run_cli("status").stdout


def test_total_failure_names_key_command(env, fake_vendor_server, advance_clock):
    fake_vendor_server.override = lambda name, request: (
        BUDGET_ERROR if name == "keenable" else (400, {})
    )
    env.update_config(keyless=True)
    client = env.create_client()
    assert KEY_COMMAND in client.search().text
    advance_clock(3600)
    assert KEY_COMMAND in client.search().text
    assert KEY_COMMAND in client.call_tool("search_status").text


# The free key


def test_key_command_ends_keyless_cooldown(env):
    def handle_request(request):
        return services.make_handler("keenable")(request) if request.key else BUDGET_ERROR

    add_provider(env, "keenable keyless", handle_request)
    assert not env.create_client().search().ok
    assert run_cli("key", "keenable", input=KEY).returncode == 0
    response = env.create_client().search()
    assert response.route == [("keenable", "ok")]
    assert "This cost" not in response.text


def test_free_key_is_capped_and_preferred(env):
    add_provider(env, "keenable")
    env.add_fake_provider("parallel", keyless=True)
    client = env.create_client()
    assert client.search().route == [("keenable", "ok")]
    row = client.get_health()["providers"]["keenable"]
    assert (row["allowance"], row["limit"], row["spendUsd"]) == (100_000, 100_000, 0)


def test_exhausted_env_key_falls_back_to_keyless(env, fake_vendor_server, monkeypatch):
    monkeypatch.setenv("KEENABLE_API_KEY", KEY)
    env.update_config(keyless=True)
    client = env.create_client()
    assert client.search().ok
    assert client.get_health()["providers"]["keenable"]["limit"] == 100_000
    fake_vendor_server.override = lambda name, request: (
        build_keenable_error("insufficient_credits") if request.key else None
    )
    client.search()
    assert client.search().ok
    paths = [
        request.path for request in fake_vendor_server.requests if request.vendor == "keenable"
    ]
    assert paths[:2] == ["/v1/search", "/v1/search"]
    assert set(paths[2:]) == {"/v1/search/public"}
