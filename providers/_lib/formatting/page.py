"""Formats a fetch response as text for a model, and as JSON."""

from __future__ import annotations

from collections.abc import Sequence

from ..models.provider_types import Page
from ..models.records import EXIT_OK, EXIT_USAGE, ToolResult
from ..models.responses import FetchedPage, FetchResponse
from ..models.size_limit import SizeLimit, divide_limit, get_size_limit, subtract_text
from ..passages import page_view
from ..passages.page_view import PageSlice
from ..passages.selection import Passage
from ..security.phishing import scan_url
from ..security.sanitize import format_single_line, sanitize_text
from ..security.warnings import scan_text
from ..util.json_parsing import Json
from .envelope import MAX_TITLE_CHARS, format_failure, format_warning, wrap_untrusted

_MAX_DISPLAY_URL_CHARS = 300
_NOTE_PADDING = " " * 260  # reserves space for the continuation notes and a warning
_FAILURE_MESSAGE = "The page could not be read."


def format_fetch_response(response: FetchResponse) -> ToolResult:
    if response.additional:
        return _format_batch([response, *response.additional])
    attempts = response.diagnostics.attempts
    header_lines = _format_header(response)
    if response.document is None:
        return format_failure(header_lines, attempts)
    max_size = get_size_limit(response.options.max_chars)
    limit = subtract_text(max_size, wrap_untrusted(header_lines, ""))
    page_slice, content, flags = _render_page(response, response.document, limit)
    if not page_slice.text:
        return ToolResult("\n".join([*page_slice.notes, *response.notes]), EXIT_USAGE, attempts)
    header_lines += [*page_slice.notes, *format_warning(flags)]
    return ToolResult(wrap_untrusted(header_lines, content), EXIT_OK, attempts)


def _format_header(response: FetchResponse) -> list[str]:
    summary = f"Read by {response.document.provider}." if response.document else _FAILURE_MESSAGE
    return [summary, *response.notes]


def _format_batch(responses: Sequence[FetchResponse]) -> ToolResult:
    """Format several pages within one limit. Space unused by short pages goes to longer ones."""
    header_lines = []
    sections = []
    for number, response in enumerate(responses, 1):
        url = format_single_line(response.options.url, _MAX_DISPLAY_URL_CHARS)
        header_lines.append(" ".join([f"Page {number}:", *_format_header(response)]))
        sections.append(f"Page {number}: {url}")
    attempts = [attempt for response in responses for attempt in response.diagnostics.attempts]
    documents = {
        index: response.document for index, response in enumerate(responses) if response.document
    }
    if not documents:
        return format_failure(header_lines, attempts)
    max_size = get_size_limit(responses[0].options.max_chars)
    remaining = subtract_text(max_size, wrap_untrusted(header_lines, "\n\n".join(sections)))
    shortest_first = sorted(documents, key=lambda index: len(documents[index].page.markdown))
    for rendered_count, index in enumerate(shortest_first):
        limit = divide_limit(remaining, len(documents) - rendered_count)
        page_slice, content, flags = _render_page(responses[index], documents[index], limit)
        warnings = format_warning(flags, f"page {index + 1}")
        notes = "\n".join([" " + " ".join(page_slice.notes), *warnings])
        header_lines[index] += notes
        sections[index] += f"\n{content}"
        remaining = subtract_text(remaining, f"{notes}\n{content}")
    return ToolResult(wrap_untrusted(header_lines, "\n\n".join(sections)), EXIT_OK, attempts)


def _render_page(
    response: FetchResponse, document: FetchedPage, limit: SizeLimit
) -> tuple[PageSlice, str, list[str]]:
    """Return the requested slice, its text below the page's metadata, and its warning flags."""
    page = document.page
    redirect_url = document.redirect_url[:_MAX_DISPLAY_URL_CHARS]
    metadata = {
        "Title": format_single_line(page.title, MAX_TITLE_CHARS),
        "Published": page.published,
        "Found at": redirect_url,
    }
    preamble = [f"{label}: {value}" for label, value in metadata.items() if value]
    limit = subtract_text(limit, "\n".join([*preamble, _NOTE_PADDING]))
    page_slice = page_view.select_view(page, response.options, limit, response.expires_at)
    # Removing link URLs could form a delimiter tag.
    outline = sanitize_text(page_slice.outline)
    body = sanitize_text(page_slice.text)
    text_flags = scan_text(f"{page.title}\n\n{outline}\n\n{body}")
    flags = sorted({*page.warnings, *scan_url(redirect_url, response.allowed_hosts), *text_flags})
    if outline:
        preamble.append(outline)
    content = "\n".join([*preamble, "", body]) if preamble else body
    return page_slice, content, flags


def serialize_fetch_response(response: FetchResponse) -> Json:
    """Serialize the complete page, or the slice selected by a query, offset or size."""
    document = response.document
    if document is None:
        return {"error": " ".join([_FAILURE_MESSAGE, *response.notes])}
    page_slice = _select_json_slice(response, document.page)
    data: Json = {
        "title": format_single_line(document.page.title, MAX_TITLE_CHARS),
        "markdown": "\n\n".join(filter(None, (page_slice.outline, page_slice.text))),
        "reader": document.provider,
        "published": document.page.published or None,
    }
    if response.options.query:
        data["passages"] = list(map(_serialize_passage, page_slice.passages))
    if document.redirect_url:
        data["foundAt"] = document.redirect_url
    if notes := [*response.notes, *page_slice.notes]:
        data["notes"] = notes
    return data


def _select_json_slice(response: FetchResponse, page: Page) -> PageSlice:
    options = response.options
    if options.query or options.offset or options.max_chars:
        limit = get_size_limit(options.max_chars)
        return page_view.select_view(page, options._replace(links=True), limit, response.expires_at)
    selected_page = page_view.load_unfiltered_page(page) if options.full else page
    omissions = page_view.describe_unfiltered_omissions(page, selected_page)
    return PageSlice(selected_page.markdown, [*omissions, *selected_page.notes])


def _serialize_passage(passage: Passage) -> Json:
    return {
        "offset": passage.offset,
        "section": passage.section,
        "text": passage.text,
        "page": passage.page_number or None,
        "rest": passage.continuation_offset or None,
    }
