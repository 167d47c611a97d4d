"""Distinguish data tables from layout tables, and format data tables as pipe tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ...util.deadline import get_current_deadline
from ..markdown_syntax import format_pipe_table, repeat_cell
from .parser import CELLS, REMOVED, ROW_GROUPS, Node, make_name_set

MAX_SPANNED_COLUMNS = 40  # spans are ignored to the right of this, since each costs empty cells
# A cell with more characters is page layout. The limit is higher if the table has a header.
_MAX_CELL_LENGTH = 600
_MAX_CELL_LENGTH_WITH_HEADER = 4000

_NON_ROW_TAGS = make_name_set("caption colgroup") | {REMOVED}
_LAYOUT_CONTENT_TAGS = make_name_set("table pre blockquote h1 h2")

Rows = list[list[Node]]


class _ContentOutsideCellError(Exception):
    """A table has content outside its cells."""


def get_data_rows(table: Node) -> Rows:
    """Return the cells of `table` by row, or [] if it is a layout table."""
    if table.get("role") == "presentation":
        return []
    try:
        rows = [cells for row in _iter_rows(table) if (cells := list(_iter_children(row, CELLS)))]
    except _ContentOutsideCellError:
        return []
    if len(rows) < 2 or max(map(len, rows)) < 2:
        return []
    cells = [cell for row in rows for cell in row]
    has_header = any(cell.tag == "th" for cell in cells) or table.find("thead")
    descendant_tags = (descendant.tag for cell in cells for descendant in cell.iter_descendants())
    if not has_header and not _LAYOUT_CONTENT_TAGS.isdisjoint(descendant_tags):
        return []
    max_length = _MAX_CELL_LENGTH_WITH_HEADER if has_header else _MAX_CELL_LENGTH
    return rows if all(len(cell.text()) <= max_length for cell in cells) else []


def _iter_rows(node: Node) -> Iterator[Node]:
    for child in _iter_children(node, ROW_GROUPS | {"tr"}):
        if child.tag == "tr":
            yield child
        else:
            yield from _iter_rows(child)


def _iter_children(node: Node, tags: frozenset[str]) -> Iterator[Node]:
    """Yield the children with one of `tags`. Raise if another child has text."""
    for child in node.children:
        if isinstance(child, str):
            if child.strip():
                raise _ContentOutsideCellError
        elif child.tag in tags:
            yield child
        elif child.tag not in _NON_ROW_TAGS and child.text():
            raise _ContentOutsideCellError


def format_table(rows: Rows, render_cell: Callable[[Node], str]) -> str:
    """Return `rows` as a pipe table, with the first row as the header."""
    grid = [row for row in _iter_grid_rows(rows, render_cell) if any(row)]
    return format_pipe_table(grid) if grid else ""


def _iter_grid_rows(rows: Rows, render_cell: Callable[[Node], str]) -> Iterator[list[str]]:
    """Yield the cell texts of each row, aligned to columns according to `rowspan` and `colspan`."""
    spans: dict[int, tuple[int, str]] = {}  # by column: the exclusive end row, and the text
    for row_index, row in enumerate(rows):
        get_current_deadline().check()
        texts: list[str] = []
        for cell in row:
            _fill_spanned_columns(texts, spans, row_index)
            column = len(texts)
            text = render_cell(cell)
            texts.append(text)
            if "span" in cell.raw_attrs.lower() and column < MAX_SPANNED_COLUMNS:
                end_row = row_index + _get_span(cell, "rowspan")
                end_column = min(column + _get_span(cell, "colspan"), MAX_SPANNED_COLUMNS)
                spans.update(dict.fromkeys(range(column, end_column), (end_row, "")))
                spans[column] = (end_row, repeat_cell(text))
        _fill_spanned_columns(texts, spans, row_index)
        yield texts


def _fill_spanned_columns(
    texts: list[str], spans: dict[int, tuple[int, str]], row_index: int
) -> None:
    while spans and spans.get(len(texts), (0, ""))[0] > row_index:
        texts.append(spans[len(texts)][1])


def _get_span(cell: Node, name: str) -> int:
    value = cell.get(name)
    return max(1, int(value)) if value.isdecimal() and len(value) < 5 else 1
