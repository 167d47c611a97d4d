"""Decode text in fonts that draw symbols at the code points of Latin letters."""

from __future__ import annotations

from functools import cache

_REPLACEMENT = "\ufffd"
_PRIVATE_USE_OFFSET = 0xF000  # Word also stores a symbol's code at this offset
_CODES = range(0x20, 0x100)
# By font, sequences of characters by their first code. Of the pictographic fonts, only check
# marks, arrows and the like are mapped.
_CHARACTERS = {
    "symbol": {
        0xA0: "€",
        0xBD: "⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪",
        0xF1: "⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
    },
    "wingdings": {
        0x28: "☎✆✉",
        0x4A: "☺😐☹",
        0x6C: "●",
        0x6E: "■☐☐☐☐",
        0x78: "☒",
        0x81: "①②③④⑤⑥⑦⑧⑨⑩",
        0x9F: "•",
        0xA1: "○",
        0xA7: "▪☐",
        0xAB: "★",
        0xD8: "➢",
        0xDF: "←→↑↓",
        0xE7: "←→↑↓",
        0xEF: "⇦⇨⇧⇩⬄",
        0xFB: "✗✓☒☑",
    },
    "wingdings 2": {0x4F: "✗✓☒☑☒☒", 0xA3: "☐"},
    "wingdings 3": {},
    "webdings": {0x61: "✓", 0x72: "✗"},
    "zapfdingbats": {0x33: "✓✔✕✖✗✘"},
    "mt extra": {},
}


@cache
def _build_table(font: str) -> dict[int, str]:
    from ..pdf.glyphs import get_encoding

    table = {
        code: get_encoding("Symbol")[code] if font == "symbol" else _REPLACEMENT for code in _CODES
    }
    table[ord(" ")] = " "
    for first_code, characters in _CHARACTERS[font].items():
        table.update(enumerate(characters, first_code))
    return table | {code + _PRIVATE_USE_OFFSET: character for code, character in table.items()}


def decode_text(text: str, ascii_font: str | None, non_ascii_font: str | None) -> str:
    """Return `text` as it is displayed. Font names are in lower case."""
    if ascii_font not in _CHARACTERS and non_ascii_font not in _CHARACTERS:
        return text
    table: dict[int, str] = {}
    for code in map(ord, set(text)):
        fonts = [ascii_font] if code < 0x80 else [non_ascii_font]
        if code >= _PRIVATE_USE_OFFSET:
            fonts.append(ascii_font)
        if font := next((font for font in fonts if font in _CHARACTERS), None):
            table[code] = _build_table(font).get(code, chr(code))
    return text.translate(table)


def decode_symbol(code: int, font: str) -> str:
    """Return the character at `code` in `font`, or U+FFFD if it has no known Unicode mapping."""
    font = font.lower()
    if font in _CHARACTERS and code in _build_table(font):
        return _build_table(font)[code]
    return chr(code) if code <= 0xFFFF and chr(code).isprintable() else _REPLACEMENT
