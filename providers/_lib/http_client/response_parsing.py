"""Parse JSON responses. A missing field is empty, but an unexpected structure is an error.

`_kit` exports most of these functions, so their names and parameter names are public API.
"""

from __future__ import annotations

import json
import math
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

from ..models.errors import (
    BadKey,
    BadRequest,
    Failure,
    Quota,
    RateLimited,
    Retired,
    Transient,
    Unreadable,
)
from ..models.provider_types import Response, Result
from ..util.dates import iso_date
from ..util.json_parsing import Json

_FAILURE_BY_STATUS: dict[int, type[Failure]] = {
    401: BadKey,
    402: Quota,
    408: Transient,
    410: Retired,
    429: RateLimited,
}


def dig(value: Any, path: str) -> Any:
    """Return the value at the dotted `path` in `value`, or None."""
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def text(value: Any, *paths: str) -> str:
    """Return the first non-blank string at one of `paths`, or "". A list of strings is joined."""
    for path in paths:
        field_value = dig(value, path)
        if isinstance(field_value, list):
            field_value = "\n".join(part for part in field_value if isinstance(part, str))
        if isinstance(field_value, str) and field_value.strip():
            return field_value
    return ""


def listed(value: Any, path: str) -> list[Any]:
    """Return the list at `path`, or [] if there is none."""
    field_value = dig(value, path)
    return field_value if isinstance(field_value, list) else []


def size_of(arguments: Json, name: str, otherwise: float) -> float:
    """Return the billable size of the argument `name`: its list length or its numeric value.

    Returns `otherwise` if the argument is missing or its size is not positive.
    """
    return max(0, len(listed(arguments, name)) or number(dig(arguments, name)) or 0) or otherwise


def number(value: Any) -> float | None:
    """Return `value`, which may be a string, as a finite float, or None."""
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def whole(value: Any, path: str) -> int:
    """Return the number at `path` truncated to an integer, or 0."""
    return int(number(dig(value, path)) or 0)


def plain(markup: str) -> str:
    """Strip from `markup` the highlight tags and HTML entities that some APIs add."""
    import html

    return html.unescape(re.sub(r"</?(?:strong|b|em|span|mark)\b[^<>]*>", "", markup))


def rows(data: Any, path: str, envelope: str = "") -> list[Json]:
    """Return the list of objects at `path`. Raises Unreadable if there is no such list.

    Some APIs omit the list when nothing matches. Pass a field that is always present as `envelope`
    to accept a missing list, unless another list in `data` contains URLs, which indicates a schema
    change.
    """
    field_value = dig(data, path)
    if (
        field_value is None
        and envelope
        and dig(data, envelope) is not None
        and not _has_url_in_list(data)
    ):
        return []
    objects = (
        [row for row in field_value if isinstance(row, dict)]
        if isinstance(field_value, list)
        else None
    )
    if objects is None or (field_value and not objects):
        raise Unreadable(f"the response has no `{path}` list")
    return objects


def results(
    listing: Iterable[Json],
    title: str = "title",
    url: str = "url",
    text: str = "",
    date: str = "",
    content: str = "",
    utc_offset: int | None = None,
) -> list[Result]:
    """Build a Result from each row of `listing`.

    Each string argument holds space-separated field paths; the first non-blank field is used.
    """
    return [
        Result(
            _get_first_text(row, title),
            _get_first_text(row, url),
            _get_first_text(row, text),
            iso_date(_get_first_text(row, date), utc_offset),
            _get_first_text(row, content),
        )
        for row in listing
    ]


def _get_first_text(row: Json, paths: str) -> str:
    field_value = row.get(paths) if paths else ""
    return (
        field_value
        if isinstance(field_value, str) and not field_value.isspace()
        else text(row, *paths.split())
    )


def _has_url_in_list(value: Any, in_list: bool = False) -> bool:
    if isinstance(value, dict):
        return any(_has_url_in_list(child, in_list) for child in value.values())
    if isinstance(value, list):
        return any(_has_url_in_list(child, True) for child in value)
    return in_list and isinstance(value, str) and value.startswith("http")


def check(reply: Response, statuses: Mapping[int, type[Failure]] = {}) -> Json:
    """Return the JSON object of a 2xx response, or raise the Failure for its status.

    `statuses` overrides the default failure type of individual status codes.
    """
    if not 200 <= reply.status < 300:
        raise failure(reply, statuses.get(reply.status))
    data = reply.json()
    if not isinstance(data, dict):
        raise Unreadable("the response is not a JSON object")
    return data


def get_failure_type(status: int) -> type[Failure]:
    if status >= 500:
        return Transient
    return _FAILURE_BY_STATUS.get(status, BadRequest) if status >= 400 else Unreadable


def failure(
    reply: Response, kind: type[Failure] | None = None, why: str = "", wait: float | None = None
) -> Failure:
    """Build the Failure for an error response: of type `kind`, or the default for its status.

    `why` is appended to the message. A Retry-After header takes precedence over `wait`.
    """
    data, retry_after = reply.json(), _parse_retry_after(reply.headers.get("retry-after", ""))
    if kind in (None, BadKey, Quota, RateLimited) and _is_from_intermediary(reply):
        why = f"HTTP {reply.status} from a CDN or web filter, not from the vendor"
        return Transient(why, billed=False)
    status = "" if reply.status == 200 and why else f"HTTP {reply.status}"
    return (kind or get_failure_type(reply.status))(
        ", ".join(filter(None, (status, why))),
        detail="" if data is None else json.dumps(data, ensure_ascii=False),
        wait=wait if retry_after is None else retry_after,
    )


def _is_from_intermediary(response: Response) -> bool:
    """Return True if a CDN or web filter, not the vendor, sent this 401, 402 or 403.

    A vendor responds with JSON or a short text about the key. Any other body is no evidence that
    the key is invalid.
    """
    if response.status not in (401, 402, 403) or response.json() is not None:
        return False
    return not re.fullmatch(rb"(?i)[^<]{0,100}(key|token|authentication)[^<]{0,100}", response.body)


def _parse_retry_after(value: str) -> float | None:
    """Return the delay in seconds of a Retry-After `value` (seconds or an HTTP date), or None."""
    if not value or number(value) is not None:
        return number(value)
    from email.utils import parsedate_to_datetime

    try:
        return parsedate_to_datetime(value).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None


def result_text(result: Json) -> str:
    """Return the text of an MCP tool result, with a placeholder for each binary block."""
    blocks = [
        text(part, "text", "resource.text", "uri")
        or ("" if dig(part, "type") == "text" else "[binary part omitted]")
        for part in listed(result, "content")
    ]
    structured = result.get("structuredContent")
    return "\n".join(blocks) or (json.dumps(structured, ensure_ascii=False) if structured else "")


def result_json(result: Json) -> Json:
    """Return a tool result's JSON object, from structuredContent or its text, or {}."""
    parsed_text = Response(200, {}, result_text(result).encode(errors="replace")).json()
    candidates = (result.get("structuredContent"), parsed_text)
    return next((data for data in candidates if isinstance(data, dict)), {})
