"""Parse PDF objects. Names become `str`, strings `bytes`, and the rest built-in types."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

MAX_NESTING = 50
MAX_TOKENS = 1_000_000  # in one object

Dictionary = dict[str, Any]

_TOKEN = re.compile(
    rb"(?:[\s\0]+|%[^\r\n]*){0,100}(?:(?P<ref>(\d{1,10})\s+\d{1,5}\s+R(?![A-Za-z]))"
    rb"|/(?P<name>[^\s\0()<>\[\]{}/%]*)|(?P<number>[-+.\d]+)|(?P<open><<|\[)|(?P<close>>>|\])"
    rb"|<(?P<hex>[^<>]*)>|(?P<string>\()|(?P<word>[A-Za-z]+|.|\Z))",
    re.DOTALL,
)
_STRING_DELIMITER = re.compile(rb"\\.|[()]", re.DOTALL)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|\r\n|.)", re.DOTALL)
_ESCAPE_SEQUENCES = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f"}
_KEYWORDS = {b"true": True, b"false": False}


class PdfSyntaxError(Exception):
    """One object or stream is malformed. The rest of the document may be readable."""


# Raised when a document contains a value of the wrong type or range.
PARSE_ERRORS = (PdfSyntaxError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


class Ref(NamedTuple):
    number: int


class Stream(NamedTuple):
    fields: Dictionary
    raw: memoryview
    object_id: tuple[int, int]  # object number and generation, used to derive the key


def parse(data: bytes, offset: int) -> tuple[Any, int]:
    """Return the object that starts at `offset`, and its end offset."""
    stack: list[list[Any]] = []
    for _ in range(MAX_TOKENS):
        token = _TOKEN.match(data, offset)
        assert token
        token_type, offset = token.lastgroup, token.end()
        if token_type == "open":
            if len(stack) >= MAX_NESTING:
                break
            stack.append([])
            continue
        if token_type == "string":
            value, offset = _parse_string(data, offset)
        elif token_type == "close" and stack:
            items = stack.pop()
            value = items if token[token_type] == b"]" else _build_dictionary(items)
        else:
            value = _parse_scalar(token)
        if not stack:
            return value, offset
        stack[-1].append(value)
    raise PdfSyntaxError


def _parse_scalar(token: re.Match[bytes]) -> Any:
    token_type = token.lastgroup
    if token_type == "name":
        return parse_name(token[token_type])
    if token_type == "ref":
        return Ref(int(token[2]))
    if token_type == "number":
        return (
            int(token[token_type])
            if token[token_type].isdigit()
            else parse_number(token[token_type])
        )
    if token_type == "hex":
        return decode_hex(token[token_type])
    if token["word"] in (b"", b"endobj"):
        raise PdfSyntaxError
    return _KEYWORDS.get(token["word"])


def _build_dictionary(items: list[Any]) -> Dictionary:
    pairs = zip(items[::2], items[1::2], strict=False)
    return {key: value for key, value in pairs if isinstance(key, str)}


def _parse_string(data: bytes, start: int) -> tuple[Any, int]:
    depth = 1
    for match in _STRING_DELIMITER.finditer(data, start):
        depth += (match[0] == b"(") - (match[0] == b")")
        if not depth:
            return unescape(data[start : match.start()]), match.end()
    raise PdfSyntaxError


def parse_name(raw: bytes) -> str:
    if b"#" in raw:
        raw = re.sub(rb"#([0-9a-fA-F]{2})", lambda match: decode_hex(match[1]), raw)
    return raw.decode("latin-1")


def parse_number(raw: bytes) -> float:
    try:
        return float(raw)
    except ValueError:
        return 0


def decode_hex(raw: bytes) -> bytes:
    try:
        return bytes.fromhex(raw.decode())
    except ValueError:
        digits = re.sub(rb"[^0-9a-fA-F]", b"", raw).decode()
        return bytes.fromhex(digits + "0" if len(digits) % 2 else digits)


def unescape(raw: bytes) -> bytes:
    return _ESCAPE.sub(_decode_escape, raw) if b"\\" in raw else raw


def _decode_escape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    if code[0] in b"01234567":
        return bytes([int(code, 8) & 255])
    return b"" if code[0] in b"\r\n" else _ESCAPE_SEQUENCES.get(code, code)
