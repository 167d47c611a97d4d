"""A response is decoded once, with its declared charset."""

import pytest

from providers._lib.extractors import dispatch
from providers._lib.models.errors import PageFailed
from providers._lib.models.provider_types import Response
from tests.support.html_builders import URL

FRENCH = "À marée basse, le bateau s’échoue près de l’île."
CHINESE = "潮水把细沙带到岬角的背后。"
RUSSIAN = "Прилив несёт песок вдоль берега."


def extract_markdown(body, charset="", media_type="text/html"):
    content_type = f"{media_type}; charset={charset}" if charset else media_type
    return dispatch.extract_page(Response(200, {"content-type": content_type}, body, URL)).markdown


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("UTF8", "utf-8", CHINESE),
        ("latin1", "cp1252", FRENCH),
        ("ISO-8859-1", "cp1252", FRENCH),
        ("us-ascii", "cp1252", FRENCH),
        ("gb2312", "gbk", "朱镕基说：" + CHINESE),
        ("gbk", "gb18030", "𠮷" + CHINESE),
        ("big5", "big5", "潮水把細沙帶到岬角的背後。"),
        ("Shift_JIS", "cp932", "①潮が砂を運びます。"),
        ("ks_c_5601-1987", "cp949", "똠방각하가 모래를 나릅니다."),
        ("windows-1251", "cp1251", RUSSIAN),
        ("koi8-r", "koi8-r", RUSSIAN),
        ("windows-874", "cp874", "น้ำพัดทรายไปตามชายฝั่ง"),
    ],
)
def test_label_selects_whatwg_encoding(label, codec, text):
    assert extract_markdown(f"<p>{text}</p>".encode(codec), label) == text
    assert extract_markdown(f"<meta charset={label}><p>{text}</p>".encode(codec)) == text
    assert extract_markdown(text.encode(codec), label, "text/plain") == text


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be"])
def test_bom_overrides_header(codec):
    assert (
        extract_markdown(f"\ufeff<meta charset=gbk><p>{FRENCH}</p>".encode(codec), "koi8-r")
        == FRENCH
    )


@pytest.mark.parametrize(
    ("header", "head", "codec"),
    [
        ("cp1251", "<meta charset=utf-8>", "cp1251"),
        ('"cp1251"', "", "cp1251"),
        ("nonsense", "<meta charset=cp1251>", "cp1251"),
        ("", "<meta http-equiv=Content-Type content='text/html; charset=cp1251'>", "cp1251"),
        ("", "<?xml version='1.0' encoding='cp1251'?>", "cp1251"),
        ("", f"<style>{' ' * 5_000}</style><meta charset=cp1251>", "cp1251"),
        ("", "<!-- <meta charset=gbk> --><meta charset=cp1251>", "cp1251"),
        ("", "<meta charset=utf-16>", "utf-8"),
        ("base64", "", "utf-8"),
        ("", "", "utf-8"),
    ],
    ids=lambda value: value[:40],
)
def test_charset_declaration_precedence(header, head, codec):
    assert extract_markdown(f"{head}<p>{RUSSIAN}</p>".encode(codec), header) == RUSSIAN


@pytest.mark.parametrize(
    ("text", "codec", "label", "expected_charset"),
    [
        (CHINESE, "gbk", "utf-8", "utf-8"),
        (RUSSIAN, "cp1251", "", "utf-8"),
        (FRENCH, "cp1252", "utf-8", "utf-8"),
        (FRENCH, "utf-8", "windows-1252", "1252"),
        (RUSSIAN, "utf-8", "koi8-r", "koi8-r"),
        (CHINESE, "utf-8", "gb18030", "gb18030"),
    ],
)
@pytest.mark.parametrize("media_type", ["text/html", "text/plain"])
def test_wrong_charset_is_named_in_error(media_type, text, codec, label, expected_charset):
    with pytest.raises(PageFailed, match=expected_charset):
        extract_markdown(f"<p>{text * 5}</p>".encode(codec), label, media_type)


def test_single_invalid_byte_is_tolerated():
    assert extract_markdown(b"<p>\xff " + FRENCH.encode() + b"</p>", "utf-8").endswith(FRENCH)


def extract_notes(body, content_type):
    return dispatch.extract_page(Response(200, {"content-type": content_type}, body, URL)).notes


@pytest.mark.parametrize(
    ("label", "body", "expected"),
    [
        ("EUC-JP", b"\xad\xa1\xc4\xac", "①潮"),
        ("eucjp", b"\xad\xa1\x8f\xb0\xa1", "①丂"),
        ("ISO-2022-JP", b"\x1b(I1\x1b(B" + b" tide" * 40, "ｱ" + " tide" * 40),
        ("latin-1", b"\x80 5", "€ 5"),
        ("cp936", "𠮷".encode("gb18030"), "𠮷"),
        ("euckr", "똠".encode("cp949"), "똠"),
    ],
)
def test_label_selects_web_superset(label, body, expected):
    assert extract_markdown(body, label, "text/plain") == expected


@pytest.mark.parametrize("padding", [0, 30_000])
def test_replaced_bytes_are_reported(padding):
    notes = extract_notes(b" " * padding + b"Take 50 \xb5g a day.", "text/plain")
    assert notes == ("Bytes that are not valid utf-8 were replaced with \ufffd.",)


def test_disagreeing_declarations_are_reported():
    body = "<meta charset=windows-1251><p>Прилив</p>".encode("cp1251")
    (note,) = extract_notes(body, "text/html; charset=ISO-8859-1")
    assert "Decoded as iso-8859-1" in note
    assert "declares windows-1251" in note


def test_mislabelled_utf8_is_reported():
    (note,) = extract_notes("The café is open.".encode(), "text/plain; charset=latin1")
    assert "valid utf-8" in note


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("A literal \ufffd.".encode(), "text/plain"),
        ("<meta charset=gbk><p>潮水</p>".encode("gbk"), "text/html; charset=gb2312"),
        (b"<meta charset=utf-8><p>Only ASCII</p>", "text/html; charset=latin1"),
        ("\ufeff<meta charset=utf-8><p>café</p>".encode(), "text/html; charset=utf-8"),
        ("\ufeffcafé".encode("utf-16-le"), "text/plain; charset=utf-16le"),
    ],
)
def test_correct_decoding_has_no_note(body, content_type):
    assert extract_notes(body, content_type) == ()
