"""Conversion of Word documents to Markdown."""

import pytest

from tests.support.document_builders import (
    GENERIC_MEDIA_TYPES,
    build_cell,
    build_docx,
    build_numbering,
    build_paragraph,
    build_property,
    build_run,
    build_table,
    extract_page,
)

DOCX_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
FOOTNOTE_REFERENCE = '<w:r><w:footnoteReference w:id="5"/></w:r>'


def convert_blocks(*blocks):
    return extract_page(build_docx(*blocks)).markdown


@pytest.mark.parametrize(
    "media_type", [DOCX_MEDIA_TYPE, "application/msword", *GENERIC_MEDIA_TYPES]
)
def test_docx_detected_with_any_media_type(media_type):
    page = extract_page(
        build_docx(
            build_paragraph("Tides", build_property("pStyle", "Titel")), build_paragraph("潮水")
        ),
        media_type,
    )
    assert (page.title, page.markdown) == ("Tides", "# Tides\n\n潮水")


def test_headings_are_numbered_by_style():
    text = convert_blocks(*[build_paragraph("Sand", build_property("pStyle", "Chapter"))] * 11)
    assert text.startswith("## 第一章 Sand")
    assert text.endswith("## 第十一章 Sand")


def test_heading_marker_in_body_is_escaped():
    heading = build_paragraph("Sand", build_property("pStyle", "Chapter"))
    text = convert_blocks(heading, build_paragraph("# Not one", build_property("pStyle", "Loop")))
    assert text == "## 第一章 Sand\n\n\\# Not one"


def test_list_numbering():
    items = [(1, 0), (1, 1), (1, 1), (1, 2), (2, 0), (1, 0), (1, 1), (4, 0), (4, 0), (0, 0)]
    assert convert_blocks(*(build_paragraph("x", build_numbering(*item)) for item in items)) == (
        "1. x\n   - (a) x\n   - (b) x\n      - 1.I x\n- x\n2. x\n   - (a) x\n7. x\n8. x\n\nx"
    )


def test_merged_cells_keep_columns():
    rows = (
        build_cell("Port") + build_cell("Depth", build_property("gridSpan", 2)),
        build_cell("Leith", build_property("vMerge", "restart"))
        + build_cell("9|10")
        + build_cell("m"),
        build_cell("", "<w:vMerge/>")
        + f"<w:tc>{build_table(build_cell('a') + build_cell('b'))}{build_paragraph('c')}</w:tc>",
    )
    assert convert_blocks(build_table(*rows)) == (
        "| Port | Depth |  |\n| --- | --- | --- |\n| Leith | 9\\|10 | m |\n| Leith | a; b<br>c |"
    )


def test_links_and_notes():
    link = f'<w:hyperlink r:id="hyperlink">{build_run("Ti")}{build_run("des ")}</w:hyperlink>'
    assert convert_blocks(build_paragraph(link + build_run("rise") + FOOTNOTE_REFERENCE)) == (
        "[Tides](https://example.org/tides) rise[^1]\n\n# Notes\n\n"
        "[^1]: See [the survey](https://example.org/survey)"
    )


@pytest.mark.parametrize(
    ("url", "expected"),
    [("https://example.org/a b", "[Map](https://example.org/a%20b)."), ("file:///c", "Map.")],
)
def test_hyperlink_field_requires_http(url, expected):
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{char_type}"/></w:r>'
        for char_type in ("begin", "separate", "end")
    )
    instruction = f'<w:r><w:instrText> HYPERLINK "{url}" </w:instrText></w:r>'
    assert (
        convert_blocks(
            build_paragraph(
                begin + instruction + separate + build_run("Map") + end + build_run(".")
            )
        )
        == expected
    )


def test_invisible_content_is_omitted():
    box = f"<w:txbxContent>{build_paragraph('Boxed')}</w:txbxContent>"
    content = (
        f"<w:ins>{build_run('New')}</w:ins><w:del>{build_run('old')}</w:del>"
        f"{build_run('injected', '<w:vanish/>')}"
        f"<w:r><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></w:r>"
    )
    assert convert_blocks(f"<w:sdt>{build_paragraph(content)}</w:sdt>") == "New\n\nBoxed"


def test_code_keeps_its_indentation():
    lines = "<w:r><w:t>if a:</w:t><w:br/><w:t>  b</w:t><w:br/><w:tab/><w:t>c</w:t></w:r>"
    assert convert_blocks(build_paragraph(lines)) == "if a:\n  b\n\tc"


def test_superscript_and_fraction_notation():
    superscript = build_property("vertAlign", "superscript")
    fraction = f"<m:f><m:num>{build_run('1')}</m:num><m:den>{build_run('2+x')}</m:den></m:f>"
    assert convert_blocks(
        build_paragraph(
            build_run("10") + build_run("1", superscript) + build_run("2 ", superscript) + fraction
        )
    ) == ("10^12 (1/(2+x))")


def test_fetch_docx_with_query(env):
    filler = [build_paragraph(f"Paragraph {n} says nothing that is new.") for n in range(200)]
    body = build_docx(
        *filler,
        build_paragraph("Sand", build_property("pStyle", "Chapter")),
        build_paragraph("Dredge in May."),
    )
    env.update_config(allowPrivateNetwork=True)
    server = env.start_fake_server(
        lambda request: (200, body, {"Content-Type": "application/octet-stream"})
    )
    text = env.create_client().fetch(server.url, query="dredge").text
    assert "in 第一章 Sand]\nDredge in May." in text
    assert "Paragraph 9" not in text


@pytest.mark.parametrize(("font", "expected"), [("Symbol", "μ"), ("Wingdings", "\ufffd")])
def test_symbol_is_preserved(font, expected):
    symbol = f'<w:r><w:sym w:font="{font}" w:char="F06D"/></w:r>'
    assert (
        convert_blocks(build_paragraph(build_run("5 ") + symbol + build_run("g")))
        == f"5 {expected}g"
    )


def test_matrix_cells_are_separated():
    rows = (
        f"<m:mr><m:e>{build_run(a)}</m:e><m:e>{build_run(b)}</m:e></m:mr>" for a, b in ("12", "34")
    )
    assert convert_blocks(build_paragraph(f"<m:m><m:mPr/>{''.join(rows)}</m:m>")) == "1, 2; 3, 4"
