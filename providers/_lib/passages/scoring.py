"""Ranks a page's blocks against a query, and drops those that score far below the best."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from ..ranking.scoring import QueryScorer
from ..ranking.tokenizer import fold_name, fold_text, tokenize
from ..util.deadline import get_current_deadline
from .markdown_index import CODE, HEADING, ROW
from .page_index import SearchableBlocks
from .section_index import NO_SECTION

_DEADLINE_CHECK_BLOCKS = 256  # scored between two checks of the deadline
_MAX_LITERAL_CHARS = 300
_SYMBOL = re.compile(r"\w[_.:/|@-]+\w|[_#+$%=<>&*^~\\@{\[]|::|\(\)|^-|^\W+$")
_PUNCTUATION = "\"'`“”‘’「」,;，；？。、"
_EXAMPLE_KEYWORD = re.compile(r"(?i)\b(?:examples?|samples?|snippets?|usage)\b|示例|例子|范例|样例")
_EXAMPLE_LABEL_CHARS = 30
_MAX_LOOKUP_WORDS = 6  # a longer query is a question, whose terms may be far from its answer

# Boosts that are added to a block's base score, which is at most 1.
_LITERAL_BOOST = 1.0
_NAME_BOOST = 1.0
_FULL_MATCH_BOOST = 0.5
_DEFINITION_BOOST = 0.5
_CASE_BOOST = 0.2
_MIN_CONTEXT_MATCH_SCORE = 0.9  # for a block that has the terms missing from its parent sections
_HEADING_WEIGHT = 0.5  # the fraction of a heading's score that each block under it inherits
_SUBSECTION_WEIGHT = 0.95  # the fraction of a named section's score for its requested subsection
# A match is dropped below this fraction of the best score.
_LOOKUP_CUTOFF = 0.75
_DEFAULT_CUTOFF = 0.3
_FILL_CUTOFF = 0.05


class BlockMatch(NamedTuple):
    block_index: int
    score: float
    coverage: float  # the fraction of the query's terms that match, from 0 to 1
    is_full_match: bool  # all terms match
    literal_offset: int  # the approximate offset of a literal match within the block, or -1
    is_name_match: bool  # the block starts a section that the query names


class Ranking(NamedTuple):
    matches: list[BlockMatch]  # in descending order of score
    has_missing_term: bool  # a query term occurs nowhere on the page
    missing_words: list[str]  # the words that occur nowhere on the page; empty for a question


def rank_blocks(query: str, searchable: SearchableBlocks, fill_limit: bool) -> Ranking:
    """Rank the blocks against `query`. With `fill_limit`, retain low-scoring matches too."""
    scorer = _BlockScorer(query, searchable)
    matches = sorted(scorer.find_matches(), key=lambda match: -match.score)
    words = scorer.subject.split()
    is_lookup = len(words) <= _MAX_LOOKUP_WORDS and not _is_question(query)
    page_mask = reduce(or_, scorer.term_masks, 0)
    missing_words = []
    if is_lookup:
        missing_words = [
            word for word in words if scorer.query_scorer.is_word_missing(word, page_mask)
        ]
    return Ranking(
        _apply_cutoff(matches, fill_limit, is_lookup),
        has_missing_term=scorer.query_scorer.compute_coverage(page_mask) < 1,
        missing_words=missing_words,
    )


class _BlockScorer:
    """Scores blocks for one query. A term mask has one bit for each matching query term."""

    def __init__(self, query: str, searchable: SearchableBlocks) -> None:
        self.deadline = get_current_deadline()
        self.deadline.check()
        self.blocks, self.folded_texts, self.sections = searchable
        self.texts = self.sections.texts
        self.subject = _EXAMPLE_KEYWORD.sub(" ", query).strip() or query
        self.requests_example = self.subject != query
        self.query_scorer: QueryScorer = QueryScorer(self.subject)
        self.literals = _parse_literals(self.subject)
        symbols = [literal.substring for literal in self.literals if literal.is_symbol]
        self.has_symbols = bool(symbols)
        self.names = set(map(fold_name, (query, self.subject, *symbols))) - {""}
        scores, self.term_masks = self.query_scorer.score_chunks(self.folded_texts)
        self.deadline.check()
        max_score = max(scores, default=0) or 1
        self.base_scores = [score / max_score for score in scores]
        # "Default is 7" does not repeat the option's name, so blocks inherit their parents' terms.
        self.context_masks: list[int] = []
        for mask, parent in zip(self.term_masks, self.sections.parents, strict=True):
            parent_mask = 0 if parent == NO_SECTION else self.context_masks[parent]
            self.context_masks.append(mask | parent_mask)

    def find_matches(self) -> Iterator[BlockMatch]:
        last_blocks = self.sections.last_blocks
        heading_score = 0.0
        name_match: BlockMatch | None = None
        for index, block in enumerate(self.blocks):
            if index % _DEADLINE_CHECK_BLOCKS == 0:
                self.deadline.check()
            if block.block_type == HEADING:
                heading_score = self.base_scores[index]
            match = self.score_block(index, heading_score)
            if name_match and self.is_requested_subsection(name_match.block_index, index):
                match = BlockMatch(
                    index,
                    score=max(name_match.score * _SUBSECTION_WEIGHT, match.score if match else 0),
                    coverage=1,
                    is_full_match=True,
                    literal_offset=-1,
                    is_name_match=index in last_blocks,
                )
            elif match and match.is_name_match:
                name_match = match
            if match:
                yield match

    def is_requested_subsection(self, section: int, index: int) -> bool:
        """Return True if block `index` of `section` is its example or has the remaining terms."""
        if index > self.sections.last_blocks[section]:
            return False
        text = self.texts[index]
        if self.requests_example and _EXAMPLE_KEYWORD.search(text[:_EXAMPLE_LABEL_CHARS]):
            return self.blocks[index].block_type == HEADING or text.endswith((":", "："))
        new_terms = self.term_masks[index] & ~self.context_masks[section]
        return (
            bool(new_terms) and self.query_scorer.compute_coverage(self.context_masks[index]) == 1
        )

    def score_block(self, index: int, heading_score: float) -> BlockMatch | None:
        block_type = self.blocks[index].block_type
        score = self.base_scores[index]
        offsets = [literal.find_offset(self.folded_texts[index]) for literal in self.literals]
        literal_offset = max(offsets, default=-1)
        has_literal = literal_offset >= 0
        if not score and not has_literal:
            return None
        is_single_literal = has_literal and len(self.subject.split()) == 1
        coverage = 1.0 if is_single_literal else self.get_coverage(index)
        if coverage == 1 and self.query_scorer.compute_coverage(self.term_masks[index]) < 1:
            score = max(score, _MIN_CONTEXT_MATCH_SCORE)
        is_full_match = coverage == 1 and (has_literal or not self.has_symbols)
        is_name_match = (is_full_match or has_literal) and self.is_name_match(index)
        score += _HEADING_WEIGHT * heading_score * (1 - score)
        if is_full_match:
            score += _FULL_MATCH_BOOST
        if has_literal:
            score += _LITERAL_BOOST * sum(offset >= 0 for offset in offsets) / len(offsets)
            if block_type == HEADING or is_name_match:
                score += _DEFINITION_BOOST
            if self.subject in self.texts[index] and not self.subject.islower():
                score += _CASE_BOOST
        if self.requests_example and block_type == CODE:
            score += _HEADING_WEIGHT * heading_score
        if is_name_match:
            score += _NAME_BOOST
        starts_section = is_name_match and block_type != ROW
        return BlockMatch(index, score, coverage, is_full_match, literal_offset, starts_section)

    def get_coverage(self, index: int) -> float:
        """Return the fraction of matching terms, with its parents' if the block adds a term."""
        parent = self.sections.parents[index]
        mask = self.term_masks[index]
        adds_term = parent != NO_SECTION and mask & ~self.context_masks[parent]
        return self.query_scorer.compute_coverage(self.context_masks[index] if adds_term else mask)

    def is_name_match(self, index: int) -> bool:
        """Return True if the query or a symbol in it equals a heading, term or row's first cell."""
        text = self.texts[index]
        if self.blocks[index].block_type == ROW:
            return fold_name(re.split(r"(?<!\\)\|", text, maxsplit=2)[1]) in self.names
        if index not in self.sections.last_blocks:
            return False
        return not self.names.isdisjoint(map(fold_name, (text, *self.sections.get_names(index))))


def _apply_cutoff(matches: list[BlockMatch], fill_limit: bool, is_lookup: bool) -> list[BlockMatch]:
    if not matches:
        return matches
    best_match = matches[0]
    if fill_limit:
        cutoff = _FILL_CUTOFF
    elif best_match.is_full_match and is_lookup:
        cutoff = _LOOKUP_CUTOFF
    else:
        cutoff = _DEFAULT_CUTOFF
    min_score = best_match.score * cutoff
    return [match for match in matches if match.score >= min_score]


def _is_question(query: str) -> bool:
    return bool(re.search(r"\w[?？]\s*$|^(?i:wh(?:at|o|en|ere|y|ich)|how) ", query))


class _Literal(NamedTuple):
    """A symbol or phrase that matches verbatim at token boundaries: `==` does not match `===`."""

    pattern: re.Pattern[str]
    substring: str  # occurs in every match, and is faster to search for than `pattern`
    is_symbol: bool

    def find_offset(self, folded_text: str) -> int:
        """Return the offset of the first match, or -1."""
        if self.substring not in folded_text:
            return -1
        match = self.pattern.search(folded_text)
        return match.start() if match else -1


def _parse_literals(query: str) -> list[_Literal]:
    """Return the symbols and quoted phrases of `query`. An unquoted query is one phrase."""
    query = fold_text(query[:_MAX_LITERAL_CHARS])
    words = re.sub(r"(?<=\w)[?.]$", "", query).split()
    stripped_words = dict.fromkeys(word.strip(_PUNCTUATION) or word for word in words)
    symbols = [word for word in stripped_words if _SYMBOL.search(word)]
    literals = [_compile_literal([symbol], is_symbol=symbol.isascii()) for symbol in symbols]
    for phrase in re.findall('["“「]([^"“”「」]+)["”」]', query) or [query]:
        if len(tokenize(phrase)) > 1 and [phrase] != symbols:
            literals.append(_compile_literal(re.findall(r"\w+", phrase), is_symbol=False))
    return literals


def _compile_literal(words: Sequence[str], is_symbol: bool) -> _Literal:
    body = r"\W{0,8}".join(map(re.escape, words))
    lookbehind = f"(?<!{_get_continuation_pattern(words[0][0])})"
    lookahead = f"(?!{_get_continuation_pattern(words[-1][-1])})"
    return _Literal(re.compile(lookbehind + body + lookahead), max(words, key=len), is_symbol)


def _get_continuation_pattern(boundary_char: str) -> str:
    """Return a pattern for the adjacent characters that would extend the token."""
    if not boundary_char.isascii():
        return "\0"
    if boundary_char.isalnum() or boundary_char == "_":
        return "[a-z0-9_]"
    return re.escape(boundary_char)
