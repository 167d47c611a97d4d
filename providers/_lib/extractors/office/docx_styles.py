"""Resolve a Word document's style inheritance and the effective properties of its runs."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeVar

from ...util.deadline import get_current_deadline
from .compact_xml import XmlNode
from .docx_numbering import get_value

_Properties = TypeVar("_Properties")
_FALSE_VALUES = ("0", "false", "off")
_MAX_FONT_NAME_LENGTH = 64
_RUN_PROPERTY_TAGS = frozenset({"vanish", "strike", "dstrike", "vertAlign", "rFonts"})


def parse_flag(node: XmlNode | None) -> bool | None:
    """Return the value of an on/off element, or None if it is absent."""
    return None if node is None else node.get("val") not in _FALSE_VALUES


def resolve_styles(
    part: XmlNode,
    parse: Callable[[XmlNode], _Properties],
    merge: Callable[[_Properties, _Properties], _Properties],
) -> dict[str, _Properties]:
    """Return each style's properties by ID, using `merge(own, inherited)` along `basedOn`.

    Each style is visited once, so a cycle ends at the style that closes it.
    """
    # Interning shares the IDs between the paragraph and run style tables.
    unresolved = {sys.intern(style_id): node for node in part if (style_id := node.get("styleId"))}
    resolved: dict[str, _Properties] = {}
    for style_id in list(unresolved):
        get_current_deadline().check()
        chain = []
        while (node := unresolved.pop(style_id, None)) is not None:
            parent_id = get_value(node, "basedOn")
            chain.append((style_id, parent_id, parse(node)))
            style_id = parent_id
        for child_id, parent_id, properties in reversed(chain):
            resolved[child_id] = (
                merge(properties, resolved[parent_id]) if parent_id in resolved else properties
            )
    return resolved


class RunProperties(NamedTuple):
    """The properties that change what a run's text means. None stands for unspecified."""

    is_hidden: bool | None = None
    has_strike: bool | None = None
    has_double_strike: bool | None = None
    vertical_align: str | None = None
    ascii_font: str | None = None
    non_ascii_font: str | None = None


_UNSPECIFIED = RunProperties()


def _parse_run_properties(parent: XmlNode | None) -> RunProperties:
    node = None if parent is None else parent.find("rPr")
    if node is None or not node.has_descendant(_RUN_PROPERTY_TAGS):
        return _UNSPECIFIED
    fonts = node.find("rFonts")
    return RunProperties(
        parse_flag(node.find("vanish")),
        parse_flag(node.find("strike")),
        parse_flag(node.find("dstrike")),
        get_value(node, "vertAlign") or None,
        _get_font(fonts, "ascii"),
        _get_font(fonts, "hAnsi"),
    )


def _get_font(fonts: XmlNode | None, attribute: str) -> str | None:
    name = None if fonts is None else fonts.get(f"{attribute}Theme") or fonts.get(attribute)
    return name[:_MAX_FONT_NAME_LENGTH].lower() if name else None


@lru_cache(maxsize=256)
def _override(properties: RunProperties, inherited: RunProperties) -> RunProperties:
    pairs = zip(properties, inherited, strict=True)
    return RunProperties._make(base if value is None else value for value, base in pairs)


@lru_cache(maxsize=256)
def _combine_styles(outer: RunProperties, inner: RunProperties) -> RunProperties:
    """Combine styles of different types. `vanish` and `strike` toggle instead of overriding."""
    return _override(inner, outer)._replace(
        is_hidden=_toggle(outer.is_hidden, inner.is_hidden),
        has_strike=_toggle(outer.has_strike, inner.has_strike),
    )


def _toggle(outer: bool | None, inner: bool | None) -> bool | None:
    return outer if inner is None else bool(outer) != inner


class RunStyles:
    """Applies document defaults, then table, paragraph and character styles, then `rPr`."""

    def __init__(self, part: XmlNode) -> None:
        self._styles = resolve_styles(part, _parse_run_properties, _override)
        self._defaults = _parse_run_properties(part.find("docDefaults/rPrDefault"))
        self._default_styles = {
            node.get("type"): self._styles.get(node.get("styleId"), _UNSPECIFIED)
            for node in part
            if node.get("default", "0") not in _FALSE_VALUES
        }

    def _get_style(self, style_type: str, style_id: str) -> RunProperties:
        return self._styles.get(style_id) or self._default_styles.get(style_type, _UNSPECIFIED)

    def resolve_paragraph(self, paragraph: XmlNode, table_style_id: str) -> RunProperties:
        """Return the properties that the runs of `paragraph` inherit."""
        style = self._get_style("paragraph", get_value(paragraph, "pPr/pStyle"))
        return _combine_styles(self._styles.get(table_style_id, _UNSPECIFIED), style)

    def resolve_run(self, run: XmlNode, inherited: RunProperties) -> RunProperties:
        """Return the effective properties of `run`, given the result of `resolve_paragraph`."""
        style = self._get_style("character", get_value(run, "rPr/rStyle"))
        styled = _override(_combine_styles(inherited, style), self._defaults)
        return _override(_parse_run_properties(run), styled)
