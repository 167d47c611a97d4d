"""Split text in any script into normalized terms. Defines the stemmer and the stop words."""

import re
import unicodedata
from functools import cache

# Thai and Lao, Myanmar, Khmer, kana and Han, each without its punctuation.
_UNSPACED_CHARS = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
    "\u3005-\u3007\u3041-\u309a\u30a1-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
# Combining marks and joiners, at which \w would split a word.
_COMBINING_MARKS = (
    "\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
    "\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06ed\u0730-\u074a\u07a6-\u07b0\u0900-\u0963"
    "\u0981-\u0df3\u0f71-\u0fbc\u1ab0-\u1aff\u1dc0-\u1dff\u200c\u200d"
)
MIN_STEM_LENGTH = 4
_SUFFIXES = ("ies", "ing", "ed", "es", "s", "e", "y")
_CHINESE_QUESTION_WORDS = re.compile("为什么|是什么|什么|怎么样?|怎样|如何|哪些|哪个|哪里|多少")
_CHUNK_CHARS = 2000  # normalization takes quadratic time on a long run of combining marks
_MAX_NAME_LENGTH = 300
_ASCII_WORD = re.compile("[a-z0-9]+")


@cache
def _compile_unspaced_run() -> re.Pattern[str]:
    return re.compile(f"([{_UNSPACED_CHARS}]+)")


@cache
def _compile_word() -> re.Pattern[str]:
    return re.compile(rf"\w[\w{_COMBINING_MARKS}]*")


def is_unspaced(text: str) -> bool:
    """Return True if `text` starts in a script that is written without spaces."""
    return not text.isascii() and _compile_unspaced_run().match(text) is not None


def tokenize(text: str) -> list[str]:
    """Return the case-folded words of `text`, or character bigrams for unspaced scripts."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    chunks = (text[offset : offset + _CHUNK_CHARS] for offset in range(0, len(text), _CHUNK_CHARS))
    normalized = "".join(unicodedata.normalize("NFKC", chunk) for chunk in chunks)
    folded = normalized.casefold().replace("_", " ")
    tokens: list[str] = []
    for index, run in enumerate(_compile_unspaced_run().split(folded)):
        if index % 2:
            tokens += [run[offset : offset + 2] for offset in range(max(1, len(run) - 1))]
        else:
            tokens += _compile_word().findall(run)
    return tokens


# IDF discounts function words in any language, but not question words, which are rare in answers.
STOP_WORDS = frozenset(
    tokenize(
        "a an the of in on at to for from by with as and or is are was were be been do does did "
        "has have had it its this that s what which who whom whose when where why how many much "
        "can i my"
    )
)


def tokenize_query(query: str) -> list[str]:
    """Tokenize `query` without its Chinese question words, so that they form no bigrams."""
    return tokenize(_CHINESE_QUESTION_WORDS.sub(" ", query)) or tokenize(query)


@cache
def _compile_accents() -> re.Pattern[str]:
    return re.compile("[\xad\u0300-\u036f\u064b-\u065f]")


def fold_text(text: str) -> str:
    """Fold `text` for comparison: remove case, accents, soft hyphens and width variants."""
    if text.isascii():
        return text.lower()
    return _compile_accents().sub("", unicodedata.normalize("NFKD", text)).casefold()


def fold_name(name: str) -> str:
    """Return the folded alphanumerics of `name`, which a heading, its id and a query share."""
    return "".join(filter(str.isalnum, fold_text(name[:_MAX_NAME_LENGTH])))


def stem_word(word: str) -> str:
    if not word.isascii():
        return word[: max(MIN_STEM_LENGTH, len(word) - 2)]
    for suffix in _SUFFIXES:
        if word.endswith(suffix) and len(word) - len(suffix) >= MIN_STEM_LENGTH:
            return word[: -len(suffix)]
    return word
