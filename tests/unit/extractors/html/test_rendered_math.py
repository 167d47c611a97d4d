"""Formulas that KaTeX or MathJax rendered in advance."""

import pytest

from tests.support.html_builders import extract_fragment

SVG = "<svg aria-hidden=true><g><path d='M0 0'/></g></svg>"


def build_katex(rendering, mathml=""):
    if mathml:
        mathml = f"<span class=katex-mathml>{mathml}</span>"
    return f"<span class=katex>{mathml}<span class=katex-html>{rendering}</span></span>"


def build_rows(class_name, *rows):
    content = "".join(
        f"<span style='top:{top}em'><span class=pstrut style='height:3em'></span>{text}</span>"
        for top, text in rows
    )
    return f"<span class={class_name}><span class=vlist>{content}</span></span>"


def build_group(tag, *children):
    content = (
        child if child.startswith("<") else f"<g><path data-c='{ord(child):X}'/></g>"
        for child in children
    )
    return f"<g data-mml-node={tag}>{''.join(content)}</g>"


def build_svg(group):
    return f"<mjx-container><svg aria-hidden=true>{group}</svg></mjx-container>"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (f"<span data-formula='a &lt; b'>{SVG}</span>", "$a < b$"),
        (f"<span data-math-raw='$a$'><mjx-container>{SVG}{SVG}</mjx-container></span>", "$a$"),
        ("<img src=/a.svg data-formula='a_1'>", "$a_1$"),
        (f"<span data-formula='SUM(A1:A2)'>42{SVG}</span>", "42"),
        ("<svg aria-labelledby=MathJax-SVG-1-Title><title>a^2</title></svg>", "$a^2$"),
        (build_svg(build_group("msubsup", "\U0001d465", "2", "i")), "$x_i^2$"),
        (build_svg(build_group("mfrac", "1", "2", "<rect/>")), "$\\frac{1}{2}$"),
        (build_svg(build_group("mfrac", "n", "k")), "${n \\atop k}$"),
        (build_svg(build_group("msqrt", "2", "√", "<rect/>")), "$\\sqrt{2}$"),
        (f"<span><svg>{build_group('mi', 'x')}</svg><math><mi>x</mi></math></span>", "$x$"),
        (build_katex("105", "\n 10\n \n 5\n \n 10^5\n"), "$10^5$"),
        (build_katex("f(x)", " f ( x ) f(x) "), "$f(x)$"),
        (build_katex("ab", "a\n\nb\n\na \\\\\n\nb"), "$a \\\\ b$"),
        (build_katex("x", "<math><mi>x</mi></math>"), "$x$"),
        (f"<span data-latex='\\pi'>{build_katex('π')}</span>", "$\\pi$"),
        (build_katex("x" + build_rows("msupsub", (-2.7, "i"), (-3.4, "10"))), "$x_i^{10}$"),
        (build_katex(build_rows("mfrac", (-2.7, "2"), (-3.2, ""), (-3.4, "1"))), "$\\frac{1}{2}$"),
        (build_katex(build_rows("op-limits", (-2, "i"), (-3, "∑"), (-4, "n"))), "$∑_i^n$"),
        (
            "<span class=MathJax_Preview>x2</span><span class=MathJax><math><mi>x</mi></math>"
            "</span><script type=math/tex>x^2</script>",
            "$x^2$",
        ),
        ("<math><mfenced open='[' close=')'><mn>0</mn><mn>1</mn></mfenced></math>", "$[0, 1)$"),
        (
            "<math><mmultiscripts><mi>C</mi><mprescripts/><mn>6</mn><mn>14</mn></mmultiscripts>"
            "</math>",
            "${}_6^{14}C$",
        ),
    ],
)
def test_formula_appears_once(html, expected):
    assert extract_fragment(f"<p>If {html} holds.</p>") == f"If {expected} holds."


@pytest.mark.parametrize(
    "html",
    [
        f"<section data-formula='a'>{SVG}</section>",
        f"<span class=katex-display>{build_katex('a')}</span>",
    ],
)
def test_display_formula_is_a_block(html):
    assert extract_fragment(html) == "$$a$$"


@pytest.mark.parametrize(
    "html",
    [
        f"<span hidden data-formula='Planted'>{SVG}</span>",
        f"<span hidden>{build_katex('Planted')}</span>",
        build_katex("Planted").replace("class=katex>", "class=katex hidden>"),
        build_katex("<span hidden>Planted</span>"),
    ],
)
def test_hidden_formula_is_omitted(html):
    assert extract_fragment(f"<p>If {html} it holds.</p>") == "If it holds."


def test_nested_fractions_do_not_duplicate_text():
    rendering = "<span class=mfrac>" * 12 + "<span>x</span>" + "</span>" * 12
    assert extract_fragment(f"<p>If {build_katex(rendering)} holds.</p>") == "If $x$ holds."
