"""Find a provider's keys in the config and the environment."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..._kit import Provider
from ..config.settings import ProviderSettings


class KeyReferences(NamedTuple):
    """Each reference is a literal key, env:NAME or file:PATH."""

    usable: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()  # found, but unused without consent since they could cost money
    is_implicit: bool = False  # only in the vendor's variable, so set for another program


def get_key_variables(name: str, provider_class: type[Provider]) -> list[str]:
    """Return the environment variables that may hold the key, in order of precedence."""
    return list(filter(None, (f"POLYSEARCH_{name.upper()}_KEY", provider_class.key_env)))


def find_key_references(
    name: str, provider_class: type[Provider], settings: ProviderSettings, is_configured: bool
) -> KeyReferences:
    if settings.api_key:
        return KeyReferences(tuple(settings.api_key))
    if settings.api_key_env:
        return KeyReferences((f"env:{settings.api_key_env}",))
    variables = get_key_variables(name, provider_class)
    variable = next((name for name in variables if os.environ.get(name, "").strip()), None)
    if not variable or not provider_class.takes_key:
        return KeyReferences()
    references = (f"env:{variable}",)
    if is_configured or variable != provider_class.key_env:
        return KeyReferences(references)
    if provider_class.price and not provider_class.allowance:
        return KeyReferences(withheld=references, is_implicit=True)
    return KeyReferences(references, is_implicit=True)
