"""Format the Markdown that all extractors share: code, tables and numerals."""

from __future__ import annotations

import re

_MAX_REPEATED_CELL_CHARS = 60
_BACKTICKS = re.compile("`+")
_ROMAN = (
    ("", "m", "mm", "mmm"),
    ("", "c", "cc", "ccc", "cd", "d", "dc", "dcc", "dccc", "cm"),
    ("", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"),
    ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"),
)


def strike_through(text: str) -> str:
    """Wrap each non-blank line of `text` in `~~`, leaving its outer white space outside."""
    return re.sub(r"\S(?:.*\S)?", r"~~\g<0>~~", text)


def format_code_block(code: str, language: str) -> str:
    fence = "`" * max(3, _count_max_backticks(code) + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def format_inline_code(code: str) -> str:
    delimiter = "`" * (_count_max_backticks(code) + 1)
    return f"{delimiter} {code} {delimiter}" if "`" in code else f"`{code}`"


def _count_max_backticks(code: str) -> int:
    return max(map(len, _BACKTICKS.findall(code)), default=0)


def format_pipe_table(grid: list[list[str]]) -> str:
    """Format `grid` as a table whose first row is the header."""
    header = format_table_header(grid[0], max(map(len, grid)))
    return "\n".join([header, *map(format_table_row, grid[1:])])


def format_table_header(cells: list[str], column_count: int) -> str:
    """Return the header row, padded to `column_count` cells, and the delimiter row."""
    padded = cells + [""] * (column_count - len(cells))
    return f"{format_table_row(padded)}\n{format_table_row(['---'] * column_count)}"


def format_table_row(cells: list[str]) -> str:
    return "| " + " | ".join([cell.replace("|", "\\|") for cell in cells]) + " |"


def repeat_cell(cell: str) -> str:
    """Return the text for a later row of a row-spanning cell, so that each row is complete."""
    return cell if len(cell) <= _MAX_REPEATED_CELL_CHARS else "〃"


def format_roman(number: int) -> str:
    """Format `number`, from 1 to 3,999, as a lower-case Roman numeral."""
    return "".join(_ROMAN[index][int(digit)] for index, digit in enumerate(f"{number:04}"))
