"""Page metadata: title, publication date, pagination links, anchors and redirects."""

import pytest

from providers._lib.extractors.html.extractor import ClientRedirect, read_html
from tests.support.html_builders import (
    MENU,
    PARAGRAPHS,
    SENTENCE,
    URL,
    build_article,
    extract_markdown,
)


def get_redirect_target(html, refresh=""):
    try:
        read_html(html, URL, refresh)
    except ClientRedirect as redirect:
        return redirect.target
    return ""


@pytest.mark.parametrize(
    "html",
    [
        "<title>\n Sand &amp; tide </title><h1>Other</h1>",
        "<meta property=og:title content='Sand &amp; tide'>",
        "<svg><title>Icon</title></svg><header><h1>Sand &amp; tide</h1></header>",
    ],
)
def test_title_is_extracted(html):
    assert read_html(html + PARAGRAPHS, URL).title == "Sand & tide"


@pytest.mark.parametrize(
    ("html", "target"),
    [
        ("<meta http-equiv=Refresh content='0;URL=next'>", "https://example.com/docs/next"),
        ("<meta http-equiv=refresh content=\"2; url='/a'\"><p>Moved.</p>", "https://example.com/a"),
        ("<meta http-equiv=refresh content='0;url=/a'>" + PARAGRAPHS, ""),
        ("<meta http-equiv=refresh content='600;url=/logout'>", ""),
        ("<meta http-equiv=refresh content='5'>", ""),
        ("<meta http-equiv=refresh content='0;url=page'>", ""),
        ("<meta http-equiv=refresh content='0;url=javascript:go()'>", ""),
        ("<noscript><meta http-equiv=refresh content='0;url=/plain'></noscript>", ""),
    ],
)
def test_meta_refresh_redirects(html, target):
    assert get_redirect_target(html) == target


def test_refresh_header_redirects_only_stubs():
    assert get_redirect_target("<p>One moment.</p>", "0; url=/a") == "https://example.com/a"
    assert get_redirect_target(PARAGRAPHS, "0; url=/a") == ""


@pytest.mark.parametrize(
    ("html", "target"),
    [
        ("<script>location.href = '/a'</script>", "https://example.com/a"),
        (
            "<p>Redirecting</p><script>window.location.replace('/a')</script>",
            "https://example.com/a",
        ),
        (f"{PARAGRAPHS}<script>location.href = '/a'</script>", ""),
    ],
)
def test_script_redirects_only_stubs(html, target):
    assert get_redirect_target(html) == target


@pytest.mark.parametrize(
    ("html", "published"),
    [
        ("<meta property=article:published_time content=2024-03-05T10:00:00Z>", "2024-03-05"),
        ("<meta name=DC.date content=2024-03-05>", "2024-03-05"),
        ("<meta name=citation_publication_date content=2024/03/05>", "2024-03-05"),
        (
            "<script type=application/ld+json>"
            '{"dateModified": "2025-01-01", '
            '"datePublished": "2024-03-05"}</script>',
            "2024-03-05",
        ),
        ("<time itemprop=datePublished datetime=2024-03-05>Tuesday</time>", "2024-03-05"),
        ("<header><h1>Sand</h1><time datetime=2024-03-05>Tuesday</time></header>", "2024-03-05"),
        ("<h1>Sand</h1><p>By Ann, <time>March 5, 2024</time></p>", "2024-03-05"),
        ("<h1>泥沙</h1><div><time>2024年3月5日</time></div>", "2024-03-05"),
        ("<meta name=date content=soon>", ""),
        ("<meta name=date content=2024-13-45>", ""),
        (f"<h1>Sand</h1><p>{SENTENCE * 2}It broke on <time>1953-01-31</time>.</p>", ""),
        ("<h1>Sand</h1><ul><li><a href=/a>Older</a> <time>2020-01-01</time></ul>", ""),
        ("<h1>Sand</h1><footer>© 2024</footer>", ""),
    ],
)
def test_publication_date_is_extracted(html, published):
    assert read_html(html + PARAGRAPHS, URL).published == published


@pytest.mark.parametrize(
    "html",
    [
        "<link rel=prev href=one><link rel=next href=three>",
        "<nav><a rel=prev href=one>Tides</a><a rel=next href=three>Dunes</a></nav>",
        "<footer><a href=one>« Previous</a> <a href=three>Next »</a></footer>",
        "<nav><a class=pager-prev href=one>Tides</a><a class=pager-next href=three>Dunes</a></nav>",
        "<nav><a aria-label='Previous page' href=one></a><a aria-label='Next page' "
        "href=three></a></nav>",
        "<nav><a href=one>上一页</a><a href=three>下一页</a></nav>",
    ],
)
def test_pagination_links_are_appended(html):
    assert extract_markdown(f"<article>{PARAGRAPHS}</article>{html}") == (
        f"{extract_markdown(PARAGRAPHS)}\n\n"
        "[Previous](https://example.com/docs/one) · [Next](https://example.com/docs/three)"
    )


@pytest.mark.parametrize(
    "link",
    [
        "<a rel=next href='#'>Next</a>",
        "<a rel=next href='javascript:go()'>Next</a>",
        "<a rel=next href=page>Next</a>",
        "<a href=/a>Preview</a>",
        "<a href=/a>Next year's tide tables</a>",
    ],
)
def test_other_links_are_not_pagination(link):
    assert extract_markdown(
        f"<nav>{link}</nav><article>{PARAGRAPHS}</article>"
    ) == extract_markdown(PARAGRAPHS)


@pytest.mark.parametrize(
    ("html", "line"),
    [
        ("<h2 id=here>Dunes</h2>", "## Dunes"),
        ("<section id=here><h2>Dunes</h2><p>They move.</p></section>", "## Dunes"),
        ("<a name=here></a><h2>Dunes</h2>", "## Dunes"),
        ("<span id=here></span><h2 id=other>Dunes</h2>", "## Dunes"),
        ("<h2>Dunes<a id=here href='#here'>¶</a></h2>", "## Dunes"),
        ("<h2><a id=here aria-hidden=true href='#here'></a>Dunes</h2>", "## Dunes"),
        ("<p>They <span id=here>move</span>.</p>", "They move."),
        ("<dl><dt>a<dd>b<dt id=here>c<dd>d</dl>", "c"),
        ("<ol><li>a<li id=here>b</ol>", "2. b"),
        ("<blockquote><p>a<p id=here>b</blockquote>", "> b"),
        ("<table><tr><th>a<th>b<tr><td>c<td>d<tr id=here><td>e<td>f</table>", "| e | f |"),
        ("<pre id=here class=lang-sh>a\nb</pre>", "```sh"),
        ("<pre>a\n\nb</pre><p id=here>First.</p><p id=here>Second.</p>", "First."),
    ],
)
def test_anchor_maps_to_line(html, line):
    page = read_html(f"<nav>{MENU}</nav>{build_article(html)}", URL)
    for variant in (page, page.load_full_page()):
        assert variant.markdown.split("\n")[variant.anchors["here"]] == line


def test_boilerplate_anchor_only_in_full_page():
    page = read_html(
        f"<article>{PARAGRAPHS}</article><footer><p id=legal>No warranty.</p></footer>", URL
    )
    full_page = page.load_full_page()
    assert "legal" not in page.anchors
    assert full_page.markdown.split("\n")[full_page.anchors["legal"]] == "No warranty."
