"""Edit TOML, preserving every line outside the edit. Python 3.10 has no TOML parser."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple, NoReturn

from ..util.json_parsing import MAX_NESTING, Json
from .jsonc_editor import KeyPath, detect_newline

MAX_BYTES = 1_000_000
EMPTY_DOCUMENT = ""


_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_SPACE = re.compile(r"[ \t]*")
_WHITESPACE_AND_COMMENTS = re.compile(r"(?:[ \t\n]+|\r\n|#[^\r\n]*)*")
_LINE_END = re.compile(r"[ \t]*(?:#[^\r\n]*)?(?:\r?\n|\Z)")
_STRING = re.compile(
    r'"""(?:[^"\\]|\\[\s\S]|"(?!""))*"{3,5}'
    r"|'''[\s\S]*?'{3,5}"
    r'|"(?:[^"\\\n]|\\.)*"'
    r"|'[^'\n]*'"
)
_SCALAR = re.compile(r"true|false|[+-]?(?:inf|nan|\d[\w:.+-]*(?: \d\d:[\w:.+-]+)?)", re.ASCII)
_ESCAPE = re.compile(r"\\(u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|x[0-9A-Fa-f]{2}|[ \t]*\r?\n\s*|.)")
_ESCAPE_CHARS = dict(zip('btnfre"\\', '\b\t\n\f\r\x1b"\\', strict=True))


class RawScalar(NamedTuple):
    """The source text of a date, or of a number that is not a plain decimal integer."""

    text: str


class _Statement(NamedTuple):
    """A table header or a key/value pair. `start` and `end` span its complete lines."""

    table: KeyPath
    keys: KeyPath  # from the document root
    start: int
    end: int
    value_span: slice | None = None
    has_comments: bool = False  # inside the value


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.offset = 0
        self.comment_count = 0
        self.data: Json = {}
        self.statements: list[_Statement] = []
        self.declared_table_ids: set[int] = set()  # tables that have a header
        self.parse_statements()

    def fail(self, reason: str) -> NoReturn:
        line = self.text.count("\n", 0, self.offset) + 1
        next_chars = self.text[self.offset : self.offset + 2]
        if next_chars.startswith("\r") and next_chars != "\r\n":
            reason = "TOML forbids a bare CR as a line ending"
        raise ValueError(f"line {line}: {reason}")

    def consume(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self.text, self.offset)
        if not match:
            return ""
        self.offset = match.end()
        return match[0]

    def accept(self, token: str) -> bool:
        if not self.text.startswith(token, self.offset):
            return False
        self.offset += len(token)
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(f"expected {token}")

    def skip_whitespace(self) -> None:
        if "#" in self.consume(_WHITESPACE_AND_COMMENTS):
            self.comment_count += 1

    def consume_line_end(self) -> int:
        if not self.consume(_LINE_END) and self.offset < len(self.text):
            self.fail("expected the end of the line")
        return self.offset

    def parse_statements(self) -> None:
        table: KeyPath = ()
        parent = self.data
        self.skip_whitespace()
        while self.offset < len(self.text):
            start = self.text.rfind("\n", 0, self.offset) + 1
            if self.accept("["):
                table, parent = self.parse_header()
                statement = _Statement(table, table, start, self.consume_line_end())
            else:
                previous_comment_count = self.comment_count
                keys, span = self.parse_pair(parent, 0)
                has_comments = self.comment_count > previous_comment_count
                end = self.consume_line_end()
                statement = _Statement(table, table + keys, start, end, span, has_comments)
            self.statements.append(statement)
            self.skip_whitespace()

    def parse_header(self) -> tuple[KeyPath, Json]:
        is_list = self.accept("[")
        keys = self.parse_key_path()
        self.expect("]]" if is_list else "]")
        if is_list:
            rows = self.ensure_table(self.data, keys[:-1]).setdefault(keys[-1], [])
            if not isinstance(rows, list):
                self.fail(f"{_format_key_path(keys)} is already defined and is not an array")
            rows.append({})
        table = self.ensure_table(self.data, keys)
        if id(table) in self.declared_table_ids:
            self.fail(f"duplicate table {_format_key_path(keys)}")
        self.declared_table_ids.add(id(table))
        return keys, table

    def ensure_table(self, table: Json, keys: KeyPath) -> Json:
        """Return the table at `keys` under `table`, creating missing tables."""
        for key in keys:
            inner = table.setdefault(key, {})
            table = inner[-1] if isinstance(inner, list) and inner else inner
            if not isinstance(table, dict):
                self.fail(f"{_format_key_path((key,))} is already defined and is not a table")
        return table

    def parse_key_path(self) -> KeyPath:
        keys: list[str] = []
        while not keys or self.accept("."):
            self.consume(_SPACE)
            literal = self.consume(_BARE_KEY) or self.consume(_STRING)
            if not literal:
                self.fail("expected a key")
            keys.append(self.decode_string(literal) if literal[0] in "\"'" else literal)
            self.consume(_SPACE)
            self.check_depth(len(keys))
        return tuple(keys)

    def check_depth(self, depth: int) -> None:
        if depth > MAX_NESTING:
            self.fail(f"nesting exceeds {MAX_NESTING} levels")

    def parse_pair(self, parent: Json, depth: int) -> tuple[KeyPath, slice]:
        keys = self.parse_key_path()
        self.expect("=")
        self.consume(_SPACE)
        table = self.ensure_table(parent, keys[:-1])
        start = self.offset
        if keys[-1] in table:
            self.fail(f"duplicate key {_format_key_path(keys)}")
        table[keys[-1]] = self.parse_value(depth + len(keys))
        return keys, slice(start, self.offset)

    def parse_value(self, depth: int) -> Any:
        self.check_depth(depth)
        if self.accept("["):
            items: list[Any] = []
            while self.has_next_item("]", bool(items)):
                items.append(self.parse_value(depth + 1))
            return items
        if self.accept("{"):
            table: Json = {}
            while self.has_next_item("}", bool(table)):
                self.parse_pair(table, depth)
            return table
        if literal := self.consume(_STRING):
            return self.decode_string(literal)
        scalar = self.consume(_SCALAR)
        if not scalar:
            self.fail("expected a value")
        is_json_literal = re.fullmatch(r"true|false|0|-?[1-9]\d{0,18}", scalar)
        return json.loads(scalar) if is_json_literal else RawScalar(scalar)

    def has_next_item(self, closing_token: str, needs_comma: bool) -> bool:
        self.skip_whitespace()
        if needs_comma and not self.text.startswith(closing_token, self.offset):
            self.expect(",")
            self.skip_whitespace()
        return not self.accept(closing_token)

    def decode_string(self, literal: str) -> str:
        inner = literal[1:-1]
        if literal[:3] == literal[0] * 3:
            inner = literal[3:-3].replace("\r\n", "\n").removeprefix("\n")
        return inner if literal[0] == "'" else _ESCAPE.sub(self.decode_escape, inner)

    def decode_escape(self, match: re.Match[str]) -> str:
        code = match[1]
        if "\n" in code:
            return ""
        if len(code) > 1 and int(code[1:], 16) <= 0x10FFFF:
            return chr(int(code[1:], 16))
        if code not in _ESCAPE_CHARS:
            self.fail("invalid escape sequence; use / in a path")
        return _ESCAPE_CHARS[code]


def has_fragile_comments(text: str) -> bool:
    """Return True if a comment directly precedes, or follows, an `mcp_servers` table header.

    Older versions of `codex mcp add` regenerate those tables without their comments.
    """
    before, header, after = text.partition("[mcp_servers")
    last_line = before.rstrip().rpartition("\n")[2]
    return bool(header) and (last_line.lstrip().startswith("#") or "#" in after)


def parse_document(text: str) -> Json:
    return _Parser(text).data


def _format_value(value: Any) -> str:
    if isinstance(value, RawScalar):
        return value.text
    if isinstance(value, list):
        return f"[{', '.join(map(_format_value, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(_format_pair((key,), inner) for key, inner in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _format_key_path(keys: KeyPath) -> str:
    return ".".join(key if _BARE_KEY.fullmatch(key) else _format_value(key) for key in keys)


def _format_pair(keys: KeyPath, value: Any) -> str:
    return f"{_format_key_path(keys)} = {_format_value(value)}"


def _has_prefix(keys: KeyPath, prefix: KeyPath) -> bool:
    return keys[: len(prefix)] == prefix


def _insert_lines(text: str, offset: int, *lines: str) -> str:
    newline = detect_newline(text)
    if offset and text[offset - 1] != "\n":  # preserve the absence of a final newline
        return text + "".join(newline + line for line in lines)
    return text[:offset] + "".join(line + newline for line in lines) + text[offset:]


def _rewrite_statement(text: str, statement: _Statement, keys: KeyPath, value: Any) -> str:
    """Serialize the value of `statement` again, with `value` set at `keys` inside it."""
    assert statement.value_span
    if statement.has_comments:
        raise ValueError(f"a comment inside {_format_key_path(statement.keys)} would be lost")
    if len(statement.keys) == 1 and len(keys) > 1:
        raise ValueError(
            f"{_format_key_path(statement.keys)} is an inline table, which setup cannot edit"
        )
    document = parent = parse_document(f"value = {text[statement.value_span]}")
    *parent_keys, last = ("value", *keys[len(statement.keys) :])
    for key in parent_keys:
        parent = parent.setdefault(key, {})
    if isinstance(parent, list):
        parent.append(value)
    else:
        parent[last] = value
    return (
        text[: statement.value_span.start]
        + _format_value(document["value"])
        + text[statement.value_span.stop :]
    )


def set_value(text: str, keys: KeyPath, value: Any) -> str:
    """Set the value at `keys`. An index equal to an array's length appends to the array."""
    statements = _Parser(text).statements
    parent_keys = keys[:-1]
    for statement in statements:
        if statement.value_span and _has_prefix(keys, statement.keys):
            return _rewrite_statement(text, statement, keys, value)
    # Siblings are under the parent table's header, or are dotted keys under an ancestor's header.
    siblings = [
        statement
        for statement in statements
        if _has_prefix(statement.keys, parent_keys) and _has_prefix(parent_keys, statement.table)
    ]
    if siblings:
        last = siblings[-1]
        return _insert_lines(text, last.end, _format_pair(keys[len(last.table) :], value))
    separator = [""] if text else []
    return _insert_lines(
        text,
        len(text),
        *separator,
        f"[{_format_key_path(parent_keys)}]",
        _format_pair(keys[-1:], value),
    )


def remove_value(text: str, keys: KeyPath) -> str:
    """Remove the existing table or key at `keys`, preserving comment lines."""
    statements = _Parser(text).statements
    removed = [statement for statement in statements if _has_prefix(statement.keys, keys)]
    if not removed:
        raise ValueError(f"{_format_key_path(keys)} is part of an inline table")
    retained_parts = []
    offset = 0
    for statement in removed:
        before = text[offset : statement.start]
        # Remove the blank line above a header too.
        retained_parts.append(
            before if statement.value_span else re.sub(r"(?m)^\r?\n\Z", "", before)
        )
        offset = statement.end
    result = "".join(retained_parts) + text[offset:]
    return result if text.endswith("\n") or offset < len(text) else re.sub(r"\r?\n\Z", "", result)
