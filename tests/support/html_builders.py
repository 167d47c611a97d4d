"""HTML fixtures, and helpers that extract Markdown from them."""

import gzip

from providers._lib.extractors.html.extractor import read_html

from . import SHARED

URL = "https://example.com/docs/page"
THREAD_URL = "https://example.com/forum/42"
SENTENCE = (
    "The tide carries fine sand along the coast and leaves it in the shelter of the headland. "
)
PARAGRAPHS = f"<p>{SENTENCE * 4}</p>" * 5
MENU = "<ul>" + "".join(f"<li><a href='/{n}'>Department {n}</a>" for n in range(12)) + "</ul>"
SCRIPT = "<script src=/app.js></script>"


def extract_markdown(html, url=URL):
    return read_html(html, url).markdown


def build_article(html):
    return f"<article>{PARAGRAPHS}{html}{PARAGRAPHS}</article>"


def extract_fragment(html):
    """Return the Markdown for `html` when it is between the paragraphs of an article."""
    text = extract_markdown(build_article(html))
    paragraphs = extract_markdown(PARAGRAPHS)
    assert text.startswith(paragraphs)
    assert text.endswith(paragraphs)
    return text[len(paragraphs) : -len(paragraphs)].strip("\n")


def require_shared_data(name):
    """Return the directory ../shared/`name`, or skip the test if it is absent."""
    import pytest  # imported lazily: the benchmarks use this module without pytest

    directory = SHARED / name
    if not directory.is_dir():
        pytest.skip(f"../shared/{name} is absent")
    return directory


def read_gzip_text(path):
    return gzip.decompress(path.read_bytes()).decode("utf-8", "replace")
