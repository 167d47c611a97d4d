"""Merge provider keys into the user's config file, with a backup."""

from __future__ import annotations

import getpass
import itertools
import json
import os
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..config.credentials import parse_keys
from ..config.loader import Config
from ..models.errors import UserError
from ..routing.context import AppContext
from ..routing.provider import ConfiguredProvider
from ..util.json_parsing import Json, parse_json
from ..util.names import counted, normalize_name


class ProviderEntry(NamedTuple):
    name: str
    keys: Sequence[str]  # literal, env:NAME or file:PATH
    base_url: str | None = None  # "" is the vendor's URL; None keeps the configured URL
    settings: Json = {}  # applied only if the provider is not configured yet


def prompt_for_key(provider: ConfiguredProvider) -> ProviderEntry:
    if provider.config_error or not provider.provider_class.takes_key:
        raise UserError(provider.config_error or f"{provider.name} takes no key.")
    prompt = f"Key for {provider.name} (not shown): "
    key_text = getpass.getpass(prompt) if sys.stdin.isatty() else sys.stdin.read()
    try:
        return ProviderEntry(provider.name, parse_keys(key_text.lstrip("\ufeff")))
    except ValueError as error:
        raise UserError(f"Nothing was saved: the input {error}.") from None


def add_to_config(context: AppContext, entries: Sequence[ProviderEntry]) -> list[str]:
    """Merge `entries` into the config, and return the lines to report.

    The file is written only if it changes.
    """
    with context.config_loader.lock():
        registry = context.load_registry()  # the file may have changed while a key was being typed
        raw_config = parse_json(registry.config.raw)
        providers = dict(_get_setting(raw_config, "providers") or {})
        lines = [
            _merge_entry(providers, registry.get_provider(entry.name), entry) for entry in entries
        ]
        if providers != (_get_setting(raw_config, "providers") or {}):
            new_config = _update_settings(raw_config, {"providers": providers})
            lines.append(_save_config(context, registry.config, new_config))
    return lines


def _save_config(context: AppContext, config: Config, new_config: Json) -> str:
    path = os.path.realpath(config.path)
    backups = (f"{path}.bak{number or ''}" for number in itertools.count())
    backup = next(name for name in backups if not os.path.exists(name))
    context.replace_file(backup, config.raw)
    text = json.dumps(new_config, ensure_ascii=False, indent=2)
    context.replace_file(path, text.encode(errors="backslashreplace") + b"\n")
    return f"Saved {path}; the backup is {backup}."


def _merge_entry(providers: Json, provider: ConfiguredProvider, entry: ProviderEntry) -> str:
    """Merge `entry` into `providers` in place, and return a line that describes the result."""
    if provider.config_error:
        return f"skipped {provider.name}: {provider.config_error}"
    old_settings = _get_setting(providers, provider.name) or {}
    # Read `apiKey` from `providers`, since an earlier entry may have added keys. Setting `apiKey`
    # overrides a key from an environment variable, so the variable's reference is copied into it.
    configured_keys = _get_setting(old_settings, "apiKey")
    existing_keys = (
        configured_keys
        if isinstance(configured_keys, list) and configured_keys
        else provider.key_references
    )
    base_url = provider.settings.base_url or _get_setting(old_settings, "baseUrl") or ""
    # A relay's key must never be sent to the vendor, nor the vendor's to a relay.
    if entry.base_url not in (None, base_url) and (existing_keys or base_url):
        reason = "the imported keys are for a different baseUrl than the configured one"
        return f"skipped {provider.name}: {reason}"
    new_keys = [key for key in entry.keys if key not in existing_keys and key not in provider.keys]
    if not new_keys and provider.has_implicit_key:
        # Entering a key that was only detected in the environment is consent to use it.
        new_keys = list(entry.keys)
    changes: Json = {"apiKey": [*existing_keys, *new_keys]} if new_keys else {}
    if entry.base_url and not base_url:
        changes["baseUrl"] = entry.base_url
    if not changes:
        return f"{provider.name}: nothing new"
    settings = {} if old_settings or existing_keys else entry.settings
    new_settings = _update_settings(old_settings, {**settings, **changes})
    providers[_find_spelling(providers, provider.name)] = new_settings
    additions = _describe_additions(len(new_keys), "baseUrl" in changes, settings)
    return f"{provider.name}: added {additions}"


def _describe_additions(key_count: int, has_base_url: bool, settings: Json) -> str:
    added = [counted(key_count, "key") if key_count else "", "baseUrl" if has_base_url else ""]
    description = " and ".join(filter(None, added))
    disabled = [name for name, value in settings.items() if value is False]
    return (
        f"{description}, with {disabled[0]} false as in the source file"
        if disabled
        else description
    )


def _find_spelling(settings: Json, name: str) -> str:
    """Return the user's spelling of `name` in `settings`, so that no edit duplicates the key."""
    return next((key for key in settings if normalize_name(key) == normalize_name(name)), name)


def _get_setting(settings: Json, name: str) -> Any:
    return settings.get(_find_spelling(settings, name))


def _update_settings(settings: Json, changes: Json) -> Json:
    """Return a copy of `settings` with `changes`, preserving the spelling of existing keys."""
    return settings | {_find_spelling(settings, name): value for name, value in changes.items()}
