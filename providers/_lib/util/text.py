"""Plain-text normalization."""

import re

# A form feed on a line of its own adds no line, so line numbers match an editor's.
_LINE_BREAK = re.compile("\r\n|\n?\f|[\r\v\x1c-\x1e\x85]")
_LINE_BREAK_CHARS = "\r\f\v\x1c\x1d\x1e\x85"
_UNIT_SEPARATOR = "\x1f"
_MAX_WHITESPACE_RATIO = 8  # bounds the input that truncate_line scans


def normalize_separators(text: str) -> str:
    """Replace each line, page or record separator with LF, and each unit separator with a tab."""
    if any(char in text for char in _LINE_BREAK_CHARS):
        text = _LINE_BREAK.sub("\n", text)
    return text.replace(_UNIT_SEPARATOR, "\t")


def truncate_line(text: str, max_length: int) -> str:
    """Collapse `text` to one line of at most `max_length` characters, ending in … if truncated."""
    line = " ".join(text[: max_length * _MAX_WHITESPACE_RATIO].split())
    return line if len(line) <= max_length else line[: max_length - 1].rstrip() + "…"
