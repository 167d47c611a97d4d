"""Select an extractor by media type and file signature, and run it on a response."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from functools import partial

from ..models.errors import PageFailed
from ..models.provider_types import Page, Response
from ..util.charsets import describe_decoding, is_mislabelled_utf8
from ..util.deadline import get_current_deadline
from ..util.text import normalize_separators
from . import signatures

MAX_TEXT_BYTES = 5_000_000  # a decoded string can take four times as many bytes
_LARGE_BODY_BYTES = 1_000_000
_SAMPLE_CHARS = 20_000
# Decoding fails only if both thresholds are reached, so a few invalid bytes are tolerated.
_GARBLED_RATIO_THRESHOLD = 0.005
_GARBLED_COUNT_THRESHOLD = 3
_BINARY_TYPES = (
    r"(image(?!/svg)|audio|video|font)/|application/(pdf|zip|gzip|msword|vnd\.(ms-|openxml))"
)
# An escaped surrogate pair or printable non-ASCII character; or else any other escape.
_ESCAPES = re.compile(
    r"(\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})"
    r"|\\u(?i:(?!00[0-9]|d[89a-f])[0-9a-f]{4}))|\\."
)
_UNESCAPED_NOTE = "JSON \\u escapes are shown as their characters."
_PATHS_NOTE = "The JSON is shown as lines with paths; full=true returns it as JSON."
# Concurrent extractors only contend for the GIL and hold more trees in memory. Large bodies, PDFs
# and DOCX files use a separate lock, so that they never delay a small page.
_small_body_lock = threading.Lock()
_large_body_lock = threading.Lock()


def extract_page(response: Response, first_page: int = 1) -> Page:
    """Extract `response`, from `first_page` on if it is a PDF. Raise PageFailed on failure."""
    extractor = _select_extractor(response)
    lock = (
        _large_body_lock
        if extractor in (_extract_pdf, _extract_docx) or len(response.body) > _LARGE_BODY_BYTES
        else _small_body_lock
    )
    if extractor is _extract_pdf:
        extractor = partial(_extract_pdf, first_page=first_page)
    page = _extract_with_lock(partial(extractor, response), lock)
    if page.load_full_page:
        page = page._replace(load_full_page=partial(_extract_with_lock, page.load_full_page, lock))
    if response.is_truncated:
        return page._replace(lacks="the site's response was truncated", is_partial=True)
    return page


def _extract_with_lock(extract: Callable[[], Page], lock: threading.Lock) -> Page:
    """Restart the current deadline, then call `extract` while holding `lock`."""
    deadline = get_current_deadline()
    deadline.restart()
    with deadline.acquire_lock(lock):
        return extract()


def _select_extractor(response: Response) -> Callable[[Response], Page]:
    media_type = response.media_type
    if signatures.is_pdf(response.body, media_type):
        return _extract_pdf
    if signatures.is_zip(response.body):
        return _extract_docx
    if signatures.is_ole_file(response.body):
        raise PageFailed("the file is a legacy binary or password-protected Office document")
    is_feed = signatures.is_feed(response.body)
    may_be_json = signatures.may_be_json(response.body)
    is_mislabelled = media_type == "application/zip" and (is_feed or may_be_json)
    if re.match(_BINARY_TYPES, media_type) and not is_mislabelled:
        raise PageFailed("the response has a binary Content-Type, not text")
    if len(response.body) > MAX_TEXT_BYTES:
        limit_mb = MAX_TEXT_BYTES // 1_000_000
        raise PageFailed(f"the text is larger than {limit_mb} MB ({len(response.body):,} bytes)")
    if is_feed:
        return _extract_feed
    is_untyped = media_type in ("", "application/octet-stream")
    if "html" in media_type or (is_untyped and signatures.may_be_markup(response.body)):
        return _extract_html
    extract_text = _extract_json if "json" in media_type else _extract_plain_text
    return partial(_extract_json_paths, extract_text) if may_be_json else extract_text


def _decode_text(response: Response) -> str:
    text = response.text()
    sample = text[:4096]
    if len(re.findall("[\0-\x08\x0e-\x1a]", sample)) * 50 > len(sample):
        raise PageFailed("the response body is binary data, not text")
    return text


def _validate_decoding(page: Page, response: Response) -> Page:
    """Return `page` with charset notes. Raise PageFailed if the declared charset is wrong."""
    sample = page.markdown[:_SAMPLE_CHARS]
    garbled_count = sample.count("\ufffd")
    if not sample.isascii() and is_mislabelled_utf8(response.body, response.codec):
        garbled_count = len(sample) - len(sample.encode("ascii", "ignore"))
    if garbled_count >= max(_GARBLED_COUNT_THRESHOLD, len(sample) * _GARBLED_RATIO_THRESHOLD):
        raise PageFailed(f"the text is not valid {response.codec}, its declared or default charset")
    return _add_charset_notes(page, response)


def _add_charset_notes(page: Page, response: Response) -> Page:
    """Return `page`, and its full version, with notes on any doubt about the decoding."""
    content_type = response.headers.get("content-type", "")
    notes = describe_decoding(response.body, content_type, page.title + page.markdown)
    if load_full_page := page.load_full_page:
        page = page._replace(load_full_page=lambda: _add_charset_notes(load_full_page(), response))
    return page._replace(notes=tuple(dict.fromkeys((*page.notes, *notes))))


def _extract_pdf(response: Response, first_page: int = 1) -> Page:
    from .pdf.extractor import extract_pdf

    return extract_pdf(response.body, response.url, first_page)


def _extract_html(response: Response) -> Page:
    from .html.extractor import read_html

    # `load_full_page` retains the bytes, which are smaller than the decoded text.
    page = read_html(
        _decode_text(response), response.url, response.headers.get("refresh", ""), response.text
    )
    return _validate_decoding(page._replace(retained_bytes=len(response.body)), response)


def _extract_plain_text(response: Response) -> Page:
    text = normalize_separators(_decode_text(response))
    heading = re.match(r"\s*# (.{1,200})", text)
    return _validate_decoding(
        Page(heading[1].strip() if heading else "", text, response.url), response
    )


def _extract_json(response: Response) -> Page:
    def decode_escape(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        return bytes.fromhex(match[1].replace("\\u", "")).decode("utf-16-be")

    source = _decode_text(response)
    text = _ESCAPES.sub(decode_escape, source)
    notes = () if text == source else (_UNESCAPED_NOTE,)
    return _validate_decoding(Page("", text, response.url, notes=notes), response)


def _extract_json_paths(extract_text: Callable[[Response], Page], response: Response) -> Page:
    from .json_paths import format_json_paths

    if not (lines := format_json_paths(_decode_text(response))):
        return extract_text(response)
    page = Page(
        "",
        lines,
        response.url,
        load_full_page=partial(extract_text, response),
        notes=(_PATHS_NOTE,),
    )
    return _validate_decoding(page._replace(retained_bytes=len(response.body)), response)


def _extract_feed(response: Response) -> Page:
    from .feed import extract_feed

    # A feed is XML regardless of its media type, so its XML encoding declaration applies.
    parameters = response.headers.get("content-type", "").partition(";")[2]
    response = response._replace(headers={"content-type": f"text/xml;{parameters}"})
    page = extract_feed(_decode_text(response), response.url)
    return _validate_decoding(page, response) if page else _extract_plain_text(response)


def _extract_docx(response: Response) -> Page:
    from .office.docx import extract_docx

    return extract_docx(response.body, response.url)
