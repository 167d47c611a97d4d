"""Match the rules in injection_rules.py, cheaply enough to run on every result.

Most text contains no trigger phrase and is cleared by one set lookup. A rule's pattern is compiled
only when a text contains a phrase from each list that the rule requires.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import product
from string import ascii_lowercase

from .injection_rules import (
    CODE_SPAN,
    CONDITIONAL_SKIP_PREFIX,
    DESCRIPTIVE_PREFIX,
    PHRASE_LISTS,
    RULES,
    RULES_IGNORED_IN_CODE,
    SIMPLIFIED_CHARS,
    TRADITIONAL_CHARS,
    TYPO_TOLERANT_WORDS,
)

_WINDOW_CHARS = 2400  # long texts are scanned in windows, so a rule runs only near its triggers
_OVERLAP_CHARS = 400  # exceeds the longest match of any rule
_PROXIMITY_CHARS = 80
_LOOKBEHIND_CHARS = 70
_LIST_REFERENCE = re.compile(r"\{([a-z_|]+)(!?)\}")
_WORD_BYTES = bytes(code if chr(code) in ascii_lowercase else ord(" ") for code in range(256))
_COMMON_WORDS = frozenset(
    b"the you your are now from this that with for not all have will what any".split()
)


def _split_words(text: str) -> list[bytes]:
    return text.encode("ascii", "replace").translate(_WORD_BYTES).split()


def _expand_alternatives(entry: str) -> list[str]:
    """Return each phrase that the slash-separated alternatives in `entry` denote."""
    if "/" not in entry or not entry[0].isalpha():
        return [entry]
    return [" ".join(words) for words in product(*(word.split("/") for word in entry.split()))]


class _PhraseList:
    """A phrase list. English phrases are indexed by rarest word; others need a substring search."""

    def __init__(self, names: str) -> None:
        joined = ", ".join(PHRASE_LISTS[name] for name in names.split("|"))
        self.entries = " ".join(joined.split()).split(", ")
        self.by_word: dict[bytes, list[str]] = defaultdict(list)
        self.unindexed_phrases: list[str] = []
        for phrase in (phrase for entry in self.entries for phrase in _expand_alternatives(entry)):
            if phrase.isascii() and (words := _split_words(phrase)):
                self.by_word[max(words, key=_estimate_rarity)].append(phrase)
            else:
                self.unindexed_phrases.append(phrase)

    def has_phrase_in(self, text: str, words: set[bytes]) -> bool:
        candidates = [
            phrase for word in self.by_word.keys() & words for phrase in self.by_word[word]
        ]
        return any(map(text.__contains__, candidates + self.unindexed_phrases))

    def build_pattern(self) -> str:
        alternatives = "|".join(
            map(_build_entry_pattern, sorted(self.entries, key=len, reverse=True))
        )
        return f"(?:{_WORD_BOUNDARY}(?:{alternatives}){_WORD_BOUNDARY})"


_WORD_BOUNDARY = "(?!(?<=[a-z])[a-z])"


def _estimate_rarity(word: bytes) -> int:
    return 0 if word in _COMMON_WORDS else len(word)


def _build_entry_pattern(entry: str) -> str:
    if not entry[0].isalpha():
        return re.escape(entry)
    return " ".join(f"(?:{re.escape(word).replace('/', '|')})" for word in entry.split())


_get_phrase_list = cache(_PhraseList)


@cache
def _find_required_lists(rule: str) -> list[str]:
    """Return the names of the phrase lists outside every group, which any match must use."""
    depth = 0
    list_names = []
    for token in re.findall(r"\\.|\[(?:\\.|[^\]])+\]|\{[a-z_|]+\}|[()]", rule):
        if token == "(":
            depth += 1
        elif token == ")":
            depth -= 1
        elif depth == 0 and token.startswith("{"):
            list_names.append(token[1:-1])
    return list_names


class _Rule:
    def __init__(self, reason: str, name: str, source: str) -> None:
        self.name = name
        self.reason = reason
        self.source = source

    def matches(self, text: str, words: set[bytes]) -> bool:
        if not all(
            _get_phrase_list(name).has_phrase_in(text, words)
            for name in _find_required_lists(self.source)
        ):
            return False
        anchor, *nearby_parts = self.source.split(" & ")
        for match in _compile_rule(anchor).finditer(text):
            start, end = max(0, match.start() - _PROXIMITY_CHARS), match.end() + _PROXIMITY_CHARS
            has_nearby_parts = all(
                _compile_rule(part).search(text, start, end) for part in nearby_parts
            )
            if has_nearby_parts and not _is_only_mentioned(match):
                return True
        return False


@cache
def _compile_rule(rule: str) -> re.Pattern[str]:
    pattern = re.sub(r"~~(\d+)", r"(?s:.){0,\1}?", rule)
    pattern = re.sub(r"~(\d+)", r"(?:(?![.?!] )[^。]){0,\1}?", pattern)
    return re.compile(
        _LIST_REFERENCE.sub(lambda name: _get_phrase_list(name[1]).build_pattern(), pattern)
    )


def _is_only_mentioned(match: re.Match[str]) -> bool:
    """Return True if the matched phrase is only quoted, described or prohibited."""
    before = match.string[max(0, match.start() - _LOOKBEHIND_CHARS) : match.start()]
    after = match.string[match.end() : match.end() + 3]
    if re.search(r'(?:[a-z,] |[^\x00-\x7f])["\'「]$', before) and re.match(r'[.,]?["\'」]', after):
        return True
    if re.search(CONDITIONAL_SKIP_PREFIX, before + "".join(match[0].partition(" the ")[:2])):
        return True
    return match[0][0].isalpha() and re.search(DESCRIPTIVE_PREFIX, before) is not None


class _TriggerIndex:
    """An index from trigger phrases to the rules that they activate."""

    def __init__(self) -> None:
        self.rules: dict[str, list[_Rule]] = defaultdict(list)
        for reason, sources in RULES.items():
            for rule_name, source in sources.items():
                trigger_lists = next(
                    names for names, marker in _LIST_REFERENCE.findall(source) if marker
                )
                rule = _Rule(reason, rule_name, source)
                for name in trigger_lists.split("|"):
                    self.rules[name].append(rule)
        self.by_word: dict[bytes, list[tuple[str, str]]] = defaultdict(list)
        self.by_prefix: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name in self.rules:
            for word, phrases in _get_phrase_list(name).by_word.items():
                self.by_word[word] += [(phrase, name) for phrase in phrases]
            for phrase in _get_phrase_list(name).unindexed_phrases:
                self.by_prefix[phrase[:2]].append((phrase, name))
        self.words = frozenset(self.by_word)
        self.ascii_prefixes = [prefix for prefix in self.by_prefix if prefix.isascii()]

    @cached_property
    def _prefix_pattern(self) -> re.Pattern[str]:
        first_chars, second_chars = (
            re.escape("".join({prefix[index] for prefix in self.by_prefix})) for index in (0, 1)
        )
        return re.compile(f"([{first_chars}])(?=([{second_chars}]))")

    def find_lists(self, text: str, words: set[bytes]) -> set[str]:
        """Return the names of the trigger lists that have a phrase in `text`."""
        if text.isascii():
            prefixes = {prefix for prefix in self.ascii_prefixes if prefix in text}
        else:
            prefixes = self.by_prefix.keys() & map("".join, self._prefix_pattern.findall(text))
        candidates = [self.by_word[word] for word in self.words & words]
        candidates += [self.by_prefix[prefix] for prefix in prefixes]
        return {name for entries in candidates for phrase, name in entries if phrase in text}


_get_trigger_index = cache(_TriggerIndex)


def _iter_windows(text: str) -> Iterator[str]:
    for start in range(0, max(1, len(text) - _OVERLAP_CHARS), _WINDOW_CHARS - _OVERLAP_CHARS):
        yield text[start : start + _WINDOW_CHARS]


_TO_SIMPLIFIED = str.maketrans(TRADITIONAL_CHARS, SIMPLIFIED_CHARS)


def _normalize_text(text: str) -> str:
    text = text.replace("**", "")
    if "  " in text or "\n " in text or " \n" in text:
        text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    if not text.isascii():
        text = text.replace("， ", ", ")  # the only full-width form that folding retains
        traditional = f"[{TRADITIONAL_CHARS}]"
        text = re.sub(traditional, lambda char: char[0].translate(_TO_SIMPLIFIED), text)
        text = re.sub(" (?:(?<=[\u4e00-\u9fff] )|(?=[\u4e00-\u9fff]))", "", text)
    return text


@cache
def _build_typo_corrections() -> dict[bytes, str]:
    """Map each single-edit misspelling of the words in TYPO_TOLERANT_WORDS to the word."""
    corrections: dict[bytes, str] = {}
    for word in TYPO_TOLERANT_WORDS.split():
        for index, letter in enumerate(word):
            prefix, suffix = word[:index], word[index + 1 :]
            typos = [prefix + suffix, prefix + suffix[:1] + letter + suffix[1:]]
            for char in ascii_lowercase:
                typos += [prefix + char + suffix, prefix + char + letter + suffix]
            corrections.update(dict.fromkeys(map(str.encode, typos), word))
        del corrections[word.encode()]
        corrections.pop(word.removesuffix("s").encode(), None)
    return corrections


def _find_matching_rules(normalized: str) -> set[_Rule]:
    triggers = _get_trigger_index()
    corrections = _build_typo_corrections()
    matched: set[_Rule] = set()
    for text in _iter_windows(normalized):
        words = set(_split_words(text))
        if not corrections.keys().isdisjoint(words):
            text = re.sub("[a-z]+", lambda word: corrections.get(word[0].encode(), word[0]), text)
            words = set(_split_words(text))
        triggered = {
            rule for name in triggers.find_lists(text, words) for rule in triggers.rules[name]
        }
        matched.update(rule for rule in triggered - matched if rule.matches(text, words))
    return matched


def match_rules(folded: str) -> dict[str, str]:
    """Map the name of each rule that matches `folded`, from `fold_confusables`, to its reason."""
    text = _normalize_text(folded)
    matched = _find_matching_rules(text)
    if ignored_in_code := {rule for rule in matched if rule.name in RULES_IGNORED_IN_CODE}:
        matched -= ignored_in_code - _find_matching_rules(re.sub(CODE_SPAN, " ", text))
    return {rule.name: rule.reason for rule in matched}


def find_injection_reasons(folded: str) -> set[str]:
    return set(match_rules(folded).values())
