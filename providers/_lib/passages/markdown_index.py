"""Indexes the blocks and headings of a page's Markdown by character offset."""

from __future__ import annotations

import re
import threading
from bisect import bisect_right
from typing import NamedTuple

from ..util.markdown_links import MARKDOWN_LINK

CODE, HEADING, ROW, TEXT = "code", "heading", "row", "text"
_CODE_CONTINUES_MARKER = "[the code goes on]"
_MAX_TABLE_HEADER_CHARS = 1000
_MAX_HEADING_CHARS = 2000

_LIST_MARKER = r"(?:[-*+]|\w{1,9}[.)]) +"
_LINE_PREFIX = rf"[ >]*(?:{_LIST_MARKER}){{0,10}}"
FENCED_CODE = re.compile(
    rf"^(?P<code>{_LINE_PREFIX}(?P<fence>`{{3,99}}(?=[^`\n]*$)|~{{3,99}}(?=\w[^~\n]*$)).*\n"
    r"(?s:.*?)(?:^[ >]*(?P=fence)[`~]*[ \t]*$|\Z))",
    re.MULTILINE,
)
_BLOCK = re.compile(
    FENCED_CODE.pattern
    + rf"|^(?P<heading>{_LINE_PREFIX}#{{1,6}} .+)"
    + r"|^(?P<row>[ >]*\|.*\|[ \t]*$)"
    + r"|^(?P<text>[ \t>]*[^\s>].*"
    + rf"(?:\n(?![ >]*(?:{_LIST_MARKER}|#+ |\||```|~~~|$)).+){{0,200}})",
    re.MULTILINE,
)
PAGE_MARKER = re.compile(r"^\[page \d+\]$", re.MULTILINE)
_DELIMITER_ROW = re.compile(r"[ >]*\|[-|: ]*-[-|: ]*")


class Block(NamedTuple):
    block_type: str
    start: int
    end: int
    prefix: str = ""  # the table header or opening fence that must precede any slice of the block


class Heading(NamedTuple):
    start: int
    level: int
    text: str


class _Structure(NamedTuple):
    blocks: list[Block]
    headings: list[Heading]
    page_offsets: list[int]


class MarkdownIndex:
    """The blocks, headings and PDF pages of `markdown`, parsed on first use."""

    def __init__(self, markdown: str) -> None:
        self.markdown = markdown
        # Not cached_property: before Python 3.12, all instances share its lock.
        self._lock = threading.Lock()
        self._structure: _Structure | None = None

    @property
    def blocks(self) -> list[Block]:
        return self._get_structure().blocks

    @property
    def headings(self) -> list[Heading]:
        return self._get_structure().headings

    def _get_structure(self) -> _Structure:
        if self._structure is None:
            with self._lock:
                if self._structure is None:
                    self._structure = _parse_structure(self.markdown)
        return self._structure

    def get_page_number(self, offset: int) -> int:
        """Return the 1-based PDF page at `offset`, or 0 if the text has no page markers."""
        return bisect_right(self._get_structure().page_offsets, offset)

    def get_text(self, block: Block) -> str:
        return self.markdown[block.start : block.end]

    def find_block_index(self, offset: int) -> int:
        """Return the index of the last block that starts at or before `offset`, or -1."""
        return bisect_right(self.blocks, offset, key=lambda block: block.start) - 1

    def find_enclosing_block(self, offset: int) -> Block | None:
        """Return the block that a split at `offset` would divide, if any."""
        block = self.blocks[self.find_block_index(offset)] if self.blocks else None
        return block if block and block.start < offset < block.end else None

    def get_heading_path(self, offset: int) -> list[Heading]:
        """Return the headings of the sections that contain `offset`, outermost first."""
        path: list[Heading] = []
        headings = self.headings
        heading_count = bisect_right(headings, offset, key=lambda heading: heading.start)
        for heading in reversed(headings[:heading_count]):
            if not path or heading.level < path[0].level:
                path.insert(0, heading)
        return path

    def render_span(self, start: int, end: int) -> str:
        """Return a span as self-contained Markdown, adding table headers and code fences."""
        text = self.markdown[start:end]
        if not start and end >= len(self.markdown):
            return text
        if text.startswith("\n"):
            start += 1
            text = text[1:]
        first = self.blocks[self.find_block_index(start)] if self.blocks else Block(TEXT, 0, 0)
        if first.block_type == CODE and first.start < start < first.end:
            text = f"{first.prefix}\n{text}"
        elif first.prefix and first.block_type == ROW and first.start <= start < first.end:
            is_header = self.markdown.startswith(first.prefix, first.start)
            if not is_header:
                text = f"{first.prefix[:_MAX_TABLE_HEADER_CHARS]}\n{text}"
        if (last := self.find_enclosing_block(end)) and last.block_type == CODE:
            fence = re.sub("[^`~]", "", last.prefix)
            text = f"{text.rstrip()}\n{fence}\n{_CODE_CONTINUES_MARKER}"
        return text


def _parse_structure(markdown: str) -> _Structure:
    blocks = _parse_blocks(markdown)
    headings = [
        _parse_heading(block.start, markdown[block.start : block.end])
        for block in blocks
        if block.block_type == HEADING
    ]
    return _Structure(blocks, headings, _find_page_offsets(markdown))


def _parse_blocks(markdown: str) -> list[Block]:
    """Return the blocks in document order.

    Each list item and table row is a block. A header and its delimiter row form one block.
    """
    blocks: list[Block] = []
    for match in _BLOCK.finditer(markdown):
        block_type = match.lastgroup or TEXT
        start, end = match.span()
        last = blocks[-1] if blocks else None
        if block_type == CODE:
            blocks.append(Block(CODE, start, end, markdown[start : match.end("fence")]))
        elif block_type != ROW or not last or last.block_type != ROW or last.end + 1 != start:
            blocks.append(Block(block_type, start, end))
        elif not last.prefix and _DELIMITER_ROW.fullmatch(match[0]):
            blocks[-1] = Block(ROW, last.start, end, markdown[last.start : end])
        else:
            blocks.append(Block(ROW, start, end, last.prefix))
    return blocks


def _parse_heading(start: int, line: str) -> Heading:
    marker, _, text = line[line.index("#") :].partition(" ")
    return Heading(start, len(marker), strip_links(text[:_MAX_HEADING_CHARS]))


def _find_page_offsets(markdown: str) -> list[int]:
    """Return the offset of the marker that precedes each page of a PDF's text."""
    if not markdown.startswith("[page 1]\n"):
        return []
    return [marker.start() for marker in PAGE_MARKER.finditer(markdown)]


def strip_links(markdown: str) -> str:
    """Replace each link with its text."""
    return MARKDOWN_LINK.sub(r"\2", markdown) if "](" in markdown else markdown
