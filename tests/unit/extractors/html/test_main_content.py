"""Main content selection: boilerplate is removed, and all of the content is retained."""

import pytest

from providers._lib.extractors.html.extractor import read_html
from tests.support.html_builders import (
    MENU,
    PARAGRAPHS,
    SCRIPT,
    SENTENCE,
    URL,
    extract_fragment,
    extract_markdown,
)


def test_landmarks_and_boilerplate_are_removed():
    html = (
        f"<header>{MENU}</header><nav>{MENU}</nav>"
        f"<div><div>{PARAGRAPHS}<div class=shareBar>Tell everyone about this page</div></div>"
        f"<div>{MENU}</div></div><div role=dialog>{'We use cookies. ' * 300}</div>"
        f"<div id=comments><p>{'First to comment! ' * 20}</p></div>"
        "<footer>All rights reserved.</footer>"
    )
    assert extract_markdown(html) == extract_markdown(PARAGRAPHS)


@pytest.mark.parametrize(
    "html",
    [
        f"<div id=js_content style='visibility: hidden'>{PARAGRAPHS}</div>"
        f"<p>Scan to follow</p>{SCRIPT}",
        f"<form><div class=content-sidebar-wrap>{PARAGRAPHS}</div></form>",
        f"<div id=app></div>{SCRIPT}<noscript>{PARAGRAPHS}</noscript>",
        f"<nav>{PARAGRAPHS}",
        f"<footer>{PARAGRAPHS}</footer>{SCRIPT}",
        PARAGRAPHS.replace("<p>", "<p class=widget>"),
    ],
    ids=["hidden", "wrapper", "noscript", "unclosed", "misplaced", "misnamed"],
)
def test_misleading_container_keeps_content(html):
    assert extract_markdown(PARAGRAPHS) in extract_markdown(html)


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<p>It opened on <span class=date>5 May</span> that year.</p>", "on 5 May that"),
        (
            "<section id=search-filters><h2>Filters</h2><p>They narrow down a search.</p>"
            "</section>",
            "narrow",
        ),
        ("<aside class='note'><p>Back up the database first.</p></aside>", "Back up"),
        ("<p class='hidden md:block'>Shown on a wide screen only.</p>", "wide screen"),
        ("<ul><li><a href=/a>Further reading</a><li><a href=/b>Sources</a></ul>", "[Sources]"),
    ],
)
def test_article_parts_are_not_boilerplate(html, expected):
    assert expected in extract_fragment(html)


def test_link_directory_keeps_links():
    html = f"<div><p>Choose one of the departments below.</p></div><div>{MENU}</div>"
    assert extract_markdown(html).count("](") == 12


PARTS = {
    "heading": ("<h2{}>Mooring</h2>", "## Mooring"),
    "code": ("<pre{}>moor --fast</pre>", "```\nmoor --fast\n```"),
    "table": ("<table{}><tr><th>Port<th>Depth<tr><td>Hull<td>4</table>", "| Hull | 4 |"),
    "definition": ("<dl{}><dt>berth<dd>a place to moor</dl>", "berth\n\n: a place to moor"),
    "sentence": ("<p{}>Never moor at low tide.</p>", "Never moor at low tide."),
}


@pytest.mark.parametrize("name", ["comment", "sidebar", "share", "related", "nav-footer ad"])
@pytest.mark.parametrize("part", PARTS)
def test_class_hint_keeps_article_parts(part, name):
    html, expected = PARTS[part]
    assert expected in extract_fragment(html.format(f" class='{name}'"))
    assert expected in extract_fragment(f"<div class='{name}'>{html.format('')}</div>")


@pytest.mark.parametrize("name", ["comment", "sidebar", "share", "related"])
@pytest.mark.parametrize("part", ["code", "table", "definition"])
def test_id_hint_keeps_reference_section(part, name):
    html, expected = PARTS[part]
    section = f"<section><h2>Tides</h2>{PARAGRAPHS}</section>"
    classed_section = f"<section id={name}-options><h2>Options</h2>{html.format('')}</section>"
    assert expected in extract_markdown(
        f"<main><h1>Guide</h1>{section}{classed_section}{section}</main>"
    )


@pytest.mark.parametrize(
    "member",
    [
        "<section><h4><a href=/o>Option</a> <a href=/m>{0}</a></h4></section>",
        "<div class=signature><a href=/o>Option</a> <a href=/m>{0}</a>(<a href=/t>Tide</a>)</div>",
        "<dl><dt><a href=/m><code>Harbour.{0}</code></a><dd><a href=/o>Option</a></dl>",
        "<table><tr><td><a href=/o>Option</a><td><a href=/m>{0}</a><tr><td><a href=/t>"
        "Tide</a><td><a href=/u>u</a></table>",
        "<pre><a href=/o>Option</a> <a href=/m>{0}</a></pre>",
    ],
    ids=["heading", "div", "definition", "table", "code"],
)
def test_link_heavy_api_members_are_retained(member):
    members = [f"berth_{number:02}" for number in range(30)]
    members_html = "".join(map(member.format, members))
    text = extract_markdown(
        f"<nav>{MENU}</nav><main><h1>Harbour</h1><p>A place for ships.</p><h2>"
        f"Members</h2><div>{members_html}</div></main>"
    )
    assert [name for name in members if name not in text] == []
    assert "Department" not in text


def test_link_list_after_intro_is_retained():
    links = "".join(f"<li><a href=/{n}>Further guide {n}</a>" for n in range(4))
    text = extract_markdown(
        f"<section><h1>Reading</h1><p>{SENTENCE * 2}</p><ul>{links}</ul></section>"
    )
    assert text.count("Further guide") == 4


def test_long_link_table_keeps_every_row():
    rows = "".join(
        f"<tr><td><a href=/p{n}>Port {n}</a><td><a href=/c>Coast</a>" for n in range(150)
    )
    html = f"<div><table><tr><th>Port<th>Coast{rows}</table></div>"
    assert extract_fragment(html).count("| [Port") == 150


@pytest.mark.parametrize(
    "notes",
    [
        "<div class=footnotes><hr><ol><li id=n1>{} <a href='#r1'>↩</a></ol></div>",
        "<section role=doc-endnotes><ol><li id=n1><p>{}</p></ol></section>",
        "<aside class=footnote id=n1><span>[1]</span><p>{}</p></aside>",
    ],
)
@pytest.mark.parametrize("layout", ["<article>{}{}</article>", "<main><div>{}</div>{}</main>"])
def test_footnotes_are_retained(layout, notes):
    note = "Measured at low tide."
    assert note in extract_markdown(layout.format(PARAGRAPHS, notes.format(note)))


@pytest.mark.parametrize(
    "html",
    [
        "<div class=share><a href=/a>Post this</a> <a href=/b>Mail this</a></div>",
        "<form><label>Your address</label><input name=mail><button>Subscribe</button></form>",
        f"<nav>{MENU}</nav>",
        "<div><button>Copy</button></div>",
    ],
)
def test_controls_inside_article_are_removed(html):
    assert extract_fragment(html) == ""


def test_full_page_includes_boilerplate():
    html = (
        f"<title>Sand</title><nav>{MENU}</nav><article>{PARAGRAPHS}</article>"
        "<div id=comments><p>The second figure is wrong.</p></div><footer>Call 555 0100.</footer>"
    )
    page = read_html(html, URL)
    full_page = page.load_full_page()
    assert page.markdown == extract_markdown(PARAGRAPHS)
    assert "comments" in page.omitted_content
    for expected in ("Department 11", page.markdown, "figure is wrong", "555 0100"):
        assert expected in full_page.markdown
    assert (full_page.title, full_page.url, full_page.omitted_content) == ("Sand", URL, "")


def test_no_omission_reported_without_comments():
    page = read_html(f"<nav>{MENU}</nav><article>{PARAGRAPHS}</article>", URL)
    assert (page.omitted_content, page.lacks) == ("", "")


def build_linked_headings(*labels):
    links = (f"<div><h3><a href=/m/{n}>{label}</a></h3></div>" for n, label in enumerate(labels))
    return f"<div>{''.join(links)}</div>"


def test_linked_member_names_are_retained():
    html = build_linked_headings("open()", "close()", "readyState")
    assert "[readyState]" in extract_fragment(html)


def test_linked_page_titles_are_removed():
    html = build_linked_headings("Ten best harbours", "Ten worst storms", "Ten odd wrecks")
    assert "Ten" not in extract_fragment(html)
