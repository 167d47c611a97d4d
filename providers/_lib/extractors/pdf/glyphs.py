"""Map the glyphs of a simple font to text, by glyph name or standard encoding."""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress
from functools import cache, lru_cache
from html.entities import html5

UNKNOWN = "\ufffd"

# Glyph names that are not HTML entities, or whose entity is a different character.
_GLYPH_LIST = """
    exclam=! quotedbl=" numbersign=# percent=% ampersand=& quotesingle=' parenleft=(
    parenright=) asterisk=* hyphen=- slash=/ zero=0 one=1 two=2 three=3 four=4 five=5 six=6
    seven=7 eight=8 nine=9 semicolon=; less=< equal== greater=> question=? at=@ bracketleft=[
    backslash=\\ bracketright=] asciicircum=^ underscore=_ braceleft={ bar=| braceright=}
    asciitilde=~ quoteleft=‘ quoteright=’ quotedblleft=“ quotedblright=” quotesinglbase=‚
    quotedblbase=„ guillemotleft=« guillemotright=» guilsinglleft=‹ guilsinglright=› endash=–
    emdash=— ellipsis=… daggerdbl=‡ periodcentered=· section=§ paragraph=¶ copyright=©
    registered=® trademark=™ degree=° plusminus=± multiply=× sterling=£ currency=¤ Euro=€
    florin=ƒ exclamdown=¡ questiondown=¿ germandbls=ß dotlessi=ı ae=æ AE=Æ oe=œ OE=Œ lslash=ł
    Lslash=Ł dcroat=đ Dcroat=Đ Eth=Ð Thorn=Þ ff=ﬀ fi=ﬁ fl=ﬂ ffi=ﬃ ffl=ﬄ dieresis=¨ circumflex=ˆ
    macron=¯ cedilla=¸ ring=˚ fraction=⁄ perthousand=‰ onehalf=½ onequarter=¼ threequarters=¾
    onesuperior=¹ twosuperior=² threesuperior=³ ordfeminine=ª ordmasculine=º logicalnot=¬
    brokenbar=¦ lessequal=≤ greaterequal=≥ notequal=≠ approxequal=≈ equivalence=≡ infinity=∞
    element=∈ summation=∑ product=∏ integral=∫ radical=√ partialdiff=∂ gradient=∇ arrowleft=←
    arrowright=→ arrowup=↑ arrowdown=↓ arrowboth=↔ arrowdblright=⇒ arrowdblboth=⇔ universal=∀
    existential=∃ union=∪ intersection=∩ similar=∼ proportional=∝ asteriskmath=∗ dotmath=⋅
    angbracketleft=⟨ angbracketright=⟩ bardbl=‖ propersubset=⊂ reflexsubset=⊆ logicaland=∧
    logicalor=∨ circleplus=⊕ circlemultiply=⊗ openbullet=◦ visiblespace=␣ sfthyphen=- minute=′
    second=″
"""
_TEXT_BY_NAME = {
    "space": " ",
    "nbspace": " ",
    **{pair[:-2]: pair[-1] for pair in _GLYPH_LIST.split()},
}
_ACCENTS = {
    "dieresis": "DIAERESIS",
    "hungarumlaut": "DOUBLE ACUTE",
    "dotaccent": "DOT ABOVE",
    "ring": "RING ABOVE",
    "commaaccent": "COMMA BELOW",
}
_VARIANT_SUFFIX = re.compile(r"\..*|(?<=[a-z]{3})(?:[bB]igg?|display|text|oldstyle|1)$")
_STANDARD_UPPER = "¡¢£⁄¥ƒ§¤'“«‹›ﬁﬂ\0–†‡·\0¶•‚„”»…‰\0¿\0`´ˆ˜¯˘˙¨\0˚¸\0˝˛ˇ—"  # from 0xA1
_SYMBOL = (  # from 0x20, and from 0xA1
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾"
    "αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
    "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…",
)
_CODECS = {"WinAnsiEncoding": "cp1252", "MacRomanEncoding": "mac-roman"}


@lru_cache(maxsize=2048)
def decode_glyph_name(glyph: str) -> str:
    name = _VARIANT_SUFFIX.sub("", glyph[:100])
    if "_" in name:
        return "".join(decode_glyph_name(part) for part in name.split("_") if part)
    if len(name) == 1 or name in _TEXT_BY_NAME:
        return _TEXT_BY_NAME.get(name, name)
    if match := re.fullmatch("uni((?:[0-9A-F]{4})+)|u(1?[0-9A-F]{4})", name):
        codes = re.findall("....", match[1]) if match[1] else [match[2]]
        return "".join(chr(int(code, 16)) for code in codes)
    with suppress(KeyError, IndexError):
        case = "CAPITAL" if name[0].isupper() else "SMALL"
        accent = _ACCENTS.get(name[1:], name[1:])
        return unicodedata.lookup(f"LATIN {case} LETTER {name[0]} WITH {accent}".upper())
    return html5.get(f"{name};", UNKNOWN)


@cache
def get_encoding(name: str) -> tuple[str, ...]:
    """Return the text of each code. An unknown `name` selects Adobe's standard encoding."""
    if name in _CODECS:
        text = bytes(range(32, 256)).decode(_CODECS[name], "replace").replace("\x7f", "•")
    elif name == "Symbol":
        text = _SYMBOL[0].ljust(0xA1 - 32, "\0") + _SYMBOL[1]
    elif name == "Dingbats":
        text = " ".ljust(224, "•")
    else:
        lower = bytes(range(32, 127)).decode().replace("'", "’").replace("`", "‘")
        text = lower.ljust(0xA1 - 32, "\0") + _STANDARD_UPPER
    return tuple(("\0" * 32 + text).ljust(256, "\0").replace("\0", UNKNOWN))
