"""Convert the lines of a page to Markdown paragraphs, tables and outline headings."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from ..markdown_syntax import format_code_block
from . import tables
from .lines import CELL_BREAK, Line

_PARAGRAPH_GAP = 1.25  # of the page's median line spacing
_FULL_LINE_RATIO = 0.8  # of the paragraph width; a shorter line ends in a hard break
_MIN_WRAPPED_WIDTH = 12  # in multiples of the font size
_MONOSPACE_WIDTH = 0.55  # of the font size
_MAX_INDENT = 40

_CJK = "\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef"
_BETWEEN_CJK = re.compile(f"(?<=[{_CJK}]) (?=[{_CJK}])")
_LIST_MARKER = re.compile(
    r"[•◦▪■●○–*-] |\(?\w{1,2}[.)] |\[\d+\] |[（(]?[一二三四五六七八九十\d]+[、）]"
)
_UNKNOWN_BULLET = re.compile(r"^[\ufffd\ue000-\uf8ff](?= +[^\s\ufffd\ue000-\uf8ff])")
_LEADER = re.compile(r" ?(?:\. ?){6,999}")  # the dots of a table of contents
_MARKUP = re.compile(r"^(?=#{1,6} |```|~~~|\[page \d)", re.MULTILINE)
_ACCENTS = dict(zip("¨´ˆ˜ˇ¸˘˚", "\u0308\u0301\u0302\u0303\u030c\u0327\u0306\u030a", strict=True))
_SPACING_ACCENT = re.compile(f"([{''.join(_ACCENTS)}])([A-Za-z])")
# Ligatures, and radicals that some producers emit instead of identical-looking ideographs.
_REPLACEMENTS: dict[int, str] = {
    **{
        code: unicodedata.normalize("NFKC", chr(code))
        for code in (*range(0xFB00, 0xFB07), *range(0x2F00, 0x2FD6))
    },
    **dict(
        zip(
            map(ord, "⺟⺠⻁⻄⻅⻆⻉⻋⻑⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻪⻫⻬⻭⻮⻯⻰⻲⻳"),
            "母民虎西见角贝车長长门青韦页风飞食马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙亀龟",
            strict=True,
        )
    ),
    **dict.fromkeys(range(32), "\ufffd"),
    **dict.fromkeys((9, 10, 13, 0xA0), " "),
    **dict.fromkeys((0xF0B7, 0xF0A7, 0xF0D8, 0xF06C, 0xF06E, 0xF0FC), "•"),  # from symbol fonts
    0xAD: "-",
}
_REPLACEABLE = re.compile(f"[{re.escape(''.join(map(chr, _REPLACEMENTS)))}]")

Heading = tuple[int, str]  # level and title


def format_blocks(lines: Sequence[Line], headings: Sequence[Heading]) -> list[str]:
    """Return the Markdown blocks of a page. Headings that match no line come first."""
    texts = {line: text for line in lines if (text := _format_line(line)).strip()}
    formatted, blocks = _match_headings(headings, texts)
    spacings = [
        a.baseline - b.baseline
        for a, b in pairwise(texts)
        if 0 < a.baseline - b.baseline < 3 * a.size
    ]
    median_spacing = median(spacings) if spacings else 0
    page_tables = tables.find_tables(list(texts), _split_cells, excluded=formatted)
    formatted.update({table.lines[0]: table.to_markdown() for table in page_tables})
    table_lines = {line for table in page_tables for line in table.lines[1:]}
    groups: list[list[Line]] = []
    for line in (line for line in texts if line not in table_lines):
        previous = groups[-1][-1] if groups else None
        if (
            previous
            and previous not in formatted
            and line not in formatted
            and _is_continuation(previous, line, median_spacing)
        ):
            groups[-1].append(line)
        else:
            groups.append([line])
    return blocks + [formatted.get(group[0]) or _format_paragraph(group, texts) for group in groups]


def normalize_text(text: str) -> str:
    text = _REPLACEABLE.sub(lambda match: _REPLACEMENTS[ord(match[0])], text)
    if text.isascii():
        return text
    return _SPACING_ACCENT.sub(
        lambda match: unicodedata.normalize("NFC", match[2] + _ACCENTS[match[1]]), text
    )


def _format_line(line: Line) -> str:
    if line.is_monospace:
        return "  ".join(map(normalize_text, "".join(line.fragments).split(CELL_BREAK))).rstrip()
    return "  ".join(filter(None, _split_cells(line)))


def _split_cells(line: Line) -> list[str]:
    cells = [_normalize_cell(cell) for cell in "".join(line.fragments).split(CELL_BREAK)]
    # A single unmapped glyph at the start of a line is a bullet from a symbol font.
    if _UNKNOWN_BULLET.match(" ".join(cells[:2])):
        cells[0] = "•" + cells[0][1:]
    return cells


def _normalize_cell(cell: str) -> str:
    text = " ".join(normalize_text(cell).split())
    text = _LEADER.sub(" … ", text) if ".." in text or ". ." in text else text
    return text if text.isascii() else _BETWEEN_CJK.sub("", text)


def _match_headings(
    headings: Sequence[Heading], texts: dict[Line, str]
) -> tuple[dict[Line, str], list[str]]:
    """Return the Markdown heading for each matching line, and the unmatched headings."""
    if not headings:
        return {}, []
    line_by_title: dict[str, Line] = {}
    for line, text in texts.items():
        for title in (_normalize_title(text), _normalize_title(re.sub(r"^\w?[\d.]*\s", "", text))):
            if title not in line_by_title or line.size > line_by_title[title].size:
                line_by_title[title] = line
    formatted, unmatched = {}, []
    for level, title in headings:
        if _normalize_title(title) and (match := line_by_title.get(_normalize_title(title))):
            formatted[match] = f"{'#' * level} {texts[match].strip()}"
        else:
            unmatched.append(f"{'#' * level} {title}")
    return formatted, unmatched


def _normalize_title(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _is_continuation(previous: Line, line: Line, median_spacing: float) -> bool:
    spacing = previous.baseline - line.baseline
    if previous.is_monospace and line.is_monospace:
        return 0 < spacing < 3 * line.size
    has_same_style = (
        abs(previous.size - line.size) < 0.1 * line.size
        and previous.is_monospace == line.is_monospace
    )
    return has_same_style and 0 < spacing < max(median_spacing, 1.2 * line.size) * _PARAGRAPH_GAP


def _format_paragraph(group: Sequence[Line], texts: dict[Line, str]) -> str:
    left_edge = min(line.start for line in group)
    if group[0].is_monospace and len(group) > 1:
        return format_code_block(
            "\n".join(_compute_indent(line, left_edge) + texts[line] for line in group), ""
        )
    width = max(line.end for line in group) - left_edge
    fragments = [texts[group[0]].strip()]
    for previous, line in pairwise(group):
        is_full = previous.end - left_edge >= max(
            width * _FULL_LINE_RATIO, _MIN_WRAPPED_WIDTH * previous.size
        )
        is_wrapped = is_full and not previous.gaps and not _LIST_MARKER.match(texts[line])
        fragments[-1:] = _join_lines(fragments[-1], texts[line], is_wrapped)
    return _MARKUP.sub(r"\\", "".join(fragments))


def _compute_indent(line: Line, left_edge: float) -> str:
    columns = (line.start - left_edge) / (line.size * _MONOSPACE_WIDTH or 1)
    return " " * round(columns) if 0 < columns < _MAX_INDENT else ""


def _join_lines(before: str, after: str, is_wrapped: bool) -> list[str]:
    if before.endswith(("-", "‐")) and before[-2:-1].isalpha() and after[0].islower():
        return [before[:-1], after]
    if not is_wrapped:
        return [before, "\n", after]
    is_unspaced = before.endswith("-") or _BETWEEN_CJK.search(f"{before[-1]} {after[0]}")
    return [before, after] if is_unspaced else [before, " ", after]
