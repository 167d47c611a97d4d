"""fetch_page against the reported cases, questions and URLs in ../shared."""

import json
import time
from statistics import fmean

import pytest

from providers._kit import Page
from providers._lib.http_client import ssrf
from providers._lib.models.responses import FetchOptions
from providers._lib.models.size_limit import DEFAULT_SIZE_LIMIT
from providers._lib.passages.page_view import select_view
from providers._lib.urls.parser import normalize_user_url
from providers._lib.urls.site_filters import strip_tracking_parameters
from tests.support import SHARED, answer_recall, read_shared_json

pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="requires ../shared")

REPORTED = SHARED / "reported"
CASES = json.loads((REPORTED / "cases.json").read_bytes()) if REPORTED.is_dir() else []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_reported_case(env, case):
    env.update_config(allowPrivateNetwork=["127.0.0.1"], cacheSeconds=300)
    response = (case["status"], (REPORTED / case["file"]).read_bytes(), case["headers"])
    server = env.start_fake_server(lambda request: response)
    text = env.create_client().fetch(server.url + case["path"], **case["arguments"]).text
    assert [phrase for phrase in case["must"] if phrase not in text] == []
    assert [phrase for phrase in case["must_not"] if phrase in text] == []


@pytest.mark.parametrize("language", ["en", "zh"])
def test_passage_answer_recall(language):
    articles = answer_recall.load_articles(language)
    paragraphs = answer_recall.get_paragraphs(*articles)
    page = Page("", "\n\n".join(paragraph["text"] for paragraph in paragraphs))
    recall = fmean(
        question["answer"]
        in select_view(page, FetchOptions(question["question"]), DEFAULT_SIZE_LIMIT).text
        for question in answer_recall.get_questions(*articles)[::4]
    )
    assert recall >= 0.98


def test_private_url_false_positive_rate(monkeypatch):
    monkeypatch.setattr(
        ssrf.sockets, "resolve", lambda host, port, deadline: [(2, ("203.0.113.7", port))]
    )
    pages = read_shared_json("pages/truth.json.gz").values()
    urls = [normalize_user_url(page["url"]) for page in pages]
    private_urls = [
        url
        for url in urls
        if ssrf.get_privacy_reason(strip_tracking_parameters(url), False, time.monotonic() + 5)
    ]
    assert len(private_urls) <= 0.03 * len(urls), private_urls
