"""Map each element ID of a page to a line of its Markdown.

While blocks are nested and joined, a marker at the end of a line represents the IDs that point to
that line. Markers consist of control characters, which the Markdown writer ignores.
"""

from __future__ import annotations

import re

_MARKER = re.compile("\x01([\x10-\x19]+)")
_TO_CONTROLS = {ord(str(digit)): 0x10 + digit for digit in range(10)}
_TO_DIGITS = {control: digit for digit, control in _TO_CONTROLS.items()}
_ID = re.compile(
    r"""\s(?:id|name)=(?:"([^"]{1,200})"|'([^']{1,200})'|([^\s"'>]{1,200}))""", re.IGNORECASE
)


class AnchorTracker:
    def __init__(self) -> None:
        self.pending_ids: list[str] = []  # collected since the last block was written
        self._groups: list[list[str]] = []

    def collect_ids(self, raw_attrs: str) -> None:
        """Add the `id` and `name` values in `raw_attrs` to the pending IDs."""
        self.pending_ids += map("".join, _ID.findall(raw_attrs))

    def add_marker(self, block: str) -> str:
        """Return `block` with a marker for the pending IDs at the end of its first line."""
        self._groups.append(self.pending_ids)
        self.pending_ids = []
        first_line, newline, remainder = block.partition("\n")
        group_index = str(len(self._groups) - 1).translate(_TO_CONTROLS)
        return f"{first_line}\x01{group_index}{newline}{remainder}"

    def resolve(self, markdown: str) -> tuple[str, dict[str, int]]:
        """Return `markdown` without markers, and the line index of each ID."""
        chunks = _MARKER.split(markdown)
        line_by_id: dict[str, int] = {}
        line_index = 0
        for text, marker in zip(chunks[::2], chunks[1::2], strict=False):
            line_index += text.count("\n")
            group_index = int(marker[:9].translate(_TO_DIGITS))
            if group_index < len(self._groups):
                for element_id in self._groups[group_index]:
                    line_by_id.setdefault(element_id, line_index)
        return "".join(chunks[::2]), line_by_id
