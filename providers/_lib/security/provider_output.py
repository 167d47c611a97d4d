"""Validate provider output: type-check, truncate, redact and sanitize every field."""

from __future__ import annotations

import math
import re
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from itertools import islice
from typing import Any
from urllib.parse import quote

from ..http_client.response_parsing import number
from ..models.errors import BadKey, Blocked, Failure, Faulty, PageFailed, Unreadable
from ..models.provider_types import PDF_HEADER, Page, Result
from ..models.search_results import SanitizedText
from ..urls.site_filters import normalize_url
from ..util.dates import iso_date
from ..util.names import counted
from ..util.text import normalize_separators
from .sanitize import sanitize_text
from .warnings import scan_text

MAX_RESULTS = 100
MAX_TITLE_CHARS = 1000
MAX_FACTS_CHARS = 200
MAX_URL_CHARS = 2000
MAX_ALIASES = 10
MAX_PIXELS = 1_000_000
MAX_TEXT_CHARS = 40_000
MAX_CONTENT_CHARS = 100_000
MAX_PAGE_CHARS = 2_000_000
MAX_ANCHORS = 50_000
MAX_DETAIL_CHARS = 1500
_MAX_MESSAGE_CHARS = 300
_MAX_UNITS = 1e6
_ISO_DATE = re.compile(r"[0-9]{4}(-[0-9]{2}){0,2}")
_INLINE_DATA = r"(;base64,)[A-Za-z0-9+/=%]{200,}"
_SANITIZED_NOTE = "Control characters or boundary tags were removed from the text."
_UNSAFE_URL_CHAR = re.compile(r"[\s<>]")

_large_text_lock = threading.Lock()  # limits memory: sanitizing copies a text several times

Redact = Callable[[str], str]


def _coerce_text(value: Any) -> str:
    if type(value) is str:
        return value
    if isinstance(value, (dict, list, tuple, set, bytes)):
        raise TypeError(f"a text field must be a str, not {type(value).__name__}")
    return "" if value is None else str(value)


def _sanitize_field(value: Any, max_length: int, redact: Redact) -> SanitizedText:
    raw = normalize_separators(redact(_coerce_text(value))[:max_length])
    text = sanitize_text(raw)
    if text == raw:
        return SanitizedText(text)
    return SanitizedText(redact(text), tuple(scan_text(raw[:MAX_TEXT_CHARS])), is_modified=True)


def _sanitize_url(value: Any, redact: Redact) -> str:
    # Angle brackets are percent-encoded, so that a URL cannot contain a boundary tag.
    return sanitize_text(
        _UNSAFE_URL_CHAR.sub(lambda match: quote(match[0]), redact(_coerce_text(value).strip()))
    )


def _sanitize_optional_url(value: Any, redact: Redact) -> str:
    """Return an optional URL field, or "" unless it is http(s) and within MAX_URL_CHARS."""
    url = _sanitize_url(value, redact) if value else ""
    return url if url and len(url) <= MAX_URL_CHARS and normalize_url(url) else ""


def _sanitize_aliases(values: Any, redact: Redact) -> tuple[str, ...]:
    if not isinstance(values, (list, tuple)):
        raise TypeError(f"aliases must be a tuple of URLs, not {type(values).__name__}")
    return tuple(
        filter(None, (_sanitize_optional_url(value, redact) for value in values[:MAX_ALIASES]))
    )


def _sanitize_facts(value: Any, redact: Redact) -> SanitizedText:
    # Whitespace is collapsed first: collapsing it after sanitizing could form a boundary tag.
    line = " ".join(redact(_coerce_text(value))[:MAX_TEXT_CHARS].split())
    return _sanitize_field(line, MAX_FACTS_CHARS, redact) if line else SanitizedText()


def _parse_pixels(value: Any) -> int:
    pixels = number(value) or 0
    return int(pixels) if 0 < pixels <= MAX_PIXELS else 0


def _parse_date(value: Any) -> str:
    raw_date = _coerce_text(value)
    return raw_date if _ISO_DATE.fullmatch(raw_date) else iso_date(raw_date)


def validate_results(results: Any, need_content: bool, redact: Redact) -> list[Result]:
    is_sequence = isinstance(results, (list, tuple))
    if not is_sequence or not all(isinstance(result, Result) for result in results):
        raise TypeError("search must return a list of Result")
    if results and not any(result.url for result in results):
        raise Unreadable("no result has a URL")
    return [_validate_result(result, need_content, redact) for result in results[:MAX_RESULTS]]


def _validate_result(result: Result, need_content: bool, redact: Redact) -> Result:
    title = _sanitize_field(result.title, MAX_TITLE_CHARS, redact)
    text = _sanitize_field(result.text, MAX_TEXT_CHARS, redact)
    uses_content = need_content or not text.text
    content = (
        _sanitize_field(result.content, MAX_CONTENT_CHARS, redact)
        if uses_content
        else SanitizedText()
    )
    facts = _sanitize_facts(result.facts, redact)
    return Result(
        title=title.text,
        url=_sanitize_url(result.url, redact),
        text=text.text,
        published=_parse_date(result.published),
        content=content.text,
        facts=facts.text,
        image=_sanitize_optional_url(result.image, redact),
        width=_parse_pixels(result.width),
        height=_parse_pixels(result.height),
        open_url=_sanitize_optional_url(result.open_url, redact),
        aliases=_sanitize_aliases(result.aliases, redact),
        warnings=title.warnings + text.warnings + content.warnings + facts.warnings,
    )


def validate_answer(answer: Any, redact: Redact) -> SanitizedText:
    return _sanitize_field(answer, MAX_TEXT_CHARS, redact)


def validate_page(page: Any, redact: Redact, is_full: bool = False) -> Page:
    """Validate and sanitize `page`. With `is_full`, long base64 values are retained."""
    if not isinstance(page, Page):
        raise TypeError(f"fetch must return a Page, not {type(page).__name__}")
    page = page if is_full else _omit_inline_data(page)
    title = _sanitize_field(page.title, MAX_TITLE_CHARS, redact)
    raw_markdown = _coerce_text(page.markdown)
    with _large_text_lock if len(raw_markdown) > MAX_CONTENT_CHARS else nullcontext():
        markdown = _sanitize_field(raw_markdown, MAX_PAGE_CHARS, redact)
    if not markdown.text.strip() or re.match(PDF_HEADER, markdown.text):
        raise PageFailed("the page has no text", billed=True)
    incomplete_reason = sanitize_message(redact(_coerce_text(page.lacks)))
    if len(raw_markdown) > MAX_PAGE_CHARS:
        incomplete_reason = f"only the first {MAX_PAGE_CHARS} characters were read"
    notes = [sanitize_message(redact(_coerce_text(note))) for note in page.notes]
    if markdown.is_modified:
        notes.append(_SANITIZED_NOTE)
    load_unvalidated = page.load_full_page
    load_full_page = None
    if load_unvalidated:
        load_full_page = cache(lambda: validate_page(load_unvalidated(), redact, is_full=True))
    return Page(
        title=title.text,
        markdown=markdown.text,
        url=_sanitize_url(page.url, redact),
        lacks=incomplete_reason,
        published=_parse_date(page.published),
        anchors={str(name): int(line) for name, line in islice(page.anchors.items(), MAX_ANCHORS)},
        load_full_page=load_full_page,
        retained_bytes=int(page.retained_bytes),
        omitted_content=sanitize_message(redact(_coerce_text(page.omitted_content))),
        warnings=title.warnings + markdown.warnings,
        is_partial=bool(page.is_partial),
        notes=tuple(notes),
    )


def _omit_inline_data(page: Page) -> Page:
    """Move long base64 values, which a model cannot read, to the full version of `page`."""
    original = _coerce_text(page.markdown)
    markdown, value_count = re.subn(_INLINE_DATA, r"\1…", original)
    if not value_count:
        return page
    note = f"Replaced {counted(value_count, 'long base64 value')} with …; full=true omits none."
    shortened = page._replace(markdown=markdown, notes=(*page.notes, note))
    if page.load_full_page:
        return shortened
    return shortened._replace(load_full_page=lambda: page, retained_bytes=sys.getsizeof(original))


def sanitize_message(message: str) -> str:
    """Return a provider's `message` as one short sanitized line, for use outside the boundary."""
    return sanitize_text(" ".join(message[: _MAX_MESSAGE_CHARS * 4].split()))[:_MAX_MESSAGE_CHARS]


def validate_units(units: Any) -> float:
    if type(units) not in (int, float) or not 0 <= units < math.inf:
        raise TypeError("units must return a number, 0 or more")
    return float(min(units, _MAX_UNITS))


def validate_charge(charged: Any) -> float | None:
    units = number(charged)
    return units if units is not None and 0 <= units < _MAX_UNITS else None


def convert_to_failure(
    error: BaseException, provider_class: type, has_sent: bool, key: str = ""
) -> Failure:
    """Convert an exception from `provider_class` to the Failure that identifies the cause."""
    if not isinstance(error, Failure):
        location = _format_error_location(error, provider_class)
        if has_sent:
            message = f"the response could not be read ({type(error).__name__} {location})"
            return Unreadable(message, detail=str(error))
        return Faulty(f"{type(error).__name__} {location}", detail=str(error), billed=False)
    if isinstance(error, BadKey) and not key:
        return Blocked(f"{error}, an API key is required")
    error.wait, error.detail = number(error.wait), str(error.detail)
    error.__context__ = error.__cause__ = None  # their frames retain the whole response
    return error.with_traceback(None)


def _format_error_location(error: BaseException, provider_class: type) -> str:
    """Describe the last line of the provider's module in the traceback of `error`."""
    import traceback

    frames = traceback.walk_tb(error.__traceback__)
    lines = [
        line
        for frame, line in frames
        if frame.f_globals.get("__name__") == provider_class.__module__
    ]
    name = provider_class.__module__.rpartition(".")[2] + ".py"
    return f"at {name} line {lines[-1]}" if lines else f"from {name}"
