"""Passage selection indexes a page once, blocks no other call, and stops at the deadline."""

import math
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from providers._kit import Page, Query, Result
from providers._lib.formatting import full_text
from providers._lib.formatting.page import format_fetch_response, serialize_fetch_response
from providers._lib.formatting.search import format_search_response, serialize_search_response
from providers._lib.models.responses import (
    Diagnostics,
    FetchedPage,
    FetchOptions,
    FetchResponse,
    SearchResponse,
    SearchResults,
)
from providers._lib.models.search_results import RankedResult, SanitizedText
from providers._lib.passages import markdown_index, page_index, page_view, scoring, selection
from providers._lib.passages.index_cache import IndexCache
from providers._lib.urls.site_filters import normalize_url
from providers._lib.util import deadline

TIMEOUT_SECONDS = 30  # reached only if a test fails
PARAGRAPH_COUNT = 3000
LARGE_PAGE = "\n\n".join(
    f"Paragraph {index} describes gauge_{index} and nothing else."
    for index in range(PARAGRAPH_COUNT)
)
ANSWER = "Paragraph 2500 describes gauge_2500"
SNIPPET = "A summary from the provider."
EXPIRED = -math.inf


@pytest.fixture(autouse=True)
def empty_index_cache(monkeypatch):
    monkeypatch.setattr(page_view, "shared_indexes", IndexCache())


def build_fetch_response(markdown=LARGE_PAGE, expires_at=math.inf, load_full_page=None, **options):
    document = FetchedPage(Page("", markdown, load_full_page=load_full_page), "direct")
    fetch_options = FetchOptions(**{"query": "gauge_2500", **options})
    return FetchResponse(document, Diagnostics([], []), fetch_options, expires_at=expires_at)


def build_search_response(content="", expires_at=math.inf, max_chars=0):
    url = "https://example.org/"
    result = Result(title="Gauges", url=url, text=SNIPPET, content=content)
    hit = RankedResult(result, normalize_url(url), ["brave"], 1, (url,))
    query = Query("gauge_2500", need_content=bool(content))
    results = SearchResults([hit], SanitizedText(), [])
    return SearchResponse(query, results, Diagnostics([], []), max_chars, expires_at=expires_at)


def spy_on(monkeypatch, module, name):
    """Record the arguments of each call to `module.name` in the returned list."""
    function = getattr(module, name)
    calls = []

    def record_call(*arguments):
        calls.append(arguments)
        return function(*arguments)

    monkeypatch.setattr(module, name, record_call)
    return calls


@pytest.fixture
def start_blocked_call(monkeypatch):
    """Return a function that starts a call and blocks it in `module.name` until teardown."""
    has_entered = threading.Event()
    is_released = threading.Event()
    executor = ThreadPoolExecutor(1)

    def start_call(module, name, formatter, response):
        function = getattr(module, name)

        def block_first_call(*arguments):
            if not has_entered.is_set():
                has_entered.set()
                is_released.wait(TIMEOUT_SECONDS)
            return function(*arguments)

        monkeypatch.setattr(module, name, block_first_call)
        future = executor.submit(formatter, response)
        assert has_entered.wait(TIMEOUT_SECONDS)
        return future

    yield start_call
    is_released.set()
    executor.shutdown()


@pytest.fixture
def expire_after_call(monkeypatch):
    """Return a function that advances the deadline clock from 0 to 100 when `owner.name` runs."""
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(deadline, "time", clock)

    def patch_function(owner, name):
        function = getattr(owner, name)

        def advance_clock(*arguments):
            clock.monotonic = lambda: 100
            return function(*arguments)

        monkeypatch.setattr(owner, name, advance_clock)

    return patch_function


@pytest.mark.parametrize(
    ("module", "name", "formatter"),
    [
        (selection, "rank_blocks", format_search_response),
        (selection, "rank_blocks", serialize_search_response),
        (markdown_index, "_parse_blocks", format_search_response),
        (full_text, "_format_flagged_text", full_text.build_results),
    ],
)
def test_search_does_not_wait_for_other_call(start_blocked_call, module, name, formatter):
    blocked_call = start_blocked_call(module, name, formatter, build_search_response(LARGE_PAGE))
    assert SNIPPET in format_search_response(build_search_response()).text
    assert ANSWER in format_search_response(build_search_response(f"{LARGE_PAGE} End.")).text
    assert not blocked_call.done()


def test_queries_on_one_page_run_concurrently(start_blocked_call):
    response = build_fetch_response()
    blocked_call = start_blocked_call(selection, "rank_blocks", format_fetch_response, response)
    assert ANSWER in format_fetch_response(response).text
    assert not blocked_call.done()


def test_concurrent_queries_index_page_once(monkeypatch):
    parse_calls = spy_on(monkeypatch, markdown_index, "_parse_blocks")
    split_calls = spy_on(monkeypatch, page_index, "_split_block")
    barrier = threading.Barrier(24, timeout=TIMEOUT_SECONDS)

    def run_query(number):
        barrier.wait()
        response = build_fetch_response(query=f"gauge_{2000 + number}", offset=number % 2 * 500)
        return format_fetch_response(response).text

    with ThreadPoolExecutor(24) as executor:
        for number, text in enumerate(executor.map(run_query, range(24))):
            assert f"Paragraph {2000 + number} " in text
    assert len(parse_calls) == 1
    assert len(split_calls) == PARAGRAPH_COUNT


def test_wait_for_index_ends_at_deadline(start_blocked_call):
    response = build_fetch_response()
    blocked_call = start_blocked_call(
        markdown_index, "_parse_blocks", format_fetch_response, response
    )
    text = format_fetch_response(response._replace(expires_at=time.monotonic() + 0.05)).text
    assert "timed out" in text
    assert not blocked_call.done()


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (page_index, "_split_block"),
        (scoring._BlockScorer, "score_block"),
        (selection._PassageSelector, "add_matches"),
    ],
    ids=["indexing", "scoring", "selection"],
)
def test_each_stage_checks_deadline(monkeypatch, expire_after_call, owner, name):
    calls = spy_on(monkeypatch, owner, name)
    expire_after_call(owner, name)
    assert "timed out" in format_fetch_response(build_fetch_response(expires_at=50)).text
    assert 0 < len(calls) < PARAGRAPH_COUNT / 10


def test_interrupted_indexing_resumes(monkeypatch, expire_after_call):
    split_calls = spy_on(monkeypatch, page_index, "_split_block")
    expire_after_call(page_index, "_split_block")
    assert ANSWER not in format_fetch_response(build_fetch_response(expires_at=50)).text
    assert ANSWER in format_fetch_response(build_fetch_response()).text
    assert len(split_calls) == PARAGRAPH_COUNT


@pytest.mark.parametrize("offset", [0, 120_000])
def test_expired_query_returns_chunk(offset):
    response = build_fetch_response(expires_at=EXPIRED, offset=offset, max_chars=1000)
    text = format_fetch_response(response).text
    assert LARGE_PAGE[offset : offset + 200] in text
    assert "timed out" in text
    assert f"of {len(LARGE_PAGE)}. Continue with offset=" in text
    assert len(text) <= 1000


def test_expired_query_as_json():
    data = serialize_fetch_response(build_fetch_response(expires_at=EXPIRED))
    assert data["passages"] == []
    assert data["markdown"].startswith("Paragraph 0 ")
    assert "timed out" in data["notes"][0]


def test_small_page_has_grace_period(expire_after_call):
    expire_after_call(page_index, "_split_block")
    response = build_fetch_response(LARGE_PAGE[-40_000:], expires_at=99.5)
    assert serialize_fetch_response(response)["passages"]


def test_deadline_skips_unfiltered_page(expire_after_call):
    expire_after_call(selection._PassageSelector, "add_matches")
    load_full_page = Mock()
    response = build_fetch_response(expires_at=50, load_full_page=load_full_page, query="zebra")
    assert "try full=true" in format_fetch_response(response).text
    load_full_page.assert_not_called()


@pytest.mark.parametrize("max_chars", [330, 1000], ids=["snippets", "passages"])
def test_expired_search_returns_snippets(max_chars):
    text = format_search_response(build_search_response(LARGE_PAGE, EXPIRED, max_chars)).text
    assert SNIPPET in text
    assert "timed out" in text
    assert len(text) <= max_chars


def test_expired_search_as_json():
    data = serialize_search_response(build_search_response(LARGE_PAGE, EXPIRED))
    assert data["results"][0]["excerpt"] == SNIPPET
    assert "timed out" in data["notes"][0]


def test_cache_evicts_least_recently_used():
    cache = IndexCache(max_bytes=4_000_000)  # fits two pages
    first, second = (weakref.ref(cache.get_index(LARGE_PAGE + suffix)) for suffix in "ab")
    cache.get_index(LARGE_PAGE + "a")
    cache.get_index(LARGE_PAGE + "c")
    assert first() is not None
    assert second() is None


def test_oversized_index_is_shared_while_in_use():
    cache = IndexCache(max_bytes=0)
    index_in_use = cache.get_index(LARGE_PAGE)
    assert cache.get_index(LARGE_PAGE) is index_in_use


def test_oversized_index_is_not_retained():
    cache = IndexCache(max_bytes=0)
    reference = weakref.ref(cache.get_index(LARGE_PAGE))
    assert reference() is None


def test_idle_index_is_released(monkeypatch):
    cache = IndexCache(idle_timeout=0.01)
    monkeypatch.setattr(page_view, "shared_indexes", cache)
    is_released = threading.Event()
    index = cache.get_index(LARGE_PAGE)
    weakref.finalize(index, is_released.set)
    format_fetch_response(build_fetch_response())
    del index
    assert is_released.wait(TIMEOUT_SECONDS)


def test_index_is_not_retained_without_timer(monkeypatch):
    monkeypatch.setattr(threading.Timer, "start", Mock(side_effect=RuntimeError))
    cache = IndexCache()
    reference = weakref.ref(cache.get_index(LARGE_PAGE))
    assert reference() is None
