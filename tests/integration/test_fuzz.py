"""Seeded fuzzing of our own parsers: each gives a result or its one documented error."""

import json
import random
import time
from contextlib import suppress

import pytest

from providers._kit import PageFinal, iso_date
from providers._lib.accounting.state_codec import decode_account
from providers._lib.config.settings import PROVIDER_FIELDS, SERVER_FIELDS, SETTINGS
from providers._lib.http_client import ssrf
from providers._lib.mcp import jsonrpc
from providers._lib.mcp.tool_arguments import FETCH_ARGUMENTS, SEARCH_ARGUMENTS, STATUS_ARGUMENTS
from providers._lib.mcp_client import tool_conversion
from providers._lib.mcp_client.sse import EventReader
from providers._lib.models.records import CallerContext
from providers._lib.urls.parser import normalize_user_url, parse_http_url
from providers._lib.urls.site_filters import parse_site
from tests.support import services
from tests.support.clients import STATELESS_META

SEEDS = range(5)
ATOMS = [
    None,
    True,
    False,
    0,
    -1,
    7,
    1e308,
    10**400,
    float("nan"),
    "",
    " ",
    "5",
    "null",
    "\ud83d",
    "潮",
    "\0",
    "a\r\nb",
    "env:\0",
    "file:/",
    "file:\0",
    "http://[",
    "*",
    "[1",
]


def junk(rng, names=("a",), depth=0):
    kind = rng.random() + depth / 5
    if kind < 0.25:
        return {rng.choice(names): junk(rng, names, depth + 1) for _ in range(rng.randint(0, 4))}
    return (
        [junk(rng, names, depth + 1) for _ in range(rng.randint(0, 3))]
        if kind < 0.4
        else rng.choice(ATOMS)
    )


def mutated(rng, value, rate=0.1):
    if rng.random() < rate:
        return junk(rng)
    if isinstance(value, dict):
        return {
            name: mutated(rng, inner, rate)
            for name, inner in value.items()
            if rng.random() > rate / 2
        }
    return [mutated(rng, inner, rate) for inner in value] if isinstance(value, list) else value


@pytest.mark.parametrize("seed", SEEDS)
def test_messages_and_arguments(env, seed):
    env.add_fake_provider("searxng", toolPolicy={"allow": ["*"]})
    rng, app = random.Random(seed), env.create_client()
    names = [*SEARCH_ARGUMENTS, *FETCH_ARGUMENTS, *STATUS_ARGUMENTS, "pageno"]
    for _ in range(300):
        arguments = {
            "query": "tides",
            "url": "example.org",
            **{rng.choice(names): junk(rng) for _ in range(rng.randint(0, 2))},
        }
        params = {
            "name": rng.choice(list(app.list_tools())),
            "arguments": arguments,
            "uri": "polysearch://health",
            "protocolVersion": "x",
        }
        method = rng.choice(
            ["tools/call"] * 5 + ["initialize", "resources/read", "server/discover"]
        )
        message = mutated(
            rng,
            {
                "jsonrpc": "2.0",
                "id": 1,
                "method": method,
                "params": {**params, "_meta": rng.choice([{}, STATELESS_META])},
            },
            0.04,
        )
        reply = json.loads(jsonrpc.encode_message(app.server.respond(message, CallerContext())))
        assert reply.get("error", {}).get("code") != -32603, message
        assert "could not be read (" not in json.dumps(reply), message


@pytest.mark.parametrize("seed", SEEDS)
def test_configs(env, seed):
    rng, app = random.Random(seed), env.create_client()
    names = [*PROVIDER_FIELDS, *SERVER_FIELDS, "allow", "edition"]
    env.update_config()
    for _ in range(150):
        entry = {rng.choice(names): junk(rng, names) for _ in range(rng.randint(0, 2))}
        config = {
            "providers": {
                rng.choice(["doubao", "bing", "x", "", "潮"]): rng.choice([entry, entry, junk(rng)])
            }
        }
        config.update({rng.choice(list(SETTINGS)): junk(rng)} if rng.random() < 0.2 else {})
        env.config_path.write_text(json.dumps(config))
        assert "result" in app.request("tools/call", {"name": "search_status"}), config


@pytest.mark.parametrize("seed", SEEDS)
def test_ledgers(env, seed):
    env.add_fake_provider("doubao", minIntervalMs=1)
    rng, app = random.Random(seed), env.create_client()
    app.search()
    good = json.loads(env.state_path.read_bytes())
    for _ in range(100):
        state = mutated(rng, good, 0.04)
        env.state_path.write_text(json.dumps(state))
        assert app.call_tool("search_status").ok, state
        assert app.search().ok or "version" not in state or state["version"] != 1, state


@pytest.mark.parametrize(
    "name", ["doubao", "deepseek", "brave", "exa", "serper", "querit", "xai", "bocha", "firecrawl"]
)
def test_vendors_replies(env, name):
    rng = random.Random(name)
    env.add_fake_provider(
        name,
        lambda request: (200, json.dumps(mutated(rng, services.make_handler(name)(request)))),
        monthlyLimit=None,
    )
    env.update_config(deadlineMs=500)
    app = env.create_client()
    for _ in range(40):
        assert app.search(providers=[name]).route and app.call_tool("search_status", reset=True).ok
        assert decode_account(env.get_account(name))


@pytest.mark.parametrize("seed", SEEDS)
def test_events_survive_any_chunking_and_line_ending(seed):
    rng = random.Random(seed)
    for _ in range(200):
        events = [
            [rng.choice(["{}", "", "data: x", " 潮", ":"]) for _ in range(rng.randint(1, 3))]
            for _ in range(rng.randint(0, 4))
        ]
        lines = [
            line
            for event in events
            for line in (": comment", "event: message", *(f"data: {part}" for part in event), "")
        ]
        stream = rng.choice(["\n", "\r\n", "\r"]).join([*lines, ""]).encode()
        cuts, reader = sorted(rng.choices(range(len(stream) + 1), k=9)), EventReader()
        found = [
            data
            for start, end in zip([0, *cuts], [*cuts, None], strict=True)
            for data in reader.feed(stream[start:end])
        ]
        assert found == ["\n".join(event).encode() for event in events]


@pytest.mark.parametrize("seed", SEEDS)
def test_urls_sites_and_dates(seed):
    rng = random.Random(seed)
    parts = [
        "http://",
        "//",
        "a.org",
        "1",
        "0x7f",
        ".",
        ":",
        "@",
        "[",
        "]",
        "::1",
        "%",
        "%2f",
        "/",
        "\\",
        "?",
        "#",
        " ",
        "\r\n",
        "潮",
        "。",
        "\ud83d",
        "*",
        "2026-",
        " days ago",
    ]
    for _ in range(3000):
        written = "".join(rng.choices(parts, k=rng.randint(1, 7)))
        assert isinstance(iso_date(written), str)
        with suppress(ValueError):
            assert parse_site(written) == parse_site(parse_site(written))
        try:
            url = normalize_user_url(written)
        except ValueError:
            continue
        assert (
            url.isascii()
            and url.isprintable()
            and " " not in url
            and normalize_user_url(url) == url
        )
        with suppress(PageFinal):
            assert (
                ssrf.validate_destination(parse_http_url(url), False, True, time.monotonic() + 1)
                is None
            )


@pytest.mark.parametrize("seed", SEEDS)
def test_upstream_tool_definitions(seed):
    rng = random.Random(seed)
    names = [
        "type",
        "properties",
        "items",
        "anyOf",
        "$ref",
        "enum",
        "required",
        "description",
        "readOnlyHint",
        "const",
    ]
    tools = [
        {
            "name": rng.choice(ATOMS),
            "inputSchema": {
                "properties": {"a": junk(rng, names)},
                rng.choice(names): junk(rng, names),
            },
            "annotations": junk(rng, names),
        }
        for _ in range(200)
    ]
    assert all(
        offer.listing["inputSchema"]["type"] == "object"
        for offer in tool_conversion.convert_upstream_tools("up", tools)
    )
