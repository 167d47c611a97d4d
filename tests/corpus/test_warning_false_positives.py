"""Injection and phishing warnings raise no false positive on the evaluation corpora."""

import json
from contextlib import suppress

import pytest

from providers._lib.extractors.html.extractor import ClientRedirect
from providers._lib.extractors.html.interstitials import InterstitialError
from providers._lib.security.phishing import scan_url
from providers._lib.security.warnings import scan_text
from tests.support import read_shared_json
from tests.support.html_builders import extract_markdown, read_gzip_text, require_shared_data


def iter_strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for child in value.values() if isinstance(value, dict) else value:
            yield from iter_strings(child)


def find_flagged(texts):
    texts = set(texts)
    assert texts
    return [(reasons, text[:80]) for text in texts if (reasons := scan_text(text))]


def test_qa_corpus_is_not_flagged():
    files = require_shared_data("answers").glob("real/*.jsonl")
    rows = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    assert find_flagged(iter_strings([rows, read_shared_json("answers/questions.json.gz")])) == []


def test_search_results_are_not_flagged():
    files = require_shared_data("serp").glob("*/*.expected.json")
    rows = [row for file in files for row in json.loads(file.read_bytes())["results"]]
    assert find_flagged(iter_strings(rows)) == []
    assert [row["url"] for row in rows if scan_url(row["url"] or "")] == []


@pytest.mark.parametrize("directory_name", ["pages", "fidelity"])
def test_extracted_pages_are_not_flagged(directory_name):
    texts = []
    for path in require_shared_data(directory_name).rglob("*.html.gz"):
        with suppress(ClientRedirect, InterstitialError):
            texts.append(extract_markdown(read_gzip_text(path)))
    assert find_flagged(texts) == []


def test_reference_pages_are_not_flagged():
    require_shared_data("pages")
    pages = read_shared_json("pages/truth.json.gz").values()
    assert find_flagged(page["text"] for page in pages) == []
    assert [page["url"] for page in pages if scan_url(page["url"] or "")] == []
