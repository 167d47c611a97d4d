"""Limits link URLs to a small fraction of a response. Link text is always retained."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..util.markdown_links import MARKDOWN_LINK
from .markdown_index import FENCED_CODE

_MAX_URL_RATIO = 0.15
_MIN_URL_BUDGET_BYTES = 250  # below this, the note about omitted URLs would cancel the saving
_INLINE_CONTEXT_CHARS = 30  # a link preceded by this much text on its line is part of a sentence
_PAGINATION_LABELS = ("Previous", "Next")
_PAGINATION_PRIORITY, _STANDALONE_PRIORITY, _INLINE_PRIORITY = range(3)


def limit_links(markdown: str) -> str:
    """Remove the URLs that exceed the budget, starting with those of links inside sentences."""
    if "](" not in markdown:
        return markdown
    links = sorted(_find_links(markdown), key=lambda link: _get_priority(markdown, link))
    text_bytes = len(markdown.encode()) - sum(len(link[3].encode()) for link in links)
    remaining_bytes = max(_MIN_URL_BUDGET_BYTES, text_bytes * _MAX_URL_RATIO / (1 + _MAX_URL_RATIO))
    omitted_links = []
    for link in links:
        if (url_bytes := len(link[3].encode())) <= remaining_bytes:
            remaining_bytes -= url_bytes
        else:
            omitted_links.append(link)
    chunks = []
    offset = 0
    for link in sorted(omitted_links, key=re.Match.start):
        label = f"![{link[2]}]" if link[1] else link[2]
        chunks += [markdown[offset : link.start()], label]
        offset = link.end()
    return "".join([*chunks, markdown[offset:]])


def _find_links(markdown: str) -> Iterator[re.Match[str]]:
    """Yield each link outside fenced code."""
    offset = 0
    for code in FENCED_CODE.finditer(markdown):
        yield from MARKDOWN_LINK.finditer(markdown, offset, code.start())
        offset = code.end()
    yield from MARKDOWN_LINK.finditer(markdown, offset)


def _get_priority(markdown: str, link: re.Match[str]) -> int:
    """Return a sort key that is lower for links that are more likely to be followed."""
    if link[2] in _PAGINATION_LABELS:
        return _PAGINATION_PRIORITY
    context = markdown[max(0, link.start() - _INLINE_CONTEXT_CHARS) : link.start()]
    if link.start() >= _INLINE_CONTEXT_CHARS:
        context = "x" + context  # prevents ^ from matching at the start of the slice
    prefix = re.search(r"(?:^|\n|\| )[\W\d]*\Z", context)
    is_item = prefix and (prefix[0].strip("\n*") or markdown[link.end() : link.end() + 1] in "\n*")
    return _STANDALONE_PRIORITY if link[1] or is_item else _INLINE_PRIORITY
