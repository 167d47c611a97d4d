"""Real API responses, replayed to the topic providers."""

import json

import pytest

from tests.providers.topic_helpers import add_keyless_provider, search_topic, search_with_cli
from tests.support.html_builders import require_shared_data


def replay_recording(env, name, file_name, status=200):
    body = (require_shared_data("recordings") / name / file_name).read_bytes()
    add_keyless_provider(env, name, lambda request: (status, body))


@pytest.mark.parametrize(
    ("name", "file_name", "query", "expected_count", "url", "metadata"),
    [
        ("arxiv", "search.xml", "testing", 10, "arxiv.org/abs/2202.12139", " · 2022 · Artificial"),
        ("arxiv", "by-id.xml", "1605.08386", 1, "arxiv.org/abs/1605.08386", " · 2016 · arXiv"),
        ("crossref", "search.json", "ecology", 2, "9780199830060-0238", "2022 · Ecology"),
        ("crossref", "search-author.json", "boettiger", 10, "ele.14024", "Carl Boettiger · 2022"),
        ("openalex", "search.json", "attention", 5, "s41095-022-0271-y", " et al. · 2022"),
        ("openalex", "search-title.json", "copper", 1, "1.4938384", "Journal of Applied Physics"),
        (
            "stackexchange",
            "search.json",
            "yield",
            1,
            "do-in-python",
            "13135 · 51 answers, accepted",
        ),
        ("github", "search-issues.json", "http", 10, "/pull/262", "closed · 1 comment"),
    ],
)
def test_recorded_response_is_parsed(env, name, file_name, query, expected_count, url, metadata):
    replay_recording(env, name, file_name)
    results = search_with_cli(name, query=query)
    assert len(results) == expected_count
    assert results[0]["url"].endswith(url)
    assert metadata in results[0]["facts"]
    assert all(result["published"] and not result["flags"] for result in results)
    assert not any(markup in json.dumps(results) for markup in ("<jats", "<scp", "&amp;", "&quot;"))


def test_recorded_preprint_is_merged(env):
    replay_recording(env, "crossref", "search-author.json")
    text = search_topic(env, "crossref", "dispersal attenuation").text
    assert text.startswith("1 result")
    assert "10.1002/ece3.2314" in text


@pytest.mark.parametrize(
    ("name", "file_name", "status", "outcome"),
    [
        ("arxiv", "empty.xml", 200, "empty"),
        ("arxiv", "error-400.xml", 400, "bad-request"),
        ("crossref", "error-404.txt", 404, "bad-request"),
        ("crossref", "search.json", 200, "empty"),
    ],
)
def test_recorded_response_without_results(env, name, file_name, status, outcome):
    replay_recording(env, name, file_name, status)
    assert search_topic(env, name).route == [(name, outcome)]
