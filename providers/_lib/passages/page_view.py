"""Selects the requested view of a page: passages for a query, or a chunk from an offset."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..models.errors import Failure
from ..models.provider_types import Page
from ..models.responses import FetchOptions, describe_incomplete_page
from ..models.size_limit import SizeLimit, limit_lines, subtract_text
from ..security.sanitize import format_single_line
from ..util.deadline import Deadline, DeadlineExceededError
from . import fragments, link_budget, pagination, selection
from .index_cache import shared_indexes
from .markdown_index import MarkdownIndex

_OUTLINE_RATIO = 0.2
_NO_MATCH_OUTLINE_RATIO = 0.5
_NO_MATCH_PREVIEW_LIMIT = SizeLimit(600, 900)
_SHORT_PAGE_CHARS = 1500  # up to this size, passages save too little to risk a second call
_MAX_MISSING_WORDS_CHARS = 40
_MIN_COVERAGE = 0.5
# A page up to this size takes milliseconds, so it is searched even just after the deadline.
# Otherwise one unresponsive URL would cost the other pages of the call their passages.
_GRACE_PAGE_CHARS = 100_000
_GRACE_SECONDS = 1.0
_PREVIEW_MARGIN_CHARS = 2000  # parsed beyond a preview, to detect that its last block continues
_TIMEOUT_NOTE = "The query timed out, so this text is not selected by it. Retry for passages."
_UNFILTERED_TIMEOUT_NOTE = "The query timed out before it covered filtered text; try full=true."
_OMITTED_URLS_NOTE = "Some link URLs are omitted; links=true keeps all."
_FULL_PAGE_NOTE = "This is in text that is usually filtered out: offsets need full=true."


class PageSlice(NamedTuple):
    text: str
    notes: Sequence[str]  # server-generated: what `text` is, and how to continue
    outline: str = ""
    passages: Sequence[selection.Passage] = ()
    has_more: bool = False

    def prepend_notes(self, notes: Sequence[str]) -> PageSlice:
        return self._replace(notes=[*notes, *self.notes])


def select_view(
    page: Page, options: FetchOptions, limit: SizeLimit, expires_at: float = math.inf
) -> PageSlice:
    """Return the requested slice of `page`, from its unfiltered text if only that matches.

    If `expires_at`, a time.monotonic() value, passes during a query, return a preview with a note.
    """
    if not options.fragment and options._replace(url=page.url).fragment in page.anchors:
        options = options._replace(url=page.url)
    selected_page = load_unfiltered_page(page) if options.full else page
    try:
        selector = _ViewSelector(selected_page, options, limit, expires_at)
    except DeadlineExceededError:
        page_slice = _build_timeout_preview(selected_page, options, limit)
    else:
        page_slice = _select_best_slice(selector, limit, expires_at)
    return page_slice.prepend_notes(describe_unfiltered_omissions(page, selected_page))


def _select_best_slice(selector: _ViewSelector, limit: SizeLimit, expires_at: float) -> PageSlice:
    """Return the slice of `selector`, unless the page's unfiltered text matches much better."""
    if not selector.should_search_unfiltered():
        return selector.select_slice()
    page = selector.page
    options = selector.options._replace(full=True)
    try:
        _create_deadline(page, expires_at).check()
        unfiltered = _ViewSelector(load_unfiltered_page(page), options, limit, expires_at)
    except DeadlineExceededError:
        return selector.select_slice().prepend_notes([_UNFILTERED_TIMEOUT_NOTE])
    if unfiltered.coverage >= min(1, max(selector.coverage * 2, _MIN_COVERAGE)):
        return unfiltered.select_slice().prepend_notes([_FULL_PAGE_NOTE])
    return selector.select_slice()


def _create_deadline(page: Page, expires_at: float) -> Deadline:
    if len(page.markdown) <= _GRACE_PAGE_CHARS:
        expires_at += _GRACE_SECONDS
    return Deadline(math.inf, expires_at)


def _build_timeout_preview(page: Page, options: FetchOptions, limit: SizeLimit) -> PageSlice:
    """Return the chunk at `options.offset`, without waiting for the page's index."""
    limit = subtract_text(limit, _TIMEOUT_NOTE)
    selector = _ViewSelector(page, options._replace(query="", url=""), limit)
    return selector.build_preview().prepend_notes([*page.notes, _TIMEOUT_NOTE])


def select_result_content(
    markdown: str, options: FetchOptions, limit: SizeLimit, with_offsets: bool, expires_at: float
) -> str:
    """Return the passages of a search result's page, or its start if none match.

    Raises DeadlineExceededError if `expires_at` passes.
    """
    selector = _ViewSelector(Page("", markdown), options, limit, expires_at)
    if selector.matches.passages and not selector.is_short:
        return selection.format_passages(selector.matches.passages, with_offsets)
    chunk = selector.build_chunk(subtract_text(limit, " …"))
    return f"{chunk.text.strip()} …" if chunk.has_more else chunk.text.strip()


def load_unfiltered_page(page: Page) -> Page:
    """Return `page` with its boilerplate. On failure, return `page` marked as incomplete."""
    try:
        full_page = page.load_full_page() if page.load_full_page else page
    except Failure:
        return page._replace(lacks="the unfiltered text could not be read")
    return full_page._replace(lacks=full_page.lacks or page.lacks)


def describe_unfiltered_omissions(page: Page, full_page: Page) -> list[str]:
    """Return a note on what only `full_page` omits, which `FetchResponse.notes` does not cover."""
    return [describe_incomplete_page(full_page)] if full_page.lacks != page.lacks else []


class _ViewSelector:
    """Applies `options` to either the filtered or the unfiltered version of a page.

    The constructor runs the query, and raises DeadlineExceededError if `expires_at` passes.
    """

    def __init__(
        self, page: Page, options: FetchOptions, limit: SizeLimit, expires_at: float = math.inf
    ) -> None:
        self.page = page
        self.options = options
        self.limit = subtract_text(limit, "\n".join(page.notes))
        page_index = shared_indexes.get_index(page.markdown)
        self.document = page_index.document
        self.length = len(page.markdown)
        self.matches = selection.PassageMatches()
        if options.query and options.offset < self.length:
            with _create_deadline(page, expires_at).activate():
                self.matches = selection.select_passages(
                    options.query,
                    page_index,
                    self.limit,
                    self.render_span,
                    start=options.offset,
                    fill_limit=bool(options.max_chars),
                )
        self.span: tuple[int, int] | None = (options.offset, self.length)
        if options.fragment and not options.offset:
            self.span = fragments.resolve_fragment(options.fragment, self.document, page.anchors)

    @property
    def coverage(self) -> float:
        """The fraction of the query or fragment that this text matches, from 0 to 1."""
        if self.options.query:
            return self.matches.coverage
        return 0 if self.span is None else 1

    @property
    def is_short(self) -> bool:
        if self.length > _SHORT_PAGE_CHARS:
            return False
        return min(subtract_text(self.limit, self.page.markdown)) >= 0

    def should_search_unfiltered(self) -> bool:
        """Return True if a better match is likely enough to justify a second extraction."""
        if self.options.full or self.options.offset or not self.page.load_full_page:
            return False
        if self.page.omitted_content or not self.options.query:
            return self.coverage < 1
        if self.coverage < _MIN_COVERAGE:
            return True
        return self.coverage < 1 and self.matches.has_missing_term

    def render_span(self, start: int, end: int) -> str:
        text = self.document.render_span(start, end)
        return text if self.options.links else link_budget.limit_links(text)

    def select_slice(self) -> PageSlice:
        return self._build_slice().prepend_notes(self.page.notes)

    def _build_slice(self) -> PageSlice:
        options = self.options
        if options.offset >= self.length:
            note = (
                f"offset {options.offset} is past the end: the page has {self.length} characters."
            )
            return PageSlice("", [note])
        if self.matches.passages and not self.is_short:
            return self._build_passage_slice()
        notes = [] if self.span else ["The URL's #fragment is not on the page."]
        if options.query and not self.matches.passages:
            scope = "after that offset " if options.offset else ""
            notes.append(f"Nothing {scope}matches the query.")
        if options.query and not self.is_short:
            return self._build_no_match_slice().prepend_notes(notes)
        return self._build_chunk_with_outline().prepend_notes(notes)

    def _build_passage_slice(self) -> PageSlice:
        matches = self.matches
        notes = [
            f"The best passages of {self.length} characters. Pass an offset alone to continue."
        ]
        if matches.missing_words and not self.options.offset:
            words = format_single_line(", ".join(matches.missing_words), _MAX_MISSING_WORDS_CHARS)
            notes.append(f"Not in the text: {words}.")
        if count := matches.omitted_count:
            notes.append(f"{count} more passages match: raise maxChars, or add an offset.")
        if self.options.fragment and not self.options.offset:
            location = f"at offset {self.span[0]}" if self.span else "not found"
            notes.append(f"All of the page was searched; the #fragment is {location}.")
        if matches.has_omitted_urls:
            notes.append(_OMITTED_URLS_NOTE)
        text = limit_lines(selection.format_passages(matches.passages))
        return PageSlice(text, notes, passages=matches.passages)

    def _build_no_match_slice(self) -> PageSlice:
        """Return the outline with a short preview, or a full chunk if there is no outline."""
        outline = self._format_outline(_NO_MATCH_OUTLINE_RATIO)
        if not outline:
            return self._build_chunk_with_outline()
        limit = SizeLimit(*map(min, _NO_MATCH_PREVIEW_LIMIT, subtract_text(self.limit, outline)))
        return self.build_chunk(limit)._replace(outline=outline)

    def _build_chunk_with_outline(self) -> PageSlice:
        """Return a chunk, with the outline if it is the first of several."""
        chunk = self.build_chunk(self.limit)
        if self.span not in (None, (0, self.length)) or not chunk.has_more:
            return chunk
        outline = self._format_outline(_OUTLINE_RATIO)
        return self.build_chunk(subtract_text(self.limit, outline + "\n"))._replace(outline=outline)

    def _format_outline(self, limit_ratio: float) -> str:
        return pagination.format_outline(self.document, int(min(self.limit) * limit_ratio))

    def build_preview(self) -> PageSlice:
        """Return the chunk at the offset, parsing little of the page beyond it."""
        start = self.options.offset
        stop = min(self.length, start + max(self.limit.chars, _SHORT_PAGE_CHARS))
        self.span = (start, stop)
        self.document = MarkdownIndex(self.page.markdown[: stop + _PREVIEW_MARGIN_CHARS])
        return self.build_chunk(self.limit)

    def build_chunk(self, limit: SizeLimit) -> PageSlice:
        start, stop = self.span or (0, self.length)
        end = pagination.find_chunk_end(self.document, start, stop, limit, self.render_span)
        text = self.render_span(start, end)
        notes = [f"Characters {start}-{end} of {self.length}. {self._describe_continuation(end)}"]
        if text != self.document.render_span(start, end):
            notes.append(_OMITTED_URLS_NOTE)
        return PageSlice(text, notes, has_more=end < self.length)

    def _describe_continuation(self, end: int) -> str:
        if end < self.length:
            suffix = " and full=true" if self.options.full else ""
            return f"Continue with offset={end}{suffix}."
        if self.page.lacks:
            return "No more was read."
        if self.page.omitted_content:
            return f"This is the end of the text; full=true adds {self.page.omitted_content}."
        return "This is the end of the page."
