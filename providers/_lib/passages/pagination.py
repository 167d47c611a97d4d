"""Splits a long page into self-contained chunks, and formats its outline."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..models.size_limit import SizeLimit, limit_lines, subtract_text, truncate_to_limit
from .markdown_index import CODE, HEADING, Heading, MarkdownIndex

_MIN_CHUNK_CHARS = 100
_MAX_ITERATIONS = 12
_MAX_HEADING_CHARS = 60

SpanRenderer = Callable[[int, int], str]  # returns the output text for (start, end)


def find_chunk_end(
    document: MarkdownIndex, start: int, stop: int, limit: SizeLimit, render: SpanRenderer
) -> int:
    """Return the end of the longest chunk from `start` that fits, preferring a block boundary."""
    markdown = document.markdown
    end = start
    remaining = subtract_text(limit, render(start, start + 1))
    for _ in range(_MAX_ITERATIONS):  # `render` may omit URLs, which frees space for more text
        extension = truncate_to_limit(markdown[end : min(stop, end + remaining.chars)], remaining)
        end += len(extension)
        if len(extension) < _MIN_CHUNK_CHARS or end == stop:
            break
        remaining = subtract_text(limit, render(start, end))
    end = start + len(limit_lines(markdown[start : max(end, start + _MIN_CHUNK_CHARS)]))
    if end >= stop:
        return stop
    return _exclude_trailing_headings(document, start, _align_to_boundary(document, start, end))


def _align_to_boundary(document: MarkdownIndex, start: int, end: int) -> int:
    block = document.find_enclosing_block(end)
    if not block:
        return end
    # A much shorter chunk is acceptable if the next one can then contain the complete code block.
    fits_next_chunk = block.block_type == CODE and block.end - block.start <= end - start
    if block.start > start + (end - start) * (0.2 if fits_next_chunk else 0.8):
        return block.start
    for separator in ("\n\n", "\n", "。", ". ", " "):
        if (offset := document.markdown.rfind(separator, start + (end - start) * 4 // 5, end)) > 0:
            return offset + len(separator)
    return end


def _exclude_trailing_headings(document: MarkdownIndex, start: int, end: int) -> int:
    """Move `end` before any trailing headings, so that they stay with their text."""
    blocks = document.blocks
    index = document.find_block_index(end - 1)
    while index >= 0 and blocks[index].block_type == HEADING:
        index -= 1
    heading_start = blocks[index + 1].start if index + 1 < len(blocks) else end
    return heading_start if start < heading_start < end and blocks[index].end > start else end


def format_outline(document: MarkdownIndex, max_bytes: int) -> str:
    """List headings with their offsets, preferring higher levels and counting those omitted."""
    headings = document.headings
    included: list[Heading] = []
    for level in sorted({heading.level for heading in headings}):
        candidates = [heading for heading in headings if heading.level <= level]
        truncated = _truncate_headings(candidates, max_bytes)
        if len(truncated) < len(candidates):
            if len(included) <= 2:
                included = truncated
            break
        included = candidates
    if len(included) < 2:
        return ""
    omitted_count = len(headings) - len(included)
    max_level = max(heading.level for heading in included)
    has_complete_levels = sum(heading.level <= max_level for heading in headings) == len(included)
    description = "subheadings" if has_complete_levels else "more headings"
    note = f" ({omitted_count} {description} omitted; query finds them)" if omitted_count else ""
    return f"Headings, by offset{note}:" + "".join(map(_format_heading, included))


def _truncate_headings(headings: Sequence[Heading], max_bytes: int) -> list[Heading]:
    included = []
    for heading in headings:
        max_bytes -= len(_format_heading(heading).encode())
        if max_bytes < 0:
            break
        included.append(heading)
    return included


def _format_heading(heading: Heading) -> str:
    return f"\n{heading.start} {'#' * heading.level} {heading.text[:_MAX_HEADING_CHARS]}"
