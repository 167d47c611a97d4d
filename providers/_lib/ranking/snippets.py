"""Select the sentences most relevant to a query within a byte budget."""

import re
from collections import deque
from collections.abc import Sequence
from functools import cache

from ..security.sanitize import sanitize_text
from .scoring import QueryScorer, fold_chunks, get_byte_length, split_sentences, truncate_to_bytes

_ELLIPSIS = "…"
_ELLIPSIS_BYTES = get_byte_length(f"{_ELLIPSIS} ")
_MIN_SENTENCE_BYTES = 40  # selection stops when less than this remains
_TEXT_SEPARATOR = [""] * 3  # stops scores from spreading to the adjacent text

# A sentence's score is at most 1. These are added to it.
_LEAD_BONUS = 0.4  # for a text's first sentence; decays over those that follow
_LEAD_SENTENCES = 4
_RANK_BONUS = 0.15  # for the first result; decays over those that follow
_BEST_SENTENCE_BONUS = 0.2  # for the best sentence of each text
_STEP_SCORE_RATIO = 0.9  # each step of a procedure gets at least this ratio of the best score
_MAX_STEP_DISTANCE = 3  # in sentences
_STEP_MARKER = re.compile(
    r"(?:^|[\s:：;；])(?:[(（]?\d{1,2}(?:[)）、]|[.．,，](?!\d)|\n)|(?i:step) ?\d|[①-⑳]"
    r"|第[一二三四五六七八九十\d]+步|步骤|首先|然后|接着|最后|(?:First|Next|Then|Finally),? )"
)


@cache
def _compile_markup() -> re.Pattern[str]:
    """Compile the pattern of Markdown syntax to strip from a snippet; group 1 is link text.

    `table[name](event)` is not a link.
    """
    return re.compile(
        r"!?\[([^\[\]\n]{0,300})\]\((?=https?://|mailto:|data:|\.{0,2}/\w|#\w)"
        r"(?:[^()\s]|\([^()\s]{0,100}\)){0,2000}(?: \"[^\"\n]{0,200}\")?\)"
        r"|^(?:#{1,6} |```\w*$|[-|: ]{4,}$)",
        re.MULTILINE,
    )


def _strip_markup(text: str) -> str:
    # Single characters are found fastest.
    if not any(map(text.__contains__, "]#`|")) and "----" not in text:
        return text
    # Removing markup could assemble a boundary tag, so sanitize again.
    return sanitize_text(_compile_markup().sub(r"\1", text)).strip() or text


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def _normalize_sentence(sentence: str) -> str:
    """Collapse `sentence` to one line, retaining the space before the next sentence."""
    if sentence.isprintable() and "  " not in sentence:
        return sentence
    line = _collapse_whitespace(sentence)
    return line + " " if sentence[-1].isspace() else line


def _truncate_at_word(text: str, max_bytes: int) -> str:
    prefix = truncate_to_bytes(text, max_bytes)
    space_offset = prefix.rfind(" ", len(prefix) * 2 // 3)
    return prefix[:space_offset] if space_offset > 0 and len(prefix) < len(text) else prefix


def _find_window_start(sentence: str, match_offset: int, max_bytes: int) -> int:
    """Return the start of a window that includes `match_offset`, preferring 0."""
    window_length = len(truncate_to_bytes(sentence, max_bytes))
    if match_offset <= window_length * 3 // 4:
        return 0
    start = min(match_offset - window_length // 3, len(sentence) - window_length)
    return sentence.find(" ", start, match_offset) + 1 or start


def _truncate_sentence(sentence: str, scorer: QueryScorer, max_bytes: int) -> str:
    """Truncate `sentence` to `max_bytes` around its best match, marking omissions."""
    if get_byte_length(sentence) <= max_bytes:
        return sentence
    text_budget = max_bytes - _ELLIPSIS_BYTES
    start = _find_window_start(
        sentence, scorer.find_match_offset(sentence), text_budget - get_byte_length(_ELLIPSIS)
    )
    remainder = _ELLIPSIS + sentence[start:] if start else sentence
    return (
        remainder
        if get_byte_length(remainder) <= max_bytes
        else f"{_truncate_at_word(remainder, text_budget)}{_ELLIPSIS} "
    )


class _Snippet:
    """The sentences of one text, and those selected so far."""

    def __init__(self, text: str) -> None:
        self.sentences = split_sentences(_strip_markup(text.strip()))
        self.selected: dict[int, str] = {}

    def compute_cost(self, index: int) -> int:
        """Return the bytes that selecting a sentence adds, including the change in ellipses."""
        gap_before = index > 0 and index - 1 not in self.selected
        gap_after = index + 1 < len(self.sentences) and index + 1 not in self.selected
        added_ellipses = gap_before + gap_after - bool(self.selected)
        return (
            get_byte_length(_normalize_sentence(self.sentences[index]))
            + _ELLIPSIS_BYTES * added_ellipses
        )

    def render(self) -> str:
        if not self.selected:
            return ""
        parts = []
        next_index = 0
        for index in sorted(self.selected):
            if index > next_index:
                parts.append(f"{_ELLIPSIS} ")
            parts.append(self.selected[index])
            next_index = index + 1
        if next_index < len(self.sentences):
            parts.append(_ELLIPSIS)
        repeated = f"{_ELLIPSIS} {_ELLIPSIS}"
        return (
            _collapse_whitespace("".join(parts))
            .replace(repeated, _ELLIPSIS)
            .replace(repeated, _ELLIPSIS)
        )


def _boost_steps(scores: list[float], chunks: Sequence[str]) -> list[float]:
    """Raise the scores of a procedure's steps toward the best among them.

    A partial procedure is useless, and later steps seldom repeat the query's terms.
    """
    runs: list[list[int]] = []
    for index in (index for index, chunk in enumerate(chunks) if _STEP_MARKER.search(chunk, 0, 40)):
        if runs and index - runs[-1][-1] <= _MAX_STEP_DISTANCE:
            runs[-1].append(index)
        else:
            runs.append([index])
    for first, *_, last in (run for run in runs if len(run) > 1):
        min_score = max(scores[max(0, first - 1) : last + 1]) * _STEP_SCORE_RATIO
        scores[first : last + 1] = [max(min_score, score) for score in scores[first : last + 1]]
    return scores


def _rank_sentences(
    scorer: QueryScorer, snippets: Sequence[_Snippet]
) -> list[tuple[_Snippet, int]]:
    """Return every sentence as (snippet, index), highest score first."""
    chunks = [chunk for snippet in snippets for chunk in snippet.sentences + _TEXT_SEPARATOR]
    scores, _ = scorer.score_chunks(fold_chunks(chunks))
    max_score = max(scores) or 1
    rows = []
    start = 0
    for rank, snippet in enumerate(snippets):
        text_scores = scores[start : start + len(snippet.sentences)]
        start += len(text_scores) + len(_TEXT_SEPARATOR)
        best_index = text_scores.index(max(text_scores)) if text_scores else 0
        for index, score in enumerate(_boost_steps(text_scores, snippet.sentences)):
            priority = score / max_score
            if index == best_index:
                priority += _BEST_SENTENCE_BONUS
            priority += _LEAD_BONUS / (1 + index / _LEAD_SENTENCES) + _RANK_BONUS / (1 + rank)
            rows.append((-priority, rank, index))
    return [(snippets[rank], index) for _, rank, index in sorted(rows)]


def _select_sentences(ranked: Sequence[tuple[_Snippet, int]], remaining_bytes: int) -> None:
    """Select whole sentences while they fit. Duplicates, as from a mirror, are deferred."""
    seen: set[str] = set()
    queue = deque((snippet, index, False) for snippet, index in ranked)
    while queue and remaining_bytes >= _MIN_SENTENCE_BYTES:
        snippet, index, is_deferred = queue.popleft()
        sentence = _normalize_sentence(snippet.sentences[index])
        if sentence.rstrip() in seen and not is_deferred:
            queue.append((snippet, index, True))
        elif (cost := snippet.compute_cost(index)) <= remaining_bytes:
            snippet.selected[index] = sentence
            remaining_bytes -= cost
            seen.add(sentence.rstrip())


def _fit_complete_texts(texts: Sequence[str], budget: int) -> list[str] | None:
    """Return each text as one line, or None if together they exceed `budget`."""
    lines = []
    for text in texts:
        lines.append(_collapse_whitespace(text))
        budget -= get_byte_length(lines[-1])
        if budget < 0:
            return None
    return lines


def build_snippets(query: str, texts: Sequence[str], budget: int) -> list[str]:
    """Return a line of whole sentences from each text, in at most `budget` UTF-8 bytes in all.

    An ellipsis marks each omission. A text with no selected sentence gets an empty line.
    """
    complete_lines = _fit_complete_texts(texts, max(0, budget))
    if complete_lines is not None:
        return complete_lines
    snippets = [_Snippet(text) for text in texts]
    scorer = QueryScorer(query)
    ranked = _rank_sentences(scorer, snippets)
    best, index = ranked[0]
    if best.compute_cost(index) <= budget:
        _select_sentences(ranked, budget)
    elif budget >= _MIN_SENTENCE_BYTES:
        best.selected[index] = _truncate_sentence(
            _normalize_sentence(best.sentences[index]), scorer, budget - 2 * _ELLIPSIS_BYTES
        )
    return [snippet.render() for snippet in snippets]
