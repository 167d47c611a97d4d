"""The vendors' official MCP servers from npm, run as subprocesses against the fakes."""

import pytest

from tests.providers.helpers import get_outcomes
from tests.support import NETWORK_GUARD_DIRECTORY, require_node_module, services
from tests.support.clients import run_cli
from tests.support.fakes.brave import build_brave_error
from tests.support.fakes.tavily import build_tavily_limit_response
from tests.support.services import KEY

SERVERS = {
    "tavily": ("tavily-mcp/build/index.js", "tavily_search"),
    "brave": ("@brave/brave-search-mcp-server/dist/index.js", "brave_web_search"),
    "firecrawl": ("firecrawl-mcp/dist/index.js", "firecrawl_search"),
}


def build_tavily_error(message):
    return {"detail": {"error": message}}


def build_firecrawl_error(message, **fields):
    return {"success": False, "error": message, **fields}


ERROR_CASES = {
    "tavily": [
        (400, build_tavily_error("Query is too long."), "bad-request"),
        (401, build_tavily_error("Unauthorized: missing or invalid API key."), "bad-key"),
        (422, {"detail": [{"type": "missing", "msg": "Field required"}]}, "bad-request"),
        (
            429,
            build_tavily_error("Your request has been blocked due to excessive requests."),
            "rate-limited",
        ),
        (432, build_tavily_error("This request exceeds your plan's set usage limit."), "quota"),
        (432, "", "quota"),
        (433, build_tavily_error("This request exceeds the pay-as-you-go limit."), "quota"),
        (500, build_tavily_error("Internal Server Error"), "transient"),
        (502, "<html>", "transient"),
    ],
    "brave": [
        (402, build_brave_error("USAGE_LIMIT_EXCEEDED"), "quota"),
        (422, build_brave_error("SUBSCRIPTION_TOKEN_INVALID"), "bad-key"),
        (422, build_brave_error("VALIDATION"), "bad-request"),
        (429, build_brave_error("RATE_LIMITED"), "rate-limited"),
        (429, build_brave_error("QUOTA_LIMITED"), "quota"),
        (500, build_brave_error("INTERNAL"), "transient"),
        (502, "<html>", "transient"),
    ],
    "firecrawl": [
        (400, build_firecrawl_error("Invalid request body", code="BAD_REQUEST"), "bad-request"),
        (401, build_firecrawl_error("Unauthorized: Invalid token"), "bad-key"),
        (402, build_firecrawl_error("Insufficient credits to perform this request."), "quota"),
        (422, build_firecrawl_error("no"), "bad-request"),
        (429, build_firecrawl_error("Rate limit exceeded, retry after 30s"), "rate-limited"),
        (500, build_firecrawl_error("no", code="UNKNOWN_ERROR"), "transient"),
        (502, "<html>", "transient"),
    ],
}


@pytest.fixture
def start_vendor_server(env):
    """Return a function that configures a vendor's MCP server.

    The function returns the fake API server, and a function that calls the search tool.
    """

    def start_server(name, key=KEY):
        script, tool_name = SERVERS[name]
        fake_server = env.start_fake_server(services.make_handler(name))
        preloads = [
            f"--require={NETWORK_GUARD_DIRECTORY / file}"
            for file in ("network_guard.cjs", "redirect.cjs")
        ]
        mcp_settings = {
            "command": "node",
            "args": [*preloads, str(require_node_module(script))],
            "keyEnv": f"{name.upper()}_API_KEY",
            "env": {"TEST_VENDOR_URL": fake_server.url, "FIRECRAWL_API_URL": fake_server.url},
        }
        env.configure_provider(name, apiKey=key, mcp=mcp_settings)
        env.update_config(deadlineMs=90_000)
        client = env.start_stdio_server()
        arguments = {"sources": [{"type": "web"}]} if name == "firecrawl" else {}
        return fake_server, lambda: client.call_tool(tool_name, query="tides", **arguments)

    return start_server


@pytest.mark.parametrize("name", SERVERS)
def test_errors_are_classified_as_for_rest_api(start_vendor_server, name):
    fake_server, search = start_vendor_server(name)
    assert "https://example.org/4" in search().text
    assert fake_server.requests[-1].key == KEY
    mismatches = []
    for status, body, outcome in ERROR_CASES[name]:
        fake_server.answer = lambda request, error_response=(status, body): error_response
        assert run_cli("reset", name).returncode == 0
        if get_outcomes(response := search()) != {outcome}:
            mismatches.append((status, outcome, response.text))
    assert mismatches == []


def test_tavily_keyless_limit_is_quota(start_vendor_server):
    fake_server, search = start_vendor_server("tavily", key=[])
    fake_server.answer = lambda request: build_tavily_limit_response(
        "monthly_cap_reached_bonus_eligible", 2640
    )
    response = search()
    assert get_outcomes(response) == {"quota"}
    assert "offer" not in response.text
    assert not search().ok
    assert len(fake_server.requests) == 1


def test_brave_no_results_is_success(start_vendor_server):
    fake_server, search = start_vendor_server("brave")
    fake_server.answer = services.make_handler("brave", [])
    response = search()
    assert response.ok
    assert "No web results found" in response.text
