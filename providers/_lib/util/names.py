"""Match, suggest and quote names for messages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without whitespace, underscores or hyphens."""
    return "".join(name.split()).replace("_", "").replace("-", "").lower()


def find_closest_name(name: str, candidates: Iterable[str]) -> str:
    """Return the candidate that `name` misspells or abbreviates, or ""."""
    import difflib

    candidate_by_key = {normalize_name(candidate): candidate for candidate in candidates}
    key = normalize_name(name[:60])
    matches = difflib.get_close_matches(key, candidate_by_key, 1)
    if not matches and 3 <= len(key) <= 5:  # an abbreviation, such as "ddg"
        pattern = ".*".join(map(re.escape, key))
        matches = [other_key for other_key in candidate_by_key if re.match(pattern, other_key)]
    return candidate_by_key[matches[0]] if matches else ""


def format_suggestion(name: str, candidates: Iterable[str]) -> str:
    suggestion = find_closest_name(name, candidates)
    return f" (did you mean {suggestion}?)" if suggestion else ""


def format_name_list(names: Sequence[object], max_count: int = 5) -> str:
    """Return the first `max_count` names, quoted, and the number of omitted names."""
    quoted_names = ", ".join(map(quote_name, names[:max_count]))
    return (
        f"{quoted_names} and {len(names) - max_count} more"
        if len(names) > max_count
        else quoted_names
    )


def quote_name(name: object) -> str:
    """Truncate, sanitize and quote the untrusted `name` for use in a message."""
    return '"' + re.sub(r"[^\w./:$#!*^@|\\()+, -]", "?", str(name)[:60]) + '"'


def counted(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralized with "s" unless `count` is 1 or -1."""
    return f"{count} {noun}" if abs(count) == 1 else f"{count} {noun}s"


def make_tool_prefix(name: str) -> str:
    """Return the prefix for the tool names of the provider `name`."""
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
