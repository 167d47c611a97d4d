"""Detect a well-formed result page that is unrelated to the query."""

from __future__ import annotations

import re
from collections.abc import Sequence
from urllib.parse import unquote

from ..models.provider_types import Result
from .tokenizer import (
    MIN_STEM_LENGTH,
    STOP_WORDS,
    fold_text,
    is_unspaced,
    stem_word,
    tokenize,
    tokenize_query,
)

# An operator or an exclusion, which requires no word in the results.
_OPERATOR = r'(?<!\S)(?:-(?:"[^"]*"|[^\s-]\S*)|[A-Za-z]+:[^\s:]\S*|OR|AND|NOT \S+)(?!\S)'
_SUFFICIENT_MATCH_COUNT = 3  # one result with this many shows that the engine used the whole query


def _stem_words(words: Sequence[str]) -> list[str]:
    """Stem the significant `words`. Over-matching is safe here, so any plural s is removed."""
    significant = (word for word in words if word not in STOP_WORDS)
    return [
        word if is_unspaced(word) else stem_word(fold_text(word)).removesuffix("s")
        for word in significant
    ]


def _find_exclusive_chars(charset: str, other_charset: str, text: str) -> set[str]:
    """Return the characters of `text` that `charset` can encode and `other_charset` cannot."""
    return {
        char
        for char in set(text)
        if char.encode(charset, "ignore") and not char.encode(other_charset, "ignore")
    }


def _drop_other_script_terms(query_terms: list[str], result_text: str) -> list[str]:
    """Return the unique `query_terms`, minus those in another Chinese script than the results."""
    if not "".join(query_terms).isascii():
        for charset, other_charset in (("big5", "gb2312"), ("gb2312", "big5")):
            script_specific_chars = _find_exclusive_chars(
                charset, other_charset, "".join(query_terms)
            )
            if script_specific_chars and _find_exclusive_chars(other_charset, charset, result_text):
                query_terms = [
                    term for term in query_terms if script_specific_chars.isdisjoint(term)
                ]
    return list(dict.fromkeys(query_terms))


def _count_matches(expected_stems: set[str], text: str) -> int:
    """Count the `expected_stems` in `text`. A long stem also matches inside a word."""
    text_stems = set(_stem_words(tokenize(text)))
    folded = fold_text(text)
    return sum(
        term in text_stems or (len(term) > MIN_STEM_LENGTH and term in folded)
        for term in expected_stems
    )


def is_off_topic(query: str, results: Sequence[Result]) -> bool:
    """Return True if most results match only the query's first term, and none matches many.

    Testing for any overlap is too weak: the usual fault is a response to the first word alone.
    """
    result_texts = [f"{result.title} {result.text} {unquote(result.url)}" for result in results]
    query_terms = _drop_other_script_terms(
        _stem_words(tokenize_query(re.sub(_OPERATOR, " ", query))), "".join(result_texts)
    )
    expected_stems = set(query_terms[1:] or query_terms)
    if len(query_terms) == 1:  # the term may be part of a longer word
        return not any(
            query_terms[0] in text.casefold() or _count_matches(expected_stems, text)
            for text in result_texts
        )
    match_counts = [_count_matches(expected_stems, text) for text in result_texts]
    has_strong_match = max(match_counts) >= min(_SUFFICIENT_MATCH_COUNT, len(expected_stems))
    return not has_strong_match and sum(map(bool, match_counts)) * 2 < len(results)
