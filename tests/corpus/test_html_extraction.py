"""HTML extraction on the captured pages in ../shared."""

import runpy

import pytest

from providers._lib.extractors.html.extractor import read_html
from providers._lib.extractors.html.interstitials import (
    CHALLENGE,
    JAVASCRIPT_REQUIRED,
    InterstitialError,
)
from tests.support.html_builders import URL, read_gzip_text, require_shared_data

MIN_OVERALL_F1 = 0.816
TRAFILATURA_F1 = {
    "article": 0.912,
    "documentation": 0.903,
    "forum": 0.745,
    "chinese": 0.752,
    "other": 0.556,
}
MAX_F1_DEFICIT = 0.02


def test_f1_score_on_labelled_pages():
    directory = require_shared_data("pages")
    scorer = runpy.run_path(str(directory / "score.py"))
    truth = scorer["load_truth"]()
    markdown_by_key = {
        key: read_html(read_gzip_text(directory / f"{key}.html.gz"), page["url"]).markdown
        for key, page in truth.items()
    }
    summary = scorer["summarise"](scorer["score_all"](markdown_by_key, truth), truth)
    assert summary["overall"].f1 >= MIN_OVERALL_F1
    for category, baseline_f1 in TRAFILATURA_F1.items():
        assert summary[category].f1 >= baseline_f1 - MAX_F1_DEFICIT, category


def test_captured_block_pages_are_detected():
    paths = list(require_shared_data("serp").glob("*/*blocked*.html.gz"))
    assert paths
    for path in paths:
        expected = JAVASCRIPT_REQUIRED if "homepage" in path.name else CHALLENGE
        with pytest.raises(InterstitialError) as error:
            read_html(read_gzip_text(path), URL)
        assert str(error.value) == expected, path.name
