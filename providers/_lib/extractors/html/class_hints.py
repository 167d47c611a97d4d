"""Infer an element's purpose from its tag, role, class and ID.

A class name is only a hint: `main_content` never removes part of a text because of one alone.
"""

from __future__ import annotations

import re
from functools import lru_cache

from .parser import Node, make_name_set

COMMENT_TOKENS = make_name_set("comment comments commentlist replies")
BOILERPLATE_TOKENS = COMMENT_TOKENS | make_name_set(
    "nav navbar navigation menu breadcrumb breadcrumbs pagination pager "  # navigation
    "related recommend recommended popular recent tags "
    "footer foot sidebar side widget "  # page layout
    "ad ads advertisement promo cta share social subscribe newsletter login "  # calls to action
    "modal popup cookie consent "  # overlays
    "toolbar actions meta author copyright profile"  # article metadata
)
POST_BOILERPLATE_TOKENS = make_name_set("signature")  # outside forums, a function signature
_LANDMARK_TAGS = make_name_set("nav footer aside dialog")
_LANDMARK_ROLES = re.compile(
    r"""role=["']?(?:navigation|banner|contentinfo|complementary|(?:alert)?dialog|search|menu)"""
)
_FOOTNOTES = re.compile(r"(?:foot|end)-?notes?|doc-note")
_STATE_PREFIXES = tuple(
    make_name_set("bypost topic-author has- with- no- is- tag- category- language-")
)
_NO_TOKENS = make_name_set("")
_MAX_ATTRS_LENGTH = 1500
_CLASS_OR_ID = re.compile(
    r"""\s(?:class|id)=("[^"]{0,500}|'[^']{0,500}|\S{1,500})""", re.IGNORECASE
)
_TOKEN = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def is_landmark(node: Node) -> bool:
    """Return True if the tag or role of `node` is a landmark outside the main content."""
    raw_attrs = node.raw_attrs
    if node.tag in _LANDMARK_TAGS or ("role=" in raw_attrs and _LANDMARK_ROLES.search(raw_attrs)):
        return not is_footnotes(node) and "quote" not in raw_attrs
    return False


def is_footnotes(node: Node) -> bool:
    return "note" in node.raw_attrs and bool(_FOOTNOTES.search(node.raw_attrs))


def get_class_tokens(node: Node) -> frozenset[str]:
    """Return the lower-case tokens of the class and ID of `node`."""
    return _tokenize_attrs(node.raw_attrs[:_MAX_ATTRS_LENGTH]) if node.raw_attrs else _NO_TOKENS


@lru_cache(maxsize=1024)
def _tokenize_attrs(raw_attrs: str) -> frozenset[str]:
    tokens: list[str] = []
    for value in _CLASS_OR_ID.findall(raw_attrs):
        for name in value.lstrip("\"'").split():
            tokens += _tokenize_name(name)
    return frozenset(tokens)


@lru_cache(maxsize=2048)
def _tokenize_name(name: str) -> tuple[str, ...]:
    if name.startswith(_STATE_PREFIXES) or ":" in name or "[" in name:
        return ()
    tokens = _TOKEN.findall(name)
    return tuple(tokens if name.islower() else map(str.lower, tokens))
