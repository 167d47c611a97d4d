"""Conversion of RSS and Atom feeds to dated lists of entries."""

import re

import pytest

from providers._lib.extractors import feed
from tests.support.document_builders import (
    ATOM,
    GENERIC_MEDIA_TYPES,
    ITEM,
    RDF,
    build_rss,
    extract_page,
)
from tests.support.html_builders import SENTENCE

EXPECTED_MARKDOWN = (
    "# Harbour\n\n## 2026-03-03 [Dredging](https://example.org/1)\n\nIt begins & ends in May."
)


@pytest.mark.parametrize("media_type", ["application/rss+xml", "text/html", *GENERIC_MEDIA_TYPES])
@pytest.mark.parametrize("source", [build_rss(ITEM), ATOM, RDF], ids=["rss", "atom", "rdf"])
def test_feed_formats_are_equivalent(source, media_type):
    page = extract_page(f'\n<?xml version="1.0"?><!-- <b> -->{source}', media_type)
    assert (page.title, page.markdown, page.omitted_content) == ("Harbour", EXPECTED_MARKDOWN, "")


@pytest.mark.parametrize("codec", ["gbk", "utf-16"])
def test_xml_declaration_sets_charset(codec):
    source = build_rss(
        "<item><title>潮水</title></item>", f'<?xml version="1.0" encoding="{codec}"?>'
    )
    assert extract_page(source.encode(codec), "text/plain").markdown.endswith("## 潮水")


def test_long_entry_is_summarized():
    body = f"<h1>Sand</h1><p>{SENTENCE * 9}<p hidden>Injected</p><p>The end."
    page = extract_page(
        build_rss(f"<item><content:encoded><![CDATA[{body}]]></content:encoded></item>")
    )
    assert page.markdown.endswith("…")
    assert page.omitted_content
    full_markdown = page.load_full_page().markdown
    assert "\n### Sand\n" in full_markdown
    assert full_markdown.endswith("The end.")
    assert "Injected" not in full_markdown


def test_summary_keeps_text_between_links():
    links = '<a href="/a">潮</a>和<a href="/b">沙</a><img src="/c.png" alt="图">'
    page = extract_page(build_rss(f"<item><description><![CDATA[{links}]]></description></item>"))
    assert page.markdown.endswith("\n潮和沙")


def test_byline_has_authors_and_enclosure():
    authors = "<author><name>Ann</name><uri>x</uri></author><author>Bo</author>"
    text = extract_page(build_rss(f'<item>{authors}<enclosure url="/1.mp3"/></item>')).markdown
    assert text.endswith("By Ann, Bo · [Attachment](https://example.com/1.mp3)")


def test_common_xml_errors_are_repaired():
    page = extract_page(build_rss("<item><title>R&D\x0b &mdash; Vec&lt;T&gt; &odd;</title></item>"))
    assert page.markdown.endswith("## R&D — Vec<T> &odd;")


@pytest.mark.parametrize(
    "text", [build_rss(ITEM)[:-9], "<feed><oats/></feed>", "Write <rss> first."]
)
def test_invalid_feed_falls_back_to_text(text):
    assert extract_page(text, "text/xml").markdown == text


def test_entry_limit_is_reported(monkeypatch):
    monkeypatch.setattr(feed, "MAX_ENTRIES", 2)
    page = extract_page(build_rss(ITEM * 3))
    assert page.markdown.count("## ") == 2
    assert "first 2 of 3 entries" in page.lacks


def build_item(html):
    return f"<item><description><![CDATA[{html}]]></description></item>"


def test_full_page_keeps_image_only_entry():
    page = extract_page(
        build_rss(build_item('<img src="https://example.org/chart.png" alt="Tides">'))
    )
    assert page.load_full_page().markdown.endswith("![Tides](https://example.org/chart.png)")


def test_entry_tag_limit_is_reported():
    page = extract_page(build_rss(build_item("<b>a</b> " * 60_001)))
    assert page.load_full_page().markdown.endswith("too many tags to parse]")


def test_long_base_url_output_is_bounded():
    source = build_rss(build_item("<a href=x>y</a> " * 500) * 20)
    source = source.replace("<rss", f'<rss xml:base="https://example.org/{"a" * 1900}/"')
    full_page = extract_page(source).load_full_page()
    assert full_page.lacks == "only the first 11 of 20 entries were read"
    assert len(full_page.markdown) < feed.MAX_CHARS * 1.1


def build_atom(entry):
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><entry>{entry}</entry></feed>'


@pytest.mark.parametrize(
    ("prefix", "uri"),
    [
        ("dc", "http://purl.org/dc/elements/1.1/"),
        ("terms", "http://purl.org/dc/terms/"),
        ("m", "http://search.yahoo.com/mrss/"),
    ],
)
def test_namespaces_are_matched_by_uri(prefix, uri):
    fields = f"<{prefix}:title>Silt</{prefix}:title><description xmlns='{uri}'>Deep</description>"
    page = extract_page(build_rss(f'<item xmlns:{prefix}="{uri}">{fields}</item>'))
    assert page.markdown.endswith("## Silt\n\nDeep")


def test_atom_with_an_arbitrary_prefix():
    source = re.sub("<(/?)(?!div|p>|/)", r"<\1ns0:", ATOM).replace("xmlns=", "xmlns:ns0=", 1)
    assert extract_page(source).markdown == EXPECTED_MARKDOWN


def test_namespace_is_scoped_to_element():
    dublin_core = '<x:title xmlns:x="http://purl.org/dc/terms/">Silt</x:title>'
    page = extract_page(build_rss(f"<item>{dublin_core}</item><item><x:title>Dr</x:title></item>"))
    assert page.markdown.endswith("## Silt\n\n## Entry 2\n\nx:title: Dr")


@pytest.mark.parametrize("attributes", ['type="application/xml"', ""])
def test_xml_content_separates_values(attributes):
    rates = "<m:rates><d:low>4.25</d:low><d:high>4.31</d:high><d:days>7</d:days></m:rates>"
    page = extract_page(build_atom(f"<content {attributes}>{rates}</content>"))
    assert page.markdown.endswith("m:rates: d:low: 4.25; d:high: 4.31; d:days: 7")
    assert page.load_full_page().markdown.endswith(
        "- m:rates:\n  - d:low: 4.25\n  - d:high: 4.31\n  - d:days: 7"
    )


@pytest.mark.parametrize(
    "content",
    [
        '<content type="xhtml"><div><d:v>4.25</d:v><d:v>7</d:v></div></content>',
        "<summary>Rates <low>4.25</low><high>7</high></summary>",
        "<summary><a>4.25</a><b>7</b></summary>",
        "<summary>4.25\f7</summary>",
        "<summary>4.25&#11;7</summary>",
        "<title><low>4.25</low><high>7</high></title>",
    ],
)
def test_adjacent_values_are_not_joined(content):
    assert re.search(r"4\.25( |; b: )7$", extract_page(build_atom(content)).markdown)


def test_full_page_lists_extra_fields():
    fields = (
        '<geo:depth unit="m">9</geo:depth><category term="silt"/>'
        "<x:note>&lt;p>Open&lt;/p>&lt;p hidden>Injected&lt;/p></x:note>"
    )
    page = extract_page(
        build_rss(f"<ttl>60</ttl><item><description>Deep</description>{fields}</item>")
    )
    assert page.markdown == "# Harbour\n\n## Entry 1\n\nDeep"
    assert "other fields" in page.omitted_content
    assert page.load_full_page().markdown == (
        "# Harbour\n\n- ttl: 60\n\n## Entry 1\n\n"
        "- geo:depth (unit=m): 9\n- category (term=silt)\n- x:note: Open\n\nDeep"
    )


def test_truncated_title_is_complete_in_full():
    page = extract_page(build_rss(f"<item><title>{SENTENCE * 5}End</title></item>"))
    assert page.load_full_page().markdown.endswith("End")


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("<title>a=1&amp;section=2&amp;copy=3</title>", "a=1&section=2&copy=3"),
        ('<title type="html">a&amp;section &amp;amp; b</title>', "a&section & b"),
        ("<title>Write &amp;lt; for &lt;</title>", "Write &lt; for <"),
        ("<title><![CDATA[Q&amp;A&#8217;s <T> &section;]]></title>", "Q&A’s <T> &section;"),
    ],
)
def test_title_is_unescaped_once(title, expected):
    assert extract_page(build_atom(title)).markdown == f"## {expected}"


def test_styles_apply_in_entries():
    page = extract_page(
        build_rss(build_item('<span style="text-decoration:line-through">80</span> 70'))
    )
    assert page.markdown.endswith("~~80~~ 70")
