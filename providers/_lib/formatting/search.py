"""Formats a search response as text for a model, and as JSON."""

from __future__ import annotations

import time
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ..models.provider_types import Query
from ..models.records import EXIT_OK, ToolResult
from ..models.responses import FetchOptions, SearchResponse, SearchResults
from ..models.search_results import RankedResult, SanitizedText
from ..models.size_limit import (
    DEFAULT_SIZE_LIMIT,
    MAX_SIZE_LIMIT,
    SizeLimit,
    divide_limit,
    get_size_limit,
    subtract_text,
    truncate_to_limit,
)
from ..ranking.snippets import build_snippets
from ..security.phishing import scan_url
from ..security.sanitize import format_single_line, sanitize_text
from ..security.warnings import scan_text
from ..util.deadline import DeadlineExceededError
from ..util.json_parsing import Json
from ..util.names import counted
from . import result_details
from .envelope import MAX_TITLE_CHARS, format_failure, format_warning, wrap_untrusted
from .locking import MAX_LOCKED_CHARS, get_formatting_lock

_DEFAULT_RESULT_COUNT = 10
_DEFAULT_BYTES_PER_RESULT = 420
_MIN_EXCERPT_BYTES = 120  # per result by default, regardless of the length of titles and URLs
_MIN_EXCERPT_CHARS = 40  # under `maxChars`, results are dropped before excerpts get shorter
_MIN_BATCH_EXCERPT_CHARS = 180  # for several queries: fewer results, each with a useful excerpt
_MIN_PASSAGE_CHARS = 200  # below this size, a snippet is more informative than a passage
_SCANNED_PREFIX_CHARS = 2_000  # of each result's text, scanned in addition to its excerpt
_FAILURE_MESSAGE = "The search failed: no provider responded. search_status shows their state."
_TIMEOUT_NOTE = "Passage selection timed out, so some excerpts are plain snippets; use fetch_page."
_NO_RESULTS_MESSAGE = "No results. Try other words or fewer filters."


class _ListedResult(NamedTuple):
    """A result that is already in the response, so that later queries refer to it by number."""

    number: int
    excerpt: str


_ListedResults = dict[Hashable, _ListedResult]


def format_search_response(response: SearchResponse) -> ToolResult:
    batch = [response, *response.additional]
    attempts = [attempt for search in batch for attempt in search.diagnostics.attempts]
    with get_formatting_lock(batch):
        if response.additional:
            header_lines, content = _format_batch(batch)
        else:
            header_lines, content = _QuerySection(response, _get_limit(response)).render({})
    if not any(search.results for search in batch):
        return format_failure(header_lines, attempts)
    text = wrap_untrusted(header_lines, content) if content else "\n".join(header_lines)
    return ToolResult(text, EXIT_OK, attempts)


def _format_batch(batch: Sequence[SearchResponse]) -> tuple[list[str], str]:
    """Format one section per query. Space that a query does not use goes to the later ones."""
    remaining = subtract_text(get_size_limit(batch[0].max_chars), wrap_untrusted([], ""))
    header_lines = []
    sections = []
    listed: _ListedResults = {}
    for number, response in enumerate(batch, 1):
        label = f"Query {number}:"
        heading = f"{label} {format_single_line(response.query.text, MAX_TITLE_CHARS)}\n"
        limit = subtract_text(divide_limit(remaining, len(batch) - number + 1), label + heading)
        lines, content = _QuerySection(response, limit, is_batch=True).render(listed)
        header_lines.append(f"{label} " + "\n".join(lines))
        if content:
            sections.append(heading + content)
        remaining = subtract_text(remaining, f"{header_lines[-1]}\n{heading}{content}\n\n")
    return header_lines, "\n\n".join(sections)


class _QuerySection:
    """Fits the results of one query into `limit`."""

    def __init__(self, response: SearchResponse, limit: SizeLimit, is_batch: bool = False) -> None:
        self.response = response
        self.limit = limit
        self.is_batch = is_batch
        self.notes = response.notes
        self.results: SearchResults = response.results or SearchResults((), SanitizedText(), ())
        self.answer_lines, self.answer_flags = _format_answer(self.results.generated_answer, limit)
        self.records = [_build_record(hit, response) for hit in self.results.hits]

    def render(self, listed: _ListedResults) -> tuple[list[str], str]:
        """Return the header lines and the untrusted content. Add new results to `listed`."""
        records = self.records
        if not (records or self.answer_lines):
            summary = _NO_RESULTS_MESSAGE if self.response.results else _FAILURE_MESSAGE
            return self._join_lines([summary, *self.notes]), ""
        min_chars = _MIN_BATCH_EXCERPT_CHARS if self.is_batch else _MIN_EXCERPT_CHARS
        while len(records) > 1 and min(self.get_excerpt_budget(listed)) < min_chars * len(records):
            records.pop()
        if records and min(self.get_excerpt_budget(listed)) < 0:
            result_details.drop_optional_fields(records[0])
        self.add_excerpts(self.get_excerpt_budget(listed))
        warnings, content = self._format_entries(listed)
        return self._format_header(warnings), content

    def get_excerpt_budget(self, listed: _ListedResults) -> SizeLimit:
        """Return the space that remains for excerpts."""
        warnings, content = self._format_entries(dict(listed))
        header_lines = self._format_header(warnings)
        if self.is_batch:
            overhead = " ".join([*header_lines, content]) + "\n" * 4
        else:
            overhead = wrap_untrusted(header_lines, content)
        return subtract_text(self.limit, overhead + "\n" * len(self.records))

    def add_excerpts(self, budget: SizeLimit) -> None:
        """Set the excerpt of each record, within `budget` in total."""
        query = self.response.query
        has_answer = bool(self.results.generated_answer.text)
        if not (self.response.max_chars or query.need_content or has_answer):
            budget = self._apply_default_budget(budget)
        hits = self.results.hits[: len(self.records)]
        texts = [_get_source_text(hit, query) for hit in hits]
        if query.need_content and min(budget) >= _MIN_PASSAGE_CHARS * len(hits):
            excerpt_texts = self._select_passages(hits, budget)
        elif (
            time.monotonic() >= self.response.expires_at and sum(map(len, texts)) > MAX_LOCKED_CHARS
        ):
            budget = self._record_timeout(budget)
            excerpt_texts = _select_snippets(
                query.text, list(map(_get_fallback_text, hits)), budget
            )
        else:
            excerpt_texts = _select_snippets(query.text, texts, budget)
        for record, text, excerpt in zip(self.records, texts, excerpt_texts, strict=True):
            if len(text) > _SCANNED_PREFIX_CHARS:
                record["flags"] = sorted({*record["flags"], *scan_text(excerpt)})
            record["excerpt"] = sanitize_text(excerpt)  # joining sentences could form a tag

    def _apply_default_budget(self, budget: SizeLimit) -> SizeLimit:
        """Reduce `budget` to the compact size that applies when the caller requests no more."""
        result_count = max(self.response.query.count, _DEFAULT_RESULT_COUNT)
        target_bytes = min(_DEFAULT_BYTES_PER_RESULT * result_count, DEFAULT_SIZE_LIMIT.chars)
        # Details count towards the hard limit, but not towards this target.
        target_bytes += sum(
            len(line.encode())
            for record in self.records
            for line in result_details.format_details(record)
        )
        overhead_bytes = self.limit.bytes - budget.bytes
        excerpt_bytes = max(target_bytes - overhead_bytes, _MIN_EXCERPT_BYTES * len(self.records))
        return budget._replace(bytes=min(budget.bytes, excerpt_bytes))

    def _select_passages(self, hits: Sequence[RankedResult], budget: SizeLimit) -> list[str]:
        """Return short snippets for results without content, and passages for the others."""
        from ..passages import page_view

        query = self.response.query.text
        texts = ["" if hit.result.content else hit.result.text for hit in hits]
        page_indexes = [index for index, hit in enumerate(hits) if hit.result.content]
        snippet_size = _MIN_PASSAGE_CHARS * (len(hits) - len(page_indexes))
        snippet_budget = SizeLimit(snippet_size, snippet_size) if page_indexes else budget
        excerpt_texts = _select_snippets(query, texts, snippet_budget)
        remaining = subtract_text(budget, "".join(excerpt_texts))
        options = FetchOptions(query, max_chars=self.response.max_chars)
        # The top result is processed last, so that it gets the space that the others do not use.
        for processed_count, index in enumerate(reversed(page_indexes)):
            hit = hits[index]
            page_count = len(page_indexes) - processed_count
            try:
                excerpt = page_view.select_result_content(
                    hit.result.content,
                    options,
                    divide_limit(remaining, page_count),
                    with_offsets=hit.result.url in self.results.locally_fetched_urls,
                    expires_at=self.response.expires_at,
                )
            except DeadlineExceededError:
                remaining = self._record_timeout(remaining)
                limit = divide_limit(remaining, page_count)
                excerpt = _select_snippets(query, [_get_fallback_text(hit)], limit)[0]
            excerpt_texts[index] = excerpt
            remaining = subtract_text(remaining, excerpt)
        return excerpt_texts

    def _record_timeout(self, budget: SizeLimit) -> SizeLimit:
        """Add the timeout note once, and return `budget` less the space that the note takes."""
        if _TIMEOUT_NOTE in self.notes:
            return budget
        self.notes.append(_TIMEOUT_NOTE)
        return subtract_text(budget, f"{_TIMEOUT_NOTE}\n")

    def _format_header(self, warnings: Sequence[str]) -> list[str]:
        if self.records:
            providers = dict.fromkeys(name for record in self.records for name in record["sources"])
            summary = f"{counted(len(self.records), 'result')} from {', '.join(providers)}."
        else:
            summary = "No pages, only a generated answer."
        lines = [summary, *self.notes]
        if omitted_count := len(self.results.hits) - len(self.records):
            lines.append(f"{omitted_count} more did not fit; raise maxChars.")
        return [*self._join_lines(lines), *warnings]

    def _join_lines(self, lines: list[str]) -> list[str]:
        """Join `lines` into one if the response covers several queries."""
        return [" ".join(lines)] if self.is_batch else lines

    def _format_entries(self, listed: _ListedResults) -> tuple[list[str], str]:
        """Return the warning lines and the entries' text. Add new results to `listed`."""
        entries = list(self.answer_lines)
        warnings = format_warning(self.answer_flags, "generated answer")
        for hit, record in zip(self.results.hits, self.records, strict=False):
            if previous := listed.get(hit.key):
                entries.append(f"Also result {previous.number}.")
                if record["excerpt"] not in previous.excerpt:
                    entries.append(record["excerpt"])
            else:
                listed[hit.key] = _ListedResult(len(listed) + 1, record["excerpt"])
                entries.append(_format_entry(len(listed), record))
            warnings += format_warning(record["flags"], f"result {listed[hit.key].number}")
        return warnings, "\n".join(entries)


def serialize_search_response(response: SearchResponse) -> Json:
    """Serialize every result. `maxChars` limits each query's excerpts, but drops no result."""
    batch = [response, *response.additional]
    attempts = [
        {"provider": attempt.provider, "outcome": attempt.outcome, "ms": attempt.ms}
        for search in batch
        for attempt in search.diagnostics.attempts
    ]
    notes: list[str] = []
    records: dict[Hashable, Json] = {}
    for search in batch:
        section = _build_json_section(search)
        notes += section.notes
        query_field = {"query": search.query.text} if response.additional else {}
        for hit, record in zip(section.results.hits, section.records, strict=True):
            records.setdefault(hit.key, record | query_field)
    data: Json = {"results": list(records.values()), "attempts": attempts, "notes": notes}
    if not any(search.results for search in batch):
        return {**data, "error": " ".join([_FAILURE_MESSAGE, *notes])}
    for number, search in enumerate(batch, 1):
        if not search.results:
            notes.append(f"Query {number}: {_FAILURE_MESSAGE}")
    answers = [search.results.generated_answer.text for search in batch if search.results]
    if answer := " ".join(answers).strip():
        data["answer"] = format_single_line(answer, MAX_SIZE_LIMIT.chars)
    return data


def _build_json_section(response: SearchResponse) -> _QuerySection:
    with get_formatting_lock([response]):
        section = _QuerySection(response, _get_limit(response))
        if section.records:
            budget = section.limit if response.max_chars else section.get_excerpt_budget({})
            section.add_excerpts(budget)
    return section


def _get_limit(response: SearchResponse) -> SizeLimit:
    result_count = len(response.results.hits) if response.results else 0
    if response.max_chars or result_count <= _DEFAULT_RESULT_COUNT:
        return get_size_limit(response.max_chars)
    return MAX_SIZE_LIMIT


def _format_answer(answer: SanitizedText, limit: SizeLimit) -> tuple[list[str], list[str]]:
    """Return the lines that show a provider's generated answer, and its warning flags."""
    if not answer.text:
        return [], []
    line = format_single_line(answer.text, limit.chars // 2)
    line = truncate_to_limit(line, SizeLimit(limit.chars, limit.bytes // 2))
    return [f"Answer: {line}"], sorted({*answer.warnings, *scan_text(answer.text)})


def _get_source_text(hit: RankedResult, query: Query) -> str:
    """Return the text from which the excerpt of `hit` is selected."""
    result = hit.result
    if query.need_content and result.content:
        return result.content
    return result.text or result.content


def _get_fallback_text(hit: RankedResult) -> str:
    """Return a short source text for the snippet of `hit`, for use after the deadline."""
    return (hit.result.text or hit.result.content)[:_SCANNED_PREFIX_CHARS]


def _build_record(hit: RankedResult, response: SearchResponse) -> Json:
    """Return the JSON record of `hit`, with an empty excerpt."""
    result = hit.result
    text_prefix = _get_source_text(hit, response.query)[:_SCANNED_PREFIX_CHARS]
    flags = {
        *result.warnings,
        *scan_text(f"{result.title}\n{text_prefix}"),
        *scan_url(result.url, response.allowed_hosts),
        *result_details.scan_details(result, response.allowed_hosts),
    }
    title = format_single_line(result.title, MAX_TITLE_CHARS) or hit.url.host[:MAX_TITLE_CHARS]
    return {
        "title": title,
        "url": result.url,
        "excerpt": "",
        "published": result.published or None,
        "sources": hit.providers,
        "confidence": hit.confidence,
        "flags": sorted(flags),
        **result_details.serialize_details(result),
    }


def _select_snippets(query: str, texts: Sequence[str], budget: SizeLimit) -> list[str]:
    """Return one snippet per text, within both limits of `budget` in total.

    Snippets are budgeted in bytes, so this estimates the bytes per character and retries with
    less. The last budget always fits, because a character takes at least one byte.
    """
    sample = "".join(text[:300] for text in texts)
    estimated_bytes = min(budget.bytes, budget.chars * len(sample.encode()) // max(1, len(sample)))
    for max_bytes in (estimated_bytes, estimated_bytes * 4 // 5, min(budget)):
        snippets = build_snippets(query, texts, max(0, max_bytes))
        if sum(map(len, snippets)) <= budget.chars:
            break
    return snippets


def _format_entry(number: int, record: Json) -> str:
    annotations = [record["published"]] if record["published"] else []
    if record["confidence"] > 1:
        annotations.append(f"confidence {record['confidence']}")
    heading = f"{number}. {record['title']}"
    if annotations:
        heading += f" ({', '.join(annotations)})"
    lines = [
        heading,
        result_details.format_url_line(record),
        *result_details.format_details(record),
    ]
    return "\n".join(filter(None, [*lines, record["excerpt"]]))
