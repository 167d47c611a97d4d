"""Formats untruncated, sanitized results and pages for clients that truncate text themselves."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..models.responses import FetchedPage, SearchResponse
from ..models.search_results import RankedResult
from ..models.size_limit import MAX_SIZE_LIMIT
from ..security.phishing import scan_url
from ..security.sanitize import format_single_line, sanitize_text
from ..security.warnings import scan_text
from .envelope import format_warning
from .locking import get_formatting_lock

_SCORE_DAMPING = 10


class FullTextResult(NamedTuple):
    url: str
    title: str
    text: str
    content: str  # the page's text, if it was requested and is available
    published: str
    score: float  # at most 1; decreases with rank


def build_results(response: SearchResponse) -> list[FullTextResult]:
    """Return every result of `response` with its full text."""
    hits = response.results.hits if response.results else ()
    with get_formatting_lock([response]):
        return [_build_result(hit, rank, response) for rank, hit in enumerate(hits)]


def _build_result(hit: RankedResult, rank: int, response: SearchResponse) -> FullTextResult:
    result = hit.result
    title = format_single_line(result.title, MAX_SIZE_LIMIT.chars) or hit.url.host
    text = "\n".join(filter(None, (result.facts, result.text or result.content)))
    known_flags = (*result.warnings, *scan_url(result.url, response.allowed_hosts))
    has_content = response.query.need_content and result.content
    return FullTextResult(
        url=result.url,
        title=title,
        text=_format_flagged_text(title, text, known_flags),
        content=_format_flagged_text(title, result.content, known_flags) if has_content else "",
        published=result.published,
        score=round(_SCORE_DAMPING / (_SCORE_DAMPING + rank), 4),
    )


def format_page(document: FetchedPage, allowed_hosts: bool | Sequence[str]) -> str:
    """Return the full text of `document`, below a warning line if it is flagged."""
    known_flags = (*document.page.warnings, *scan_url(document.redirect_url, allowed_hosts))
    return _format_flagged_text(document.page.title, document.page.markdown, known_flags)


def _format_flagged_text(title: str, text: str, known_flags: Iterable[str]) -> str:
    """Prepend any warning to `text`, because these clients forward no other field."""
    flags = sorted({*known_flags, *scan_text(f"{title}\n{text}")})
    # Concatenating sanitized fields could form a delimiter tag.
    return "\n".join([*format_warning(flags), sanitize_text(text)])
