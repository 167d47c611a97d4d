"""Extract keywords from prose or a pasted error, for indexes that require every word to match."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .tokenizer import MIN_STEM_LENGTH, STOP_WORDS, fold_text, stem_word, tokenize, tokenize_query

MAX_KEYWORDS = 10
MAX_TOTAL_CHARS = 200
_MAX_WORD_LENGTH = 60
_SHORT_QUERY_WORDS = 2  # a query this short is not reduced
_MAX_RETRY_KEYWORDS = 4
_MAX_PREFIX_WORDS = 4  # a prefix this short is the user's context, such as a library name
_SUFFICIENT_MATCH_COUNT = 5

_TRACEBACK = "Traceback (most recent call last)"
_ERROR_NAME = r"\w{0,60}(?:Error|Exception|Warning)|[A-Z]{1,4}\d{3,5}|E[A-Z]{4,15}"
_ERROR_HEADER = (
    r"(?<![\w.])(?:[\w.]{0,120}(?:Error|Exception|Warning)|(?i:error|fatal|panic))"
    r"(?: ?\[\w{1,40}\]| [A-Z]{1,4}\d{3,5})?:(?!:)"
)
_ANY_EXCEPTION_HEADER = r"(?<!\S)[\w.]{0,120}[A-Z][a-z]\w{0,60}: "  # an error with an unusual name
# Where a message ends and its stack begins: Java and JavaScript, Python, Rust, Go.
_STACK_FRAME = (
    r" at (?:new |async )?[^\s(]{1,200} ?\([^\s()]{0,300}(?::\d+| Method| Source|<anonymous>)\)"
    r"| at \S{1,300}:\d+:\d+| File \"| --> | goroutine \d| Stack trace:"
)
# Values that vary between machines or runs. Some are also private.
_VOLATILE_PATTERNS = (
    r"""["'](?:[A-Za-z]:\\|~?/)[^"']{0,300}["']""",  # a quoted path, which may contain spaces
    r"\b[a-z]{2,10}://\S+|\b[\w.+-]{1,64}@[\w-]{1,63}\.[a-z]\S*",
    r"(?<![\w@])(?:[A-Za-z]:|~|\.{1,2})?[/\\][\w.@-]\S*",  # an absolute path, or one from ~ or .
    r"(?<!\S)(?:[\w.-]{1,80}[/\\]){1,20}[\w-]{1,80}\.\w{1,5}\b\S*",  # a relative path
    r"\b[\w-]{1,80}\.[a-z]{1,5}(?::\d+|\(\d+,\d+\))\S*|\b(?:line|column|pid) \d+",
    r"\b0x(?![8cC][0-9a-fA-F]{7}\b)[0-9a-fA-F]{5,}",  # an address, but not a Windows status code
    r"\b[0-9a-fA-F]{8}-[0-9a-fA-F-]{27}\b|\b(?=[a-f]{0,11}\d)[0-9a-f]{12,}\b|\b\d{6,}\b",
    r"\b\d{4}-\d\d-\d\d\S*|\b\d\d:\d\d:\d\d\S*|\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?",
)
_PACKAGE_PREFIX = r"\b(?:[a-z_]\w{0,40}\.){1,8}(?=\w{0,60}(?:Error|Exception)\b)"
_WORD = r"""[^\s!-/:-@\[-^`{-~‘’“”、。，：；？！（）]+"""
_JOINED_WORD = rf"{_WORD}(?:[.'-]{_WORD})*(?:\+\+|#)?"  # os.path, can't, x86-64, C++


def extract_keywords(text: str) -> list[str]:
    """Return the significant words of `text` in order, free of any index's query syntax."""
    words: dict[str, str] = {}
    for word in re.findall(_JOINED_WORD, text):
        is_significant = word.lower() not in STOP_WORDS and any(map(str.isalnum, word))
        if is_significant:
            words.setdefault(word.lower(), "not" if word == "NOT" else word[:_MAX_WORD_LENGTH])
    keywords = list(words.values())[:MAX_KEYWORDS]
    while len(" ".join(keywords)) > MAX_TOTAL_CHARS:
        keywords.pop()
    return keywords


def extract_error_keywords(text: str) -> list[str]:
    """Return the keywords of an error's message without its stack trace, or of other text."""
    return extract_keywords(_remove_volatile_values(_extract_error_message(text)))


def _extract_error_message(text: str) -> str:
    """Return the error message in `text`, with the text before it if that adds context."""
    starts = [match.start() for match in re.finditer(_ERROR_HEADER, text)]
    if _TRACEBACK in text:
        # Python's message comes last. If it was truncated, only the user's prefix remains.
        starts = starts or [match.start() for match in re.finditer(_ANY_EXCEPTION_HEADER, text)]
        start = starts[-1] if starts else len(text)
    else:
        start = starts[0] if starts else 0
    prefix = _remove_volatile_values(text[:start].partition(_TRACEBACK)[0])
    message = re.split(_STACK_FRAME, text[start:])[0]
    if len(prefix.split()) <= _MAX_PREFIX_WORDS:
        return message if "Exception in thread" in prefix else f"{prefix} {message}"
    # A long prefix is a log or a question; only a short message needs it.
    return f"{message} {prefix}" if len(message.split()) <= _MAX_PREFIX_WORDS else message


def _remove_volatile_values(text: str) -> str:
    for pattern in (*_VOLATILE_PATTERNS, _PACKAGE_PREFIX):
        text = re.sub(pattern, " ", text)
    return text


def reduce_keywords(words: Sequence[str], text: str) -> list[str]:
    """Return the most significant half of `words` for a retry, or [] if there are too few."""

    def get_sort_key(word: str) -> tuple[bool, bool, int]:
        # A quoted word in an error is often an identifier from the user's program.
        is_quoted = any(f"{quote}{word}{quote}" in text for quote in "'\"`")
        return bool(re.fullmatch(_ERROR_NAME, word)), not is_quoted, len(word)

    if len(words) <= _SHORT_QUERY_WORDS:
        return []
    count = min(_MAX_RETRY_KEYWORDS, (len(words) + 1) // 2)
    selected = sorted(words, key=get_sort_key, reverse=True)[:count]
    return [word for word in words if word in selected]


def is_relevant(query: str, text: str) -> bool:
    """Return True if `text` has half of the terms of `query`: at least two, at most five."""
    query_stems = {
        stem_word(fold_text(term)) for term in tokenize_query(query) if term not in STOP_WORDS
    }
    folded = fold_text(text)
    text_stems = {stem_word(term) for term in tokenize(folded)}
    match_count = sum(
        not text_stems.isdisjoint((query_stem, f"{query_stem}s", query_stem.removesuffix("s")))
        or (len(query_stem) > MIN_STEM_LENGTH and query_stem in folded)
        for query_stem in query_stems
    )
    return match_count >= min(
        len(query_stems), max(2, (len(query_stems) + 1) // 2), _SUFFICIENT_MATCH_COUNT
    )
