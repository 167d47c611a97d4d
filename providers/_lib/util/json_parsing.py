"""Parse JSON within a nesting limit."""

from __future__ import annotations

import json
import re
from typing import Any

Json = dict[str, Any]
"""A JSON object."""
MAX_NESTING = 64
_STRING_PATTERN = r'(?s)"[^"\\]*(?:\\.[^"\\]*)*"?'


def parse_json(raw: bytes | str, **hooks: Any) -> Any:
    """Parse `raw` with `json.loads`, which accepts bytes with a BOM or in UTF-16.

    Raises ValueError if it is invalid or nested more than MAX_NESTING levels deep.
    """
    depth_error = ValueError(f"the JSON is nested more than {MAX_NESTING} levels deep")
    try:
        value = json.loads(raw, **hooks)
    except RecursionError:
        raise depth_error from None
    except json.JSONDecodeError as error:
        # The depth at which RecursionError preempts a syntax error depends on the Python version.
        if _count_open_containers(error.doc[: error.pos]) > MAX_NESTING:
            raise depth_error from None
        raise
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [
            node.values() if isinstance(node, dict) else node
            for node in level
            if isinstance(node, (dict, list))
        ]
        if not containers:
            return value
        level = [child for node in containers for child in node]
    raise depth_error


def _count_open_containers(json_prefix: str) -> int:
    syntax = re.sub(_STRING_PATTERN, "", json_prefix)
    return sum(map(syntax.count, "[{")) - sum(map(syntax.count, "]}"))
