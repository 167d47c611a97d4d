"""An implementation of Tavily's search and extract API."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from ..config.schema import is_unset, parse_arguments
from ..config.validators import parse_object
from ..formatting import full_text
from ..mcp.tool_arguments import SEARCH_ARGUMENTS
from ..models.errors import UserError
from ..models.records import EXIT_FAILURE, EXIT_OK, CallerContext
from ..models.responses import FetchedPage
from ..tools.json_api import Data
from ..tools.service import ToolService
from ..util.date_filters import DateRange
from ..util.dates import DAYS_BY_PERIOD
from ..util.json_parsing import Json, parse_json
from ..util.names import format_name_list, quote_name

MAX_URLS = 20
_DEFAULT_RESULT_COUNT = 5
_TOOL_ARGUMENT_NAMES = {
    "query": "query",
    "max_results": "count",
    "include_domains": "site",
    "exclude_domains": "excludeSites",
    "language": "lang",
}
_ARGUMENTS = {
    tavily_name: SEARCH_ARGUMENTS[tool_name]
    for tavily_name, tool_name in _TOOL_ARGUMENT_NAMES.items()
}
_SUPPORTED_SEARCH_FIELDS = (
    *_TOOL_ARGUMENT_NAMES,
    "topic",
    "time_range",
    "days",
    "start_date",
    "end_date",
    "include_raw_content",
)


def get_body_token(body: bytes) -> str:
    """Return the `api_key` field of a JSON `body`, or ""."""
    with suppress(ValueError):
        return str(parse_object(parse_json(body)).get("api_key") or "")
    return ""


def format_error(message: str) -> Json:
    return {"detail": {"error": message}}


def search(tools: ToolService, arguments: Json, caller: CallerContext) -> Data:
    start_time = time.monotonic()
    dates = DateRange(_parse_date(arguments, "start_date"), _parse_date(arguments, "end_date"))
    parse_arguments(arguments, _ARGUMENTS)  # so that an error uses Tavily's field name
    tool_arguments = {
        tool_name: arguments.get(tavily_name)
        for tavily_name, tool_name in _TOOL_ARGUMENT_NAMES.items()
    }
    tool_arguments |= {
        "count": tool_arguments["count"] or _DEFAULT_RESULT_COUNT,
        "topic": "news" if arguments.get("topic") == "news" else "general",
        "maxAgeDays": _parse_max_age_days(arguments),
        "needContent": not is_unset("", arguments.get("include_raw_content")),
    }
    response = tools.search(tool_arguments, caller, dates)
    if not response.results:
        return Data(
            format_error(" ".join(["No provider answered.", *response.notes])), EXIT_FAILURE
        )
    body = {
        "query": str(arguments["query"]),
        "answer": None,
        "images": [],
        "results": [_serialize_result(result) for result in full_text.build_results(response)],
    }
    notes = [*response.notes, *_describe_ignored_fields(arguments, _SUPPORTED_SEARCH_FIELDS)]
    return Data(body | _build_metadata(start_time, notes), EXIT_OK)


def _parse_max_age_days(arguments: Json) -> Any:
    if time_range := arguments.get("time_range"):
        days_by_alias = {
            alias: days for name, days in DAYS_BY_PERIOD.items() for alias in (name, name[0])
        }
        if str(time_range) not in days_by_alias:
            accepted = ", ".join(DAYS_BY_PERIOD)
            value = quote_name(str(time_range))
            raise UserError(f"time_range must be one of {accepted}, not {value}.")
        return days_by_alias[str(time_range)]
    # Older SDKs send `days` with every search, but it applies only to news.
    return arguments.get("days") if arguments.get("topic") == "news" else None


def _parse_date(arguments: Json, name: str) -> str:
    """Return the field `name` as YYYY-MM-DD, or "" if it is unset."""
    try:
        return date.fromisoformat(str(arguments[name])).isoformat() if arguments.get(name) else ""
    except ValueError:
        value = quote_name(str(arguments[name]))
        raise UserError(f"{name} must be a date as YYYY-MM-DD, not {value}.") from None


def _serialize_result(result: full_text.FullTextResult) -> Json:
    row = {
        "url": result.url,
        "title": result.title,
        "content": result.text,
        "score": result.score,
        "raw_content": result.content or None,
    }
    return {**row, "published_date": result.published} if result.published else row


def extract(tools: ToolService, arguments: Json, caller: CallerContext) -> Data:
    """Fetch `urls`. Each result repeats its URL as requested, since apps match results by it."""
    start_time = time.monotonic()
    first = tools.fetch_full_pages(_parse_urls(arguments.get("urls")), caller)
    supported_fields = ["urls", "timeout"]
    if arguments.get("format") == "markdown":
        supported_fields.append("format")
    notes = _describe_ignored_fields(arguments, supported_fields)
    successes, failures = [], []
    for response in (first, *first.additional):
        url = response.options.url
        if not response.document:
            failures.append({"url": url, "error": " ".join(response.notes)})
            continue
        page = response.document.page
        successes.append((url, response.document))
        notes += response.notes
        if page.lacks:
            notes.append(f"{url}: {page.lacks}.")
        notes += [f"{url}: {note}" for note in page.notes]
    # A generator, so that the server holds only one sanitized and encoded page at a time.
    results = (_serialize_page(url, document, first.allowed_hosts) for url, document in successes)
    body = {"results": results, "failed_results": failures}
    return Data(body | _build_metadata(start_time, notes), EXIT_OK)


def _serialize_page(url: str, document: FetchedPage, allowed_hosts: bool | Sequence[str]) -> Json:
    content = full_text.format_page(document, allowed_hosts)
    return {"url": url, "title": document.page.title, "raw_content": content}


def _parse_urls(value: Any) -> list[str]:
    urls = [value] if isinstance(value, str) else value
    is_string_list = isinstance(urls, list) and all(isinstance(url, str) and url for url in urls)
    if not is_string_list or not 0 < len(urls) <= MAX_URLS:
        raise UserError(f"urls must be a URL, or a list of 1 to {MAX_URLS} URLs.")
    return list(dict.fromkeys(urls))


def _describe_ignored_fields(arguments: Json, supported_fields: Collection[str]) -> list[str]:
    names = [
        name
        for name, value in arguments.items()
        if value and name not in (*supported_fields, "api_key")
    ]
    return [f"Ignored: {format_name_list(names)}."] if names else []


def _build_metadata(start_time: float, notes: list[str]) -> Json:
    seconds = round(time.monotonic() - start_time, 3)
    return {"notes": notes, "response_time": seconds, "request_id": os.urandom(16).hex()}
