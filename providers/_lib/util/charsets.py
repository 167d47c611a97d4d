"""Find the charset that a body declares. The charset is never guessed from the content."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_MAX_MARKUP_SCAN_BYTES = 100_000  # scripts and styles can precede <meta> in the head
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_HEADER_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w:.-]{2,30})""", re.IGNORECASE | re.ASCII)
_MARKUP_CHARSET = re.compile(
    rb"""<(?:!--.*?(?:-->|\Z)|script\b.*?(?:</script|\Z)"""
    rb"""|(?:meta\b(?![^<>]{0,300}?\sname\s*=)[^<>]{0,300}?charset|\?xml[^<>]{0,40}?encoding)"""
    rb"""\s*=\s*["']?([\w:.-]{2,30}))""",
    re.IGNORECASE | re.DOTALL,
)
# WHATWG labels that Python lacks, or that denote a superset of Python's codec.
_LABELS_BY_CODEC = {
    "gb18030": "gb2312 gbk x-gbk csgb2312 gb_2312 gb_2312-80 chinese iso-ir-58 csiso58gb231280",
    "big5hkscs": "big5 big5-hkscs cn-big5 csbig5 x-x-big5",
    "cp932": "shift_jis shift-jis sjis x-sjis windows-31j ms_kanji csshiftjis",
    "euc_jis_2004": "euc_jp x-euc-jp cseucpkdfmtjapanese",  # includes the NEC row, with ①
    "iso2022_jp_ext": "iso2022_jp",  # includes half-width katakana
    "cp949": "euc_kr windows-949 ks_c_5601-1987 ks_c_5601-1989 ksc5601 ksc_5601 korean cseuckr",
    "cp1252": "iso-8859-1 iso8859-1 iso88591 iso_8859-1 latin1 l1 ascii us-ascii x-user-defined",
    "cp1254": "iso-8859-9 iso8859-9 latin5",
    "cp874": "windows-874 dos-874 tis-620 iso-8859-11",
    "iso8859-8": "iso-8859-8-i iso-8859-8-e logical visual",
    "iso8859-6": "iso-8859-6-i iso-8859-6-e",
    "koi8-r": "koi koi8",
    "koi8-u": "koi8-ru",
    "mac-roman": "mac x-mac-roman csmacintosh",
    "mac-cyrillic": "x-mac-cyrillic x-mac-ukrainian",
}
_CODEC_BY_LABEL = {
    label: codec for codec, labels in _LABELS_BY_CODEC.items() for label in labels.split()
}
_WEB_CODEC_PREFIXES = ("utf-8", "utf-16", "iso", "cp", "euc", "gb", "big5", "koi8", "mac-")


class Declaration(NamedTuple):
    """A charset declaration and its origin."""

    origin: str
    label: str  # as declared
    codec: str


DEFAULT_DECLARATION = Declaration("default", "utf-8", "utf-8")


def find_declarations(body: bytes, content_type: str) -> Iterator[Declaration]:
    """Yield the declarations in a browser's order of precedence: BOM, header, markup."""
    for bom, codec in _BYTE_ORDER_MARKS:
        if body.startswith(bom):
            yield Declaration("byte order mark", codec.removesuffix("-sig"), codec)
    header_match = _HEADER_CHARSET.search(content_type)
    if header_match and (codec := _resolve_codec(header_match[1])):
        yield Declaration("Content-Type header", header_match[1].lower(), codec)
    if "ml" in content_type.lower() or not content_type:
        for match in _MARKUP_CHARSET.finditer(body, 0, _MAX_MARKUP_SCAN_BYTES):
            if match[1] and (codec := _resolve_codec(label := match[1].decode().lower())):
                # Markup that is readable as ASCII cannot be UTF-16, even if it declares that.
                yield Declaration("markup", label, "utf-8" if "utf-16" in codec else codec)
                return


def get_declared_codec(body: bytes, content_type: str) -> str:
    """Return the codec of the declaration that takes precedence, or UTF-8 without one."""
    return next(find_declarations(body, content_type), DEFAULT_DECLARATION).codec


def describe_decoding(body: bytes, content_type: str, text: str) -> list[str]:
    """Return a note for each reason why `text`, extracted from `body`, may be wrongly decoded."""
    if text.isascii():
        return []
    effective, *overridden = list(find_declarations(body, content_type)) or [DEFAULT_DECLARATION]
    notes = [
        f"Decoded as {effective.label}, which the {effective.origin} declares, "
        f"although the {other.origin} declares {other.label}."
        for other in overridden
        if not other.codec.startswith(effective.codec.removesuffix("-sig"))
    ]
    if "\ufffd" in text and not is_decodable(body, effective.codec):
        notes.append(f"Bytes that are not valid {effective.label} were replaced with \ufffd.")
    elif not notes and is_mislabelled_utf8(body, effective.codec):
        notes.append(
            f"Decoded as {effective.label}, as declared, although the bytes are valid utf-8."
        )
    return notes


def is_decodable(body: bytes, codec: str) -> bool:
    with suppress(UnicodeDecodeError):
        body.decode(codec)
        return True
    return False


def is_mislabelled_utf8(body: bytes, codec: str) -> bool:
    """Return True if `body` is valid UTF-8, which non-ASCII text in `codec` almost never is."""
    return not codec.startswith("utf") and not body.isascii() and is_decodable(body, "utf-8")


def _resolve_codec(label: str) -> str:
    """Return the Python codec for `label`, or "" if it is not a web encoding."""
    label = re.sub("^x-(?=cp)", "", label.lower())
    with suppress(LookupError):
        name = _CODEC_BY_LABEL.get(label) or codecs.lookup(label).name
        name = _CODEC_BY_LABEL.get(name, name)
        return name if name.startswith(_WEB_CODEC_PREFIXES) else ""
    return ""
