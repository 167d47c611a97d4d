"""The query-independent search index of a page."""

from __future__ import annotations

import re
import threading
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..ranking.scoring import fold_chunks, split_sentences
from ..util.deadline import POLL_INTERVAL_SECONDS, get_current_deadline
from .markdown_index import TEXT, Block, MarkdownIndex, strip_links
from .section_index import SectionIndex

MAX_PARAGRAPH_CHARS = 600  # a longer paragraph is split into several blocks
_MIN_SPLIT_CHARS = 200
_BATCH_BLOCKS = 200  # indexed between two checks of the deadline
_TOC_LINK = r"[-*:\d. ]{0,20}\[.{1,400}\]\([^\s#]{1,400}#\S{1,200}\)"


class SearchableBlocks(NamedTuple):
    """Blocks and their text. Shared between threads, so it must not be modified."""

    blocks: Sequence[Block]
    folded_texts: Sequence[str]  # normalized for comparison
    sections: SectionIndex


class PageIndex:
    """Indexes a page once, on the first query, for any number of concurrent queries.

    If the current deadline interrupts indexing, the next query resumes it.
    """

    def __init__(self, markdown: str) -> None:
        self.document = MarkdownIndex(markdown)
        self._lock = threading.Lock()
        self._indexed_count = 0  # of `document.blocks`
        self._blocks: list[Block] = []
        self._texts: list[str] = []
        self._folded_texts: list[str] = []
        self._toc_titles: dict[int, str] = {}  # by block index of each table-of-contents line
        self._title_indexes: dict[str, int] = {}  # the last block with each title
        self._full_page: SearchableBlocks | None = None

    def get_searchable_blocks(self, start: int = 0) -> SearchableBlocks:
        """Return the blocks that end after offset `start`, or raise DeadlineExceededError."""
        full_page = self._full_page or self._build()
        if not start:
            return full_page
        # A split paragraph is included completely if any part of it is after `start`.
        source_blocks = self.document.blocks
        source_index = bisect_right(source_blocks, start, key=lambda block: block.end)
        if source_index < len(source_blocks):
            start = source_blocks[source_index].start
        return self._slice(bisect_right(self._blocks, start, key=lambda block: block.end))

    def _build(self) -> SearchableBlocks:
        deadline = get_current_deadline()
        deadline.check()
        while not self._lock.acquire(timeout=POLL_INTERVAL_SECONDS):
            deadline.check()
        try:
            while self._indexed_count < len(self.document.blocks):
                deadline.check()
                self._index_next_batch()
            if self._full_page is None:
                self._full_page = self._slice(0)
            return self._full_page
        finally:
            self._lock.release()

    def _index_next_batch(self) -> None:
        document = self.document
        batch = document.blocks[self._indexed_count : self._indexed_count + _BATCH_BLOCKS]
        blocks = [part for block in batch for part in _split_block(document, block)]
        # Backticks may occur inside a symbol, around the parts that are not placeholders.
        texts = [strip_links(document.get_text(block)).replace("`", "") for block in blocks]
        for index, (block, text) in enumerate(zip(blocks, texts, strict=True), len(self._blocks)):
            if block.block_type == TEXT and re.fullmatch(_TOC_LINK, document.get_text(block)):
                self._toc_titles[index] = _normalize_title(text)
            if text.startswith(("#", "**")):
                self._title_indexes[_normalize_title(text)] = index
        self._folded_texts += fold_chunks(texts)
        self._texts += texts
        self._blocks += blocks
        self._indexed_count += len(batch)

    def _slice(self, first_index: int) -> SearchableBlocks:
        """Return the blocks from `first_index` on.

        A table-of-contents line has empty text if its target is included, so the target matches.
        """
        get_current_deadline().check()
        blocks = self._blocks[first_index:]
        texts = self._texts[first_index:]
        folded_texts = self._folded_texts[first_index:]
        for index, title in self._toc_titles.items():
            if index >= first_index and self._title_indexes.get(title, -1) >= first_index:
                texts[index - first_index] = folded_texts[index - first_index] = ""
        return SearchableBlocks(blocks, folded_texts, SectionIndex(blocks, texts))


def _normalize_title(text: str) -> str:
    return "".join(filter(str.isalpha, text[:MAX_PARAGRAPH_CHARS]))


def _split_block(document: MarkdownIndex, block: Block) -> Iterator[Block]:
    """Yield groups of sentences for a long paragraph, or else `block` itself."""
    if block.block_type != TEXT or block.end - block.start <= MAX_PARAGRAPH_CHARS:
        yield block
        return
    start = end = block.start
    for sentence in split_sentences(document.get_text(block)):
        end += len(sentence)
        is_in_link = sentence.rfind("[") > max(sentence.rfind("]"), len(sentence) - 100)
        if end == block.end or (end - start >= _MIN_SPLIT_CHARS and not is_in_link):
            yield Block(TEXT, start, end)
            start = end
