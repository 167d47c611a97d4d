"""Detect lines whose cells align in columns, and format them as pipe tables."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from itertools import pairwise
from statistics import median

from ..markdown_syntax import format_pipe_table
from .lines import Line

_MIN_ROWS = 3
_MAX_COLUMNS = 40
_MAX_ROW_SPACING = 3.5  # of the font size
_MAX_MEDIAN_CELL_CHARS = 35  # longer cells throughout indicate a multi-column page, not a table

Extent = tuple[float, float]


class Table:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.columns: list[Extent] = []
        self.rows: list[list[tuple[Extent, str]]] = []

    def try_add_line(self, line: Line, texts: Sequence[str]) -> bool:
        """Add `line` and return True if it is the next row or continues a wrapped cell."""
        edges = [line.start, *(edge for gap in line.gaps for edge in gap), line.end]
        extents = list(zip(edges[::2], edges[1::2], strict=True))
        if len(extents) != len(texts) or (self.lines and not _is_next_row(self.lines[-1], line)):
            return False
        cells = [cell for cell in zip(extents, texts, strict=True) if cell[1]]
        columns = _merge_extents([*self.columns, *(extent for extent, _ in cells)])
        if len(columns) > _MAX_COLUMNS or not all(
            _has_distinct_columns(group, columns)
            for group in (self.columns, [cell_extent for cell_extent, _ in cells])
        ):
            return False
        if len(cells) > 1:
            self.rows.append(cells)
        elif cells and self.is_wrapped_cell(cells[0][0], columns):
            self.rows[-1] += cells
        else:
            return False
        self.lines.append(line)
        self.columns = columns
        return True

    def is_wrapped_cell(self, extent: Extent, columns: Sequence[Extent]) -> bool:
        """Return True if a lone cell continues the cell above it. The first column never does."""
        column = _get_column_index(extent, columns)
        return (
            column > 0
            and bool(self.rows)
            and any(
                _get_column_index(cell_extent, columns) == column
                for cell_extent, _ in self.rows[-1]
            )
        )

    @property
    def has_data(self) -> bool:
        """False for lists, tables of contents, code and text columns, which also align."""
        if len(self.rows) < _MIN_ROWS:
            return False
        texts = [[text for _, text in row] for row in self.rows]
        is_running_text = median(min(map(len, row)) for row in texts) > _MAX_MEDIAN_CELL_CHARS
        is_list = len(self.columns) == 2 and all(_is_list_marker(row[0]) for row in texts)
        is_toc = any(" … " in f" {text} " for row in texts for text in row)
        is_code = all(line.is_monospace for line in self.lines)
        return not (is_running_text or is_list or is_toc or is_code)

    @property
    def has_header(self) -> bool:
        """True if the first row is a header. A data row used as the header would mislead."""
        header, *body = [[text for _, text in row] for row in self.rows]
        has_numbers = any(_is_numeric(text) for row in body for text in row)
        is_tabular = has_numbers or len(self.columns) > 2  # two text columns may be a glossary
        is_complete = len(header) >= len(self.columns) - 1
        return is_tabular and is_complete and not any(map(_is_numeric, header))

    def to_markdown(self) -> str:
        grid = [[""] * len(self.columns) for _ in self.rows]
        for texts, row in zip(grid, self.rows, strict=True):
            for extent, text in row:
                column = _get_column_index(extent, self.columns)
                texts[column] = f"{texts[column]} {text}".lstrip()
        return format_pipe_table(grid)


def find_tables(
    lines: Sequence[Line], split_cells: Callable[[Line], Sequence[str]], excluded: Container[Line]
) -> list[Table]:
    """Return the tables in `lines`. Lines in `excluded`, such as headings, are in no table."""
    tables: list[Table] = []
    is_open = False
    for line in lines:
        if line in excluded or not (is_open or line.gaps):
            is_open = False
        elif not (is_open and tables[-1].try_add_line(line, split_cells(line))):
            table = Table()
            if is_open := bool(line.gaps) and table.try_add_line(line, split_cells(line)):
                tables.append(table)
    # Discard a table if an adjacent line also has cells: it was only partly detected.
    pairs = [(a, b) for a, b in pairwise(lines) if a.gaps and b.gaps and _is_next_row(a, b)]
    upper_lines, lower_lines = {a for a, _ in pairs}, {b for _, b in pairs}
    return [
        table
        for table in tables
        if table.has_data and table.has_header
        if table.lines[0] not in lower_lines and table.lines[-1] not in upper_lines
    ]


def _is_next_row(above: Line, line: Line) -> bool:
    return 0 < above.baseline - line.baseline < _MAX_ROW_SPACING * line.size


def _is_numeric(text: str) -> bool:
    return sum(map(str.isdigit, text)) > sum(map(str.isalpha, text))


def _merge_extents(extents: Sequence[Extent]) -> list[Extent]:
    columns: list[Extent] = []
    for start, end in sorted(extents):
        if columns and start <= columns[-1][1]:
            columns[-1] = (columns[-1][0], max(end, columns[-1][1]))
        else:
            columns.append((start, end))
    return columns


def _get_column_index(extent: Extent, columns: Sequence[Extent]) -> int:
    return sum(start <= extent[0] for start, _ in columns) - 1


def _has_distinct_columns(extents: Sequence[Extent], columns: Sequence[Extent]) -> bool:
    return all(a < b for a, b in pairwise(_get_column_index(extent, columns) for extent in extents))


def _is_list_marker(text: str) -> bool:
    return len(text) <= 4 and not text[-1].isalnum()
