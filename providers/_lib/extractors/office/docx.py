"""Convert a Word document (DOCX) to Markdown."""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...models.errors import PageFailed
from ...models.provider_types import Page
from ...util.deadline import get_current_deadline
from .. import safe_xml
from ..html.parser import collapse_whitespace
from ..links import LinkWriter
from ..markdown_syntax import format_table_header, format_table_row, repeat_cell
from . import compact_xml
from .compact_xml import XmlNode
from .docx_numbering import BULLET, ListNumbering, get_value, parse_integer
from .docx_runs import SKIPPED_TAGS, ParagraphWriter
from .docx_styles import RunStyles, resolve_styles
from .safe_zip import ZipArchive

_MAX_COLUMNS = 63  # as in Word; spans are ignored beyond it
_MAX_TITLE_CHARS = 200
_MAX_RELATIONSHIP_TYPES = 100
_BODY_LEVEL = 9  # the outline level of body text
_BLOCK_MARKER_START = re.compile(r"^( *)(?=#{1,6} |```|~~~|>|[-=]+$)", re.MULTILINE)
_ANNOTATION_LABELS = {"header": "Page header", "footer": "Page footer", "comments": "Comment"}
_FORMAT_BY_MEMBER = {
    "xl/workbook.xml": "an Excel workbook",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "META-INF/container.xml": "an EPUB book",
    "content.xml": "an OpenDocument file",
}


def extract_docx(body: bytes, url: str) -> Page:
    """Convert a DOCX file. For any other ZIP archive, raise PageFailed naming its format."""
    archive = ZipArchive(body)
    parts = _read_relationships(archive, "").parts_by_type
    main_part = parts.get("officeDocument", "word/document.xml")
    if not main_part.lower().startswith("word/") or main_part not in archive:
        formats = (
            description for name, description in _FORMAT_BY_MEMBER.items() if name in archive
        )
        file_format = next(formats, "a ZIP archive")
        raise PageFailed(f"the file is {file_format}; the only supported ZIP format is DOCX")
    converter = _DocxConverter(archive, main_part, url)
    markdown = converter.write_body()
    if not markdown:
        raise PageFailed("the Word document has no text; it may contain only images")
    title_node = _parse_part(archive, parts.get("core-properties", "")).find("title")
    title = "" if title_node is None else collapse_whitespace(title_node.text)
    page = Page((converter.title or title)[:_MAX_TITLE_CHARS], markdown, url, converter.omission)
    return _attach_annotations(page, converter)


def _attach_annotations(page: Page, converter: _DocxConverter) -> Page:
    """Return `page` with headers, footers and comments available through `load_full_page`."""
    try:
        annotations = converter.write_annotations()
    except PageFailed:
        return page._replace(lacks="the page headers, footers or comments could not be read")
    if not annotations:
        return page
    section = f"\n\n# Headers, footers and comments\n\n{annotations}"
    return page._replace(
        load_full_page=lambda: page._replace(markdown=page.markdown + section),
        retained_bytes=sys.getsizeof(section),
        omitted_content="the page headers, footers and comments",
    )


def _parse_part(archive: ZipArchive, name: str) -> XmlNode:
    """Parse the part `name`. Return an empty element if it is absent."""
    if name not in archive:
        return compact_xml.parse(b"<absent/>")
    return compact_xml.parse(archive.read(name))


class _Relationships(NamedTuple):
    parts_by_type: dict[str, str]  # part names by relationship type
    urls: dict[str, str]  # hyperlink targets by relationship ID
    annotation_parts: dict[str, str]  # the type of each header, footer and comments part, by name


def _read_relationships(archive: ZipArchive, name: str) -> _Relationships:
    directory, filename = posixpath.split(name)
    relationships = _Relationships({}, {}, {})
    for node in _parse_part(archive, posixpath.join(directory, "_rels", f"{filename}.rels")):
        part_type = node.get("Type").rpartition("/")[2]
        target = node.get("Target")
        if part_type == "hyperlink":
            relationships.urls[node.get("Id")] = target
            continue
        path = posixpath.normpath(posixpath.join(directory, target)).lstrip("/")
        if part_type in _ANNOTATION_LABELS:
            relationships.annotation_parts[path] = part_type
        elif len(relationships.parts_by_type) < _MAX_RELATIONSHIP_TYPES:
            relationships.parts_by_type.setdefault(part_type, path)
    return relationships


class _ParagraphProperties(NamedTuple):
    """The properties of a paragraph or paragraph style. An empty field is unspecified."""

    outline: str = ""
    list_id: str = ""
    depth: str = ""
    is_title: str = ""

    def merge(self, inherited: _ParagraphProperties) -> _ParagraphProperties:
        if not any(self):
            return inherited
        return _ParagraphProperties(
            *(value or default for value, default in zip(self, inherited, strict=True))
        )


_UNSPECIFIED = _ParagraphProperties()
_PARAGRAPH_PROPERTY_TAGS = frozenset({"name", "outlineLvl", "numPr"})


def _parse_paragraph_properties(node: XmlNode) -> _ParagraphProperties:
    if not node.has_descendant(_PARAGRAPH_PROPERTY_TAGS):
        return _UNSPECIFIED
    name = get_value(node, "name").lower()  # built-in styles have English names in every language
    heading = re.fullmatch("heading ([1-9])", name)
    return _ParagraphProperties(
        str(int(heading[1]) - 1) if heading else get_value(node, "pPr/outlineLvl"),
        get_value(node, "pPr/numPr/numId"),
        get_value(node, "pPr/numPr/ilvl"),
        {"title": "yes", "subtitle": "no"}.get(name, ""),
    )


def _find_children(parent: XmlNode, *tags: str) -> Iterator[XmlNode]:
    """Yield the children with one of `tags`, looking through wrappers such as content controls."""
    for node in parent:
        if node.tag in tags:
            yield node
        elif node.tag not in SKIPPED_TAGS:
            yield from _find_children(node, *tags)


def _find_cells(table: XmlNode) -> Iterator[XmlNode]:
    for row in _find_children(table, "tr"):
        yield from _find_children(row, "tc")


class _Block(NamedTuple):
    text: str
    is_item: bool = False
    is_continuation: bool = False  # follows the previous block without a blank line


def _encode_blocks(blocks: Iterable[_Block]) -> bytearray:
    """Join `blocks` in UTF-8, since a list of strings can take ten times as much memory."""
    output = bytearray()
    follows_item = False
    for block in blocks:
        if output:
            is_adjacent = block.is_continuation or (follows_item and block.is_item)
            output += b"\n" if is_adjacent else b"\n\n"
        output += block.text.encode()
        follows_item = block.is_item
    return output


def _format_table(rows: Iterator[list[str]]) -> Iterator[_Block]:
    """Yield `rows` as the blocks of a pipe table, or nothing if there are no rows."""
    header = next(rows, None)
    if header is None:
        return
    column_count = len(header)
    lines = []  # in UTF-8; the header can be written only after the widest row is known
    for row in rows:
        column_count = max(column_count, len(row))
        lines.append(format_table_row(row).encode())
    yield _Block(format_table_header(header, column_count))
    for line in lines:
        yield _Block(line.decode(), is_continuation=True)


class _DocxConverter:
    def __init__(self, archive: ZipArchive, main_part: str, url: str) -> None:
        self.archive = archive
        self.main_part = main_part
        self.links = LinkWriter(url)
        self.parts, urls, self.annotation_parts = _read_relationships(archive, main_part)
        styles = _parse_part(archive, self.parts.get("styles", ""))
        self.styles = resolve_styles(
            styles, _parse_paragraph_properties, _ParagraphProperties.merge
        )
        self.run_styles = RunStyles(styles)
        self.table_style_id = ""  # of the innermost table that is being read
        self.numbering = ListNumbering(_parse_part(archive, self.parts.get("numbering", "")))
        self.notes: dict[tuple[str, str], int] = {}  # number by (note type, ID)
        self.paragraph_writer = ParagraphWriter(urls, self.links, self.notes, self.run_styles)
        self.title = ""
        self.char_count = 0
        self.omission = "embedded files were not extracted" if "aFChunk" in self.parts else ""

    def count_output(self, text: str) -> str:
        """Add `text` to the output size and return it. Raise PageFailed above the limit.

        Labels and merged cells are stored once but can be repeated any number of times.
        """
        self.char_count += len(text)
        if self.char_count > safe_xml.MAX_CHARS:
            raise PageFailed(f"the document text has more than {safe_xml.MAX_CHARS:,} characters")
        return text

    def write_body(self) -> str:
        root = _parse_part(self.archive, self.main_part)
        output = _encode_blocks(self.write_blocks(root, is_flat=False))
        del root  # release the tree before the notes are parsed and the output is decoded
        if not self.paragraph_writer.has_text and not self.notes:
            return ""
        self.append_notes(output)
        return output.decode()

    def append_notes(self, output: bytearray) -> None:
        """Append a section with the referenced footnotes and endnotes, if there are any."""
        notes = sorted([*self.write_notes("footnote"), *self.write_notes("endnote")])
        if notes:
            output += b"\n\n# Notes"
        for number, text in notes:
            output += b"\n\n[^%d]: %s" % (number, text)

    def open_part(self, name: str) -> XmlNode:
        """Return the root of the part `name`, and resolve later links against its relationships."""
        urls = _read_relationships(self.archive, name).urls
        self.paragraph_writer = ParagraphWriter(urls, self.links, self.notes, self.run_styles)
        return _parse_part(self.archive, name)

    def write_annotations(self) -> str:
        """Return a list of the distinct page headers, page footers and comments."""
        lines = []
        for name, part_type in self.annotation_parts.items():
            root = self.open_part(name)
            for node in root if part_type == "comments" else [root]:
                author = collapse_whitespace(node.get("author")[:_MAX_TITLE_CHARS])
                label = _ANNOTATION_LABELS[part_type] + (f" by {author}" if author else "")
                text = self.write_inline(node, " ")
                is_page_number = part_type != "comments" and text.isdecimal()
                if self.paragraph_writer.has_text and text and not is_page_number:
                    lines.append(self.count_output(f"- {label}: {text}"))
        return "\n".join(dict.fromkeys(lines))

    def write_notes(self, note_type: str) -> Iterator[tuple[int, bytes]]:
        """Yield the number and UTF-8 text of each referenced note of `note_type`."""
        name = self.parts.get(f"{note_type}s")
        if not name or not self.notes:
            return
        for note in self.open_part(name):
            if number := self.notes.get((note_type, note.get("id"))):
                yield number, self.write_inline(note, " ").encode()

    def write_blocks(self, parent: XmlNode, is_flat: bool) -> Iterator[_Block]:
        """Yield the blocks in `parent`. `is_flat` disables headings and tables (cells, notes)."""
        for node in _find_children(parent, "p", "tbl"):
            get_current_deadline().check()
            if node.tag == "tbl":
                outer_style_id = self.table_style_id
                self.table_style_id = get_value(node, "tblPr/tblStyle")
                yield from self.write_table(node, is_flat)
                self.table_style_id = outer_style_id
                continue
            yield from self.write_paragraph(node, is_flat)
            text_boxes, self.paragraph_writer.text_boxes = self.paragraph_writer.text_boxes, []
            for text_box in text_boxes:
                yield from self.write_blocks(text_box, is_flat)

    def write_inline(self, parent: XmlNode, separator: str) -> str:
        """Return the blocks in `parent` on one line, with `separator` for each line break."""
        output = bytearray()  # in UTF-8, as in _encode_blocks
        for index, block in enumerate(self.write_blocks(parent, is_flat=True)):
            if index:
                output += b"\n"
            output += block.text.strip().encode()
        return output.replace(b"\n", separator.encode()).decode()

    def write_paragraph(self, node: XmlNode, is_flat: bool) -> Iterator[_Block]:
        properties = _parse_paragraph_properties(node).merge(
            self.styles.get(get_value(node, "pPr/pStyle"), _UNSPECIFIED)
        )
        text = self.count_output(self.paragraph_writer.write_paragraph(node, self.table_style_id))
        depth = parse_integer(properties.depth)
        if not text and get_value(node, "pPr/rPr/del", "id"):
            return  # a deleted item takes no number, though an empty one does
        label = self.count_output(self.numbering.generate_label(properties.list_id, depth))
        is_title = properties.is_title == "yes"
        level = 0 if is_title else parse_integer(properties.outline, _BODY_LEVEL)
        if not text:
            return
        if is_flat:
            yield _Block(f"{label} {text}")
        elif level < _BODY_LEVEL:
            heading = collapse_whitespace(f"{label.removeprefix(BULLET)} {text}")
            if is_title and not self.title:
                self.title = heading
            yield _Block(f"{'#' * min(level + 1, 6)} {heading}")
        else:
            text = _BLOCK_MARKER_START.sub(r"\1\\", text)
            if label:
                yield _Block(_format_list_item(label, depth, text), is_item=True)
            else:
                yield _Block(text)

    def write_table(self, node: XmlNode, is_flat: bool) -> Iterator[_Block]:
        row_count = sum(1 for _ in _find_children(node, "tr"))
        if sum(1 for _ in _find_cells(node)) == row_count:  # a single column is only layout
            for cell in _find_cells(node):
                yield from self.write_blocks(cell, is_flat)
        elif is_flat:
            yield from (_Block("; ".join(row)) for row in self.write_rows(node))
        else:
            yield from _format_table(self.write_rows(node))

    def write_rows(self, table: XmlNode) -> Iterator[list[str]]:
        """Yield the cell texts of each non-empty row, aligned by column."""
        previous_row: list[str] = []
        for row in _find_children(table, "tr"):
            get_current_deadline().check()
            texts = [""] * min(parse_integer(get_value(row, "trPr/gridBefore")), _MAX_COLUMNS)
            cell_count = 0
            for cell in _find_children(row, "tc"):
                cell_count += 1
                column = len(texts)
                text = self.write_inline(cell, "<br>")
                if not text and _is_merged_with_above(cell) and column < len(previous_row):
                    text = self.count_output(repeat_cell(previous_row[column]))
                span = min(parse_integer(get_value(cell, "tcPr/gridSpan")), _MAX_COLUMNS - column)
                texts += [text, *[""] * (span - 1)]
            previous_row = texts
            if any(texts):
                self.count_output(" | " * (len(texts) - cell_count))  # the padding of spans
                yield texts


def _is_merged_with_above(cell: XmlNode) -> bool:
    merge = cell.find("tcPr/vMerge")
    return merge is not None and merge.get("val") != "restart"


def _format_list_item(label: str, depth: int, text: str) -> str:
    """Format a list item. A label that Markdown lacks, such as "(a)", follows a bullet."""
    marker = label if re.fullmatch(r"-|\w{1,9}[.)]", label) else f"{BULLET} {label}"
    return "   " * depth + f"{marker} " + text.lstrip().replace("\n", "\n   ")
