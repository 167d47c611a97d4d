"""Parse named fields: strictly for the config, leniently for a tool's arguments."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ..models.errors import UserError
from ..util.json_parsing import Json
from ..util.names import format_name_list, format_suggestion, normalize_name, quote_name
from .validators import MAX_QUERY_CHARS, parse_choice, parse_object, parse_text

T = TypeVar("T")
Fields = Mapping[str, tuple[Callable[[Any], Any], Any]]  # name: (parser, default)
NULLABLE = "not given"  # the default of a field for which null differs from absent
ALIASES = {
    **dict.fromkeys(("q", "searchquery", "question", "prompt"), "query"),
    **dict.fromkeys(("limit", "maxresults", "numresults", "num"), "count"),
    **dict.fromkeys(("sites", "domain", "domains", "includedomains", "alloweddomains"), "site"),
    **dict.fromkeys(("excludedomains", "excludesite", "blockeddomains"), "excludeSites"),
    "language": "lang",
    **dict.fromkeys(("days", "freshness", "timerange", "recency"), "maxAgeDays"),
    "provider": "providers",
    "engines": "providers",
    "link": "url",
    "uri": "url",
    "startindex": "offset",
    "maxlength": "maxChars",
}


class Argument(NamedTuple):
    json_type: str
    description: str
    parser: Callable[[Any], Any]


Arguments = Mapping[str, Argument]


def build_option_fields(options: Mapping[str, str | tuple[str, ...]]) -> Fields:
    """Build fields from a provider's `options`: each is a default, or choices, default first."""
    return {name: _build_option_field(option) for name, option in options.items()}


def _build_option_field(option: str | tuple[str, ...]) -> tuple[Callable[[Any], Any], str]:
    if isinstance(option, str):
        return parse_text, option
    return partial(parse_choice, option), option[0]


def parse_field(name: str, parser: Callable[[Any], T], value: Any) -> T:
    try:
        return parser(value)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None


def parse_fields(raw_fields: Any, fields: Fields) -> Json:
    """Return every field's value under its canonical name.

    An unknown field is an error: a misspelled limit must not mean no limit.
    """
    names = {normalize_name(name): name for name in fields}
    values = {name: default for name, (_, default) in fields.items()}
    for raw_name, value in parse_object(raw_fields).items():
        name = names.get(normalize_name(raw_name))
        if name is None and not is_comment(raw_name):
            raise ValueError(
                f"has no setting {quote_name(raw_name)}{format_suggestion(raw_name, fields)}"
            )
        if name is not None and (value is not None or values[name] == NULLABLE):
            values[name] = None if value is None else parse_field(name, fields[name][0], value)
    return values


def is_comment(name: str) -> bool:
    return name.startswith(("//", "#", "$", "_note")) or normalize_name(name).startswith("comment")


def reject_duplicate_names(pairs: list[tuple[str, Any]]) -> Json:
    seen = set()
    for name, _ in pairs:
        if normalize_name(name) in seen and not is_comment(name):
            raise ValueError(f"{quote_name(name)} is given twice")
        seen.add(normalize_name(name))
    return dict(pairs)


def is_unset(name: str, value: Any) -> bool:
    """Return True if `value` is a placeholder that models pass for an unused argument."""
    if not isinstance(value, str):
        return not value
    placeholders = (
        ("",) if name == "query" else ("", "null", "none", "undefined", "false", "0", "[]")
    )
    return value.strip().lower() in placeholders


def _resolve_argument_names(raw_arguments: Json, arguments: Arguments) -> dict[str, str]:
    """Map each supplied argument's canonical name to the name that the caller used.

    The canonical name takes precedence over an alias.
    """
    names = {
        **{alias: name for alias, name in ALIASES.items() if name in arguments},
        **{normalize_name(name): name for name in arguments},
    }
    raw_names: dict[str, str] = {}
    for raw_name, value in raw_arguments.items():
        name = names.get(normalize_name(raw_name))
        if not name or is_unset(name, value):
            continue
        if name not in raw_names or normalize_name(raw_name) == normalize_name(name):
            raw_names[name] = raw_name
    return raw_names


def parse_arguments(raw_arguments: Json, arguments: Arguments, required: str = "") -> Json:
    try:
        name_pairs = _resolve_argument_names(raw_arguments, arguments).items()
        values = {
            name: parse_field(name, arguments[name].parser, raw_arguments[raw_name])
            for name, raw_name in name_pairs
        }
    except ValueError as error:
        raise UserError(f"{error}.") from None
    if required and not values.get(required):
        raise UserError(f"{required} is required and cannot be blank.")
    return values


def describe_ignored_arguments(
    raw_arguments: Json, arguments: Arguments, values: Json
) -> list[str]:
    """Return notes on the arguments that were ignored, clamped or truncated."""
    raw_names = _resolve_argument_names(raw_arguments, arguments)
    ignored = [
        name
        for name, value in raw_arguments.items()
        if name not in raw_names.values() and not is_unset(name, value)
    ]
    notes = []
    if ignored:
        notes.append(
            f"Ignored: {format_name_list(ignored)}. The arguments are {', '.join(arguments)}."
        )
    for name, raw_name in raw_names.items():
        reports_clamping = arguments[name].json_type == "integer" and name != "maxChars"
        with suppress(ValueError):  # a period's name is not a number
            if reports_clamping and abs(float(raw_arguments[raw_name]) - values[name]) >= 1:
                notes.append(f"{name} was clamped to {values[name]}.")
    extra_queries = raw_arguments.get(raw_names.get("queries", ""))
    texts = [
        raw_arguments.get(raw_names.get("query", "")),
        *(extra_queries if isinstance(extra_queries, list) else [extra_queries]),
    ]
    if any(len(str(text)) > MAX_QUERY_CHARS for text in texts):
        notes.append(f"A query was truncated to {MAX_QUERY_CHARS} characters.")
    return notes


def build_input_schema(arguments: Arguments, required: str = "") -> Json:
    """Build a flat JSON schema with one simple type per field, which every host accepts."""
    properties = {
        name: {
            "type": json_type,
            "description": description,
            **({"items": {"type": "string"}} if json_type == "array" else {}),
        }
        for name, (json_type, description, _) in arguments.items()
    }
    return {
        "type": "object",
        "properties": properties,
        **({"required": [required]} if required else {}),
    }


def get_field_names(entry: Any) -> set[str]:
    """Return the normalized names of the non-null fields of an unvalidated `entry`."""
    if not isinstance(entry, dict):
        return set()
    return {normalize_name(name) for name, value in entry.items() if value is not None}
