"""Strikethrough, superscripts, subscripts and line endings in HTML."""

import pytest

from providers._lib.extractors.html.extractor import read_html
from tests.support.html_builders import URL, build_article, extract_fragment

STRIKETHROUGH_STYLE = "style='text-decoration: line-through'"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (f"<p><span {STRIKETHROUGH_STYLE}>80</span> 70</p>", "~~80~~ 70"),
        ("<p><b style='text-decoration-line:underline line-through'>80</b></p>", "**~~80~~**"),
        ("<p><span style='TEXT-DECORATION: LINE-THROUGH'>80</span></p>", "~~80~~"),
        ("<p><span class='old line-through'>80</span><span>70</span></p>", "~~80~~ 70"),
        ("<p><span class='hover:line-through'>80</span></p>", "80"),
        (
            f"<p><del {STRIKETHROUGH_STYLE}><span {STRIKETHROUGH_STYLE}>80</span></del></p>",
            "~~80~~",
        ),
        (
            f"<p><span {STRIKETHROUGH_STYLE}>n</span><span {STRIKETHROUGH_STYLE}>ot</span></p>",
            "~~not~~",
        ),
        (f"<ul {STRIKETHROUGH_STYLE}><li>a<li>b</ul>", "- ~~a~~\n- ~~b~~"),
        (
            f"<table><tr><th>a<th>b<tr {STRIKETHROUGH_STYLE}><td>1<td>2</table>",
            "| a | b |\n| --- | --- |\n| ~~1~~ | ~~2~~ |",
        ),
        ("<del><h2>Fees</h2><p>80</p></del><p>70</p>", "## ~~Fees~~\n\n~~80~~\n\n70"),
        ("<p>a <s>b<br>c</s> d</p>", "a ~~b~~\n~~c~~ d"),
        ("<p><del>-</del>5</p>", "~~-~~5"),
        ("<p>Bye~~<del>now</del></p>", "Bye~~~~now~~"),
        ("<pre>n = <del>1</del>2</pre>", "```\nn = ~~1~~2\n```"),
        ("<del><pre>n = 1</pre></del>", "```\n~~n = 1~~\n```"),
        ("<p>10<span style='vertical-align: super'>6</span></p>", "10^6"),
        ("<p>H<span style='vertical-align:sub'>2</span>O</p>", "H_2O"),
        ("<p><span style='vertical-align:sub'>Opening hours</span></p>", "Opening hours"),
        ("<p><code>2<sup>n+1</sup></code></p>", "`2^(n+1)`"),
    ],
)
def test_inline_styles_and_tags(html, expected):
    assert extract_fragment(html) == expected


@pytest.mark.parametrize(
    ("css", "expected"),
    [
        (".old{%s}", "~~80~~ 70"),
        ("@media print{a{b:c}} i, span.old.a {color:red;%s}", "~~80~~ 70"),
        ("#fee > .old{%s}", "~~80~~ 70"),
        (".sale .old{%s}", "80 70"),
        (".old.b{%s}", "80 70"),
        (".old:hover{%s}", "80 70"),
        (":not(.x, .old, .y){%s}", "80 70"),
        ("@media print{a{b:c}.old{%s}}", "80 70"),
        ("/* .old{%s} */", "80 70"),
    ],
)
def test_style_sheet_rules(css, expected):
    stylesheet = f"<style>{css % 'text-decoration:line-through'}</style>"
    assert (
        extract_fragment(f"{stylesheet}<p id=fee><span class='old a'>80</span> 70</p>") == expected
    )


def test_styles_apply_to_full_page():
    page = read_html(build_article(f"<p {STRIKETHROUGH_STYLE}>80</p>"), URL)
    assert "~~80~~" in page.load_full_page().markdown


@pytest.mark.parametrize("line_break", ["\r", "\r\n", "\f", "\v", "\x85", "&#13;", "&#12;"])
@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<pre>1,20{0}3,40</pre>", "```\n1,20\n3,40\n```"),
        ("<pre><b>1,20</b>{0}<b>3,40</b></pre>", "```\n1,20\n3,40\n```"),
        ("<pre><span class=line>20</span>{0}<span class=line>3</span></pre>", "```\n20\n3\n```"),
        ("<div class=code>20{0}3</div>", "```\n20\n3\n```"),
        ("<p>20{0}3 <code>4{0}5</code></p>", "20 3 `4 5`"),
    ],
)
def test_line_endings_separate_values(html, expected, line_break):
    assert extract_fragment(html.format(line_break)) == expected


def test_crlf_split_by_a_tag_is_one_line_break():
    assert extract_fragment("<pre><i>a\r</i>\nb</pre>") == "```\na\nb\n```"


def test_anchor_counts_normalized_lines():
    html = "<pre>a\rb\fc</pre><p><a href='/a\fb'>Map</a> of it</p><h2 id=fees>Fees</h2>"
    page = read_html(build_article(html), URL)
    assert page.markdown.splitlines()[page.anchors["fees"]] == "## Fees"


def test_deeply_nested_styles_mark_text_once():
    assert read_html(f"<div {STRIKETHROUGH_STYLE}>" * 500 + "80", URL).markdown == "~~80~~"
