"""The typed responses of the tools, from which the text, JSON and HTTP formats are derived."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..urls.parser import get_fragment, parse_url
from ..util.json_parsing import Json
from .provider_types import Page, Query, Result
from .records import Attempt, Denial
from .search_results import RankedResult, SanitizedText, estimate_memory_size

_ANCHOR_BYTES = 130
_CHANGED_NOTE = (
    "The page changed since it was first read, so an offset from before the change may skip or "
    "repeat text."
)


class Diagnostics(NamedTuple):
    """The attempts and notes of one call. Never cached."""

    attempts: Sequence[Attempt]
    notes: Sequence[str]


class SearchResults(NamedTuple):
    """The ranked and sanitized results of a search."""

    hits: Sequence[RankedResult]
    generated_answer: SanitizedText
    notes: Sequence[str]  # describe what the results omit
    # The results whose content equals what `fetch_page` returns, so that offsets are valid.
    locally_fetched_urls: frozenset[str] = frozenset()

    @property
    def size(self) -> int:
        """The estimated memory use in bytes."""
        result_bytes = estimate_memory_size(hit.result for hit in self.hits)
        return result_bytes + sys.getsizeof(self.generated_answer.text)

    def merge_content(self, content_by_url: Mapping[str, str]) -> SearchResults:
        """Return a copy in which results without content take it from `content_by_url`."""
        hits = []
        for hit in self.hits:
            content = hit.result.content or content_by_url.get(hit.result.url, "")
            hits.append(hit._replace(result=hit.result._replace(content=content)))
        notes = list(self.notes)
        if missing_count := sum(not hit.result.content for hit in hits):
            notes.append(
                f"needContent: {missing_count} of {len(hits)} results have only an excerpt; "
                "use fetch_page."
            )
        return SearchResults(hits, self.generated_answer, notes, frozenset(content_by_url))


class SearchResponse(NamedTuple):
    query: Query
    results: SearchResults | None  # None if no provider responded
    diagnostics: Diagnostics
    max_chars: int = 0
    allowed_hosts: bool | Sequence[str] = False  # allowPrivateNetwork; these get no URL warning
    additional: Sequence[SearchResponse] = ()  # the other queries of the same call
    expires_at: float = math.inf  # the time.monotonic() deadline for selecting excerpts

    @property
    def notes(self) -> list[str]:
        return [*self.diagnostics.notes, *(self.results.notes if self.results else ())]


class FetchedPage(NamedTuple):
    """A sanitized page, and how it was fetched."""

    page: Page
    provider: str
    redirect_url: str = ""  # the final URL, if it differs from the requested one
    is_remote: bool = False  # a third party extracted the text
    has_changed: bool = False  # an earlier copy, whose offsets a caller may hold, differs

    def covers_page(self, page_number: int) -> bool:
        """Return True if a new request for `page_number` (0: the start) would add nothing."""
        if page_number and self.page.lacks:
            return f"page={page_number}" in self.page.anchors
        return not self.page.is_partial

    @property
    def size(self) -> int:
        """The estimated memory use in bytes."""
        anchor_bytes = len(self.page.anchors) * _ANCHOR_BYTES
        return sys.getsizeof(self.page.markdown) + anchor_bytes + self.page.retained_bytes


def describe_incomplete_page(page: Page) -> str:
    return f"This is not the whole page: {page.lacks}."


class FetchOptions(NamedTuple):
    """The arguments that select a slice of a page."""

    query: str = ""
    offset: int = 0
    max_chars: int = 0
    url: str = ""
    full: bool = False
    links: bool = False

    @property
    def fragment(self) -> str:
        return get_fragment(self.url)


class FetchResponse(NamedTuple):
    document: FetchedPage | None  # None if every provider failed
    diagnostics: Diagnostics
    options: FetchOptions
    allowed_hosts: bool | Sequence[str] = False  # allowPrivateNetwork; these get no URL warning
    additional: Sequence[FetchResponse] = ()  # the other pages of the same call
    expires_at: float = math.inf  # the time.monotonic() deadline for selecting passages

    @property
    def notes(self) -> list[str]:
        notes = list(self.diagnostics.notes)
        document = self.document
        if document is None:
            return notes
        if document.page.lacks:
            notes.append(describe_incomplete_page(document.page))
        if self.options.offset and document.has_changed:
            notes.append(_CHANGED_NOTE)
        elif self.options.offset and self.diagnostics.attempts:
            notes.append("The page was refetched: if it has changed, offsets have moved.")
        if self.options.full and document.is_remote:
            notes.append("full was not applied: this provider filters pages remotely.")
        return notes


class ProxyResponse(NamedTuple):
    """The result of a provider-specific MCP tool. `text` is not yet sanitized."""

    tool: str
    provider: str
    text: str | None  # None if the call failed
    diagnostics: Diagnostics
    max_chars: int


class ProbeResult(NamedTuple):
    """The result of one live request that tests a provider."""

    provider: str
    service: str
    key: str  # masked
    attempts: Sequence[Attempt]
    denial: Denial | None  # set if no request was sent
    results: Sequence[Result]


class ProbeReport(NamedTuple):
    results: Sequence[ProbeResult]
    notes: Sequence[str] = ()
    unready_providers: Sequence[str] = ()  # configured by the user, but unusable


def build_fetch_options(urls: Sequence[str], arguments: Json) -> list[FetchOptions]:
    """Return the options for each URL of a `fetch_page` call. Only the first gets `offset`."""
    return [
        FetchOptions(
            query=arguments.get("query", ""),
            offset=0 if index else arguments.get("offset", 0),
            max_chars=arguments.get("maxChars", 0),
            url=url,
            full=arguments.get("full", False),
            links=arguments.get("links", False),
        )
        for index, url in enumerate(urls)
    ]


def get_redirect_url(page: Page, requested_url: str) -> str:
    """Return `page.url` if it is a different page than `requested_url`, or else ""."""
    return page.url if page.url and _get_location(page.url) != _get_location(requested_url) else ""


def _get_location(url: str) -> tuple[str, ...]:
    parts = parse_url(url)
    return parts.netloc, parts.path.rstrip("/"), parts.query
