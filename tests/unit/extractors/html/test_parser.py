"""The HTML parser: agreement with `html.parser`, malformed markup and limits."""

import random
from html.parser import HTMLParser

import pytest

from providers._lib.extractors.html import boilerplate_skip
from providers._lib.extractors.html.parser import (
    MAX_DEPTH,
    MAX_TAGS,
    Node,
    collapse_whitespace,
    parse,
)
from tests.support.reference_cycles import count_cyclic_garbage

TEXTS = [
    "word",
    " ",
    "\n",
    "中文",
    "a < b",
    "x > y",
    "&amp;",
    "&lt;b&gt;",
    "&#20013;",
    "&#x41;",
    "R&D ",
    "'",
    '"',
]
VALUES = ["", "a", "a b", "x>y", "<i>", "k=v", "/p?a=1&amp;b=2", "&quot;", "中", "it's"]
NON_ELEMENTS = ["<!-- <b>no</b> > -->", "<!DOCTYPE html>", "<?xml version='1.0'?>"]


def format_outline(node):
    """Return the tree as compact markup without attributes."""
    return "".join(
        child if isinstance(child, str) else f"<{child.tag}>{format_outline(child)}</>"
        for child in node.children
    )


def get_depth(node):
    return 1 + max(
        (get_depth(child) for child in node.children if isinstance(child, Node)), default=0
    )


def generate_attribute(rng, name):
    value = rng.choice(VALUES)
    forms = [name, f'{name}="{value}"', f'{name.upper()} = "{value}"']
    if "'" not in value:
        forms.append(f"{name}='{value}'")
    if value and not set(value) & set(" >'"):
        forms.append(f"{name}={value}")
    return rng.choice(" \n\t") + rng.choice(forms)


def generate_markup(rng, levels):
    if not levels or rng.random() < 0.3:
        return rng.choice(TEXTS + NON_ELEMENTS)
    attribute_names = rng.sample(["id", "class", "href", "data-id"], rng.randrange(4))
    attributes = "".join(generate_attribute(rng, name) for name in attribute_names)
    tag = rng.choice(["div", "SPAN", "b", "my-widget", "section", "img", "script"])
    if tag == "img":
        return f"<img{attributes}{rng.choice(['', ' /'])}>"
    if tag == "script":
        return f"<script{attributes}>if (a<b) write('<p>&amp;</p>')</script>"
    content = "".join(generate_markup(rng, levels - 1) for _ in range(rng.randrange(5)))
    return f"<{tag}{attributes}>{content}</{tag}{rng.choice(['', ' '])}>"


class ReferenceParser(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.outline = ""
        self.attributes = []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.outline += "<img></>" if tag == "img" else f"<{tag}>"
        self.attributes.append(dict(attrs))

    def handle_endtag(self, tag):
        if tag != "img":
            self.outline += "</>"

    def handle_data(self, data):
        self.outline += data


def test_parser_matches_stdlib_parser():
    rng = random.Random(1)
    for _ in range(500):
        html = f"<main>{generate_markup(rng, 4)}</main>"
        root = parse(html)
        reference = ReferenceParser(html)
        assert format_outline(root) == reference.outline, html
        for node, attributes in zip(root.find_all(), reference.attributes, strict=True):
            for name in ("id", "class", "href", "data-id"):
                assert node.get(name) == (attributes.get(name) or ""), html
                assert node.has(name) == (name in attributes), html


def test_any_string_yields_consistent_tree():
    rng = random.Random(2)
    fragments = [
        *"<>/=\"'&#;! \0\ud800İ",
        "<!--",
        "-->",
        "<a",
        "</a",
        "<p>",
        "<td>",
        "</table>",
        "<script",
        "x",
    ]
    for _ in range(2000):
        root = parse("".join(rng.choices(fragments, k=rng.randrange(40))))
        assert root.find_all() == root.elements
        assert all(node in node.parent.children for node in root.elements)
        assert root.text() == root.text().strip()


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<p>a<p>b<div>c</div>", "<p>a</><p>b</><div>c</>"),
        (
            "<ul><li>a<ul><li>b</ul><li><p>c<li>d</ul>",
            "<ul><li>a<ul><li>b</></></><li><p>c</></><li>d</></>",
        ),
        ("<dl><dt>a<dd>b<dt>c</dl>", "<dl><dt>a</><dd>b</><dt>c</></>"),
        (
            "<table><tr><td>a<td>b<tr><th>c</table>d",
            "<table><tr><td>a</><td>b</></><tr><th>c</></></>d",
        ),
        ("<div><table><td>a</div>b</table></div>", "<div><table><td>ab</></></>"),
        ("<span><div>a</span>b</div>", "<span><div>ab</></>"),
        ("<a>a<a>b", "<a>a</><a>b</>"),
        ("<h2>a</h3>b", "<h2>a</>b"),
        ("<head><title>a<b></title><body>c</body>d", "<head><title>a<b></></><body>cd</>"),
        ("<a href=/docs/>a</a><path d='M0'/>b", "<a>a</><path></>b"),
        ("a<!-->b<!-- never closed <p>c", "ab"),
    ],
)
def test_missing_and_stray_end_tags(html, expected):
    assert format_outline(parse(html)) == expected


def test_text_separates_words_only_at_blocks():
    html = "<h3>Py<b>th</b><!--x-->on&nbsp; 3<style>b{}</style></h3><p>one<br>two</p>"
    assert parse(html).text() == "Python 3 one two"


def test_url_keeps_entity_like_parameters():
    link = parse('<a href="?a=1&copy=2&region=3&amp;b=&#52;">').find("a")
    assert link.get("href") == "?a=1&copy=2&region=3&b=4"


def test_find_matches_exact_class_in_order():
    root = parse(
        "<div class='hit x' id=a><p class=hit id=b></div><p class=hits title='class=hit' id=c>"
    )
    assert [node.get("id") for node in root.find_all(cls="hit")] == ["a", "b"]
    assert root.find("p", cls="hit").parent is root.find(id="a")
    assert root.find("div", id="c") is None


@pytest.mark.parametrize(
    "unit", ["<", "<a ", '<a b="', "<a b=c ", "<!--", "<script>", "</", "&", "&#1", "9"]
)
def test_repeated_token_keeps_earlier_text(unit):
    assert parse("<p>kept</p>&#" + unit * 100_000).find("p").text() == "kept"


def test_deep_nesting_is_flattened():
    root = parse("<div>x" * 20_000)
    assert get_depth(root) == MAX_DEPTH + 1
    assert root.text().count("x") == 20_000


def test_page_is_truncated_at_tag_limit():
    root = parse("<br>" * (MAX_TAGS + 1))
    assert root.truncated
    assert len(root.children) == MAX_TAGS
    assert not parse("<br>").truncated


def test_whitespace_collapses_in_large_text():
    text = "".join(random.Random(4).choices(["a", "bc", " ", "\n ", " " * 900], k=5_000))
    assert collapse_whitespace(text) == " ".join(text.split())


def test_only_closed_boilerplate_is_skipped():
    html = "<nav><nav><a>a</a></nav></nav>b<nav><h1>c</h1></nav><nav>d<nav>e</nav>"
    tree = parse(
        html,
        boilerplate_skip.SKIPPABLE_TAGS,
        boilerplate_skip.BoilerplateSkipper(html).find_resume_offset,
    )
    assert format_outline(tree) == "<nav></>b<nav><h1>c</></><nav>d<nav></></>"


def test_released_tree_has_no_cycles():
    setup = "from providers._lib.extractors.html.parser import parse"
    statement = "parse('<div><p>text</p></div>' * 10)"
    assert count_cyclic_garbage(setup, statement) > 0
    assert count_cyclic_garbage(setup, statement + ".release()") == 0


def test_formatting_whitespace_is_dropped():
    list_node = parse("<ul><li><b>a</b> <i>b</i></li>\n <li>c</li></ul>").find("ul")
    assert [item.text() for item in list_node.children] == ["a b", "c"]
