"""Selects the passages of a page that answer a query: complete blocks with their context."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from ..models.size_limit import SizeLimit, subtract_text
from ..ranking.scoring import QueryScorer
from ..util.deadline import get_current_deadline
from .markdown_index import CODE, HEADING, PAGE_MARKER, ROW, TEXT, Block, MarkdownIndex
from .page_index import MAX_PARAGRAPH_CHARS, PageIndex
from .pagination import SpanRenderer
from .scoring import BlockMatch, rank_blocks
from .section_index import NO_SECTION, SectionIndex

_MAX_NAMED_SECTION_CHARS = 3000  # up to this size, a section that the query names is complete
_MAX_DEFINITION_CHARS = 1200  # likewise for the definition that contains the best match
_MAX_SECTION_INTRO_CHARS = 1500  # included after a heading, in addition to its first example
_MAX_EXAMPLE_DISTANCE = 5000  # from a heading to the start of that example
_MAX_CONTINUATION_CHARS = 1200  # included after a line that ends in a colon
_MAX_LABEL_CHARS = 160  # a shorter block is uninformative without the next one
_MAX_MERGE_GAP_CHARS = 80  # a passage label would be as long as this gap
_MAX_SECTION_NAME_CHARS = 100
_MAX_REJECTED_MATCHES = 8  # after this many did not fit, one that fits is short but irrelevant
_MAX_PASSAGES = 60
_MAX_COUNTED_MATCHES = 999
_TARGET_CHARS = 3500  # the score threshold rises as the selected text approaches this size
_CODE_STARTS_EARLIER_MARKER = "[the code begins earlier]"
_SENTENCE_END = re.compile(r"[.!?:。！？：\n]\W{0,8}\Z")
_TRAILING_COLON = re.compile(r"[:：]\W{0,3}\Z")

Span = tuple[int, int]


class Passage(NamedTuple):
    offset: int
    section: str
    text: str
    page_number: int = 0  # the PDF page, or 0
    continuation_offset: int = 0  # its end, if that is inside a section that the query names


class PassageMatches(NamedTuple):
    passages: Sequence[Passage] = ()  # in document order
    coverage: float = 0  # the fraction of the query's terms in the best match, from 0 to 1
    omitted_count: int = 0  # full matches that did not fit
    has_missing_term: bool = False  # a query term occurs nowhere on the page
    has_omitted_urls: bool = False
    missing_words: Sequence[str] = ()  # the words of a lookup query that are not on the page


def format_passages(passages: Sequence[Passage], with_offsets: bool = True) -> str:
    """Join `passages`, each under a label with its offset, PDF page and section."""
    return "\n\n".join(_format_passage(passage, with_offsets) for passage in passages)


def _format_passage(passage: Passage, with_offsets: bool) -> str:
    labels = []
    if with_offsets:
        labels.append(f"offset {passage.offset}")
    if passage.page_number:
        labels.append(f"page {passage.page_number}")
    if passage.section:
        labels.append(f"in {passage.section}")
    text = f"[{', '.join(labels)}]\n{passage.text}" if labels else passage.text
    if passage.continuation_offset:
        location = f" at offset {passage.continuation_offset}" if with_offsets else ""
        text += f"\n[the section goes on{location}]"
    return text


def select_passages(
    query: str,
    page_index: PageIndex,
    limit: SizeLimit,
    render: SpanRenderer,
    start: int = 0,
    fill_limit: bool = False,
) -> PassageMatches:
    """Return the best passages from offset `start` that fit in `limit`.

    Low-scoring passages are omitted unless `fill_limit` is set. Raises DeadlineExceededError
    when the current deadline passes.
    """
    document = page_index.document
    searchable = page_index.get_searchable_blocks(start)
    blocks, _, sections = searchable
    ranking = rank_blocks(query, searchable, fill_limit)
    selector = _PassageSelector(document, blocks, sections, limit, render, QueryScorer(query))
    selector.add_matches(ranking.matches, fill_limit)
    return PassageMatches(
        passages=selector.get_passages(selector.spans),
        coverage=ranking.matches[0].coverage if ranking.matches else 0,
        omitted_count=sum(
            match.is_full_match and not selector.is_selected(blocks[match.block_index])
            for match in ranking.matches[:_MAX_COUNTED_MATCHES]
        ),
        has_missing_term=ranking.has_missing_term,
        has_omitted_urls=any(
            render(*span) != document.render_span(*span) for span in selector.spans
        ),
        missing_words=ranking.missing_words,
    )


class _PassageSelector:
    """Expands matches to spans with context, and accumulates the spans that fit in `limit`."""

    def __init__(
        self,
        document: MarkdownIndex,
        blocks: Sequence[Block],
        sections: SectionIndex,
        limit: SizeLimit,
        render: SpanRenderer,
        query_scorer: QueryScorer,
    ) -> None:
        self.document = document
        self.blocks = blocks
        self.sections = sections
        self.limit = limit
        self.render = render
        self.query_scorer = query_scorer
        self.target_spans: list[Span] = []  # the sections that the query names
        self.spans: list[Span] = []
        self._passage_cache: dict[Span, Passage] = {}

    def is_selected(self, block: Block) -> bool:
        return any(start <= block.start and block.end <= end for start, end in self.spans)

    def add_matches(self, matches: Sequence[BlockMatch], fill_limit: bool) -> None:
        self.target_spans = [
            self.get_section_span(match.block_index)
            for match in matches[:_MAX_PASSAGES]
            if self.is_target_section(match)
        ]
        rejected_count = 0
        for match in matches:
            get_current_deadline().check()
            used_chars = sum(len(passage.text) for passage in self.get_passages(self.spans))
            # The lower the best match's coverage, the more likely the answer is in another match.
            min_score = matches[0].score * matches[0].coverage * used_chars / _TARGET_CHARS
            if not fill_limit and match.score < min_score:
                break
            is_added = self.add_section(match) or self.add_match(match)
            if not is_added:
                rejected_count += 1
            if rejected_count > _MAX_REJECTED_MATCHES or len(self.spans) >= _MAX_PASSAGES:
                break

    def is_target_section(self, match: BlockMatch) -> bool:
        """Return True if `match` starts a section that is the subject of the query."""
        index = match.block_index
        is_heading = self.blocks[index].block_type == HEADING
        is_heading_match = is_heading and match.is_full_match and match.literal_offset >= 0
        if not (match.is_name_match or is_heading_match):
            return False
        if self.sections.has_known_end(index):
            return True
        return self.sections.count_chars(index) <= _MAX_NAMED_SECTION_CHARS

    def get_section_span(self, section: int) -> Span:
        return self.blocks[section].start, self.blocks[self.sections.last_blocks[section]].end

    def add_section(self, match: BlockMatch) -> bool:
        """Add the complete section of `match`, and return True on success.

        A section's last lines often contain its version, default value or example.
        """
        if self.is_target_section(match):
            section = match.block_index
            max_chars = _MAX_NAMED_SECTION_CHARS
        else:
            section = self.sections.find_enclosing_term(match.block_index)
            max_chars = _MAX_DEFINITION_CHARS
            if section == NO_SECTION or self.spans:
                return False
        if self.sections.count_chars(section) > max_chars:
            return False
        return self.add_span(self.get_section_span(section))

    def add_match(self, match: BlockMatch) -> bool:
        """Add `match` with as much context as fits, and return True on success."""
        index = match.block_index
        block = self.blocks[index]
        last_block = self.blocks[self.find_sentence_end(self.find_context_end(match))]
        context_start = min(self.find_context_start(index), self.find_sentence_start(index))
        candidates = (
            (context_start, last_block.end),
            (block.start, last_block.end),
            (block.start, block.end),
        )
        for start, end in dict.fromkeys(candidates):
            omits_context = end == block.end and last_block is not block
            if omits_context and not self.spans:
                continue  # for the best match, truncated context is better than none
            if self.add_span((start, end)):
                return True
        is_top_example = match.is_full_match and block.block_type == CODE and len(self.spans) < 3
        if self.spans and not is_top_example:
            return False
        return self.add_window(block, last_block.end, match.literal_offset)

    def add_span(self, span: Span) -> bool:
        """Add `span` and return True, unless the passages would then exceed the limit."""
        start, end = span
        if end - start > self.limit.chars * 4:
            return False
        spans = _merge_spans([*self.spans, span])
        if min(subtract_text(self.limit, format_passages(self.get_passages(spans)))) < 0:
            return False
        self.spans = spans
        return True

    def add_window(self, block: Block, end: int, literal_offset: int) -> bool:
        """Add the lines or words around the match in an oversized `block`, up to `end`."""
        markdown = self.document.markdown
        if literal_offset >= 0:
            focus = block.start + literal_offset
        else:
            focus = block.start + self.query_scorer.find_match_offset(self.document.get_text(block))
        length = self.limit.chars // (3 if self.spans else 1)
        while length > _MAX_MERGE_GAP_CHARS // 2:
            start = block.start if focus - block.start < length * 2 // 3 else focus - length // 3
            stop = min(end, start + length)
            if start > block.start:
                offsets = (markdown.find(separator, start, focus) for separator in "\n ")
                start = next((offset + 1 for offset in offsets if offset >= 0), start)
            if stop < end:
                min_stop = max(focus + 1, start + length // 2)
                offsets = (markdown.rfind(separator, min_stop, stop) for separator in "\n ")
                stop = next((offset for offset in offsets if offset > 0), stop)
            if self.add_span((start, stop)):
                return True
            length = length * 9 // 10
        return False

    def find_sentence_end(self, index: int) -> int:
        """Return the index of the block in which the last sentence of block `index` ends."""
        block = self.blocks[index]
        next_texts = self.sections.texts[index + 1 : index + 4]
        if block.block_type != TEXT or not next_texts:
            return index
        if _SENTENCE_END.search(self.sections.texts[index][-9:]):
            return index
        if self.blocks[index + 1].start == block.end:  # both are parts of one long paragraph
            return index + 1
        if not PAGE_MARKER.fullmatch(next_texts[0]):
            return index
        # A running header may precede the continuation.
        for next_index, text in enumerate(next_texts, index + 1):
            if text[:1].islower():
                return next_index
        return index

    def find_sentence_start(self, index: int) -> int:
        """Return the offset of the block in which the first sentence of block `index` starts."""
        for previous_index in range(max(0, index - 3), index):
            if self.find_sentence_end(previous_index) == index:
                return self.blocks[previous_index].start
        return self.blocks[index].start

    def find_context_start(self, index: int) -> int:
        """Return the offset of the line or term that introduces block `index`, or else its own."""
        block = self.blocks[index]
        previous = self.blocks[max(0, index - 1)]
        if previous.block_type != TEXT or previous.end - previous.start > MAX_PARAGRAPH_CHARS:
            return block.start
        is_definition = self.document.get_text(block).startswith(": ")
        follows_colon = _TRAILING_COLON.search(self.document.get_text(previous)[-5:])
        if is_definition or (follows_colon and block.block_type != ROW):
            return previous.start
        return block.start

    def find_context_end(self, match: BlockMatch) -> int:
        """Return the index of the last context block, never a term without its definition."""
        index = match.block_index
        if self.is_target_section(match) or self.blocks[index].block_type == HEADING:
            last_index = self.find_intro_end(index, match.is_full_match or match.is_name_match)
        else:
            last_index = self.find_last_related_block(index)
        if last_index not in self.sections.term_depths:
            return last_index
        if last_index == index or self.is_introduction(last_index - 1):
            return last_index + 1
        return last_index - 1

    def is_introduction(self, index: int) -> bool:
        """Return True if block `index` is a heading or ends in a colon."""
        is_heading = self.blocks[index].block_type == HEADING
        return is_heading or bool(_TRAILING_COLON.search(self.sections.texts[index][-5:]))

    def find_last_related_block(self, index: int) -> int:
        block = self.blocks[index]
        if block.block_type == ROW:
            is_header = self.document.get_text(block) == block.prefix
            return self.find_continuation_end(index) if is_header else index
        next_index = min(index + 1, len(self.blocks) - 1)
        next_type = self.blocks[next_index].block_type
        if block.block_type == CODE or next_type == HEADING:
            return index
        if self.is_introduction(index) or index in self.sections.term_depths:
            return self.find_continuation_end(index)
        text = self.sections.texts[index]
        is_label = len(text) < _MAX_LABEL_CHARS and not _is_list_item(text)
        return next_index if is_label and next_type != ROW else index

    def find_continuation_end(self, index: int) -> int:
        """Return the next block's index, extended over the list, table or code that it starts."""
        last_index = min(index + 1, len(self.blocks) - 1)
        next_block = self.blocks[last_index]
        is_code = next_block.block_type == CODE
        is_list = next_block.block_type == ROW or _is_list_item(self.document.get_text(next_block))
        for block in self.blocks[index + 2 : index + 100]:
            text = self.document.get_text(block)
            is_member = block.block_type == ROW or _is_list_item(text) or text.startswith(" ")
            is_continuation = block.block_type == CODE if is_code else is_list and is_member
            if not is_continuation or block.end - self.blocks[index].end > _MAX_CONTINUATION_CHARS:
                break
            last_index += 1
        return last_index

    def find_intro_end(self, section: int, is_full_match: bool) -> int:
        """Return the index of the last block of the opening text of `section`.

        With `is_full_match`, the opening text extends to the first code example.
        """
        section_start = self.blocks[section].start
        max_chars = _MAX_SECTION_INTRO_CHARS if is_full_match else MAX_PARAGRAPH_CHARS
        needs_example = is_full_match
        is_term = section in self.sections.term_depths
        stop = self.sections.last_blocks[section] + 1 if is_term else len(self.blocks)
        last_index = section
        for index in range(section + 1, min(stop, section + 100)):
            block = self.blocks[index]
            needs_body = last_index == section or self.blocks[last_index].block_type == HEADING
            if block.block_type == HEADING and not needs_body:
                break
            is_within_limit = block.end - section_start < max_chars
            if needs_body or is_within_limit or (needs_example and block.block_type == CODE):
                last_index = index
                if block.block_type == CODE:
                    needs_example = False
            elif not needs_example or block.start - section_start > _MAX_EXAMPLE_DISTANCE:
                break
        return last_index

    def get_passages(self, spans: Sequence[Span]) -> list[Passage]:
        for span in spans:
            if span not in self._passage_cache:
                self._passage_cache[span] = self.build_passage(*span)
        return [self._passage_cache[span] for span in spans]

    def build_passage(self, start: int, end: int) -> Passage:
        headings = self.document.get_heading_path(start)
        titles = [heading.text for heading in headings if heading.start < start]
        index = bisect_right(self.blocks, start, key=lambda block: block.start) - 1
        if (term := self.sections.find_enclosing_term(index)) != NO_SECTION:
            titles.append(" ".join(self.sections.texts[term].strip("*").split()))
        section = " > ".join(title[:_MAX_SECTION_NAME_CHARS] for title in titles[-2:])
        text = self.render(start, end).rstrip()
        if self.blocks[index].block_type == CODE and self.blocks[index].start < start:
            text = f"{_CODE_STARTS_EARLIER_MARKER}\n{text}"
        is_truncated = any(first < end < last for first, last in self.target_spans)
        page_number = self.document.get_page_number(start)
        return Passage(start, section, text, page_number, end if is_truncated else 0)


def _is_list_item(text: str) -> bool:
    return bool(re.match(r" *(?:[-*+]|\w{1,3}[.)、]) ", text))


def _merge_spans(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + _MAX_MERGE_GAP_CHARS:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
