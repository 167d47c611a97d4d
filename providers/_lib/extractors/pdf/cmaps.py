"""Map the codes of a composite font to text, by CMap, character collection or font program."""

from __future__ import annotations

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ...util.deadline import get_current_deadline
from .parser import PdfSyntaxError, decode_hex

MAX_CODES = 200_000  # per CMap
_SECTION = re.compile(rb"begin(bf|cid)(char|range)(.*?)(?:end\1\2|\Z)", re.DOTALL)
_ITEM = re.compile(rb"<[^<>]*>|\[[^\[\]]*\]|\d{1,9}")
# The codec of each predefined CMap, keyed by a pattern that matches its name.
_CODECS = (
    ("UTF8", "utf-8"),
    ("UTF32", "utf-32-be"),
    ("Uni", "utf-16-be"),
    ("GB", "gb18030"),
    ("B5", "big5hkscs"),
    ("RKSJ", "cp932"),
    ("KSC", "cp949"),
    ("EUC-[HV]$(?<!CNS-EUC-.)", "euc_jp"),
)
# Adobe's collections follow the national standards. Each range is "first CID:first code:length",
# and continues across the codec's 94-character rows.
_COLLECTIONS = {
    "GB1": (
        "gbk",
        "1:20:95 96:A1A1:94 190:A2B1:50 262:A3A1:94 814:21:94 940:B0A1:3755 4695:D8A1:3008",
    ),
    "Japan1": (
        "euc_jp",
        "1:20:60 62:5D:31 231:20:95 633:A1A1:108 780:A3B0:10 790:A3C1:26 816:A3E1:26 842:A4A1:83 "
        "925:A5A1:86 1125:B0A1:2965 4090:D0A1:3388",
    ),
    "Korea1": ("euc_kr", "1:20:95 101:A1A1:94 1086:B0A1:2350 8094:20:95"),
}


def get_codec(name: str) -> str:
    return next((codec for pattern, codec in _CODECS if re.search(pattern, name)), "")


def parse_to_unicode(cmap: bytes) -> dict[int, str]:
    """Parse a ToUnicode CMap into text by code."""
    return {
        code: _decode_target(target, range_index)
        for code, target, range_index in _parse_entries(cmap)
        if target.startswith(b"<")
    }


def parse_cid_map(cmap: bytes) -> dict[int, int]:
    return {
        code: int(target) + range_index
        for code, target, range_index in _parse_entries(cmap)
        if target.isdigit()
    }


def _decode_target(target: bytes, range_index: int) -> str:
    text = decode_hex(target[1:-1][:200]).rjust(2, b"\0").decode("utf-16-be", "replace")
    return text[:-1] + chr(min(ord(text[-1]) + range_index, 0x10FFFF)) if range_index else text


def _parse_entries(cmap: bytes) -> Iterator[tuple[int, bytes, int]]:
    """Yield each code, the target of its range, and its index in that range."""
    remaining = MAX_CODES
    for section in _SECTION.finditer(cmap):
        get_current_deadline().check()
        items = _ITEM.findall(section[3])
        width = 2 if section[2] == b"char" else 3
        for offset in range(0, len(items) - width + 1, width):
            first, last = (_parse_code(items[index]) for index in (offset, offset + width - 2))
            codes = range(first, min(last + 1, first + remaining))
            target = items[offset + width - 1]
            remaining -= len(codes)
            if target.startswith(b"["):
                pairs = zip(codes, _ITEM.findall(target[1:-1]), strict=False)
                yield from ((code, item, 0) for code, item in pairs)
            else:
                yield from ((code, target, code - first) for code in codes)


def _parse_code(raw: bytes) -> int:
    return int.from_bytes(decode_hex(raw[1:-1])[-4:], "big")


def has_one_byte_codes(cmap: bytes) -> bool:
    ranges = cmap.partition(b"begincodespacerange")[2].partition(b"endcodespacerange")[0]
    return {len(item) for item in _ITEM.findall(ranges)} == {len(b"<00>")}


@cache
def build_collection(ordering: str) -> dict[int, str]:
    """Return the common characters of the Adobe collection `ordering`, by CID."""
    codec, ranges = _COLLECTIONS.get(ordering, ("", ""))
    characters = {}
    for code_range in ranges.split():
        first, code, length = map(int, code_range.split(":"), (10, 16, 10))
        for range_index in range(length):
            rows, column = divmod((code & 255) - 0xA1 + range_index, 94)
            raw = [(code >> 8) + rows, 0xA1 + column] if code > 255 else [code + range_index]
            characters[first + range_index] = bytes(raw).decode(codec, "replace")[0]
    return characters


def parse_truetype_cmap(font: bytes) -> dict[int, str]:
    """Return the text of each glyph from the Unicode `cmap` table of `font`, if present."""
    with suppress(struct.error, PdfSyntaxError, ValueError):
        table = struct.unpack_from(">I", font, font.index(b"cmap", 12, 1000) + 8)[0]
        for index in range(min(20, struct.unpack_from(">H", font, table + 2)[0])):
            platform, encoding_id, offset = struct.unpack_from(">HHI", font, table + 4 + 8 * index)
            is_unicode = platform == 0 or (platform, encoding_id) == (3, 1)
            if is_unicode and font[table + offset : table + offset + 2] == b"\0\4":
                return _parse_format4(font, table + offset)
    return {}


def _parse_format4(font: bytes, offset: int) -> dict[int, str]:
    """Parse a format 4 subtable. An ideograph overrides a radical that shares its glyph."""
    count = struct.unpack_from(">H", font, offset + 6)[0] // 2
    columns = (offset + 14, *(offset + 16 + 2 * count * column for column in (1, 2, 3)))
    ends, starts, deltas, range_offsets = (
        struct.unpack_from(f">{count}H", font, column) for column in columns
    )
    characters: dict[int, str] = {}
    for code in (*range(0x3000, 0xF900), *range(0x20, 0x3000), *range(0xF900, 0xFFFF)):
        index = bisect_right(starts, code) - 1
        if index >= 0 and code <= ends[index]:
            glyph = code
            if range_offsets[index]:
                glyph_offset = (
                    columns[3] + 2 * (index + code - starts[index]) + range_offsets[index]
                )
                glyph = struct.unpack_from(">H", font, glyph_offset)[0]
            if glyph:
                characters.setdefault(glyph + deltas[index] & 0xFFFF, chr(code))
    return {glyph: text for glyph, text in characters.items() if glyph}
