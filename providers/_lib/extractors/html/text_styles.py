"""Turn CSS that changes the meaning of text into the equivalent `<del>`, `<sup>` or `<sub>`.

Inline styles, utility classes and simple rules in `<style>` elements are read. External style
sheets are never fetched.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from ...util.deadline import get_current_deadline
from .parser import REMOVED, ROW_GROUPS, Document, Node, make_name_set

_MAX_RULES = 200
_MAX_SELECTOR_MATCHES = 20_000  # attempts to match a selector against an element
_MAX_SELECTOR_LENGTH = 200
_MAX_ATTRS_LENGTH = 2_000  # of the attributes that a selector is matched against
_MAX_SCRIPT_LENGTH = 12  # longer raised or lowered text is only aligned
_TAG_BY_VALUE = {"line-through": "del", "super": "sup", "sub": "sub"}
_DECLARATION = re.compile(
    r"(?<![\w-])(?:text-decoration(?:-line)?\s*:[\w\s#]{0,60}?(line-through)"
    r"|vertical-align\s*:\s*(super|sub)\b)",
    re.IGNORECASE | re.ASCII,
)
# Most pages have neither value. One pattern with a fixed first character is fastest to search for.
_VALUE_HINT = re.compile(r"-(?:through(?<=line-through)|align: ?su|THROUGH|ALIGN: ?[sS][uU])")
_STYLESHEET = re.compile(r"<style\b([^<>]*)>([^<]*)")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_COMPOUND_SELECTOR = re.compile(r"[.#]?[\w-]+(?:[.#][\w-]+)*")
_UTILITY_CLASSES = ("line-through", "text-decoration-line-through")
_CONTAINERS = ROW_GROUPS | make_name_set("table tr ul ol dl")  # their children cannot be wrapped


class _Rule(NamedTuple):
    tag: str  # the equivalent element
    subject: frozenset[str]  # simple selectors, such as "span" and ".old"
    ancestor_selectors: tuple[frozenset[str], ...] = ()  # outermost first


def apply_text_styles(document: Document, html: str) -> None:
    """Wrap the content of each styled element of `document`, which was parsed from `html`."""
    if not _VALUE_HINT.search(html):
        return
    matches = dict.fromkeys([*_match_inline_styles(document), *_match_rules(document, html)])
    strikethrough_nodes = {node for node, tag in matches if tag == "del"}
    for node, tag in matches:
        get_current_deadline().check()
        # Only the outermost element is wrapped, which bounds the depth of the tree.
        should_wrap = (
            strikethrough_nodes.isdisjoint(node.iter_ancestors())
            if tag == "del"
            else _is_script(node)
        )
        if should_wrap:
            _wrap_children(node, tag)


def _is_script(node: Node) -> bool:
    text = node.get_sole_text()
    is_short = text is not None and len(text.strip()) <= _MAX_SCRIPT_LENGTH
    is_nested = node.parent is not None and node.parent.tag in ("sup", "sub")
    return (
        node.tag in ("span", "font") and is_short and not is_nested and "icon" not in node.raw_attrs
    )


def _wrap_children(node: Node, tag: str) -> None:
    if node.tag in _CONTAINERS:
        for child in node.get_child_elements():
            _wrap_children(child, tag)
    elif node.tag not in (REMOVED, tag) and node.children:
        wrapper = Node(tag)
        wrapper.children = node.children
        node.children = [wrapper]


def _find_tags(declarations: str) -> list[str]:
    values = (match[1] or match[2] for match in _DECLARATION.finditer(declarations))
    return [_TAG_BY_VALUE[value.lower()] for value in values]


def _match_inline_styles(document: Document) -> Iterator[tuple[Node, str]]:
    for node in document.elements:
        if "-" in node.raw_attrs and _VALUE_HINT.search(node.raw_attrs):
            yield from ((node, tag) for tag in _find_tags(node.get("style")))
            if any(name in _UTILITY_CLASSES for name in node.classes):
                yield node, "del"


def _match_rules(document: Document, html: str) -> Iterator[tuple[Node, str]]:
    rules: dict[str, list[_Rule]] = {}  # by a class or ID of the subject
    for rule in islice(_parse_rules(html), _MAX_RULES):
        if key := next((name for name in sorted(rule.subject) if name[0] in ".#"), ""):
            rules.setdefault(key, []).append(rule)
    if not rules:
        return
    name_hint = re.compile("|".join(re.escape(key[1:]) for key in rules))
    candidates = (
        (node, rule)
        for node in document.elements
        if node.children and name_hint.search(node.raw_attrs, 0, _MAX_ATTRS_LENGTH)
        for name in sorted(rules.keys() & _get_selectors(node))
        for rule in rules[name]
    )
    for node, rule in islice(candidates, _MAX_SELECTOR_MATCHES):
        get_current_deadline().check()
        property_name = "text-decoration" if rule.tag == "del" else "vertical-align"
        if property_name not in node.get("style") and _matches_rule(node, rule):
            yield node, rule.tag


def _matches_rule(node: Node, rule: _Rule) -> bool:
    ancestors = map(_get_selectors, node.iter_ancestors())
    return rule.subject <= _get_selectors(node) and all(
        any(compound <= selectors for selectors in ancestors)
        for compound in reversed(rule.ancestor_selectors)
    )


def _get_selectors(node: Node) -> frozenset[str]:
    """Return the simple selectors that match `node`."""
    return _parse_selectors(node.tag, node.raw_attrs[:_MAX_ATTRS_LENGTH])


@lru_cache(maxsize=512)
def _parse_selectors(tag: str, raw_attrs: str) -> frozenset[str]:
    node = Node(tag, raw_attrs)
    return frozenset((tag, f"#{node.get('id')}", *(f".{name}" for name in node.classes)))


def _parse_rules(html: str) -> Iterator[_Rule]:
    """Yield the unconditional rules: none in an at-rule, for print, or with a pseudo-class."""
    for stylesheet in _STYLESHEET.finditer(html):
        if "print" not in stylesheet[1] and _VALUE_HINT.search(stylesheet[2]):
            yield from _parse_stylesheet(_COMMENT.sub("", stylesheet[2]))


def _parse_stylesheet(css: str) -> Iterator[_Rule]:
    """Parse only the rules that `_VALUE_HINT` finds, since a sheet may have thousands."""
    end = depth = 0
    while hint := _VALUE_HINT.search(css, end):
        start = max(end, css.rfind("}", end, hint.start()) + 1)
        depth += css.count("{", end, start) - css.count("}", end, start)
        end = css.find("}", hint.start())
        if end < 0:
            return
        selectors, _, declarations = css[start:end].partition("{")
        if not depth and "{" not in declarations:
            for tag in sorted(set(_find_tags(declarations))):
                yield from _parse_selector_list(selectors.rpartition(";")[2], tag)
        depth += css.count("{", start, end)


def _parse_selector_list(selectors: str, tag: str) -> Iterator[_Rule]:
    if "(" in selectors:
        selectors = re.sub(r"\([^()]*\)", "()", selectors)  # its commas separate no selectors
    for selector in selectors.split(","):
        compounds = selector.replace(">", " ").split()
        is_supported = compounds and len(selector) <= _MAX_SELECTOR_LENGTH
        if is_supported and all(map(_COMPOUND_SELECTOR.fullmatch, compounds)):
            *ancestors, subject = (
                frozenset(re.findall(r"[.#]?[\w-]+", part)) for part in compounds
            )
            yield _Rule(tag, subject, tuple(ancestors))
