"""The memory use of DOCX conversion, and the compact XML tree that bounds it."""

import tracemalloc

import pytest

from providers._lib.extractors import safe_xml
from providers._lib.extractors.office import compact_xml
from providers._lib.extractors.office.docx import extract_docx
from providers._lib.models.errors import PageFailed
from tests.support.document_builders import build_cell, build_docx, build_property, build_table

# Each document has 1/20 of the maximum element and character counts.
SCALE = 20
ITEM_COUNT = safe_xml.MAX_ELEMENTS // 3 // SCALE
MAX_PEAK_BYTES = 85_000_000 // SCALE  # an idle server uses 35 MB of the 120 MB target


def build_run(index):
    return f'<r a="{index}"><t>😀{index:029}</t></r>'  # the emoji forces 4 bytes per character


def build_paragraphs():
    return "".join(f"<p>{build_run(index)}</p>" for index in range(ITEM_COUNT))


def build_large_table():
    rows = (f"<tc><p>{build_run(index)}</p></tc>" * 2 for index in range(ITEM_COUNT // 3))
    return build_table(*rows)


def build_large_paragraph():
    return f"<p>{''.join(map(build_run, range(ITEM_COUNT)))}</p>"


@pytest.mark.parametrize("build_body", [build_paragraphs, build_large_table, build_large_paragraph])
def test_peak_memory_is_bounded(build_body):
    body = build_docx(build_body())
    tracemalloc.start()
    try:
        extract_docx(body, "")
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < MAX_PEAK_BYTES


def test_span_padding_counts_as_output(monkeypatch):
    monkeypatch.setattr(safe_xml, "MAX_CHARS", 1000)
    row = build_cell("a", build_property("gridSpan", 62)) + build_cell("b")
    with pytest.raises(PageFailed, match="1,000 characters"):
        extract_docx(build_docx(build_table(*[row] * 10)), "")


def test_attributes_match_whole_names():
    root = compact_xml.parse('<w:a w:id="1" xid="潮" b="id">c</w:a>'.encode())
    assert [root.get(name) for name in ("id", "xid", "b", "d", "c")] == ["1", "潮", "id", "", ""]


def test_find_skips_nested_elements():
    root = compact_xml.parse(b"<a><b><c>inner</c></b><c>outer</c><d/></a>")
    assert root.find("c").text == "outer"
    assert root.find("b/c").text == "inner"
    assert root.find("b/d") is None


def test_text_excludes_tail():
    root = compact_xml.parse(b"<a>1<b>2</b>3</a>")
    assert [node.text for node in root.iter()] == ["1", "2"]
