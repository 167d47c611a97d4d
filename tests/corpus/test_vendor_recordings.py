"""Real vendor responses, recorded by other projects, replayed to the providers."""

import json

import pytest

from tests.providers.helpers import add_provider, search_results
from tests.support import SHARED

RECORDINGS_DIRECTORY = SHARED / "recordings"
VENDORS = ("brave", "exa", "firecrawl", "searxng", "serper", "tavily", "wikipedia", "xai")
INDEX = (
    json.loads((RECORDINGS_DIRECTORY / "index.json").read_bytes())["recordings"]
    if RECORDINGS_DIRECTORY.exists()
    else []
)
EXPECTED_PAGES = {
    "firecrawl": ("Firecrawl", "Series A"),
    "exa": ("A Comprehensive Overview", "2307.06435"),
}
pytestmark = pytest.mark.skipif(not INDEX, reason="needs ../shared")


def list_recordings(operation, status=200):
    return [
        pytest.param(recording, id=recording["file"])
        for recording in INDEX
        if recording["provider"] in VENDORS
        and (recording["operation"], recording["status"]) == (operation, status)
    ]


def replay_recording(env, recording):
    body = (RECORDINGS_DIRECTORY / recording["file"]).read_bytes()
    response = (recording["status"], body, {"Content-Type": "application/json"})
    add_provider(env, recording["provider"], lambda request: response)
    return env.create_client()


def find_recording(file_name):
    return next(recording for recording in INDEX if recording["file"] == file_name)


def search_recording(env, recording):
    return search_results(replay_recording(env, recording), query=recording["query"], count=50)


@pytest.mark.parametrize("recording", list_recordings("search"))
def test_every_result_is_parsed(env, recording):
    results = search_recording(env, recording)
    if recording["provider"] == "xai":  # the index counts only the pages that it cites
        results = results[: recording["expected_count"]]
    assert len(results) == recording["expected_count"]
    assert [result["url"] for result in results[:1]] == [recording.get("first_url")][: len(results)]
    assert all(result["title"] for result in results)
    for markup in ("<strong>", "<span", "&quot;", "&#x27;", "&amp;"):
        assert not any(markup in result["title"] + result["excerpt"] for result in results)


def test_no_results_is_empty(env):
    client = replay_recording(env, find_recording("wikipedia/symfony-empty.json"))
    assert client.search().route == [("wikipedia", "empty")]


def test_invalid_key_is_detected(env):
    assert replay_recording(env, find_recording("xai/rubyllm-3.json")).search().route == [
        ("xai", "bad-key")
    ]


def test_serper_answer_is_shown(env):
    response = replay_recording(env, find_recording("serper/openinference.json")).search()
    assert "Answer: 2022 World Cup / Champion: Argentina national football team" in response.text


def test_xai_lists_cited_pages_first(env):
    results = search_recording(env, find_recording("xai/rubyllm-0.json"))
    assert [bool(result["excerpt"]) for result in results] == [True] * 2 + [False] * 10


@pytest.mark.parametrize("recording", list_recordings("fetch"))
def test_fetched_page_is_parsed(env, monkeypatch, recording):
    monkeypatch.setenv("TEST_DNS", "site.org=203.0.113.7")
    env.configure_provider("direct", enabled=False)
    response = replay_recording(env, recording).fetch("https://site.org/page")
    assert response.route == [(recording["provider"], "ok")]
    expected_title, expected_text = EXPECTED_PAGES[recording["provider"]]
    assert f"Title: {expected_title}" in response.text
    assert expected_text in response.text


@pytest.mark.parametrize(
    ("file_name", "expected_count"),
    [
        ("brave/sk-1.json", 4),
        ("exa/crewai-3.json", 10),
        ("serper/openinference.json", 5),
        ("searxng/shortlist.json", 6),
    ],
)
def test_every_date_is_parsed(env, file_name, expected_count):
    assert (
        sum(
            bool(result["published"]) for result in search_recording(env, find_recording(file_name))
        )
        == expected_count
    )
