"""Normalize the element names of a feed, and list arbitrary XML elements as named fields."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from xml.etree.ElementTree import Element

from ..util.deadline import get_current_deadline
from .html.parser import BLOCKS, collapse_whitespace, make_name_set

_MAX_INDENT_LEVELS = 5
_MAX_URI_LENGTH = 200
# The prefix that `feed.py` expects for each namespace. The core vocabularies have none.
_PREFIX_BY_URI = {
    r"w3\.org/(2005/atom|1999/xhtml|1998/math)|purl\.org/(atom/ns|rss/1\.0/?$)|userland\.com": "",
    r"purl\.org/dc/(elements|terms)": "dc",
    r"purl\.org/rss/1\.0/modules/content": "content",
    r"search\.yahoo\.com/mrss": "media",
    r"itunes\.com/dtds/podcast": "itunes",
}
_UNDECLARED_PREFIXES = {**dict.fromkeys(("atom", "a10", "rss", "xhtml"), ""), "dcterms": "dc"}
_HTML_TAGS = BLOCKS | make_name_set(
    "a abbr audio b big br cite code del em font i iframe img ins kbd mark math picture q s samp "
    "script small span strike strong style sub sup svg time tt u var video"
)


def normalize_names(root: Element) -> None:
    """Rename each element of a known namespace to its conventional prefix, in place."""
    _normalize_subtree(root, dict(_UNDECLARED_PREFIXES))


def _normalize_subtree(node: Element, prefixes: dict[str, str]) -> None:
    """Rename `node` and its descendants by `prefixes`, which is restored before returning."""
    shadowed = {}
    for name, uri in node.items():
        if name == "xmlns" or name.startswith("xmlns:"):
            get_current_deadline().check()
            prefix = name.partition(":")[2]
            shadowed[prefix] = prefixes.get(prefix, prefix)
            prefixes[prefix] = _get_conventional_prefix(uri[:_MAX_URI_LENGTH], prefix)
    prefix, _, local_name = node.tag.rpartition(":")
    replacement = prefixes.get(prefix, prefix)
    if replacement != prefix:
        node.tag = sys.intern(f"{replacement}:{local_name}" if replacement else local_name)
    for child in node:
        _normalize_subtree(child, prefixes)
    prefixes.update(shadowed)


@lru_cache(maxsize=64)
def _get_conventional_prefix(uri: str, declared_prefix: str) -> str:
    matches = (prefix for known, prefix in _PREFIX_BY_URI.items() if re.search(known, uri.lower()))
    return next(matches, _UNDECLARED_PREFIXES.get(declared_prefix, declared_prefix))


def has_xml_content(node: Element) -> bool:
    """Return True if the children of `node` are data rather than HTML."""
    media_type = node.get("type", "")
    if not len(node) or "html" in media_type:
        return False
    if "xml" in media_type:
        return True
    has_direct_text = (node.text or "").strip() or any((child.tail or "").strip() for child in node)
    has_paragraphs = any(child.tag.lower() in ("p", "div", "br") for child in node)
    return not has_direct_text and not has_paragraphs and not all(map(_is_html_element, node))


def _is_html_element(node: Element) -> bool:
    tag = node.tag.lower()
    return tag in _HTML_TAGS and (tag != "a" or bool(node.attrib))


def separate_data_elements(parent: Element) -> None:
    """Insert a space between adjacent non-HTML elements, which HTML would join."""
    for previous, node in pairwise(parent):
        if not previous.tail and not _is_html_element(previous) and not _is_html_element(node):
            previous.tail = " "
    for node in parent:
        separate_data_elements(node)


def format_fields(
    nodes: Iterable[Element], format_text: Callable[[Element], str], depth: int = 0
) -> Iterator[str]:
    """Yield a nested list with a line `- name (attributes): text` for each non-empty element."""
    for node in nodes:
        get_current_deadline().check()
        text, attributes = format_text(node), _format_attributes(node)
        has_fields = has_xml_content(node)
        if text or attributes or has_fields:
            indent = "  " * min(depth, _MAX_INDENT_LEVELS)
            label = f"{node.tag} ({attributes})" if attributes else node.tag
            yield (
                f"{indent}- {label}: {text}".rstrip()
                if text or has_fields
                else f"{indent}- {label}"
            )
        if has_fields:
            yield from format_fields(node, format_text, depth + 1)


def _format_attributes(node: Element) -> str:
    return ", ".join(
        f"{name}={collapse_whitespace(value)}"
        for name, value in node.items()
        if value and not name.startswith("xmlns") and not name.endswith(":type")
    )
