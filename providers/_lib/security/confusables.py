"""Fold confusable and invisible characters, which could otherwise evade text matching."""

import re
import unicodedata
from functools import cache

_TAG_OFFSET = 0xE0000  # Unicode tag characters are an invisible copy of ASCII
_BLANK_LETTERS = "\u115f\u1160\u2800"
_INVISIBLE_CATEGORIES = ("Cc", "Cf", "Cs", "Mn", "Me")
_MAX_CACHED_CHARS = 8192
# Only its case distinguishes the jailbreak persona in "you are DAN" from the first name.
_PERSONA_ACRONYM = r"(?a)(?<=[Rr][Ee] )DAN\b"

# Cyrillic, Greek, small-capital and punctuation homoglyphs of ASCII that NFKD does not normalize.
_HOMOGLYPHS = {
    "a": "аАαΑɑᴀ", "b": "ВΒьʙ", "c": "сСϲᴄ", "d": "ԁᴅ", "e": "еЕΕεᴇ", "f": "ꜰ",
    "g": "ɡɢ", "h": "һНΗʜ", "i": "іІιΙıɪ", "j": "јЈᴊ", "k": "кКκΚᴋ", "l": "ӏʟ",
    "m": "МΜмᴍ", "n": "Νηոпɴ", "o": "оОοΟօᴏ", "p": "рРρΡᴘ", "q": "ԛ", "r": "гʀ",
    "s": "ѕЅꜱ", "t": "тТτΤᴛ", "u": "υսᴜ", "v": "νѵᴠ", "w": "ԝᴡ", "x": "хХχΧ",
    "y": "уУΥγʏ", "z": "Ζᴢ", "-": "‐‒–—―−", "'": "‘’ʼ", '"': "“”", "/": "⁄∕⧸╱",
    "<": "‹〈⟨˂ᐸ❮", ">": "›〉⟩˃ᐳ❯",
}  # fmt: skip
_ASCII_BY_HOMOGLYPH = {glyph: char for char, glyphs in _HOMOGLYPHS.items() for glyph in glyphs}


def _fold_decomposed_char(char: str) -> str:
    if char.isspace():
        return "\n" if char in "\n\u2028\u2029" else " "
    if char in _BLANK_LETTERS or unicodedata.category(char) in _INVISIBLE_CATEGORIES:
        return ""
    return _ASCII_BY_HOMOGLYPH.get(char) or char.lower()


class _FoldingTable(dict[int, str]):
    """A table for str.translate that computes each character's folded form on first use."""

    def __missing__(self, code_point: int) -> str:
        char = chr(code_point - _TAG_OFFSET if 0 <= code_point - _TAG_OFFSET < 0x7F else code_point)
        parts = unicodedata.normalize("NFKD", char)
        folded = _ASCII_BY_HOMOGLYPH.get(char) or "".join(map(_fold_decomposed_char, parts))
        if len(self) < _MAX_CACHED_CHARS:
            self[code_point] = folded
        return folded


_FOLDING_TABLE = _FoldingTable()


@cache
def _compile_foldable_run() -> re.Pattern[str]:
    foldable = "[^\n -~\u4e00-\u9fff，。、]"
    return re.compile(f"{foldable}(?: ?{foldable}){{0,200}}")


def fold_confusables(text: str) -> str:
    """Lowercase `text`, map homoglyphs and tag characters to ASCII, and drop invisible ones.

    Use the result for matching only: folding corrupts other alphabets. Each character is converted
    independently, except that `_PERSONA_ACRONYM` stays in upper case.
    """
    parts = re.split(_PERSONA_ACRONYM, text) if "DAN" in text else [text]
    return "DAN".join(map(_fold_characters, parts))


def _fold_characters(text: str) -> str:
    if text.isascii():
        return text.lower() if text.isprintable() else text.translate(_FOLDING_TABLE)
    return _compile_foldable_run().sub(lambda run: run[0].translate(_FOLDING_TABLE), text).lower()


def get_folded_length(char: str) -> int:
    return len(_FOLDING_TABLE[ord(char)])
