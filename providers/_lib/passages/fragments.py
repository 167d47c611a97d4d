"""Resolves a URL's #fragment to a span of the page's Markdown."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import islice

from ..ranking.tokenizer import fold_name
from .markdown_index import MarkdownIndex

_LINE_RANGE = re.compile(r"L(\d{1,8})(?:C\d+)?(?:-L?(\d{1,8})(?:C\d+)?)?")
_TEXT_DIRECTIVE = re.compile(r":~:text=(?:[^,&]*-,)?([^,&]+)")


def resolve_fragment(
    fragment: str, document: MarkdownIndex, anchors: Mapping[str, int]
) -> tuple[int, int] | None:
    """Return the span that `fragment` refers to, or None if the page has no such target."""
    markdown = document.markdown
    line_index = _find_anchor_line(re.sub("(?<=\\d)&.*|:~:.*", "", fragment), anchors)
    if line_index is not None:
        start = _find_line_offset(markdown, line_index)
    elif not anchors and (line_range := _LINE_RANGE.fullmatch(fragment)):
        return _find_line_span(markdown, int(line_range[1]), int(line_range[2] or 0))
    else:
        start = _find_text_offset(fragment, document)
    return None if start is None else (start, len(markdown))


def _find_anchor_line(name: str, anchors: Mapping[str, int]) -> int | None:
    for candidate in (name, f"user-content-{name}"):  # sites add this prefix to user-supplied ids
        if candidate in anchors:
            return anchors[candidate]
    return next((line for anchor, line in anchors.items() if anchor.lower() == name.lower()), None)


def _find_text_offset(fragment: str, document: MarkdownIndex) -> int | None:
    """Match a text directive, or a heading's text, from which most generators derive its id."""
    if directive := _TEXT_DIRECTIVE.search(fragment):
        match = re.search(re.escape(directive[1]), document.markdown, re.IGNORECASE)
        return document.markdown.rfind("\n", 0, match.start()) + 1 if match else None
    slug = fold_name(fragment)
    offsets = (
        heading.start for heading in document.headings if slug and fold_name(heading.text) == slug
    )
    return next(offsets, 0 if slug == "top" else None)


def _find_line_offset(markdown: str, line_index: int) -> int | None:
    """Return the offset of the 0-based line `line_index`, or None if it is out of range."""
    line_starts = re.finditer(r"^(?!\Z)", markdown, re.MULTILINE)
    return next((match.start() for match in islice(line_starts, max(0, line_index), None)), None)


def _find_line_span(markdown: str, first_line: int, last_line: int) -> tuple[int, int] | None:
    start = _find_line_offset(markdown, first_line - 1)
    end = _find_line_offset(markdown, last_line) if last_line >= first_line else None
    return None if start is None else (start, end or len(markdown))
