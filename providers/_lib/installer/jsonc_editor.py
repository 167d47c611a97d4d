"""Edit JSON with comments (JSONC), preserving every character outside the edit."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..config.validators import parse_object
from ..util.json_parsing import Json, parse_json

MAX_BYTES = 16_000_000  # Claude Code keeps its history in the same file
EMPTY_DOCUMENT = "{}\n"

# An unclosed string or comment matches to its end, so that no text is scanned twice.
_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
_COMMENT = r"//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_WHITESPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()

KeyPath = tuple[Any, ...]  # object keys and array indexes


class _Member(NamedTuple):
    """The offsets of an object member or an array element."""

    key: str | int
    start: int
    value_start: int
    end: int


def _mask_matches(text: str, pattern: str) -> str:
    """Replace matches of `pattern` outside strings with spaces, so that offsets are preserved."""

    def mask_match(match: re.Match[str]) -> str:
        is_unclosed = match[0].startswith("/*") and not match[0].endswith("*/", 2)
        return match[0] if match[0][0] == '"' or is_unclosed else re.sub(r"[^\r\n]", " ", match[0])

    return re.sub(f"{_STRING}|{pattern}", mask_match, text)


def _mask_comments(text: str) -> str:
    may_have_comments = re.search(r'/(?:\*|/(?<![^"\s]://))', text)  # excludes the // of a URL
    return _mask_matches(text, _COMMENT) if may_have_comments else text


def has_fragile_comments(text: str) -> bool:
    """Return True if `text` has comments that a host's CLI may delete: here, any comment."""
    return _mask_comments(text) != text


def _convert_to_json(text: str) -> str:
    """Return `text` with its comments and trailing commas replaced by spaces."""
    uncommented = _mask_comments(text)
    trailing_comma = r",(?=[ \t\r\n]*[}\]])"
    if not re.search(trailing_comma, uncommented):
        return uncommented
    return _mask_matches(uncommented, trailing_comma)


def parse_document(text: str) -> Json:
    try:
        return parse_object(parse_json(_convert_to_json(text)))
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None


def _skip_whitespace(json_text: str, offset: int) -> int:
    match = _WHITESPACE.match(json_text, offset)
    assert match
    return match.end()


def _iter_members(json_text: str, container_start: int) -> Iterator[_Member]:
    offset = _skip_whitespace(json_text, container_start + 1)
    index = 0
    while json_text[offset] not in "}]":
        key = index
        value_start = offset
        if json_text[container_start] == "{":
            key, after_key = _DECODER.raw_decode(json_text, offset)
            value_start = _skip_whitespace(json_text, _skip_whitespace(json_text, after_key) + 1)
        end = _DECODER.raw_decode(json_text, value_start)[1]
        yield _Member(key, offset, value_start, end)
        offset = _skip_whitespace(json_text, end)
        index += 1
        if json_text[offset] == ",":
            offset = _skip_whitespace(json_text, offset + 1)


def _resolve_key_path(json_text: str, keys: KeyPath) -> list[_Member]:
    """Return the root, followed by the member at each of `keys` up to the first missing one."""
    start = _skip_whitespace(json_text, 0)
    path = [_Member("", start, start, len(json_text.rstrip()))]
    for key in keys:
        matches = [
            member for member in _iter_members(json_text, path[-1].value_start) if member.key == key
        ]
        if len(matches) > 1:
            raise ValueError(f'duplicate key "{key}"')
        if not matches:
            break
        path += matches
    return path


def _get_line_indent(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def detect_newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _serialize_value(value: Any, text: str, indent: str) -> str:
    lines = json.dumps(value, ensure_ascii=False, indent=_detect_indent_unit(text))
    return lines.replace("\n", detect_newline(text) + indent)


def _detect_indent_unit(text: str) -> str:
    match = re.search(r'\n([ \t]+)"', text)
    return match[1] if match else "  "


def _append_member(
    text: str, json_text: str, container: _Member, key_prefix: str, value: Any
) -> str:
    """Append a member to `container`, after any comment that follows the last member."""
    members = list(_iter_members(json_text, container.value_start))
    close_offset = container.end - 1
    outer_indent = _get_line_indent(text, container.value_start)
    indent = outer_indent + _detect_indent_unit(text)
    if members and "\n" in text[container.value_start : members[-1].start]:
        indent = _get_line_indent(text, members[-1].start)
    offset = len(text[:close_offset].rstrip(" \t\r\n"))
    if "\n" in text[offset:close_offset]:  # a line keeps its trailing spaces
        offset += len(re.split(r"\r?\n", text[offset:close_offset])[0])
    new_text = detect_newline(text) + indent + key_prefix + _serialize_value(value, text, indent)
    if not members:
        tail = "" if "\n" in text[offset:close_offset] else detect_newline(text) + outer_indent
        return text[:offset] + new_text + tail + text[offset:]
    last_end = members[-1].end
    if "," in _mask_comments(text[last_end:close_offset]):  # the file's style is a trailing comma
        return text[:offset] + new_text + "," + text[offset:]
    return text[:last_end] + "," + text[last_end:offset] + new_text + text[offset:]


def set_value(text: str, keys: KeyPath, value: Any) -> str:
    """Set the value at `keys`. An index equal to an array's length appends to the array."""
    json_text = _convert_to_json(text)
    path = _resolve_key_path(json_text, keys)
    member = path[-1]
    missing_keys = keys[len(path) - 1 :]
    if missing_keys:
        for key in reversed(missing_keys[1:]):
            value = {key: value}
        key_prefix = f"{json.dumps(missing_keys[0])}: " if isinstance(missing_keys[0], str) else ""
        return _append_member(text, json_text, member, key_prefix, value)
    old_value = text[member.value_start : member.end]
    if _mask_comments(old_value) != old_value:
        raise ValueError(f'a comment inside "{member.key}" would be lost')
    new_value = _serialize_value(value, text, _get_line_indent(text, member.start))
    return text[: member.value_start] + new_value + text[member.end :]


def remove_value(text: str, keys: KeyPath) -> str:
    """Remove the existing member at `keys` and its comma, preserving adjacent comments."""
    json_text = _convert_to_json(text)
    uncommented = _mask_comments(text)
    *_, container, member = _resolve_key_path(json_text, keys)
    start = _find_line_start(text, member.start)
    before = len(uncommented[: member.start].rstrip()) - 1
    after = _skip_whitespace(uncommented, member.end)
    preceding = slice(len(text[:start].rstrip()) - 1, start)
    if text[preceding] != uncommented[preceding]:
        # A comment precedes the member. Keep its line break if text follows the member.
        ends_line = re.match(r",?[ \t]*\r?\n", text[member.end :])
        start = start if ends_line else member.start
    if uncommented[after] == ",":
        tail = text[member.end : after] + text[after + 1 :]
        return _join_remainder(text[:start], tail, container)
    if uncommented[before] == ",":
        return text[:before] + text[before + 1 : start] + text[member.end :]
    return _join_remainder(text[:start], text[member.end :], container)


def _find_line_start(text: str, offset: int) -> int:
    """Return the offset of the line break before `offset` if only indentation lies between them.

    Otherwise return `offset`.
    """
    head = text[:offset].rstrip(" \t")
    return len(head.removesuffix("\n").removesuffix("\r")) if head.endswith("\n") else offset


def _join_remainder(head: str, tail: str, container: _Member) -> str:
    """Join `head` and `tail`, removing the whitespace inside `container` if it is now empty."""
    is_empty = len(head) == container.value_start + 1 and tail.lstrip()[0] in "}]"
    return head + (tail.lstrip() if is_empty else tail)
