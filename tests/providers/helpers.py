"""Helpers shared by the provider tests."""

import time

import pytest

from providers._lib.models.records import CallerContext
from providers._lib.tools import json_api
from tests.support import services
from tests.support.fakes._mcp import build_rpc_response, build_tool_result

KEYED_PROVIDERS = [
    "doubao",
    "deepseek",
    "brave",
    "tavily",
    "exa",
    "serper",
    "querit",
    "jina",
    "tinyfish",
    "linkup",
    "firecrawl",
    "xai",
    "bocha",
    "parallel",
    "you",
    "keenable",
    "qianfan",
    "zhipu",
    "perplexity",
]


KEYLESS_APIS = [
    "parallel keyless",
    "exa keyless",
    "tavily keyless",
    "querit keyless",
    "firecrawl keyless",
    "you keyless",
    "keenable keyless",
]


APIS = [*KEYED_PROVIDERS, *KEYLESS_APIS, "searxng", "doubao global"]


URL = "https://site.org/tides"


def add_provider(env, label, handler=None, hits=None, **settings):
    """Configure a provider with a fake server, and return the server.

    `label` is the provider's name, optionally followed by " keyless" or " global" (the edition).
    """
    name, _, variant = label.partition(" ")
    if variant == "global":
        settings["edition"] = "global"
    return env.add_fake_provider(
        name, handler, found=hits, keyless=variant == "keyless", auto=True, **settings
    )


def search_results(client, **arguments):
    """Run a search and return the `results` of its JSON response."""
    arguments = {"query": "tide tables", **arguments}
    return json_api.search(client.service, arguments, CallerContext()).fields["results"]


def make_transforming_handler(label, transform):
    """Return a handler that applies `transform` to the JSON body of the fake's response."""
    handler = services.make_handler(label.split()[0])
    return lambda request: transform(handler(request))


def transform_objects(value, transform):
    """Apply `transform` to every JSON object in `value`, innermost first."""
    if isinstance(value, list):
        return [transform_objects(item, transform) for item in value]
    if isinstance(value, dict):
        return transform({name: transform_objects(item, transform) for name, item in value.items()})
    return value


def format_past_date(days_ago, utc_offset=0):
    timestamp = time.time() - days_ago * 86400 + utc_offset * 3600
    return time.strftime("%Y-%m-%d", time.gmtime(timestamp))


def make_field_renamer(field_names):
    """Return a function that renames the fields in `field_names` throughout a JSON document."""

    def rename_fields(row):
        return {f"{name}2" if name in field_names else name: value for name, value in row.items()}

    return lambda document: transform_objects(document, rename_fields)


SCHEMA_CHANGES = {
    "renamed list": make_field_renamer(
        {
            "results",
            "WebResults",
            "Documents",
            "organic",
            "value",
            "web",
            "output",
            "data",
            "references",
            "search_result",
        }
    ),
    "another document": lambda response: {"items": [], "version": 9},
    "a bare list": lambda response: [1, 2],
    "renamed URL": make_field_renamer({"url", "Url", "link", "content"}),
}


def build_error_body(text):
    return {"message": text, "error": text}


def make_tool_handler(text, **fields):
    """Return a handler that responds with an MCP tool result."""
    return lambda request: build_rpc_response(request, build_tool_result(text, **fields))


def build_rpc_error(text):
    return {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": text}}


def build_error_cases(label, responses_by_outcome):
    """Return a `(label, response, outcome)` test case for each response."""
    return [
        pytest.param(label, response, outcome, id=f"{label}-{outcome}-{index}")
        for outcome, responses in responses_by_outcome.items()
        for index, response in enumerate(responses)
    ]


def build_status_responses(*status_codes):
    return [(status, build_error_body("no")) for status in status_codes]


def make_static_handler(response):
    """Return a handler that always returns `response`, or `response` itself if it is callable."""
    return response if callable(response) else lambda request: response


def get_outcomes(response):
    return {outcome for _, outcome in response.route}


def assert_search_outcome(env, label, vendor_response, expected_outcome):
    """Assert that every search attempt that gets `vendor_response` has `expected_outcome`."""
    add_provider(env, label, make_static_handler(vendor_response))
    env.update_config(deadlineMs=900)
    assert get_outcomes(env.create_client().search()) == {expected_outcome}


def assert_fetch_outcome(env, label, vendor_response, expected_outcome):
    """Assert that a fetch that gets `vendor_response` makes one attempt with `expected_outcome`."""
    add_provider(env, label, make_static_handler(vendor_response))
    assert env.create_client().fetch(URL).route == [(label.split()[0], expected_outcome)]
