"""An implementation of SearXNG's JSON API."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..formatting import full_text
from ..models.records import EXIT_FAILURE, EXIT_OK, CallerContext
from ..tools.json_api import Data
from ..tools.service import ToolService
from ..util.dates import DAYS_BY_PERIOD
from ..util.json_parsing import Json
from ..util.names import format_name_list

_ENGINE_NAME = "polysearch"
# Older versions of Cherry Studio require an engine in both `general` and `web`.
_CATEGORIES = ["general", "web", "news", "science", "it"]
CONFIG = {
    "categories": _CATEGORIES,
    "engines": [
        {
            "name": _ENGINE_NAME,
            "enabled": True,
            "categories": _CATEGORIES,
            "time_range_support": True,
        }
    ],
}
_PARAMETERS = ("q", "format", "language", "time_range", "categories", "engines", "pageno")
_MEDIA_TOPIC = "media"
# Patterns for the names of categories and engines, by topic.
_TOPIC_PATTERNS = {
    _MEDIA_TOPIC: r"image|video|youtube",
    "news": r"news",
    "scholar": r"scien|scholar|arxiv|pubmed",
    "code": r"^it$|github|stackoverflow",
}


def search(tools: ToolService, arguments: Json, caller: CallerContext) -> Data:
    query = arguments.get("q", "")
    topic = _infer_topic(arguments)
    if reason := _get_empty_reason(arguments, topic):
        return Data({**_build_response(query), "notes": [reason]}, EXIT_OK)
    language = arguments.get("language", "")
    time_range = arguments.get("time_range", "")
    tool_arguments = {
        "query": query,
        "topic": topic,
        "lang": "" if language.lower() in ("all", "auto") else language,
        "maxAgeDays": DAYS_BY_PERIOD.get(time_range),
    }
    response = tools.search(tool_arguments, caller)
    rows = [_serialize_result(result, topic) for result in full_text.build_results(response)]
    notes = [*response.notes]
    if time_range and time_range not in DAYS_BY_PERIOD:
        notes.append(f"Ignored: time_range, which accepts {', '.join(DAYS_BY_PERIOD)}.")
    if ignored := [
        name for name in arguments if name not in _PARAMETERS and arguments[name] != "0"
    ]:
        notes.append(f"Ignored: {format_name_list(ignored)}.")
    body = {**_build_response(query, rows), "notes": notes}
    if response.results:
        return Data(body, EXIT_OK)
    outcomes = {attempt.provider: attempt.outcome for attempt in response.diagnostics.attempts}
    message = " ".join(["No provider answered.", *response.notes])
    return Data(
        {**body, "unresponsive_engines": list(outcomes.items()), "error": message}, EXIT_FAILURE
    )


def format_error(message: str) -> Json:
    """Return an error body that includes the empty lists, since some apps ignore the status."""
    return {**_build_response(""), "error": message}


def _get_empty_reason(arguments: Json, topic: str) -> str:
    """Return the reason to respond with no results and no search, or "" to search."""
    if topic == _MEDIA_TOPIC:
        return "Image and video search is not supported."
    is_first_page = arguments.get("pageno", "1").strip() in ("0", "1")
    return "" if is_first_page else "All results are on the first page."


def _infer_topic(arguments: Json) -> str:
    """Return the topic that all categories match, else that all engines match, else "general"."""
    for field in ("categories", "engines"):
        names = filter(None, map(str.strip, arguments.get(field, "").lower().split(",")))
        topics = {_match_topic(name) for name in names}
        if len(topics) == 1 and topics != {"general"}:
            return topics.pop()
    return "general"


def _match_topic(name: str) -> str:
    return next(
        (topic for topic, pattern in _TOPIC_PATTERNS.items() if re.search(pattern, name)), "general"
    )


def _build_response(query: str, rows: Sequence[Json] = ()) -> Json:
    unused_fields = ("answers", "corrections", "infoboxes", "suggestions", "unresponsive_engines")
    empty_lists = dict.fromkeys(unused_fields, ())
    return {"query": query, "number_of_results": len(rows), "results": rows, **empty_lists}


def _serialize_result(result: full_text.FullTextResult, topic: str) -> Json:
    is_full_date = len(result.published) == len("2026-12-30")
    return {
        "url": result.url,
        "title": result.title,
        "content": result.text,
        "score": result.score,
        "engine": _ENGINE_NAME,
        "engines": [_ENGINE_NAME],
        "category": {"scholar": "science", "code": "it"}.get(topic, topic),
        "publishedDate": f"{result.published}T00:00:00" if is_full_date else None,
    }
