"""Group the text runs of a page into lines, in drawing order."""

from __future__ import annotations

from ...models.errors import PageFailed

MAX_PAGE_CHARS = 500_000
CELL_BREAK = " \t"
# Distances relative to the font size.
WORD_GAP = 0.14
_CELL_GAP = 1.6
_BASELINE_TOLERANCE = 0.6
_SUPERSCRIPT_RISE = 0.2
_OVERPRINT_DISTANCE = 0.2  # some producers simulate bold by repeating a run within this distance


class Line:
    """A line of text. `start` and `end` lie along the writing direction, `baseline` across it."""

    __slots__ = ("baseline", "end", "fragments", "gaps", "is_monospace", "size", "start")

    def __init__(self, start: float, baseline: float, size: float) -> None:
        self.start, self.end, self.baseline, self.size = start, start, baseline, size
        self.fragments: list[str] = []
        self.gaps: list[tuple[float, float]] = []  # between cells
        self.is_monospace = True


class LineBuilder:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self._last_run = ("", 0.0, 0.0)
        self._char_count = 0

    def add(
        self, text: str, start: float, end: float, baseline: float, size: float, is_monospace: bool
    ) -> None:
        last_text, last_start, last_baseline = self._last_run
        tolerance = _OVERPRINT_DISTANCE * min(size, end - start)
        distance = abs(start - last_start) + abs(baseline - last_baseline)
        if not text or (text == last_text and distance < tolerance):
            return
        self._last_run = (text, start, baseline)
        self._char_count += len(text)
        if self._char_count > MAX_PAGE_CHARS:
            raise PageFailed(f"a page of the PDF has over {MAX_PAGE_CHARS:,} characters")
        line = self.lines[-1] if self.lines else None
        if not line or abs(baseline - line.baseline) > _BASELINE_TOLERANCE * max(size, line.size):
            self.lines.append(line := Line(start, baseline, size))
        else:
            line.fragments.append(_choose_separator(line, text, start, baseline, size))
        if size > line.size:
            line.baseline, line.size = baseline, size
        line.fragments.append(text)
        line.end = end
        line.is_monospace = line.is_monospace and (is_monospace or text.isspace())


def _choose_separator(line: Line, text: str, start: float, baseline: float, size: float) -> str:
    gap = start - line.end
    if gap > _CELL_GAP * size:
        line.gaps.append((line.end, start))
        return CELL_BREAK
    if gap > WORD_GAP * size or gap < -2 * size:
        return " "
    is_superscript = baseline - line.baseline > _SUPERSCRIPT_RISE * size and size < line.size
    return "^" if is_superscript and text[0].isdigit() and line.fragments[-1][-1].isdigit() else ""
