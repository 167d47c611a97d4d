"""Compute the labels of numbered lists and headings, which a DOCX file does not store."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..markdown_syntax import format_roman
from .compact_xml import XmlNode

BULLET = "-"
_LEVEL_COUNT = 9
_MAX_PATTERN_CHARS = 60

_HAN_DIGITS = ("", *"一二三四五六七八九")
_HAN_TENS = ("", "十", *(f"{digit}十" for digit in _HAN_DIGITS[2:]))


def get_value(parent: XmlNode, path: str, attribute: str = "val") -> str:
    """Return `attribute` of the element at `path` under `parent`, or "" if it is absent."""
    node = parent.find(path)
    return "" if node is None else node.get(attribute, "")


def parse_integer(text: str, default: int = 0) -> int:
    return int(text) if text.isdecimal() and len(text) < 10 else default


class _Level(NamedTuple):
    number_format: str = "decimal"
    pattern: str = ""  # such as "%1.%2)"
    start: int = 1
    is_legal: bool = False  # all levels in the label use decimal digits
    restart_depth: int = _LEVEL_COUNT  # only an item with a smaller depth restarts this level


def _parse_levels(level_nodes: Iterable[XmlNode]) -> dict[int, _Level]:
    return {
        parse_integer(level.get("ilvl")): _Level(
            get_value(level, "numFmt"),
            get_value(level, "lvlText")[:_MAX_PATTERN_CHARS],
            parse_integer(get_value(level, "start")),
            level.find("isLgl") is not None,
            parse_integer(get_value(level, "lvlRestart"), _LEVEL_COUNT),
        )
        for level in level_nodes
        if parse_integer(level.get("ilvl")) < _LEVEL_COUNT
    }


class _ListDefinition(NamedTuple):
    levels: dict[int, _Level]
    counts: dict[int, int]  # by level; shared by all lists with this definition


class ListNumbering:
    """Counts list items. Definitions are parsed on first use, so unused ones cost little."""

    def __init__(self, numbering: XmlNode) -> None:
        self._abstract_nodes = {
            node.get("abstractNumId"): node for node in numbering.findall("abstractNum")
        }
        self._abstract_ids_by_style = {
            style_id: abstract_id
            for abstract_id, node in self._abstract_nodes.items()
            if (style_id := get_value(node, "styleLink"))
        }
        self._unparsed_lists = {node.get("numId"): node for node in numbering.findall("num")}
        self._resolved_ids: dict[str, str] = {}  # abstractNumId after following numStyleLink
        self._definitions: dict[str, _ListDefinition] = {}  # by abstractNumId
        self._lists: dict[str, _ListDefinition] = {}  # by numId
        self._restarts: dict[tuple[str, int], int] = {}

    def _parse_list(self, list_id: str, node: XmlNode) -> None:
        abstract_id = get_value(node, "abstractNumId")
        if abstract_id not in self._abstract_nodes:
            return
        definition = self._get_definition(abstract_id)
        levels = dict(definition.levels)
        for override in node.findall("lvlOverride"):
            levels |= _parse_levels(override.findall("lvl"))
            if start := get_value(override, "startOverride"):
                self._restarts[list_id, parse_integer(override.get("ilvl"))] = parse_integer(start)
        self._lists[list_id] = _ListDefinition(levels, definition.counts)

    def _get_definition(self, abstract_id: str) -> _ListDefinition:
        """Return the definition `abstract_id`, or that of the list style that it links to."""
        if abstract_id not in self._resolved_ids:
            style_id = get_value(self._abstract_nodes[abstract_id], "numStyleLink")
            self._resolved_ids[abstract_id] = self._abstract_ids_by_style.get(style_id, abstract_id)
        abstract_id = self._resolved_ids[abstract_id]
        if abstract_id not in self._definitions:
            levels = _parse_levels(self._abstract_nodes[abstract_id].findall("lvl"))
            self._definitions[abstract_id] = _ListDefinition(levels, {})
        return self._definitions[abstract_id]

    def generate_label(self, list_id: str, depth: int) -> str:
        """Advance the counter of `list_id` at `depth`. Return the item's label, or "" if none."""
        if (node := self._unparsed_lists.pop(list_id, None)) is not None:
            self._parse_list(list_id, node)
        if list_id not in self._lists or depth not in self._lists[list_id].levels:
            return ""
        levels, counts = self._lists[list_id]
        level = levels[depth]
        counts[depth] = self._restarts.pop((list_id, depth), counts.get(depth, level.start - 1) + 1)
        for deeper in range(depth + 1, _LEVEL_COUNT):
            if deeper not in levels or depth < levels[deeper].restart_depth:
                counts.pop(deeper, None)

        def format_placeholder(match: re.Match[str]) -> str:
            index = int(match[1]) - 1
            referenced_level = levels.get(index, _Level())
            number = counts.setdefault(index, referenced_level.start)
            return _format_number(number, "" if level.is_legal else referenced_level.number_format)

        if level.number_format == "bullet":
            return BULLET if level.pattern.strip() else ""
        return " ".join(re.sub("%([1-9])", format_placeholder, level.pattern).split())


def _format_number(number: int, number_format: str) -> str:
    """Format `number` in `number_format`. An unknown format yields decimal digits."""
    text = str(number)
    if number_format == "none":
        return ""
    if number_format.endswith("Letter") and 0 < number < 260:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif number_format.endswith("Roman") and 0 < number < 4000:
        text = format_roman(number)
    elif "Counting" in number_format and 0 < number < 100:
        tens, ones = divmod(number, 10)
        text = _HAN_TENS[tens] + _HAN_DIGITS[ones]
    elif number_format == "decimalZero":
        text = text.zfill(2)
    return text.upper() if number_format.startswith("upper") else text
