"""Sanitize untrusted text so that it is safe between the boundary tags."""

import re
from collections.abc import Iterator
from functools import cache

from ..util.text import normalize_separators, truncate_line
from .confusables import fold_confusables, get_folded_length

_BOUNDARY_NAME = "untrusted-content"
OPEN_TAG = f"<{_BOUNDARY_NAME}>"
CLOSE_TAG = f"</{_BOUNDARY_NAME}>"
WARNING_MARKER = "SUSPICIOUS"
_REMOVED_TAG_PLACEHOLDER = "[boundary tag removed]"
_MAX_INPUT_RATIO = 8  # bounds the input that format_single_line sanitizes

# Controls, bidirectional embeddings, overrides and isolates, surrogates and tag characters.
_FORBIDDEN_CHARS = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]+"
)
# Controls that delimit values. Backspace and escape only format terminal output.
_DELIMITER = r"(?<=[^\s\x00-\x1f])[\x00-\x07\x0e-\x1a]+(?=[^\s\x00-\x07\x0e-\x1a])"


@cache
def _compile_forbidden_chars() -> re.Pattern[str]:
    return re.compile(_FORBIDDEN_CHARS)


@cache
def _compile_tag_name() -> re.Pattern[str]:
    return re.compile(r"[\s_.-]*".join(_BOUNDARY_NAME.replace("-", "")))


@cache
def _compile_boundary_tag() -> re.Pattern[str]:
    name = _compile_tag_name().pattern
    # A partial tag matches too: an adjacent field could supply the other bracket.
    return re.compile(rf"(?:<|&lt;)[\s/\\]*{name}(?:[\s/]*(?:>|&gt;))?|/\s*{name}\s*>")


def _has_bracket(text: str) -> bool:
    return "<" in text or ">" in text or "&" in text


def has_boundary_tag(folded: str) -> bool:
    """Return True if `folded`, the output of `fold_confusables`, contains a boundary tag."""
    # These two checks are much faster than the full pattern.
    if not _has_bracket(folded) or not _compile_tag_name().search(folded):
        return False
    return _compile_boundary_tag().search(folded) is not None


def _find_tag_spans(text: str, folded: str) -> Iterator[tuple[int, int]]:
    """Yield the span in `text` of each boundary tag in `folded`."""
    index = folded_offset = 0
    for tag in _compile_boundary_tag().finditer(folded):
        start = index
        while folded_offset < tag.end():
            if folded_offset <= tag.start():
                start = index
            folded_offset += get_folded_length(text[index])
            index += 1
        yield start, index


def _remove_boundary_tags(text: str) -> str:
    folded = fold_confusables(text)
    if not has_boundary_tag(folded):
        return text
    segments = []
    offset = 0
    for start, end in _find_tag_spans(text, folded):
        segments.append(text[offset:start])
        offset = end
    return _REMOVED_TAG_PLACEHOLDER.join([*segments, text[offset:]])


def sanitize_text(text: str) -> str:
    """Return `text` with LF line breaks, and without control characters or boundary tags."""
    if not text.replace("\n", "").isprintable():
        text = _compile_forbidden_chars().sub(
            "", re.sub(_DELIMITER, " ", normalize_separators(text))
        )
    return _remove_boundary_tags(text) if _has_bracket(text) or not text.isascii() else text


def format_single_line(text: str, max_length: int) -> str:
    """Sanitize `text` and collapse it to one line of at most `max_length` characters."""
    return truncate_line(sanitize_text(text[: max_length * _MAX_INPUT_RATIO]), max_length)
