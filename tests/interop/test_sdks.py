"""Interoperability: the official MCP client with the server, and vendor SDKs with the fakes."""

import asyncio
import os
import shutil

import pytest

from tests.support import ROOT, SCRIPT, services
from tests.support.clients import COMMAND
from tests.support.services import KEY, make_hits


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_official_client_searches_copied_server(env, transport, mode, version):
    mcp = pytest.importorskip("mcp")
    env.add_fake_provider("doubao", lambda request: (500, {}))
    env.add_fake_provider("deepseek")
    script_copy = shutil.copy(SCRIPT, env.directory)
    shutil.copytree(ROOT / "providers", env.directory / "providers")
    parameters = mcp.StdioServerParameters(
        command=COMMAND[0], args=[script_copy], env=dict(os.environ)
    )
    target = (
        mcp.stdio_client(parameters)
        if transport == "stdio"
        else env.start_http_server("--no-auth").url
    )

    async def run_session():
        async with mcp.Client(target, mode=mode) as client:
            assert client.protocol_version == version
            assert client.instructions
            assert len((await client.list_tools()).tools) == 3
            for resource in (await client.list_resources()).resources:
                assert "doubao" in (await client.read_resource(resource.uri)).contents[0].text
            return await client.call_tool("web_search", {"query": "tides"})

    result = asyncio.run(run_session())
    assert not result.is_error
    assert "5 results from deepseek" in result.content[0].text


def search_tavily(sdk, url, key):
    return [
        row["url"]
        for row in sdk.TavilyClient(key, api_base_url=url).search("tides", max_results=5)["results"]
    ]


def search_exa(sdk, url, key):
    return [row.url for row in sdk.Exa(key, base_url=url).search("tides", num_results=5).results]


def search_linkup(sdk, url, key):
    response = sdk.LinkupClient(key, base_url=url + "/v1").search(
        "tides", depth="fast", output_type="searchResults"
    )
    return [row.url for row in response.results if row.type == "text"]


def search_firecrawl(sdk, url, key):
    return [row.url for row in sdk.Firecrawl(api_key=key, api_url=url).search("tides", limit=5).web]


def search_parallel(sdk, url, key):
    return [
        row.url
        for row in sdk.Parallel(api_key=key, base_url=url).search(search_queries=["tides"]).results
    ]


def search_querit(sdk, url, key):
    request = pytest.importorskip("querit.models.request").SearchRequest(query="tides", count=5)
    return [row.url for row in sdk.QueritClient(api_key=key, base_url=url).search(request).results]


def search_you(sdk, url, key):
    response = sdk.You(api_key_auth=key).search(query="tides", count=5, server_url=url)
    return [row.url for row in response.results.web]


def search_zhipu(sdk, url, key):
    response = sdk.ZhipuAiClient(api_key=key, base_url=url + "/api/paas/v4").web_search.web_search(
        search_query="tides", search_engine="search_std", search_intent=False, count=5
    )
    return [row.link for row in response.search_result]


def search_perplexity(sdk, url, key):
    response = sdk.Perplexity(api_key=key, base_url=url).search.create(
        query="tides", search_type="fast", max_results=5
    )
    return [dict(row)["url"] for row in response.results]  # on Python 3.10 the rows stay dicts


SDK_CASES = [
    ("tavily", "tavily", search_tavily),
    ("exa", "exa_py", search_exa),
    ("linkup", "linkup", search_linkup),
    ("firecrawl", "firecrawl", search_firecrawl),
    ("parallel", "parallel", search_parallel),
    ("querit", "querit", search_querit),
    ("you", "youdotcom", search_you),
    ("zhipu", "zai", search_zhipu),
    ("perplexity", "perplexity", search_perplexity),
]


@pytest.mark.parametrize(("name", "package", "search"), SDK_CASES)
def test_vendor_sdk_parses_fake_results(env, name, package, search):
    sdk = pytest.importorskip(package)
    server = env.start_fake_server(services.make_handler(name))
    assert search(sdk, server.url, KEY) == [hit.url for hit in make_hits()]


@pytest.mark.parametrize(("name", "package", "search"), SDK_CASES)
def test_vendor_sdk_parses_fake_key_error(env, name, package, search):
    sdk = pytest.importorskip(package)
    server = env.start_fake_server(services.make_handler(name))
    with pytest.raises(Exception, match=r"(?i)401|unauthori|invalid|auth"):
        search(sdk, server.url, "wrong-key")


@pytest.mark.parametrize(
    ("name", "module_name", "class_name"),
    [
        ("you", "youdotcom.models", "SearchRequestBody"),
        ("perplexity", "perplexity.generated.api", "ApiSearchRequestInput"),
    ],
)
def test_request_matches_sdk_model(env, name, module_name, class_name):
    model_class = getattr(pytest.importorskip(module_name), class_name)
    server = env.add_fake_provider(name, services.make_handler(name))
    env.create_client().search(maxAgeDays=3, lang="zh-TW", site="example.org", needContent=True)
    body = server.requests[0].json
    assert set(body) <= set(model_class.model_fields)
    assert model_class.model_validate(body).query == "tide tables"
