"""HTML extraction: pathological input, malformed markup and memory use."""

import random
import re

import pytest

from providers._lib.extractors import dispatch
from providers._lib.extractors.html.extractor import read_html
from providers._lib.extractors.html.markdown_writer import MAX_LINK_CHARS, MAX_NESTING
from providers._lib.extractors.html.parser import BLOCKS, MAX_TAGS, make_name_set
from providers._lib.models.errors import PageFailed
from providers._lib.models.provider_types import Response
from tests.support.html_builders import PARAGRAPHS, SENTENCE, THREAD_URL, URL, extract_markdown
from tests.support.reference_cycles import count_cyclic_garbage

# Pathological input


@pytest.mark.parametrize(
    "tag", ["div", "b", "a href=/a", "blockquote", "ul><li", "table><tr><td", "h2", "code"]
)
def test_deep_nesting_has_bounded_indentation(tag):
    text = extract_markdown(f"<{tag}>x" * 5_000)
    assert text.count("x") > 4_900
    assert "> " * (MAX_NESTING + 1) not in text
    assert "  " * (MAX_NESTING + 1) not in text


def test_long_base_url_has_bounded_output():
    html = f"<base href='/{'a' * 1900}/'><p>" + "<a href=b>c</a> " * 5_000
    assert len(extract_markdown(html)) < MAX_LINK_CHARS + len(html)


def test_tag_limit_truncation_is_reported():
    page = read_html(PARAGRAPHS + "<!---->" * MAX_TAGS + "<p>end", "https://example.org/")
    assert f"exceeds {MAX_TAGS} tags" in page.lacks


SOUP_TAGS = sorted(
    BLOCKS | make_name_set("a b i span code sup sub math mfrac img br noscript button time svg")
)
SOUP_TAGS += ["pre", "li", "td", "tr", "table"] * 3
SOUP_ATTRIBUTES = [
    "",
    "",
    " href=/a",
    " href=#",
    " src=a.png",
    " hidden",
    " colspan=0",
    " rowspan=2",
    " start=²",
    " alt=[ id=1",
    " id=a",
    " id=b",
    " name=c",
    " class=author",
    " class=post id=p2",
    " class=lang-c",
]
SOUP_TEXTS = [SENTENCE, " ", "\n", "1", "|", "```", "\0", "&#1;"]
FENCE = re.compile(r"(?:[> ]|- |-?\w+\. |#+ |: )*(`{3,})([^`]*)")


def generate_tag_soup(rng):
    return "".join(
        rng.choice([f"<{tag}{rng.choice(SOUP_ATTRIBUTES)}>", f"</{tag}>", rng.choice(SOUP_TEXTS)])
        for tag in rng.choices(SOUP_TAGS, k=60)
    )


def find_unclosed_fence(text):
    open_fence = ""
    for fence in filter(None, map(FENCE.fullmatch, text.split("\n"))):
        if not open_fence:
            open_fence = fence[1]
        elif len(fence[1]) >= len(open_fence) and not fence[2]:
            open_fence = ""
    return open_fence


def test_tag_soup_yields_well_formed_markdown():
    rng = random.Random(3)
    extracted_count = 0
    for _ in range(500):
        html = generate_tag_soup(rng)
        try:
            page = read_html(html, rng.choice([URL, THREAD_URL, "", "http://["]))
        except PageFailed:
            continue
        extracted_count += 1
        for variant in (page, page.load_full_page()):
            assert not find_unclosed_fence(variant.markdown), html
            assert set(variant.anchors.values()) <= set(range(variant.markdown.count("\n") + 1)), (
                html
            )
            assert not re.search("[\0-\x08\x0b-\x1f]", variant.markdown), html
    assert extracted_count > 400


def test_lone_surrogate_does_not_raise():
    assert "Low tide." in extract_markdown("<p>\0\ud800 Low tide.</p>")


# Memory


@pytest.mark.parametrize("url", [URL, THREAD_URL])
def test_extraction_leaves_no_reference_cycles(url):
    html = f"<main>{PARAGRAPHS * 5}</main><div class=comments>{PARAGRAPHS}</div>"
    setup = "from providers._lib.extractors.html.extractor import read_html"
    assert count_cyclic_garbage(setup, f"read_html({html!r}, {url!r}).load_full_page()") == 0


def test_full_page_loads_from_retained_bytes():
    body = f"<nav>潮汐表</nav><main>{PARAGRAPHS}</main>".encode("gbk")
    page = dispatch.extract_page(
        Response(200, {"content-type": "text/html; charset=gbk"}, body, URL)
    )
    assert page.retained_bytes == len(body)
    assert "潮汐表" not in page.markdown
    assert "潮汐表" in page.load_full_page().markdown
