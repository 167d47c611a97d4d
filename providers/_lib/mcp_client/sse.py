"""A parser for server-sent events, as MCP servers use them."""

from __future__ import annotations

import re

_LINE_END = re.compile(rb"\r\n|\r|\n")


class EventReader:
    """An incremental parser that accepts chunks of any size."""

    def __init__(self) -> None:
        self._line_parts: list[bytes] = []
        self._data_lines: list[bytes] = []
        self._is_after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """Parse `chunk`, and return the data of each event that it completes."""
        is_split_crlf = self._is_after_cr and chunk.startswith(b"\n")
        if chunk:
            self._is_after_cr = chunk.endswith(b"\r")
        *line_ends, partial_line = _LINE_END.split(chunk[1:] if is_split_crlf else chunk)
        events = []
        for line_end in line_ends:
            line = b"".join([*self._line_parts, line_end])
            self._line_parts = []
            if line.startswith(b"data:"):
                self._data_lines.append(line[5:].removeprefix(b" "))
            elif not line and self._data_lines:
                events.append(b"\n".join(self._data_lines))
                self._data_lines = []
        self._line_parts.append(partial_line)
        return events
