"""HTML to Markdown: structure, code, tables, formulas, footnotes, links and images."""

import pytest

from tests.support.html_builders import MENU, PARAGRAPHS, extract_fragment, extract_markdown


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<h2><b>Use</b> it<a href='#use'>¶</a></h2>", "## Use it"),
        ("<h3><a class=headerlink href='#a'>Whole title</a></h3>", "### Whole title"),
        (
            "<div class=section-header><h2>Tides and currents today</h2></div>",
            "## Tides and currents today",
        ),
        (
            "<p>a<b> bold </b><i>it</i> <del>old</del> 10<sup>3</sup></p>",
            "a **bold** *it* ~~old~~ 10^3",
        ),
        ("<p><b>one</b><span><b>run</b></span></p>", "**onerun**"),
        ("<p>one<br>two<br><br><br>three</p>", "one\ntwo\n\nthree"),
        ("<p># not a heading<br>``` nor a fence</p>", "\\# not a heading\n\\``` nor a fence"),
        (
            "<ul><li>a<ol start=9><li>b<li>c<ul><li>d</ul></ol><li>e</ul>",
            "- a\n\n  9. b\n  10. c\n      - d\n- e",
        ),
        ("<table><tr><td>a<td>b</tr>stray<tr><td>c<td>d</table>", "a\n\nb\n\nstray\n\nc\n\nd"),
        ("<ul><li>a</li><ul><li>b</li></ul></ul>", "- a\n  - b"),
        ("<ol><li>Run:<pre>a\n  b</pre></ol>", "1. Run:\n\n   ```\n   a\n     b\n   ```"),
        ("<blockquote><p>a</p><blockquote>b</blockquote></blockquote>", "> a\n>\n> > b"),
        ("<p>Use <code>a`b</code> or <code>&lt;i&gt;</code></p>", "Use `` a`b `` or `<i>`"),
        ("<p><math alttext='x^2'><mi>x</mi><mn>2</mn></math></p>", "$x^2$"),
    ],
)
def test_structure_is_converted(html, expected):
    assert extract_fragment(html) == expected


@pytest.mark.parametrize(
    "html",
    [
        "<pre><code class='language-python'>\nif a:\n    b()  <span class=comment># "
        "c</span>\n</code></pre>",
        "<div class=highlight-python><div><pre>if a:\r\n\xa0\xa0\xa0\xa0b()  # c</pre></div></div>",
        "<pre data-lang=python><div>if a:</div>\n<div>    b()  # c<br></div></pre>",
        "<code class=lang-python>if a:<br>    b()  <span class=meta># c</span></code>",
        "<pre class='line-numbers lang-python'><i class=lineno>1</i>if a:\n<i "
        "class=lineno>2</i>    b()  # c",
        "<table class=highlight-python><tr><td class=linenos><pre>1\n2</pre></td>\n"
        "<td><pre>if a:\n    b()  # c</pre></td></tr></table>",
        "<table data-lang=python><tr><td data-line-number=1><td>if a:</tr>\n"
        "<tr><td data-line-number=2><td>    b()  # c</table>",
    ],
)
def test_highlighted_code_is_normalized(html):
    assert extract_fragment(f"<div>{html}</div>") == "```python\nif a:\n    b()  # c\n```"


def test_fence_is_longer_than_nested_fence():
    assert extract_fragment("<pre>```\na\n```</pre>") == "````\n```\na\n```\n````"


def test_data_table_becomes_pipe_table():
    html = (
        "<table><caption>Ports</caption><tr class=header><th>Name<th class=sort>Opened<th>Depth"
        "<tr><td rowspan=2>a|b<td class=date>1901<td><p>4</p><p>m</p><tr><td>1902<td>5"
        "<tr><td colspan=2>all<td>9</table>"
    )
    assert extract_fragment(html).split("\n") == [
        "Ports",
        "",
        "| Name | Opened | Depth |",
        "| --- | --- | --- |",
        "| a\\|b | 1901 | 4<br>m |",
        "| a\\|b | 1902 | 5 |",
        "| all |  | 9 |",
    ]


def test_layout_table_becomes_blocks():
    html = f"<table><tr><td>{MENU}<td><h2>Sand</h2>{PARAGRAPHS}<tr><td><td></table>"
    assert extract_markdown(html) == "## Sand\n\n" + extract_markdown(PARAGRAPHS)


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("<a href='../a b'>x</a>", "[x](https://example.com/a%20b)"),
        ("<a href='/a?b=1&amp;c=2'>x]</a>", "[x\\]](https://example.com/a?b=1&c=2)"),
        ("<a href='//example.org/'><code>x</code></a>", "[`x`](https://example.org/)"),
        ("<a href='https://example.org/'>https://example.org</a>", "https://example.org"),
        ("<a href=' JavaScript:go()'>x</a>", "x"),
        ("<a href='data:text/plain,a'>x</a>", "x"),
        ("<a href='//[broken'>x</a>", "x"),
        ("<a href='#part'>x</a>", "x"),
    ],
)
def test_link_url_is_resolved(link, expected):
    assert extract_fragment(f"<p>See {link}.</p>") == f"See {expected}."


def test_link_uses_base_element():
    html = (
        "<base target=_top><base href='/v2/'><p>Read the <a href=guide>guide</a> before you "
        "begin.</p>"
    )
    assert "(https://example.com/v2/guide)" in extract_markdown(html)


@pytest.mark.parametrize(
    ("html", "code"),
    [
        ("<pre>a\n\n\n\tb  c</pre>", "a\n\n\n\tb  c"),
        ("<pre>    a\nb</pre>", "    a\nb"),
        ("<pre>a<br>  b</pre>", "a\n  b"),
        ("<pre><span class=line>a</span>\n<span class=line>  b</span></pre>", "a\n  b"),
        ("<pre><code><span class=line>a</span><span class=line>  b</span></code></pre>", "a\n  b"),
        ("<pre><ol class=linenums><li>a<li>  b</ol></pre>", "a\n  b"),
        ("<pre><span class=linenos>1</span>a\n<span class=linenos>2</span>  b</pre>", "a\n  b"),
        ("<pre><span class=ln>9</span>a\n<span class=ln>10</span>  b</pre>", "a\n  b"),
        (
            "<pre><span style='user-select:none'>1</span>"
            "a\n<span style='user-select:none'>2</span>  b</pre>",
            "a\n  b",
        ),
        (
            "<table><tr><td class=gutter><pre>1<br>2</pre><td class=code><pre>a<br>"
            "  b</pre></table>",
            "a\n  b",
        ),
        ("<pre><span class=number>1</span> a\n<span class=number>2</span> b</pre>", "1 a\n2 b"),
        ("<pre>1\n2\n3</pre>", "1\n2\n3"),
        ("<pre><button>Copy</button><code>a\n  b</code></pre>", "a\n  b"),
        ("<pre><a href=/v>Vec</a>&lt;<b>T</b>&gt; &amp;&amp; *p</pre>", "Vec<T> && *p"),
        ("<div style='white-space: pre; font-family: monospace'>a\n  b</div>", "a\n  b"),
    ],
)
def test_code_text_is_preserved(html, code):
    assert extract_fragment(html) == f"```\n{code}\n```"


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("<p>one</p><p>two</p>", "one<br>two"),
        ("<ul><li>one<li>two</ul>", "- one<br>- two"),
        ("<pre>a | b\nc</pre>", "`a \\| b`<br>`c`"),
        ("<h4>Deep</h4>water", "Deep<br>water"),
        ("<svg aria-label=Supported><path d='M0 0'/></svg>", "Supported"),
        ("<svg><title>Partly</title><path d='M0 0'/></svg>", "Partly"),
        ("<img src=/y.png width=16 height=16 alt=Yes>", "Yes"),
        ("<i class='fa fa-check'></i>", "✓"),
        ("<i class='fa fa-times' aria-hidden=true></i>", "✗"),
        ("<svg class='icon icon-check'><use href='#a'/></svg>", "✓"),
        ("<i class=dot></i><span class=sr-only>Included</span>", "Included"),
        ("<input type=checkbox checked disabled>", "[x]"),
        ("", ""),
    ],
)
def test_cell_content_stays_on_one_row(cell, expected):
    html = f"<table><tr><th>Port<th>State<tr><td>Hull<td>{cell}</table>"
    assert extract_fragment(html) == f"| Port | State |\n| --- | --- |\n| Hull | {expected} |"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("10<sup>-3</sup>", "10^-3"),
        ("2<sup>n+1</sup>", "2^(n+1)"),
        ("x<sub>i+1</sub>", "x_(i+1)"),
        ("CO<sub>2</sub>", "CO_2"),
        ("Na<sup>+</sup>", "Na^+"),
        ("2<sup>2<sup>n</sup></sup>", "2^(2^n)"),
        ("10³", "10³"),
        ("the 4<sup>th</sup>", "the 4th"),
        ("<math><msup><mi>x</mi><mn>10</mn></msup></math>", "$x^{10}$"),
        (
            "<math><mfrac><mn>1</mn><msqrt><mi>n</mi></msqrt></mfrac></math>",
            "$\\frac{1}{\\sqrt{n}}$",
        ),
        ("<script type='math/tex'>a<b</script>", "$a<b$"),
        ("<span class=math>\\(a_1\\)</span>", "\\(a_1\\)"),
        ("<img class=math src=/f.png alt='e^x'>", "$e^x$"),
        (
            "<span class=katex><span class=katex-mathml><math><semantics><mi>y</mi><annotation "
            "encoding=application/x-tex>y_0</annotation></semantics></math></span>"
            "<span class=katex-html aria-hidden=true>y0</span></span>",
            "$y_0$",
        ),
        (
            "<span><span style='display: none'><math alttext='z^2'><mi>z</mi></math></span>"
            "<img src=/render/1.svg aria-hidden=true alt='z^2'></span>",
            "$z^2$",
        ),
    ],
)
def test_formulas_superscripts_and_subscripts(html, expected):
    assert extract_fragment(f"<p>Take {html} here.</p>") == f"Take {expected} here."


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<ol start=0><li>a<li>b</ol>", "0. a\n1. b"),
        ("<ol><li>a<li value=7>b<li>c</ol>", "1. a\n7. b\n8. c"),
        ("<ol reversed><li>a<li>b<li>c</ol>", "3. a\n2. b\n1. c"),
        ("<ol type=a start=2><li>x<li>y</ol>", "b. x\nc. y"),
        ("<ol type=I start=4><li>x<li>y</ol>", "IV. x\nV. y"),
        ("<ol><li>a<li><li>c</ol>", "1. a\n3. c"),
        ("<ol><li>a<li hidden>b<li>c</ol>", "1. a\n2. c"),
        ("<ol><li>a</ol><p>Then:</p><ol start=2><li>b</ol>", "1. a\n\nThen:\n\n2. b"),
        (
            "<ul><li><input type=checkbox checked> a<li><input type=checkbox> b</ul>",
            "- [x] a\n- [ ] b",
        ),
    ],
)
def test_list_markers_match_browser(html, expected):
    assert extract_fragment(html) == expected


@pytest.mark.parametrize(
    "reference",
    [
        "<sup><a href='#n1'>1</a></sup>",
        "<a href='#n1'><sup>1</sup></a>",
        "<sup class=reference><a href='#n1'>[1]</a></sup>",
        "<a class=footnote-reference href='#n1' role=doc-noteref>[1]</a>",
    ],
)
def test_footnote_reference_is_bracketed(reference):
    assert extract_fragment(f"<p>It is 10{reference} deep.</p>") == "It is 10[1] deep."


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<div><span class=key>Depth</span><span class=value>12 m</span></div>", "Depth 12 m"),
        ("<div><span class=name>Ann</span><time>5 May</time></div>", "Ann 5 May"),
        ("<div><label>Port</label><label>Hull</label></div>", "Port Hull"),
        ("<h3><span>depth</span><span class=badge>Deprecated</span></h3>", "### depth Deprecated"),
        ("<div><div>Depth</div><div>12 m</div></div>", "Depth\n\n12 m"),
        ("<dl><dt>Depth<dd>12 m<dt>Width<dd>3 m</dl>", "Depth\n\n: 12 m\n\nWidth\n\n: 3 m"),
    ],
)
def test_adjacent_fields_are_separated(html, expected):
    assert extract_fragment(html) == expected


@pytest.mark.parametrize(
    "html",
    [
        "<span class=initial>H</span><span>eadland</span>",
        "<span class=c1>Head</span><span class=c2>land</span>",
        "Head<wbr>land",
        "Head&shy;land",
        "<mark>Head</mark>land",
    ],
)
def test_word_split_by_tags_is_joined(html):
    assert extract_fragment(f"<p>{html} ahead.</p>") == "Headland ahead."


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<img src=bar.png alt='A sandbar'>", "![A sandbar](https://example.com/docs/bar.png)"),
        ("<img src=/a.png alt=a.png>", "![](https://example.com/a.png)"),
        (
            "<img src='data:image/gif;base64,AA' data-src=/a.png alt=Bar>",
            "![Bar](https://example.com/a.png)",
        ),
        (
            "<picture><source srcset=/a.webp><img src=/a.png alt=Bar></picture>",
            "![Bar](https://example.com/a.png)",
        ),
        ("<a href=/large.png><img src=/a.png alt=Bar></a>", "![Bar](https://example.com/a.png)"),
        (
            "<figure><img src=/a.png alt=Bar><figcaption>At low tide</figure>",
            "![Bar](https://example.com/a.png)\n\nAt low tide",
        ),
        ("<img src=/t.gif width=1 height=1>", ""),
        ("<img class=avatar src=/ann.png alt=Ann>", ""),
        ("<p>Done <img class=emoji src=/1.png alt=🎉></p>", "Done 🎉"),
    ],
)
def test_only_content_images_have_urls(html, expected):
    assert extract_fragment(html) == expected


def test_data_url_image_keeps_only_alt_text():
    data = "data:image/png;base64," + "A" * 300_000
    html = f"<p><img src='{data}' alt='A sandbar'><img alt='{data}'></p>"
    assert extract_fragment(html) == "![A sandbar]"


@pytest.mark.parametrize(("numbers", "code"), [("1", "a()"), ("1\n2", "a()\nb()")])
def test_classless_line_numbers_are_removed(numbers, code):
    html = f"<table><tr><td><pre>{numbers}</pre><td><pre>{code}</pre></table>"
    assert extract_fragment(html) == f"```\n{code}\n```"


def test_nested_definition_has_two_prefixes():
    html = "<dl><dt>tide<dd><p>Is one of<dl><dt>ebb<dd>Falling.</dl></dd><dt>tug<dd>A boat.</dl>"
    assert (
        extract_fragment(html) == "tide\n\n: Is one of\n\nebb\n\n: : Falling.\n\ntug\n\n: A boat."
    )
