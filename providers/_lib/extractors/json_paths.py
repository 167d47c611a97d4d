"""Format JSON as short, self-contained lines that each start with their JSON path."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..util.deadline import get_current_deadline

MAX_UNCHANGED_CHARS = 1_500  # shorter JSON is returned unchanged
MAX_VALUES = 500_000
MAX_PATH_CHARS = 300
MAX_CHARS = 15_000_000
_MAX_LINE_CHARS = 400  # keeps a line and its path within one passage
_IDENTIFIER = re.compile(r"[^\W\d][\w-]*")
_CONSTANTS = {True: "true", False: "false", None: "null"}
_WHITESPACE_ESCAPES = {"\\r\\n": "<br>", "\\n": "<br>", "\\r": "<br>", "\\t": "\t"}
_ESCAPE = re.compile(r"\\r\\n|\\.")
_SEPARATOR = re.compile(r"[\s。，]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_encode_json = json.JSONEncoder(ensure_ascii=False).encode


class _LimitExceededError(Exception):
    pass


class _LongValue(NamedTuple):
    """A value that exceeds one line: either a string, or members with their keys or indexes."""

    text: str = ""
    members: _Members = []


_Members = list[tuple[str | int, str | _LongValue]]


def format_json_paths(text: str) -> str:
    """Return `text` as path lines, or "" if it is short, invalid or exceeds a limit."""
    if len(text) <= MAX_UNCHANGED_CHARS or sum(map(text.count, ",[{")) > MAX_VALUES:
        return ""
    try:
        # Parse numbers as bytes to keep their digits, and objects as pairs to keep duplicate keys.
        to_bytes = str.encode
        data = json.loads(
            text,
            parse_int=to_bytes,
            parse_float=to_bytes,
            parse_constant=to_bytes,
            object_pairs_hook=tuple,
        )
        return _SURROGATE.sub(
            "\ufffd", _join_within_limit(_format_lines("$", _serialize_value(data)))
        )
    except (ValueError, RecursionError, _LimitExceededError):
        return ""


def _join_within_limit(lines: Iterator[str]) -> str:
    output = []
    size = 0
    for line in lines:
        get_current_deadline().check()
        output.append(line)
        if (size := size + len(line)) > MAX_CHARS:
            raise _LimitExceededError
    return "\n".join(output)


def _quote_string(text: str) -> str:
    """Quote `text`, replacing whitespace escapes: their letter would join the next search term."""
    quoted = _encode_json(text)
    if "\\" not in quoted:
        return quoted
    return _ESCAPE.sub(lambda match: _WHITESPACE_ESCAPES.get(match[0], match[0]), quoted)


def _serialize_value(value: Any) -> str | _LongValue:
    """Return `value` serialized on one line if it fits, and otherwise as a `_LongValue`."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, str):
        return _quote_string(value) if len(value) <= _MAX_LINE_CHARS else _LongValue(value)
    if not isinstance(value, (list, tuple)):
        return _CONSTANTS[value]
    get_current_deadline().check()
    is_list = isinstance(value, list)
    members = [
        (key, _serialize_value(member)) for key, member in (enumerate(value) if is_list else value)
    ]
    if not members:
        return "[]" if is_list else "{}"
    fits = sum(_measure_member(key, member) for key, member in members) <= _MAX_LINE_CHARS
    return _format_members(members) if fits else _LongValue(members=members)


def _measure_member(key: str | int, value: str | _LongValue) -> int:
    if isinstance(value, _LongValue):
        return _MAX_LINE_CHARS + 1
    return len(value) + 2 + (len(key) + 4 if isinstance(key, str) else 0)


def _format_members(members: _Members) -> str:
    if isinstance(members[0][0], int):
        return "[" + ", ".join(f"{member}" for _, member in members) + "]"
    return "{" + ", ".join(f"{_quote_string(str(key))}: {member}" for key, member in members) + "}"


def _format_lines(path: str, value: str | _LongValue) -> Iterator[str]:
    if len(path) > MAX_PATH_CHARS:
        raise _LimitExceededError
    if isinstance(value, str):
        yield f"- {path}: {value}"
        return
    for number, part in enumerate(_split_text(value.text), 1):
        yield f"- {path} (part {number}): {_quote_string(part)}"
    for group in _group_members(value.members):
        key, first = group[0]
        if len(group) == 1:
            yield from _format_lines(path + _format_path_segment(key), first)
        else:
            span = f"[{key}:{key + len(group)}]" if isinstance(key, int) else ""
            yield f"- {path}{span}: {_format_members(group)}"


def _group_members(members: _Members) -> Iterator[_Members]:
    """Group adjacent members into lines. An object gets its own line, so its path is exact."""
    group: _Members = []
    line_length = 0
    for key, value in members:
        is_object = isinstance(value, str) and value.startswith('{"')
        size = _MAX_LINE_CHARS if is_object else _measure_member(key, value)
        if group and line_length + size > _MAX_LINE_CHARS:
            yield group
            group, line_length = [], 0
        group.append((key, value))
        line_length += size
    if group:
        yield group


def _format_path_segment(key: str | int) -> str:
    if isinstance(key, int):
        return f"[{key}]"
    return f".{key}" if _IDENTIFIER.fullmatch(key) else f"[{_quote_string(key)}]"


def _split_text(text: str) -> Iterator[str]:
    """Split `text` after a line, sentence or word. Text without a separator is not split."""
    start = 0
    while len(text) - start > _MAX_LINE_CHARS:
        min_end, max_end = start + _MAX_LINE_CHARS // 3, start + _MAX_LINE_CHARS
        candidates = (
            (text.rfind(separator, min_end, max_end), len(separator))
            for separator in ("\n", ". ", "。", " ", "，")
        )
        end = next((offset + size for offset, size in candidates if offset > 0), 0)
        if not end:
            separator = _SEPARATOR.search(text, max_end)
            end = separator.end() if separator else len(text)
        yield text[start:end]
        start = end
    if text[start:]:
        yield text[start:]
