"""Oversized inputs, from HTTP clients and from topic providers."""

import json
from urllib.parse import urlencode

import pytest

from providers._lib.models.provider_types import Result
from providers._lib.ranking import paper_dedup

MANY_SITES = [f"site{n}.example" for n in range(20_000)]


@pytest.fixture
def provider_server(env):
    return env.add_fake_provider("doubao")


@pytest.fixture
def http_client(env, provider_server):
    return env.start_http_server()


OVERSIZED_REQUESTS = {
    "form": ("/searxng", "q=a&engines=" + ",".join(MANY_SITES), {}, 413, "exceeds 65536 bytes"),
    "token in the path": (f"/t/{'a' * 70_000}/searxng?q=a", None, {}, 414, "exceeds 65536 bytes"),
    "token in a header": ("/searxng?q=a", None, {"X-API-Key": "a" * 70_000}, 431, "65536 bytes"),
    "headers": (
        "/searxng?q=a",
        None,
        {f"X-{n}": "a" * 9000 for n in range(9)},
        431,
        "65536 bytes of headers",
    ),
    "domains": (
        "/tavily/search",
        {"query": "a", "include_domains": MANY_SITES},
        {},
        400,
        "include_domains takes at most 20",
    ),
    "extract": ("/tavily/extract", {"urls": MANY_SITES}, {}, 400, "1 to 20"),
    "queries": (
        "/search",
        {"query": "a", "queries": MANY_SITES},
        {},
        400,
        "queries takes at most 4",
    ),
}


@pytest.mark.parametrize("name", OVERSIZED_REQUESTS)
def test_oversized_request_is_rejected(http_client, provider_server, name):
    *request, expected_status, expected_message = OVERSIZED_REQUESTS[name]
    response = http_client.send(*request)
    assert response.status == expected_status
    assert expected_message in json.dumps(response.data)
    assert not provider_server.requests


def test_size_limit_is_per_request(http_client):
    form = urlencode({"q": "潮" * 2000})
    headers = {"Cookie": "a" * 40_000}
    assert [http_client.send("/searxng", form, headers).status for _ in range(3)] == [200] * 3


def test_paper_dedup_tokenizes_linearly(monkeypatch):
    tokenized_texts = []
    original_tokenize = paper_dedup.tokenize

    def record_tokenize(text):
        tokenized_texts.append(text)
        return original_tokenize(text)

    monkeypatch.setattr(paper_dedup, "tokenize", record_tokenize)
    results = [
        Result(
            title="Tide tables of the North Sea",
            url=f"https://site{n}.example/",
            text=f"Abstract {n}",
            facts=f"Author{n}" if n % 2 else "",
        )
        for n in range(200)
    ]
    assert len(paper_dedup.group_by_paper(results)) == 200
    assert len(tokenized_texts) <= 3 * 200
