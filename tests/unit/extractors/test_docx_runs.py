"""Run properties, symbol fonts, fields, equations and list restarts in Word documents."""

import pytest

from providers._lib.models.errors import PageFailed
from tests.support.document_builders import (
    build_cell,
    build_docx_parts,
    build_numbering,
    build_paragraph,
    build_property,
    build_run,
    build_table,
    build_zip,
    extract_page,
)

STRIKE, VANISH = "<w:strike/>", "<w:vanish/>"
SUPERSCRIPT = build_property("vertAlign", "superscript")
SYMBOL_FONT = '<w:rFonts w:ascii="Symbol" w:hAnsi="Symbol"/>'
IMAGE = '<w:r><w:drawing><wp:docPr descr="Tide gauge"/><a:blip/></w:drawing></w:r>'


def convert_body(body, **parts):
    overrides = {f"word/{name}.xml": f"<root>{xml}</root>" for name, xml in parts.items()}
    return extract_page(build_zip(build_docx_parts(body) | overrides)).markdown


def build_style(style_id, properties="", parent_id="", attributes=""):
    content = f"{build_property('basedOn', parent_id)}<w:rPr>{properties}</w:rPr>"
    return f'<w:style w:styleId="{style_id}" {attributes}>{content}</w:style>'


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (build_run("$100", STRIKE) + build_run("$80"), "~~$100~~$80"),
        (
            build_run("is ")
            + build_run("n", STRIKE)
            + build_run("ot ", "<w:dstrike/>")
            + build_run("due"),
            "is ~~not~~ due",
        ),
        (build_run("due", build_property("strike", "false")), "due"),
        (build_run("10", STRIKE) + build_run("6", STRIKE + SUPERSCRIPT), "~~10^6~~"),
        (f"<w:r><w:rPr>{STRIKE}</w:rPr><w:t>a</w:t><w:br/><w:t>b</w:t></w:r>", "~~a~~\n~~b~~"),
        (build_run("due", f"<w:rPrChange><w:rPr>{STRIKE}</w:rPr></w:rPrChange>"), "due"),
        (build_run("1&#13;2&#133;3"), "1\n2\n3"),
    ],
)
def test_direct_formatting(runs, expected):
    assert convert_body(build_paragraph(runs)) == expected


@pytest.mark.parametrize(
    ("properties", "expected"),
    [(STRIKE, "5~~m~~"), (VANISH, "5"), (SUPERSCRIPT, "5^m"), (SYMBOL_FONT, "5μ")],
)
def test_long_style_chain_is_inherited(properties, expected):
    styles = [build_style(index, parent_id=index + 1) for index in range(2000)]
    body = build_paragraph(build_run("5") + build_run("m", build_property("rStyle", 0)))
    assert convert_body(body, styles="".join(styles) + build_style(2000, properties)) == expected


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ("", "~~a~~"),
        (build_property("strike", 0), "a"),
        (build_property("rStyle", "Struck"), "a"),
        (STRIKE, "~~a~~"),
    ],
)
def test_toggle_property_precedence(properties, expected):
    styles = build_style("Old", STRIKE) + build_style("Struck", STRIKE)
    body = build_paragraph(build_run("a", properties), build_property("pStyle", "Old"))
    assert convert_body(body, styles=styles) == expected


@pytest.mark.parametrize(
    "styles",
    [
        f"<w:docDefaults><w:rPrDefault><w:rPr>{STRIKE}</w:rPr></w:rPrDefault></w:docDefaults>",
        build_style("Normal", STRIKE, attributes='w:type="paragraph" w:default="1"'),
    ],
)
def test_defaults_apply_to_unstyled_runs(styles):
    assert convert_body(build_paragraph("a"), styles=styles) == "~~a~~"


def test_table_style_ends_with_its_table():
    styled = f"<w:tbl><w:tblPr>{build_property('tblStyle', 'Old')}</w:tblPr>"
    body = build_table(build_cell("a")).replace("<w:tbl>", styled) + build_paragraph("b")
    assert convert_body(body, styles=build_style("Old", STRIKE)) == "~~a~~\n\nb"


def test_style_cycle_terminates():
    styles = build_style("A", parent_id="B") + build_style("B", STRIKE, "A")
    assert (
        convert_body(build_paragraph("a", build_property("pStyle", "A")), styles=styles) == "~~a~~"
    )


def test_runs_ignore_paragraph_mark():
    assert convert_body(build_paragraph("a", f"<w:rPr>{VANISH}</w:rPr>")) == "a"


@pytest.mark.parametrize(
    ("fonts", "text", "expected"),
    [
        ('w:ascii="Symbol" w:hAnsi="Symbol"', "m \uf06d £ Ö å Î ò μ", "μ μ ≤ √ ∑ ∈ ∫ μ"),
        ('w:ascii="Symbol"', "\uf0b3", "≥"),
        ('w:hAnsi="Symbol"', "m£", "m≤"),
        ('w:cs="Symbol" w:eastAsia="Symbol"', "m", "m"),
        ('w:ascii="Symbol" w:asciiTheme="minorHAnsi"', "m", "m"),
        ('w:ascii="Segoe UI Symbol"', "m", "m"),
        ('w:ascii="Wingdings" w:hAnsi="Wingdings"', "üûþ¨b", "✓✗☑☐\ufffd"),
        ('w:ascii="Wingdings 2"', "R", "☑"),
    ],
)
def test_symbol_fonts(fonts, text, expected):
    assert convert_body(build_paragraph(build_run(text, f"<w:rFonts {fonts}/>"))) == expected


def build_field(instruction, form_data="", result=""):
    if form_data:
        form_data = f"<w:ffData>{form_data}</w:ffData>"
    return (
        f'<w:r><w:fldChar w:fldCharType="begin">{form_data}</w:fldChar></w:r>'
        f"<w:r><w:instrText>{instruction}</w:instrText></w:r>"
        f'<w:r><w:fldChar w:fldCharType="separate"/></w:r>{result}'
        '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


ENTRIES = build_property("listEntry", "North") + build_property("listEntry", "South")


@pytest.mark.parametrize(
    ("tag", "properties", "result", "expected"),
    [
        ("checkBox", build_property("default", 0) + "<w:checked/>", "", "☒"),
        ("checkBox", build_property("default", 1), "", "☒"),
        ("checkBox", build_property("default", 1) + build_property("checked", 0), "", "☐"),
        ("ddList", ENTRIES, "", "North"),
        ("ddList", build_property("result", 1) + ENTRIES, "", "South"),
        ("ddList", build_property("result", 1) + ENTRIES, build_run("South"), "South"),
        ("ddList", build_property("result", 9) + ENTRIES, "", ""),
        ("textInput", build_property("default", "Name"), build_run("Ann"), "Ann"),
        ("textInput", build_property("default", "Name"), "", "Name"),
    ],
)
def test_form_field_values(tag, properties, result, expected):
    field = build_field("FORM", f"<w:{tag}>{properties}</w:{tag}>", result)
    assert convert_body(build_paragraph(build_run("(") + field + build_run(")"))) == f"({expected})"


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (build_field('SYMBOL 109 \\f "Symbol" \\s 12'), "μ"),
        ('<w:fldSimple w:instr="SYMBOL 0xB1 \\f Symbol"/>', "±"),
        (build_field("EQ \\f(1,2)"), "{EQ \\f(1,2)}"),
    ],
)
def test_fields_without_result_text(field, expected):
    assert convert_body(build_paragraph(build_run("5 ") + field)) == f"5 {expected}"


def build_math(tag, properties="", **arguments):
    content = "".join(
        f"<m:{name}>{xml if xml.startswith('<') else build_run(xml)}</m:{name}>"
        for name, xml in arguments.items()
    )
    return f"<m:{tag}><m:{tag}Pr>{properties}</m:{tag}Pr>{content}</m:{tag}>"


def build_equation(xml):
    return f"<m:oMath>{xml}</m:oMath>"


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (build_math("sSup", e="e", sup="2x"), "e^(2x)"),
        (build_math("sSup", e="e", sup="2") + build_run("x"), "e^2 x"),
        (build_run("3") + build_math("sSup", e="2", sup="n"), "3 2^n"),
        (build_math("sSup", e="a+b", sup="2"), "(a+b)^2"),
        (build_math("f", num="1", den="2a"), "(1/(2a))"),
        (build_math("f", build_property("type", "noBar"), num="n", den="k"), "(n atop k)"),
        (build_math("rad", deg="3", e="2x"), "√[3](2x)"),
        (build_math("func", fName=build_math("limLow", e="lim", lim="n→∞"), e="a"), "lim_(n→∞) a"),
        (
            build_math("nary", build_property("chr", "∑"), sub="i=1", sup="n", e="i+1"),
            "∑_(i=1)^n (i+1)",
        ),
        (
            build_math("d", build_property("begChr", "{") + build_property("endChr", ""), e="x"),
            "{x",
        ),
        (build_math("acc", e="x"), "x\u0302"),
        (build_math("bar", build_property("pos", "top"), e="AB"), "overline(AB)"),
        (build_math("sPre", sub="6", sup="14", e="C"), "(_6^14 C)"),
        (build_run("1") + build_math("phant", build_property("show", 0), e="0"), "1"),
    ],
)
def test_equation_keeps_its_structure(xml, expected):
    assert convert_body(build_paragraph(build_equation(xml))) == expected


FIRST, SECOND = build_equation(build_run("d=12")), build_equation(build_run("2h=7"))


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (f"{FIRST}<w:bookmarkEnd/>{SECOND}", "d=12; 2h=7"),
        (f"<m:oMathPara>{FIRST}{SECOND}</m:oMathPara>", "d=12\n2h=7"),
        (
            build_run("1") + SECOND + build_run("5") + build_run(".") + FIRST + build_run("."),
            "1 2h=7 5.d=12.",
        ),
    ],
)
def test_equations_are_separated(xml, expected):
    assert convert_body(build_paragraph(xml)) == expected


@pytest.mark.parametrize(
    ("restart", "expected"),
    [
        ("", "111"),
        (build_property("lvlRestart", 0), "123"),
        (build_property("lvlRestart", 1), "121"),
    ],
)
def test_level_restart(restart, expected):
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}">{build_property("start", 1)}'
        f"{build_property('lvlText', f'%{depth + 1}.')}"
        f"{extra}</w:lvl>"
        for depth, extra in enumerate(["", "", restart])
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="1">{levels}</w:abstractNum>'
        f'<w:num w:numId="1">{build_property("abstractNumId", 1)}</w:num>'
    )
    body = "".join(
        build_paragraph("x", build_numbering(1, depth)) for depth in (0, 1, 2, 1, 2, 0, 2)
    )
    lines = convert_body(body, numbering=numbering).split("\n")
    assert "".join(line[6] for line in lines if line.startswith(" " * 6)) == expected


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (IMAGE, "[image: Tide gauge]"),
        ("<w:r><w:drawing><c:chart/></w:drawing></w:r>", "[chart]"),
        (
            '<w:r><w:object><o:OLEObject ProgID="Equation.3"/></w:object></w:r>',
            "[embedded Equation.3 object, not read]",
        ),
    ],
)
def test_graphics_leave_a_placeholder(xml, expected):
    assert convert_body(build_paragraph(build_run("See ") + xml)) == f"See {expected}"


def test_image_only_document_fails():
    with pytest.raises(PageFailed, match="no text"):
        convert_body(build_paragraph(IMAGE))


def extract_with_parts(**parts):
    files = build_docx_parts(build_paragraph("Body")) | {
        f"word/{name}": xml for name, xml in parts.items()
    }
    relationships = (f'<R Type="x/{name.rstrip("12")}" Target="{name}"/>' for name in parts)
    return extract_page(
        build_zip(files | {"word/_rels/document.xml.rels": f"<a>{''.join(relationships)}</a>"})
    )


def test_full_page_includes_annotations():
    page = extract_with_parts(
        header1=f"<w:hdr>{build_paragraph('Draft')}</w:hdr>",
        header2=f"<w:hdr>{build_paragraph('Draft')}</w:hdr>",
        footer1=f"<w:ftr>{build_paragraph('2')}</w:ftr>",
        comments=f'<root><w:comment w:author="Ann">{build_paragraph("No")}</w:comment></root>',
    )
    assert (page.markdown, page.omitted_content) == (
        "Body",
        "the page headers, footers and comments",
    )
    assert page.load_full_page().markdown.endswith("\n\n- Page header: Draft\n- Comment by Ann: No")


def test_corrupt_header_keeps_body():
    page = extract_with_parts(header1="<w:hdr>")
    assert page.markdown == "Body"
    assert "could not be read" in page.lacks
