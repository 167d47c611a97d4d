"""The settings of config.json: their parsers, defaults and typed forms."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ..util.json_parsing import Json
from .schema import NULLABLE, Fields, build_option_fields, parse_fields
from .validators import (
    parse_argv,
    parse_base_url,
    parse_block_sites,
    parse_bool,
    parse_endpoint_url,
    parse_environment,
    parse_integer,
    parse_list,
    parse_number,
    parse_object,
    parse_private_hosts,
    parse_proxy,
    parse_text,
)

if TYPE_CHECKING:
    from ..urls.site_filters import BlockList


def _parse_mcp_setting(value: Any) -> bool | Json:
    if not isinstance(value, dict):
        return parse_bool(value)
    server = parse_fields(value, SERVER_FIELDS)
    if bool(server["url"]) == bool(server["command"]):
        raise ValueError("needs either url or command")
    return server


SETTINGS: Fields = {
    "providers": (parse_object, {}),
    "keyless": (parse_bool, True),
    "proxy": (parse_proxy, ""),
    "hedge": (parse_bool, True),
    "deadlineMs": (partial(parse_number, minimum=100), 25_000),
    "cacheSeconds": (parse_number, 300),
    "monthlyBudgetUsd": (parse_number, NULLABLE),
    "blockSites": (parse_block_sites, None),
    "allowPrivateNetwork": (parse_private_hosts, False),
    "allowedOrigins": (parse_list, []),
    "clients": (parse_object, {}),
    "caFile": (parse_text, ""),
}
TOOL_POLICY_FIELDS: Fields = {"allow": (parse_list, None), "deny": (parse_list, [])}
SERVER_FIELDS: Fields = {
    "url": (parse_endpoint_url, ""),
    "keyHeader": (parse_text, ""),
    "command": (parse_text, ""),
    "args": (parse_argv, []),
    "keyEnv": (parse_text, ""),
    "env": (parse_environment, {}),
}
PROVIDER_FIELDS: Fields = {
    "enabled": (parse_bool, True),
    "auto": (parse_bool, None),
    "priority": (partial(parse_number, minimum=-math.inf), None),
    "apiKey": (parse_list, []),
    "apiKeyEnv": (parse_text, ""),
    "monthlyLimit": (parse_integer, NULLABLE),
    "allowance": (parse_integer, None),
    "switchEarly": (parse_integer, math.inf),
    "priceUsd": (parse_number, None),
    "baseUrl": (parse_base_url, ""),
    "proxy": (parse_proxy, ""),
    "timeoutMs": (partial(parse_number, minimum=1), None),
    "minIntervalMs": (parse_number, None),
    "mcp": (_parse_mcp_setting, False),
    "toolPolicy": (lambda value: parse_fields(value, TOOL_POLICY_FIELDS), None),
}
_ATTRIBUTE_BY_FIELD = {
    name: re.sub("[A-Z]", r"_\g<0>", name).lower() for name in (*SETTINGS, *PROVIDER_FIELDS)
}


class Settings(NamedTuple):
    """The top-level settings. The entries of `providers` and `clients` are parsed later."""

    providers: Json
    keyless: bool
    proxy: str
    hedge: bool
    deadline_ms: float
    cache_seconds: float
    monthly_budget_usd: float | None
    block_sites: BlockList | None
    allow_private_network: bool | Sequence[str]
    allowed_origins: Sequence[str]
    clients: Json
    ca_file: str
    has_monthly_budget: bool  # the config sets it, possibly to null


class ProviderSettings(NamedTuple):
    """One entry of `providers`. None stands for the provider class's default."""

    enabled: bool
    auto: bool | None
    priority: float | None
    api_key: Sequence[str]
    api_key_env: str
    monthly_limit: int | None
    allowance: int | None
    switch_early: float
    price_usd: float | None
    base_url: str
    proxy: str
    timeout_ms: float | None
    min_interval_ms: float | None
    mcp: bool | Json
    tool_policy: Json | None
    has_monthly_limit: bool  # the config sets it, possibly to null
    options: Mapping[str, str]  # those that the provider class declares


def parse_settings(document: object) -> Settings:
    """Raises ValueError with a message that names the invalid setting."""
    values = parse_fields(document, SETTINGS)
    has_monthly_budget = values["monthlyBudgetUsd"] != NULLABLE
    return Settings(**_to_attributes(values, SETTINGS), has_monthly_budget=has_monthly_budget)


def parse_provider_settings(
    entry: object, options: Mapping[str, str | tuple[str, ...]]
) -> ProviderSettings:
    """Raises ValueError with a message that names the invalid field."""
    values = parse_fields(entry, {**PROVIDER_FIELDS, **build_option_fields(options)})
    return ProviderSettings(
        **_to_attributes(values, PROVIDER_FIELDS),
        has_monthly_limit=values["monthlyLimit"] != NULLABLE,
        options={name: values[name] for name in options},
    )


def _to_attributes(values: Json, fields: Fields) -> dict[str, Any]:
    attributes = {_ATTRIBUTE_BY_FIELD[name]: values[name] for name in fields}
    for name, (_, default) in fields.items():
        if default == values[name] == NULLABLE:
            attributes[_ATTRIBUTE_BY_FIELD[name]] = None
    return attributes
