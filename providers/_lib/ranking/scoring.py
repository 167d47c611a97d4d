"""Split text into sentences and score their relevance to a query."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from .tokenizer import (
    MIN_STEM_LENGTH,
    STOP_WORDS,
    fold_text,
    is_unspaced,
    stem_word,
    tokenize_query,
)

_MIN_SENTENCE_BYTES = 24  # anything shorter is a label or an abbreviation, and joins the next
_MAX_SENTENCE_BYTES = 420
_MAX_QUERY_TERMS = 64
_SHORT_WORD_LENGTH = 3  # up to this length, only a whole word matches
_FIRST_HAN = "\u3400"  # a single Han character has meaning; a kana or Thai letter does not
_SEPARATOR = "\0"  # lets all sentences be folded in one call

# Feature weights, relative to a whole term.
_STEM_WEIGHT = 1.0
_BIGRAM_WEIGHT = 0.4
_CHARACTER_WEIGHT = 0.6
# (distance, ratio) of a feature's score that nearby sentences get: "She was born" has no name.
_NEARBY_WEIGHTS = ((1, 0.55), (-1, 0.4), (2, 0.35), (-2, 0.25), (3, 0.2))

_CLAUSE_BREAKS = ("\n", "; ", "；", ": ", ", ", "，", "、", "، ", " ")
# Grouped by length, because a lookbehind must have a fixed width.
_ABBREVIATIONS = (
    "[A-Z]",
    "Dr|Mr|Ms|St|Mt|Ft|Lt|Jr|Sr|No|Co|vs",
    "Mrs|Gov|Sen|Rep|Gen|Col|Sgt|Rev|Maj|Adm|Inc|Ltd|Ave|Fig|Vol|e\\.g|i\\.e",
    "Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sep|Oct|Nov|Dec",
    "Sept|Prof|Capt|Corp|Dept|Pres|Blvd",
)
_NOT_ABBREVIATED = "".join(rf"(?<!\b(?:{words})\.)" for words in _ABBREVIATIONS) + r"(?<!\n\d\.)"


@cache
def _compile_sentence_end() -> re.Pattern[str]:
    # Starting with one character class lets the engine skip ahead quickly.
    return re.compile(
        r"[.!?\n。！？।॥؟۔։።။។]"
        rf"(?:(?<=[.!?]){_NOT_ABBREVIATED}[\"')\]”’»]{{0,3}}\s+(?![\sa-z])"
        r"|(?<=\n)(?![a-z])\s*"
        r"|(?<![.!?\n])[”’」』）]{0,3}\s*)"
    )


def get_byte_length(text: str) -> int:
    """Return the length of `text` in UTF-8 bytes."""
    return len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))


def truncate_to_bytes(text: str, max_bytes: int) -> str:
    """Return the longest prefix of `text` within `max_bytes`."""
    limit = max(0, max_bytes)
    prefix = text[:limit]
    if prefix.isascii():
        return prefix
    return prefix.encode("utf-8", "ignore")[:limit].decode("utf-8", "ignore")


def _find_clause_end(text: str, start: int) -> int:
    """Return the offset at which to split an overlong sentence that begins at `start`."""
    window = truncate_to_bytes(
        text[start : start + _MAX_SENTENCE_BYTES], _MAX_SENTENCE_BYTES * 3 // 4
    )
    for separator in _CLAUSE_BREAKS:
        offset = window.rfind(separator, len(window) // 2)
        if offset >= 0:
            return start + offset + len(separator)
    return start + max(len(window), _MIN_SENTENCE_BYTES)


def split_sentences(text: str) -> list[str]:
    """Split `text` into bounded chunks, at sentence ends if possible, losing no character."""
    bytes_per_char = get_byte_length(text) / len(text) if text else 1
    min_length = _MIN_SENTENCE_BYTES / bytes_per_char
    max_length = _MAX_SENTENCE_BYTES / bytes_per_char
    boundaries = [0]
    for end in [*map(re.Match.end, _compile_sentence_end().finditer(text)), len(text)]:
        while end - boundaries[-1] > max_length:
            boundaries.append(min(end, _find_clause_end(text, boundaries[-1])))
        if end - boundaries[-1] >= min_length:
            boundaries.append(end)
    if boundaries[-1] < len(text):
        boundaries[max(1, len(boundaries) - 1) :] = [len(text)]
    return [text[start:end] for start, end in pairwise(boundaries)]


def fold_chunks(chunks: Sequence[str]) -> list[str]:
    """Apply `fold_text` to each of `chunks`, in a single call for speed."""
    joined = _SEPARATOR.join([chunk.replace(_SEPARATOR, " ") for chunk in chunks])
    return fold_text(joined).split(_SEPARATOR) if chunks else []


def _is_word_character(char: str) -> bool:
    return char.isalnum() and not is_unspaced(char)


def _has_word(text: str, word: str) -> bool:
    offset = text.find(word)
    while offset >= 0:
        end = offset + len(word)
        if not _is_word_character(text[offset - 1 : offset]):
            if len(word) == _SHORT_WORD_LENGTH and text.startswith("s", end):
                end += 1
            if not _is_word_character(text[end : end + 1]):
                return True
        offset = text.find(word, end)
    return False


class QueryScorer:
    """Scores text by a query's features: its terms, and weaker signals such as stem prefixes."""

    def __init__(self, query: str) -> None:
        all_terms = tokenize_query(query)[:_MAX_QUERY_TERMS]
        significant_terms = [term for term in all_terms if term not in STOP_WORDS] or all_terms
        self._weights: dict[str, float] = {}
        self._whole_words: set[str] = set()
        self._term_features: set[str] = set()
        for term in dict.fromkeys(significant_terms):
            for feature, weight in self._iter_features(term):
                self._weights[feature] = min(
                    1 + _STEM_WEIGHT, self._weights.get(feature, 0) + weight
                )
        for first, second in pairwise(all_terms):
            if (
                first in significant_terms
                and second in significant_terms
                and not is_unspaced(first)
            ):
                self._weights[fold_text(f"{first} {second}")] = _BIGRAM_WEIGHT

    def _iter_features(self, term: str) -> Iterator[tuple[str, float]]:
        word = fold_text(term)
        if is_unspaced(term):
            self._term_features.add(word)
            yield word, 1
            yield from ((char, _CHARACTER_WEIGHT) for char in word if char >= _FIRST_HAN)
            return
        word_stem = stem_word(word)
        self._term_features.add(word_stem)
        if len(word) <= _SHORT_WORD_LENGTH:
            self._whole_words.add(word)
        yield word_stem, 1
        prefix = (
            word_stem[: max(MIN_STEM_LENGTH, len(word_stem) * 2 // 3)]
            if word_stem.isalpha()
            else word_stem
        )
        yield prefix, _STEM_WEIGHT

    def _find_chunks(self, feature: str, folded: Sequence[str]) -> list[int]:
        indexes = [index for index, sentence in enumerate(folded) if feature in sentence]
        if feature in self._whole_words:
            return [index for index in indexes if _has_word(folded[index], feature)]
        return indexes

    def score_chunks(self, folded: Sequence[str]) -> tuple[list[float], list[int]]:
        """Return the score and a bitmask of matched terms for each chunk from `fold_chunks`.

        All are zero if no term occurs. Empty chunks separate texts.
        """
        joined = _SEPARATOR.join(folded)
        postings = {
            feature: self._find_chunks(feature, folded)
            for feature in self._weights
            if feature in joined
        }
        scores = [0.0] * len(folded)
        term_masks = [0] * len(folded)
        if not any(postings.get(feature) for feature in self._term_features):
            return scores, term_masks
        chunk_count = len(folded) - folded.count("")
        for feature, indexes in postings.items():
            score = self._weights[feature] * math.log((chunk_count + 1) / (len(indexes) + 0.5))
            _add_score(scores, indexes, score, include_nearby=len(feature) > 1)
        for bit, feature in enumerate(self._term_features):
            for index in postings.get(feature, ()):
                term_masks[index] |= 1 << bit
        return scores, term_masks

    def compute_coverage(self, term_mask: int) -> float:
        """Return the fraction of the query's terms in `term_mask`."""
        return term_mask.bit_count() / (len(self._term_features) or 1)

    def is_word_missing(self, word: str, term_mask: int) -> bool:
        """Return True if `term_mask` has none of the terms of the query word `word`."""
        word_features = QueryScorer(word)._term_features
        bits = [bit for bit, feature in enumerate(self._term_features) if feature in word_features]
        return bool(bits) and not any(term_mask >> bit & 1 for bit in bits)

    def find_match_offset(self, sentence: str) -> int:
        """Return the approximate offset of the longest query term in `sentence`, or 0."""
        folded = fold_text(sentence)
        matches = [
            feature
            for feature in self._weights
            if feature in self._term_features and feature in folded
        ]
        offset = folded.find(max(matches, key=len)) if matches else 0
        return offset * len(sentence) // max(1, len(folded))


def _add_score(
    scores: list[float], indexes: list[int], score: float, *, include_nearby: bool
) -> None:
    """Add `score` to the chunks at `indexes`, and optionally a part of it to nearby chunks."""
    if not include_nearby:
        for index in indexes:
            scores[index] += score
        return
    ratios = {
        index + distance: ratio
        for distance, ratio in reversed(_NEARBY_WEIGHTS)
        for index in indexes
    }
    ratios.update(dict.fromkeys(indexes, 1.0))
    for index, ratio in ratios.items():
        if 0 <= index < len(scores):
            scores[index] += score * ratio
