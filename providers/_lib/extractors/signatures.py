"""Detect file formats from their leading bytes, since Content-Type is often wrong."""

from __future__ import annotations

import re

from ..models.provider_types import PDF_HEADER

_HEAD_BYTES = 4096
_LEADING_BYTES = b"\xef\xbb\xbf\xff\xfe \t\r\n"  # byte order marks and white space
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_FIRST_TAG = re.compile(rb"<!--.*?(?:-->|\Z)|<(?:\w+:)?(\w+)([^<>]*)", re.DOTALL)


def is_pdf(body: bytes, media_type: str) -> bool:
    """Return True if `body` is a PDF file, as opposed to text that quotes a PDF's header."""
    head = body[:_HEAD_BYTES].lstrip(_LEADING_BYTES)
    if media_type == "application/pdf" and not head.startswith(b"<"):
        return True
    is_plain_text = media_type.startswith("text/") and media_type != "text/html"
    if not is_plain_text and head.startswith(b"%PDF-"):
        return True
    header = re.search(PDF_HEADER.encode(), head)
    # Some servers write other output first. The file still ends as a PDF does.
    return bool(header and (not header.start() or re.search(rb"%%EOF[\s\0]*\Z", body[-64:])))


def is_zip(body: bytes) -> bool:
    return body.startswith(_ZIP_SIGNATURES)


def is_ole_file(body: bytes) -> bool:
    """Return True for the container of legacy Office files and of encrypted newer ones."""
    return body.startswith(_OLE_SIGNATURE)


def is_feed(body: bytes) -> bool:
    head = _get_head(body)
    tags = (match.groups() for match in _FIRST_TAG.finditer(head) if match[1])
    name, attributes = next(tags, (b"", b""))
    return head.startswith(b"<") and (
        name == b"rss"
        or (name == b"feed" and b"atom" in attributes.lower())
        or (name == b"RDF" and b"purl.org/rss/1.0" in head)
    )


def may_be_markup(body: bytes) -> bool:
    return _get_head(body).startswith(b"<")


def may_be_json(body: bytes) -> bool:
    return _get_head(body).startswith((b"{", b"["))


def _get_head(body: bytes) -> bytes:
    """Return the start of `body` without NUL bytes, so that UTF-16 markup reads as ASCII."""
    return body[:_HEAD_BYTES].replace(b"\0", b"").lstrip(_LEADING_BYTES)
