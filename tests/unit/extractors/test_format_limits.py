"""Oversized or corrupt archives, XML and JSON fail with an error that names the cause."""

import random
import re
import struct
import zipfile
from contextlib import suppress

import pytest

from providers._lib.extractors import feed, json_paths, safe_xml
from providers._lib.extractors.office import safe_zip
from providers._lib.models.errors import PageFailed
from providers._lib.util.deadline import Deadline, DeadlineExceededError
from tests.support.document_builders import (
    ATOM,
    ITEM,
    RDF,
    build_cell,
    build_docx,
    build_docx_parts,
    build_numbering,
    build_paragraph,
    build_property,
    build_rss,
    build_table,
    build_zip,
    extract_page,
)
from tests.unit.extractors.test_docx import FOOTNOTE_REFERENCE
from tests.unit.extractors.test_json_paths import MINIFIED

MAIN_PART = "word/document.xml"
ENTITY = '<!DOCTYPE rss [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]>'
PARTS = build_docx_parts(
    build_paragraph("Sand", build_property("pStyle", "Chapter"))
    + build_paragraph(FOOTNOTE_REFERENCE, build_numbering(4, 2))
    + build_table(build_cell("a", build_property("gridSpan", 2)) + build_cell("b", "<w:vMerge/>"))
)


def patch_zip_entry(body, field_offset, value):
    """Return `body` with `value` at `field_offset` of its first central directory entry."""
    offset = body.index(b"PK\x01\x02") + field_offset
    return body[:offset] + struct.pack("<I", value) + body[offset + 4 :]


FAILURES = {
    "Excel": lambda: build_zip({"xl/workbook.xml": ""}),
    "PowerPoint": lambda: build_zip({"ppt/presentation.xml": ""}),
    "a ZIP archive;": lambda: build_zip({}),
    "legacy binary": lambda: bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600),
    "no text": lambda: build_docx(build_paragraph("")),
    "truncated": lambda: build_zip(PARTS)[:-30],
    "larger than 30 MB": lambda: b"PK\x03\x04" + bytes(safe_zip.MAX_BYTES),
    "5,000 files": lambda: build_zip(dict.fromkeys(map(str, range(5001)), ""), zipfile.ZIP_STORED),
    "decompresses": lambda: build_zip({MAIN_PART: bytes(safe_zip.MAX_DECOMPRESSED_BYTES + 1)}),
    "archive is corrupt": lambda: patch_zip_entry(build_zip({MAIN_PART: bytes(999_999)}), 24, 10),
    "password": lambda: patch_zip_entry(build_zip({MAIN_PART: "<a/>"}), 8, 1),
    "method": lambda: patch_zip_entry(build_zip({MAIN_PART: "<a/>"}), 10, zipfile.ZIP_BZIP2),
    "not well-formed": lambda: build_zip({MAIN_PART: "<a>"}),
    "entities": lambda: build_rss("&b;", ENTITY),
    "DTD": lambda: build_zip({MAIN_PART: f"{ENTITY}<a>&b;</a>".encode("utf-16")}),
    "nested": lambda: build_rss("<a>" * 101),
    "elements": lambda: build_docx("<a/>" * safe_xml.MAX_ELEMENTS),
    "distinct attributes": lambda: build_docx(*map('<a b="{}" c=""/>'.format, range(100_001))),
    "distinct names": lambda: build_docx(*map("<a{}/>".format, range(safe_xml.MAX_NAMES))),
    "in one tag": lambda: build_docx("<a" + ' b=""' * (safe_xml.MAX_TAG_BYTES // 4) + "/>"),
    "characters of text": lambda: build_docx(build_paragraph("a" * (safe_xml.MAX_CHARS + 1))),
    "document text has more": lambda: build_docx(
        build_table(build_cell("a" * 60) * 50, *["<tc><tcPr><vMerge/></tcPr></tc>" * 50] * 1700)
    ),
}


@pytest.mark.parametrize("cause", FAILURES)
def test_error_names_cause(cause):
    with pytest.raises(PageFailed, match=cause):
        extract_page(FAILURES[cause]())


def test_shared_attributes_fit_limits():
    text = "潮" * safe_xml.MAX_TAG_BYTES
    properties = '<a b="1" c="2"/>' * safe_xml.MAX_ATTRIBUTES
    root = safe_xml.parse(f"<p><![CDATA[{text}]]>{text}{properties}</p>")
    assert root.text == text * 2
    assert root[-1].attrib == {"b": "1", "c": "2"}


def test_tag_limit_applies_per_tag():
    value = "a" * (safe_xml.MAX_TAG_BYTES // 3)
    root = safe_xml.parse("<p>" + f'<a b="{value}"/>' * 9 + "</p>")
    assert [node.get("b") for node in root] == [value] * 9


def test_external_dtd_is_ignored(tmp_path):
    (dtd := tmp_path / "a.dtd").write_text('<!ENTITY a "inside">')
    body = f'<!DOCTYPE p SYSTEM "{dtd.as_uri()}"><p>x&a;</p>'
    assert safe_xml.parse(body).text == "x"


@pytest.mark.parametrize(
    "operation",
    [
        lambda: safe_zip.ZipArchive(build_zip(PARTS)).read(MAIN_PART),
        lambda: feed.extract_feed(ATOM, ""),
        lambda: json_paths.format_json_paths(MINIFIED),
    ],
)
def test_extraction_stops_at_deadline(operation):
    with Deadline(0).activate(), pytest.raises(DeadlineExceededError):
        operation()


EDGE_VALUES = [
    b"",
    b"-1",
    b"0",
    b"8",
    b"9" * 5000,
    "²".encode(),
    b"%9",
    b"http://[",
    b"../..",
    b"&#0;",
]


def mutate_bytes(body, rng):
    for _ in range(rng.randint(1, 3)):
        offset, source_offset = rng.randrange(len(body) + 1), rng.randrange(len(body) + 1)
        values = [match.span() for match in re.finditer(rb'(?<==")[^"]*|(?<=>)[^<]+', body)]
        if values and rng.random() < 0.6:  # keeps the XML well-formed
            offset, end = rng.choice(values)
            body = body[:offset] + rng.choice(EDGE_VALUES) + body[end:]
        else:
            replacement = rng.choice(
                [rng.randbytes(2), b"\xff" * 4, body[source_offset : source_offset + 20], b""]
            )
            body = (
                body[:offset] + replacement + body[offset + rng.choice([len(replacement), 0, 9]) :]
            )
    return body


def generate_mutants(rng):
    name = rng.choice(list(PARTS))
    yield build_zip(PARTS | {name: mutate_bytes(PARTS[name].encode(), rng)})
    yield mutate_bytes(build_zip(PARTS), rng)
    yield mutate_bytes(rng.choice([build_rss(ITEM), ATOM, RDF]).encode(), rng)
    yield mutate_bytes(MINIFIED[: MINIFIED.index("},", 1600)].encode() + b"}]}}", rng)


@pytest.mark.filterwarnings("ignore::UserWarning")  # zipfile warns about invalid entries
@pytest.mark.parametrize("seed", range(3))
def test_fuzzing_raises_only_page_failed(seed):
    rng = random.Random(seed)
    for body in (body for _ in range(120) for body in generate_mutants(rng)):
        with suppress(PageFailed):
            page = extract_page(body)
            page.markdown.encode()  # a lone surrogate could not be sent
            if page.load_full_page:
                page.load_full_page()
