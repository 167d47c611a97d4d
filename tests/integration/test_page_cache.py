"""The page cache never hides a changed or partially read document."""

import pytest

from providers._lib.extractors.pdf import extractor
from providers._lib.util.deadline import DeadlineExceededError
from tests.support.services import Hit
from tests.unit.extractors.test_pdf import generate_pdf

PAGE_COUNT = 12


def format_log(first, last):
    return "\n\n".join(f"Entry {number} of the harbour log." for number in range(first, last))


@pytest.fixture
def log_server(env):
    env.update_config(allowPrivateNetwork=True, cacheSeconds=300)
    server = env.start_fake_server(
        lambda request: (200, server.text, {"Content-Type": "text/plain"})
    )
    server.text = format_log(0, 900)
    return server


@pytest.mark.parametrize(
    ("new_text", "expects_note"),
    [(format_log(100, 1000), True), (format_log(0, 900), False), (format_log(0, 1000), False)],
    ids=["shifted", "unchanged", "appended"],
)
def test_offset_after_refresh_reports_change(
    env, advance_clock, log_server, new_text, expects_note
):
    client = env.create_client()
    client.fetch(log_server.url)
    log_server.text = new_text
    for _ in range(2):
        advance_clock(301)
        client.fetch(log_server.url, query="Entry 500")
    assert len(log_server.requests) == 3
    assert ("page changed" in client.fetch(log_server.url, offset=7000).text) == expects_note


@pytest.fixture
def pdf_server(env, monkeypatch):
    """Serve a PDF whose extraction times out after `server.page_budget` pages."""
    env.update_config(allowPrivateNetwork=True, cacheSeconds=300)
    body = generate_pdf(PAGE_COUNT)
    server = env.start_fake_server(lambda request: (200, body, {"Content-Type": "application/pdf"}))
    server.page_budget = 4
    extract_page = extractor._PdfExtractor.extract_page_text

    def extract_within_budget(self, index, pdf_page):
        if len(self.texts) >= server.page_budget:
            raise DeadlineExceededError
        return extract_page(self, index, pdf_page)

    monkeypatch.setattr(extractor._PdfExtractor, "extract_page_text", extract_within_budget)
    return server


def test_pdf_truncated_by_need_content_is_read_again(env, pdf_server):
    env.add_fake_provider("brave", found=[Hit("Tides", pdf_server.url, "Gauges")])
    client = env.create_client()
    assert "only in part" in client.search(needContent=True).text
    pdf_server.page_budget = PAGE_COUNT
    assert f"g{PAGE_COUNT}x" in client.fetch(pdf_server.url).text


def test_truncated_pdf_is_cached_only_for_continuation(env, pdf_server):
    client = env.create_client()
    assert "#page=5" in client.fetch(pdf_server.url).text
    client.fetch(pdf_server.url, offset=10)
    client.fetch(f"{pdf_server.url}#page=3")
    assert len(pdf_server.requests) == 1
    client.fetch(pdf_server.url)
    assert len(pdf_server.requests) == 2


def test_page_fragment_starts_extraction_at_that_page(env, pdf_server):
    client = env.create_client()
    client.fetch(pdf_server.url)
    text = client.fetch(f"{pdf_server.url}#page=10").text
    assert "\n\n[page 10]" in text
    assert "g12x" in text
    assert "#page=2" in text


def test_complete_pdf_is_identical_for_any_first_page():
    body = generate_pdf(5)
    assert extractor.extract_pdf(body, "", 4) == extractor.extract_pdf(body, "")
