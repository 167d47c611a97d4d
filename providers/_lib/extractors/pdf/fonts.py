"""Decode strings of character codes into text and advance widths."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from . import cmaps, glyphs, metrics
from .document import PdfDocument
from .glyphs import UNKNOWN
from .parser import PARSE_ERRORS, Dictionary

_TYPE1_ENCODING_ENTRY = re.compile(rb"dup (\d{1,3}) ?/(\S+) put")
_MONOSPACE_NAME = re.compile(r"(?i)courier|mono(?!type)|consol|menlo|tt\d|typewriter|NimbusMon")

# Text, width relative to the font size, glyph count, and count of one-byte spaces.
DecodedRun = tuple[str, float, int, int]


class Font:
    """The base class, also used for a font that cannot be parsed."""

    is_monospace = is_vertical = False

    def decode(self, codes: bytes) -> DecodedRun:
        return UNKNOWN * len(codes), len(codes) / 2, len(codes), 0


def load_font(document: PdfDocument, fields: Dictionary) -> Font:
    with suppress(*PARSE_ERRORS):
        if fields:
            return (_CompositeFont if fields.get("Subtype") == "Type0" else _SimpleFont)(
                document, fields
            )
    return Font()


def _load_to_unicode(document: PdfDocument, fields: Dictionary) -> dict[int, str]:
    with suppress(*PARSE_ERRORS):
        return cmaps.parse_to_unicode(document.read_stream(fields.get("ToUnicode")))
    return {}


class _SimpleFont(Font):
    def __init__(self, document: PdfDocument, fields: Dictionary) -> None:
        self.document, self.fields = document, fields
        self.name = str(document.resolve(fields.get("BaseFont")))
        self.descriptor = document.resolve_dictionary(fields.get("FontDescriptor"))
        self.is_monospace = bool(_MONOSPACE_NAME.search(self.name))
        to_unicode = _load_to_unicode(document, fields)
        self.texts = [
            to_unicode.get(code) or text for code, text in enumerate(self.build_encoding())
        ]
        if self.is_monospace:  # in source code, these glyphs are ASCII quotes
            self.texts = [{"’": "'", "‘": "`"}.get(text, text) for text in self.texts]
        self.widths = self.parse_widths()

    def decode(self, codes: bytes) -> DecodedRun:
        text = codes.decode("latin-1").translate(self.texts)
        return text, sum(map(self.widths.__getitem__, codes)), len(codes), codes.count(32)

    def build_encoding(self) -> list[str]:
        encoding = self.document.resolve(self.fields.get("Encoding"))
        encoding_fields = self.document.resolve_dictionary(encoding)
        base = (
            encoding
            if isinstance(encoding, str)
            else self.document.resolve(encoding_fields.get("BaseEncoding"))
        )
        texts = list(glyphs.get_encoding(base) if base else self.get_builtin_encoding())
        code = 0
        for item in self.document.resolve_array(encoding_fields.get("Differences")):
            if not isinstance(item, str):
                code = int(item)
                continue
            if 0 <= code < len(texts):
                # A bitmap font from TeX names each glyph after its code.
                texts[code] = texts[code] if item == f"a{code}" else glyphs.decode_glyph_name(item)
            code += 1
        return texts

    def get_builtin_encoding(self) -> Sequence[str]:
        with suppress(*PARSE_ERRORS):
            if "ToUnicode" not in self.fields and "FontFile" in self.descriptor:
                program = self.document.read_stream(self.descriptor["FontFile"])[:20_000]
                if names := {
                    int(code): name.decode()
                    for code, name in _TYPE1_ENCODING_ENTRY.findall(program)
                }:
                    return [glyphs.decode_glyph_name(names.get(code, "")) for code in range(256)]
        if re.search("(?i)dingbats|wingdings", self.name):
            return glyphs.get_encoding("Dingbats")
        if self.name.rpartition("+")[2].startswith("Symbol"):
            return glyphs.get_encoding("Symbol")
        is_truetype = self.fields.get("Subtype") == "TrueType"
        return glyphs.get_encoding("WinAnsiEncoding" if is_truetype else "")

    def parse_widths(self) -> list[float]:
        widths = self.document.resolve_array(self.fields.get("Widths"))[:256]
        if not widths:
            return (
                [0.6] * 256
                if self.is_monospace
                else metrics.get_standard_widths(self.name, self.texts)
            )
        scale = abs([*self.document.resolve_array(self.fields.get("FontMatrix")), 0.001][0])
        first = min(256, int(self.document.resolve(self.fields.get("FirstChar")) or 0))
        return [0.0] * first + [float(width or 0) * scale for width in widths] + [0.0] * 256


class _CompositeFont(Font):
    def __init__(self, document: PdfDocument, fields: Dictionary) -> None:
        self.document = document
        self.descendant = document.resolve_dictionary(
            document.resolve_array(fields["DescendantFonts"])[0]
        )
        encoding = document.resolve(fields.get("Encoding"))
        cmap = b"" if isinstance(encoding, str) else document.read_stream(encoding)
        name = encoding if isinstance(encoding, str) else ""
        self.codec = cmaps.get_codec(name)
        self.is_vertical = name.endswith("-V")
        self.has_known_encoding = bool(cmap or self.codec or name.startswith("Identity"))
        self.has_one_byte_codes = cmaps.has_one_byte_codes(cmap)
        self.cids = cmaps.parse_cid_map(cmap)
        self.is_monospace = bool(
            _MONOSPACE_NAME.search(str(document.resolve(fields.get("BaseFont"))))
        )
        self.texts = _load_to_unicode(document, fields)
        self.default_width = float(document.resolve(self.descendant.get("DW", 1000))) / 1000
        self.widths = {} if self.is_vertical else self.parse_widths()
        # Many producers show each glyph with a separate operator.
        self.glyph_cache: dict[bytes, DecodedRun] = {}

    def decode(self, codes: bytes) -> DecodedRun:
        if len(codes) > 2:
            return self.decode_uncached(codes)
        return self.glyph_cache.get(codes) or self.glyph_cache.setdefault(
            codes, self.decode_uncached(codes)
        )

    def decode_uncached(self, codes: bytes) -> DecodedRun:
        if self.codec:
            text = codes.decode(self.codec, "replace")
            return text, len(text) - len(text.encode("ascii", "ignore")) / 2, len(text), 0
        count = len(codes) // 2
        numbers = codes if self.has_one_byte_codes else struct.unpack_from(f">{count}H", codes)
        cids = [self.cids.get(code, code) for code in numbers] if self.cids else numbers
        pairs = zip(numbers, cids, strict=True)
        text = "".join([self.texts.get(code) or self.decode_cid(cid) for code, cid in pairs])
        return text, sum([self.widths.get(cid, self.default_width) for cid in cids]), len(cids), 0

    def decode_cid(self, cid: int) -> str:
        return self.text_by_cid.get(cid, UNKNOWN) if self.has_known_encoding else UNKNOWN

    @cached_property
    def text_by_cid(self) -> dict[int, str]:
        document = self.document
        with suppress(*PARSE_ERRORS):
            ordering = document.resolve(
                document.resolve_dictionary(self.descendant.get("CIDSystemInfo")).get("Ordering")
            )
            if ordering in (b"GB1", b"Japan1", b"Korea1"):
                return cmaps.build_collection(ordering.decode())
            descriptor = document.resolve_dictionary(self.descendant.get("FontDescriptor"))
            text_by_glyph = cmaps.parse_truetype_cmap(
                document.read_stream(descriptor.get("FontFile2"))
            )
            if document.resolve(self.descendant.get("CIDToGIDMap")) in (None, "Identity"):
                return text_by_glyph
            table = document.read_stream(self.descendant["CIDToGIDMap"])[: 2 * 65_536]
            numbers = struct.unpack_from(f">{len(table) // 2}H", table)
            return {
                cid: text_by_glyph[glyph]
                for cid, glyph in enumerate(numbers)
                if glyph in text_by_glyph
            }
        return {}

    def parse_widths(self) -> dict[int, float]:
        """Parse the /W array, whose entries are `first [widths]` or `first last width`."""
        widths: dict[int, float] = {}
        items = iter(self.document.resolve_array(self.descendant.get("W")))
        remaining = cmaps.MAX_CODES
        for first in items:
            operand: Any = next(items, [])
            if type(operand) is list:
                range_widths = self.document.resolve_array(operand[:remaining])
            else:
                range_widths = [next(items, 0)] * min(remaining, int(operand - first) + 1)
            widths.update(enumerate((width / 1000 for width in range_widths), int(first)))
            remaining -= len(range_widths)
        return widths
