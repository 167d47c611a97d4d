"""Recover TeX from KaTeX output whose MathML was removed or reduced to text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from itertools import islice, zip_longest
from typing import NamedTuple

from ...util.deadline import get_current_deadline
from .math import format_matrix, format_stack, group_tex
from .parser import Node
from .visibility import is_hidden, may_hide

_MAX_COLUMNS = 100  # short columns are padded, so the count must be bounded
_MAX_LEADING_ELEMENTS = 4
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_EM_LENGTH = re.compile(r"(?:top|height):\s*(-?\d{1,4}(?:\.\d{1,9})?)em")
_GLYPHS = str.maketrans({"\u200b": "", "\ue020": "\\not", "{": "\\{", "}": "\\}"})


def extract_annotation(mathml_text: str, rendered_text: str) -> str:
    """Return the TeX from `mathml_text`, which has the MathML tokens followed by the TeX.

    Each removed tag usually leaves a blank line. Otherwise the tokens are identified by their
    characters, which also make up `rendered_text`. Return "" if neither gives complete TeX.
    """
    *tokens, last_section = _BLANK_LINE.split(mathml_text.strip())
    required = Counter(re.findall("[0-9A-Za-z]", rendered_text))
    if tokens and required <= Counter(last_section):
        return last_section
    tex = _skip_tokens(mathml_text, rendered_text)
    return tex if required <= Counter(tex) else ""


def _skip_tokens(mathml_text: str, rendered_text: str) -> str:
    tokens = mathml_text.split()
    remaining = Counter(rendered_text)
    alphanumeric_count = sum(map(str.isalnum, rendered_text))
    for index, token in enumerate(tokens):
        is_rendered = all(remaining[character] > 0 for character in token)
        is_symbol = len(token) == 1 and not token.isascii()  # may be invisible, or drawn as SVG
        if alphanumeric_count <= 0 and not is_symbol and not is_rendered:
            return " ".join(tokens[index:])
        remaining.subtract(token)
        alphanumeric_count -= sum(map(str.isalnum, token))
    return ""


def convert_layout(node: Node) -> str:
    """Return TeX for KaTeX's visual HTML, which positions its parts in vertical lists."""
    get_current_deadline().check()
    if may_hide(node.raw_attrs) and is_hidden(node):
        return ""
    converter = next(filter(None, map(_CONVERTERS.get, node.classes)), _convert_children)
    return converter(node)


def _convert_children(node: Node) -> str:
    return "".join(
        child.translate(_GLYPHS) if isinstance(child, str) else convert_layout(child)
        for child in node.children
    )


class _Row(NamedTuple):
    elevation: float  # above the baseline, in em
    tex: str


def _convert_rows(node: Node) -> list[_Row]:
    """Return the rows of the first vertical list in `node`: bottom first, except in a table."""
    vertical_list = _find_leading(node, "vlist") or node
    return [
        _Row(-_parse_length(row) - _parse_length(_find_leading(row, "pstrut")), convert_layout(row))
        for row in vertical_list.get_child_elements()
    ]


def _find_leading(node: Node, class_name: str) -> Node | None:
    """Return the element with `class_name` among the first descendants of `node`."""
    leading = islice(node.iter_descendants(), _MAX_LEADING_ELEMENTS)
    return next((descendant for descendant in leading if class_name in descendant.classes), None)


def _parse_length(node: Node | None) -> float:
    length = node and _EM_LENGTH.search(node.get("style"))
    return float(length[1]) if length else 0.0


def _format_scripts(rows: list[_Row]) -> str:
    return "".join(("^" if row.elevation > 0 else "_") + group_tex(row.tex) for row in rows)


def _convert_scripts(node: Node) -> str:
    return _format_scripts(_convert_rows(node))


def _convert_limits(node: Node) -> str:
    rows = _convert_rows(node)
    base = min(rows, key=lambda row: abs(row.elevation), default=_Row(0, ""))
    return base.tex + _format_scripts([row for row in rows if row is not base])


def _convert_fraction(node: Node) -> str:
    rows = [row.tex for row in _convert_rows(node)]
    if len(rows) == 3:  # with the bar
        return f"\\frac{{{rows[2]}}}{{{rows[0]}}}"
    return format_stack(rows[1], rows[0]) if len(rows) == 2 else " ".join(rows)


def _convert_root(node: Node) -> str:
    *degree, radicand = [convert_layout(child) for child in node.get_child_elements()] or [""]
    return f"\\sqrt[{degree[0]}]{{{radicand}}}" if degree else f"\\sqrt{{{radicand}}}"


def _convert_accent(node: Node) -> str:
    base, *accents = [row.tex for row in _convert_rows(node)] or [""]
    accent = "".join(accents)  # empty for an arrow, which is an SVG
    return f"\\overset{{{accent}}}{{{base}}}" if accent else f"\\vec{{{base}}}"


def _convert_table(node: Node) -> str:
    columns = (
        [row.tex for row in _convert_rows(column)]
        for column in node.get_child_elements()
        if column.children
    )
    rows = zip_longest(*islice(columns, _MAX_COLUMNS), fillvalue="")
    return format_matrix(" & ".join(row) for row in rows)


_CONVERTERS: dict[str, Callable[[Node], str]] = {
    "msupsub": _convert_scripts,
    "op-limits": _convert_limits,
    "mfrac": _convert_fraction,
    "sqrt": _convert_root,
    "mtable": _convert_table,
    "mspace": lambda node: " ",
    **dict.fromkeys(("accent", "katex-accent"), _convert_accent),
    **dict.fromkeys(
        ("overline", "katex-overline"), lambda node: f"\\overline{{{_convert_children(node)}}}"
    ),
}
