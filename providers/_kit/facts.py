"""Validates a provider class at load time, so that an invalid attribute cannot break a call."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

from .._lib.config.validators import PARSER_BY_TYPE
from .._lib.models.provider_types import Tool
from .provider import Provider

_SIGNED_ATTRIBUTES = ("priority", "keyless_priority", "utc_offset")
_DEFAULT_BY_ATTRIBUTE = {
    name: default
    for name, default in vars(Provider).items()
    if not name.startswith("_") and not hasattr(default, "__get__")
}


def validate_provider(provider_class: type) -> type[Provider]:
    """Return `provider_class`, or raise TypeError naming its first invalid attribute."""
    class_name = provider_class.__name__
    if not issubclass(provider_class, Provider):
        raise TypeError(f"{class_name} must be a subclass of Provider")
    for name, default in _DEFAULT_BY_ATTRIBUTE.items():
        value = getattr(provider_class, name)
        if value is not default and (expected := _describe_expected_type(name, value, default)):
            raise TypeError(f"{class_name}.{name} must be {expected}, not {value!r:.60}")
    if (timeout := provider_class.timeout) <= 0:
        raise TypeError(f"{class_name}.timeout must be greater than 0, not {timeout}")
    if abs(utc_offset := provider_class.utc_offset) >= 24:
        raise TypeError(f"{class_name}.utc_offset must be from -23 to 23, not {utc_offset}")
    for name in provider_class.tools:
        if not callable(getattr(provider_class, name, None)):
            raise TypeError(f"{class_name}.tools lists {name!r}, but no method has that name")
    _validate_instance(provider_class)
    return provider_class


def _describe_expected_type(name: str, value: Any, default: Any) -> str:
    """Return a description of the type that attribute `name` requires, or "" if `value` has it."""
    if isinstance(default, bool):
        return "" if value in (True, False) else "True or False"
    if isinstance(default, (int, float)):
        is_signed = name in _SIGNED_ATTRIBUTES
        expected = "a number" if is_signed else "a number, 0 or more"
        return "" if _is_number(value, is_signed) else expected
    if isinstance(default, str):
        return "" if isinstance(value, str) else "a string"
    if isinstance(default, Mapping):
        is_valid_value, expected = _MAPPING_VALIDATORS[name]
        has_string_keys = isinstance(value, Mapping) and _is_string_collection(list(value))
        is_valid = has_string_keys and all(map(is_valid_value, value.values()))
        return "" if is_valid else f"a dict of {expected}"
    return "" if _is_string_collection(value) else 'a tuple of strings, such as ("search",)'


def _is_number(value: Any, is_signed: bool = False) -> bool:
    return type(value) in (int, float) and math.isfinite(value) and (is_signed or value >= 0)


def _is_string_collection(value: Any) -> bool:
    is_collection = isinstance(value, Collection) and not isinstance(value, str)
    return is_collection and all(isinstance(item, str) for item in value)


def _is_option(value: Any) -> bool:
    is_choice_list = (
        isinstance(value, (tuple, list)) and bool(value) and _is_string_collection(value)
    )
    return is_choice_list or isinstance(value, str)


def _is_tool(value: Any) -> bool:
    if not (isinstance(value, Tool) and isinstance(value.description, str)):
        return False
    return all(
        str(declaration).partition(" ")[0] in PARSER_BY_TYPE
        for declaration in value.options.values()
    )


_MAPPING_VALIDATORS: Mapping[str, tuple[Callable[[Any], bool], str]] = {
    "options": (_is_option, "defaults or choices"),
    "daily_allowance": (_is_number, "numbers"),
    "tools": (_is_tool, 'Tool, with options such as "string What it means"'),
}


def _validate_instance(provider_class: type[Provider]) -> None:
    """Check the members that routing reads from an instance outside any request."""

    class_name = provider_class.__name__
    options = provider_class.options.items()
    defaults = {name: option if isinstance(option, str) else option[0] for name, option in options}
    provider = provider_class("", "", defaults, {})
    if not isinstance(provider.key_scope, str) or not isinstance(provider.official_server(), dict):
        raise TypeError(f"{class_name}.key_scope must be a string, and official_server() a dict")
    if not isinstance(provider.applied, set):
        raise TypeError(f"{class_name}.applied must be a set")
