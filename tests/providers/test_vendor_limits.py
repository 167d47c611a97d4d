"""Vendor limits, unusual responses, and the environment of an MCP server subprocess."""

import json
import sys

import pytest

from providers._lib.config.validators import parse_environment
from providers._lib.mcp_client import session
from tests.integration.test_provider_tools import make_mcp_handler
from tests.providers.helpers import (
    add_provider,
    build_rpc_error,
    make_static_handler,
    make_tool_handler,
    make_transforming_handler,
    search_results,
)
from tests.support import services
from tests.support.fakes._mcp import build_tool_result
from tests.support.fakes.tavily import build_tavily_limit_response
from tests.support.services import KEY

KEYLESS_LIMIT_CASES = [
    ("tavily", build_tavily_limit_response("rate_limit_exceeded", 45), 45),
    ("tavily", build_tavily_limit_response("monthly_cap_reached_bonus_eligible", 2640), 2640),
    ("tavily", build_tavily_limit_response("daily_cap_reached", 40_000), 40_000),
    ("tavily", build_tavily_limit_response("a_new_code", 900), 900),
    (
        "tavily",
        (*build_tavily_limit_response("rate_limit_exceeded", None), {"Retry-After": "70"}),
        70,
    ),
    ("exa", (429, build_rpc_error("limit"), {"Retry-After": "90"}), 90),
    ("exa", (429, build_rpc_error("limit"), {"Retry-After": "40000"}), 40_000),
    ("exa", make_tool_handler("You've hit Exa's free MCP rate limit"), 60),
    ("parallel", (429, build_rpc_error("limit"), {"Retry-After": "7200"}), 7200),
    ("parallel", build_rpc_error("You've hit the free-tier rate limit for Parallel"), 300),
    ("parallel", build_rpc_error("Free-tier rate limit; retry after 900s"), 900),
]


@pytest.mark.parametrize(("name", "error_response", "cooldown"), KEYLESS_LIMIT_CASES)
def test_keyless_limit_starts_cooldown(env, advance_clock, name, error_response, cooldown):
    server = add_provider(env, f"{name} keyless", make_static_handler(error_response))
    client = env.create_client()
    env.update_config(deadlineMs=900)
    assert "offer" not in client.search().text
    server.answer = services.make_handler(name)
    advance_clock(cooldown - 20)
    assert not client.search().ok
    assert len(server.requests) == 1
    advance_clock(21)
    assert client.search().ok


@pytest.mark.parametrize(
    ("document", "outcome"),
    [
        ({"error": "Search failed", "status": 432}, "quota"),
        ({"error": "Search failed", "status": 429}, "rate-limited"),
        ({"error": "x", "detail": "Invalid Tavily API key"}, "bad-key"),
        ({"code": "monthly_cap_reached_bonus_eligible", "retry_after_seconds": 2640}, "quota"),
        ({"code": "rate_limit_exceeded", "retry_after_seconds": 30}, "rate-limited"),
        (build_tavily_limit_response("rate_limit_exceeded", 30)[1], "rate-limited"),
        ("Detailed Results:\n\nTitle: Errors\nRetry after: 30s", "ok"),
    ],
)
def test_tavily_mcp_error_is_classified(env, document, outcome):
    env.add_fake_provider(
        "tavily",
        make_mcp_handler(("tavily_search",), lambda _: build_tool_result(document)),
        mcp=True,
    )
    env.update_config(deadlineMs=900)
    assert env.create_client().call_tool("tavily_search").route[0] == ("tavily", outcome)


@pytest.mark.parametrize(
    ("message", "outcome"),
    [
        ('402 Payment Required\n{"error": {}}', "quota"),
        ("429 Too Many Requests\n{}", "rate-limited"),
        ("503 \n{}", "transient"),
        ("500 results is too many", "bad-request"),
        ("Tavily API error: connect ECONNREFUSED 127.0.0.1:1", "transient"),
        ("Error fetching https://example.org/: Internal Server Error", "bad-request"),
    ],
)
def test_generic_mcp_error_is_classified(message, outcome):
    assert session.classify_tool_error(message).outcome == outcome


def test_keyless_tavily_sdk_accepts_fake(env):
    sdk = pytest.importorskip("tavily")
    server = env.start_fake_server(services.make_handler("tavily"))
    client = sdk.TavilyClient(api_base_url=server.url)
    assert len(client.search("tides")["results"]) == 5
    assert client.extract(["https://example.org/"])["results"][0]["raw_content"] == services.PAGE
    server.answer = make_static_handler(build_tavily_limit_response("rate_limit_exceeded", 30))
    with pytest.raises(sdk.TavilyKeylessLimitError) as raised:
        client.search("tides")
    assert raised.value.retry_after_seconds == 30


def test_keyed_tavily_omits_keyless_header(env):
    server = add_provider(env, "tavily")
    assert env.create_client().search().ok
    assert "X-Tavily-Access-Mode" not in server.requests[0].headers


@pytest.mark.parametrize("label", ["parallel", "parallel keyless"])
def test_parallel_truncates_query_not_objective(env, label):
    server = add_provider(env, label)
    query = " ".join(["tide tables"] * 40)
    assert env.create_client().search(query).ok
    body = server.requests[0].json
    arguments = body["params"]["arguments"] if "params" in body else body
    assert len(arguments["search_queries"][0]) <= 200
    assert arguments["objective"] == query


def test_exa_result_count_is_capped(env):
    server = add_provider(env, "exa")
    assert env.create_client().search(count=50).ok
    assert server.requests[0].json["numResults"] == 25


@pytest.mark.parametrize("title", ["Tide\ntables", "Tide\r\n\n  tables", "\nTide tables\n"])
def test_exa_title_may_contain_newline(env, title):
    text = "High water.\n---\nTitle: a heading in the page"
    hits = [hit._replace(title=title) for hit in services.make_hits(3, text=text)]
    add_provider(env, "exa keyless", hits=hits)
    entries = [(result["title"], result["url"]) for result in search_results(env.create_client())]
    assert entries == [("Tide tables", hit.url) for hit in hits]


def test_xai_lists_cited_pages_first(env):
    urls = ["https://other.org/a", "https://example.org/1", "https://other.org/a", None]
    search_call = {"type": "web_search_call", "action": {"sources": [{"url": url} for url in urls]}}
    handler = make_transforming_handler(
        "xai", lambda response: {**response, "output": [search_call, *response["output"]]}
    )
    add_provider(env, "xai", handler)
    cited_urls = [hit.url for hit in services.make_hits()]
    assert [result["url"] for result in search_results(env.create_client())] == [
        *cited_urls,
        urls[0],
    ]


@pytest.mark.parametrize(("contact", "requests_per_minute"), [("", 10), ("me@example.org", 200)])
def test_wikipedia_interval_depends_on_contact(env, contact, requests_per_minute):
    server = env.start_fake_server(services.make_handler("wikipedia"))
    env.configure_provider("wikipedia", baseUrl=server.url, contact=contact)
    assert env.create_client().search().ok
    start, end = env.get_account("wikipedia")["gap"]
    assert end - start == pytest.approx(60 / requests_per_minute, abs=0.01)


# An MCP server whose only tool returns its environment variables that start with UP_.
ENVIRONMENT_SERVER_SOURCE = """
import json, os, sys
variables = json.dumps({name: value for name, value in os.environ.items() if name[:3] == "UP_"})
result = {"tools": [{"name": "search"}], "content": [{"type": "text", "text": variables}]}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        print(json.dumps({"id": message["id"], "result": result}), flush=True)
"""


def configure_subprocess_provider(env, variables, **settings):
    script = env.directory / "child.py"
    script.write_text(ENVIRONMENT_SERVER_SOURCE)
    server = {"command": sys.executable, "args": [str(script)], "keyEnv": "UP_KEY"}
    env.configure_provider("up", mcp={**server, "env": variables}, **settings)


def test_subprocess_gets_variables_and_key(env):
    configure_subprocess_provider(
        env, {"UP_MODE": " a b", "UP_N": 3, "UP_ON": True, "UP_KEY": "x"}, apiKey=KEY
    )
    expected = {"UP_MODE": " a b", "UP_N": "3", "UP_ON": "true", "UP_KEY": "[hidden]"}
    assert json.dumps(expected) in env.start_stdio_server().call_tool("up_search").text


def test_subprocess_secrets_are_redacted(env):
    secrets = {"UP_TOKEN": "k3Y9x7&Qp2Lm8#Zt4Rv6", "UP_DB": "postgres://me:s3cr3t-w0rd@db/x"}
    configure_subprocess_provider(env, {**secrets, "UP_MODE": "production"})
    text = env.start_stdio_server().call_tool("up_search").text
    assert "production" in text
    assert not any(part in text for part in ("k3Y9", "Zt4R", "s3cr3t"))


@pytest.mark.parametrize(
    "variables",
    [["A=s3cret"], {"A=s3cret": ""}, {"": "x"}, {"A": None}, {"A": ["s3cret"]}, {"A": "s3cret\0"}],
)
def test_invalid_variables_are_not_echoed(variables):
    with pytest.raises(ValueError, match="must") as error:
        parse_environment(variables)
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize("site", ["org", "org, example.com"])
def test_brave_omits_goggles_for_tld(env, site):
    server = add_provider(env, "brave")
    assert len(search_results(env.create_client(), site=site)) == 5
    assert "goggles" not in server.requests[0].params


def test_doubao_global_reports_ignored_option(env):
    add_provider(env, "doubao global", toolPolicy={"allow": ["*"]})
    response = env.create_client().call_tool("doubao_search", query="tides", AuthInfoLevel=1)
    assert response.ok
    assert "AuthInfoLevel" in response.text
    assert "Global edition" in response.text


def test_xai_exclusion_overrides_inclusion(env):
    server = add_provider(env, "xai", toolPolicy={"allow": ["*"]})
    handles = {"allowed_x_handles": ["@ada", "Bob"], "excluded_x_handles": ["@bob"]}
    assert env.create_client().call_tool("xai_x_search", query="tides", **handles).ok
    assert server.requests[0].json["tools"] == [{"type": "x_search", "allowed_x_handles": ["ada"]}]


def test_xai_rejects_empty_handle_list(env):
    server = add_provider(env, "xai", toolPolicy={"allow": ["*"]})
    handles = {"allowed_x_handles": ["ada"], "excluded_x_handles": ["ada"]}
    assert not env.create_client().call_tool("xai_x_search", query="tides", **handles).ok
    assert server.requests == []


def test_xai_reports_truncated_handle_list(env):
    add_provider(env, "xai", toolPolicy={"allow": ["*"]})
    handles = [f"user{number}" for number in range(21)]
    response = env.create_client().call_tool(
        "xai_x_search", query="tides", excluded_x_handles=handles
    )
    assert "first 20" in response.text
    assert "excluded_x_handles" in response.text


def test_no_results_tool_error_is_success():
    result = build_tool_result("No web results found", isError=True)
    assert session.check_tool_result(result)["content"] == result["content"]


def test_no_results_with_reason_is_bad_request():
    with pytest.raises(session.BadRequest):
        session.check_tool_result(
            build_tool_result("No web results found: the filter is invalid", isError=True)
        )
