"""Parse and validate single values from the config or from a tool's arguments.

A parser's ValueError states what is accepted. The caller prepends the field's name.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..util.json_parsing import Json, parse_json
from ..util.names import quote_name

MAX_QUERY_CHARS = 2000
MAX_ENVIRONMENT_VARIABLES = 100
_TRACEBACK = "Traceback (most recent call last):"
_LANGUAGE_ALIASES = {
    "english": "en",
    "jp": "ja",
    **dict.fromkeys(("chinese", "中文", "cn"), "zh"),
    **dict.fromkeys(("auto", "all", "any"), ""),
}


def parse_bool(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("must be true or false")
    return word in ("true", "yes", "on", "1")


def parse_number(value: Any, minimum: float = 0) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and minimum <= float(value) < 1e12:
            return float(value)
    if minimum == float("-inf"):
        raise ValueError("must be a number")
    raise ValueError(f"must be a number, {minimum:g} or more")


def parse_integer(value: Any) -> int:
    return int(parse_number(value))


def make_clamping_parser(minimum: int, maximum: int) -> Callable[[Any], int]:
    return lambda value: int(min(max(parse_number(value, float("-inf")), minimum), maximum))


def parse_text(value: Any) -> str:
    if isinstance(value, (dict, list, bool)):
        raise ValueError("must be a string")
    return str(value).strip()


def parse_list(value: Any) -> list[str]:
    """Parse a list of strings, a comma-separated string or a JSON array in a string."""
    if isinstance(value, str) and re.match(r'\s*\[\s*["\]]', value):
        value = parse_json(value)
    entries = value if isinstance(value, list) else parse_text(value).split(",")
    return [parse_text(entry) for entry in entries if entry is not None and parse_text(entry)]


def parse_argv(value: Any) -> list[str]:
    if not isinstance(value, list):
        raise ValueError("must be a list")
    return [str(argument) for argument in value]


def parse_object(value: Any) -> Json:
    if not isinstance(value, dict):
        raise ValueError("must be a JSON object")
    return value


def parse_environment(value: Any) -> dict[str, str]:
    """Parse a subprocess's environment variables. Errors omit values, which may be secret."""
    variables = parse_object(value)
    if len(variables) > MAX_ENVIRONMENT_VARIABLES:
        raise ValueError(f"takes at most {MAX_ENVIRONMENT_VARIABLES} variables")
    if not all(re.fullmatch(r"[^=\0\s]+", name) for name in variables):
        raise ValueError('must have names without spaces or "=", as in {"NAME": "value"}')
    return {name: _format_variable(name, raw_value) for name, raw_value in variables.items()}


def _format_variable(name: str, value: Any) -> str:
    if not isinstance(value, (str, int, float)) or "\0" in str(value):
        raise ValueError(f"must set {quote_name(name)} to a string, a number, true or false")
    return value if isinstance(value, str) else json.dumps(value)


def parse_choice(choices: Sequence[str], value: Any) -> str:
    if parse_text(value).lower() not in choices:
        raise ValueError(f"must be one of: {', '.join(choices)}")
    return parse_text(value).lower()


def parse_query(value: Any) -> str:
    query = " ".join(re.sub("[\0-\x1f\x7f\ud800-\udfff]", " ", parse_text(value)).split())
    if len(query) > MAX_QUERY_CHARS and _TRACEBACK in query:  # a traceback ends in its message
        return f"{_TRACEBACK} {query[len(_TRACEBACK) + 1 - MAX_QUERY_CHARS :]}"
    return query[:MAX_QUERY_CHARS].rstrip()


def parse_language(value: Any) -> str:
    code = parse_text(value).lower().replace("_", "-")
    code = _LANGUAGE_ALIASES.get(code, code)
    if not re.fullmatch(r"([a-z]{2,3}(-[a-z0-9]{2,4}){0,2})?", code):
        raise ValueError("must be a language code such as en, zh or pt-BR")
    return code


# These parsers import lazily: start-up needs none of them, and `urllib.parse` is slow to load.


def parse_site_filter(value: Any) -> tuple[str, ...]:
    from ..urls.site_filters import parse_sites

    words = (word for entry in parse_list(value) for word in re.split(r"[\s,|]+", entry))
    return tuple(parse_sites(word for word in words if word not in ("", "OR")))


def parse_block_sites(value: Any) -> Any:
    from ..urls.site_filters import parse_block_list

    return parse_block_list(map(str, value) if isinstance(value, list) else [parse_text(value)])


def parse_endpoint_url(value: Any) -> str:
    from ..urls.parser import parse_http_url

    with suppress(ValueError):
        return parse_http_url(parse_text(value)).text
    raise ValueError("must be an http:// or https:// URL")


def parse_base_url(value: Any) -> str:
    """Return `value` as a URL whose path has no trailing slash, or "" if it is unset."""
    prefix, separator, query = (parse_endpoint_url(value) if value else "").partition("?")
    return prefix.rstrip("/") + separator + query


def parse_page_url(value: Any) -> str:
    from ..urls.parser import normalize_user_url

    return normalize_user_url(parse_text(value))


def parse_text_list(parser: Callable[[Any], str], max_count: int, value: Any) -> list[str]:
    """Parse a list of strings that may contain commas, so a single string is never split."""
    is_single = isinstance(value, str) and not re.fullmatch(r'(?s)\s*\[\s*".*"\s*\]\s*', value)
    entries = parse_list([value] if is_single else value)
    if len(entries) > max_count:
        raise ValueError(f"takes at most {max_count} items, not {len(entries)}")
    return [parser(entry) for entry in entries]


def parse_private_hosts(value: Any) -> bool | list[str]:
    with suppress(ValueError):
        return parse_bool(value)
    return [re.sub(r"^https?://|/$", "", host.lower()) for host in parse_list(value)]


def parse_proxy(value: Any) -> str:
    if parse_text(value).lower() in ("", "direct"):
        return parse_text(value).lower()
    from ..urls.parser import parse_proxy_url

    return parse_proxy_url(parse_text(value)).text


PARSER_BY_TYPE: Mapping[str, Callable[[Any], Any]] = {
    "string": parse_text,
    "integer": parse_integer,
    "number": parse_number,
    "boolean": parse_bool,
    "array": parse_list,
}


def get_first_non_null(*choices: Any) -> Any:
    return next(choice for choice in choices if choice is not None)
