"""Several queries or pages in one call."""

import json
import threading

import pytest

from tests.support.clients import run_cli
from tests.support.html_builders import PARAGRAPHS
from tests.support.services import Hit

QUERIES = ["tides, in May", "dunes", "gulls", "wrecks"]


def build_hits(request):
    word = next(
        topic
        for topic in ("tides", "dunes", "gulls", "wrecks", "boats")
        if topic in request.body.decode()
    )
    unique_hits = [
        Hit(f"{word} {index}", f"https://{word}{index}.org/", f"All about {word}. " * 60)
        for index in range(9)
    ]
    return [Hit("Coast", "https://coast.org/", f"The coast has its {word} too."), *unique_hits]


def test_queries_run_concurrently_and_merge(env):
    barrier = threading.Barrier(5, timeout=10)

    def wait_for_all_queries(request):
        barrier.wait()
        return build_hits(request)

    provider = env.add_fake_provider("doubao", found=wait_for_all_queries)
    text = env.create_client().search("boats", queries=QUERIES).text
    assert len(provider.requests) == 5
    assert text.count("https://coast.org/") == 1
    assert all(f"The coast has its {word} too." in text for word in ("boats", "tides", "wrecks"))
    assert "Query 2: tides, in May" in text
    assert len(text) < 8000


def test_queries_are_cached_and_billed_singly(env):
    provider = env.add_fake_provider("doubao", found=build_hits)
    client = env.create_client()
    env.update_config(cacheSeconds=300)
    client.search("dunes")
    client.search("gulls", queries=["dunes", "wrecks", "gulls"])
    assert len(provider.requests) == 3
    assert json.loads(run_cli("status", "--json").stdout)["providers"]["doubao"]["used"] == 3


def test_cli_accepts_queries_flag(env):
    env.add_fake_provider("doubao", found=build_hits)
    results = json.loads(run_cli("search", "boats", "--queries", QUERIES[0], "--json").stdout)[
        "results"
    ]
    assert len(results) == 19
    assert {result["query"] for result in results} == {"boats", QUERIES[0]}


def test_excess_queries_are_rejected(env):
    provider = env.add_fake_provider("doubao", found=build_hits)
    assert "takes at most 4" in env.create_client().search("boats", queries=[*QUERIES, "x"]).text
    assert not provider.requests


@pytest.mark.parametrize("query", ["", "headland"])
def test_failed_url_does_not_affect_others(env, query):
    env.update_config(allowPrivateNetwork=True)
    server = env.start_fake_server(
        lambda request: (
            (404, "") if request.path == "/gone" else f"<p>{request.path}{PARAGRAPHS * 9}"
        )
    )
    response = env.create_client().fetch(
        f"{server.url}/gone", urls=[f"{server.url}/a", "file:///x", f"{server.url}/b"], query=query
    )
    assert response.ok
    assert 6000 < len(response.text) < 8000
    assert "Page 1: The page could not be read." in response.text
    assert "Page 4: Read by" in response.text
    assert response.text.count("<untrusted-content>") == 1


def test_truncated_query_is_reported(env):
    env.add_fake_provider("doubao")
    assert (
        "A query was truncated to 2000" in env.create_client().search(queries=["tides " * 400]).text
    )
