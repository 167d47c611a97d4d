"""All providers under one version of the config."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._kit import Provider
from ..accounting.policy import MCP, SEARCH
from ..config.api_clients import get_secret_tokens, parse_clients
from ..config.credentials import Redactor, resolve_keys
from ..config.loader import Config
from ..config.schema import get_field_names
from ..models.errors import UserError
from ..models.outcomes import Availability
from ..models.records import Denial
from ..util.json_parsing import Json
from ..util.names import (
    find_closest_name,
    format_suggestion,
    make_tool_prefix,
    normalize_name,
    quote_name,
)
from .provider import ConfiguredProvider

_RESTRICTING_FIELDS = {"monthlylimit", "enabled", "auto"}


class LoadedClasses(NamedTuple):
    classes: Mapping[str, type[Provider]]  # by provider name
    errors: Sequence[str]  # one for each module that was skipped


class ProviderRegistry:
    """`session_states` holds each provider's cookies and sessions, and outlives the registry."""

    def __init__(
        self,
        loaded: LoadedClasses,
        config: Config,
        session_states: dict[str, Json],
        user_agent: str,
    ) -> None:
        self.config = config
        self.notices = list(loaded.errors)  # shown in status
        self.warnings: list[str] = []  # about settings that have no effect; shown in every response
        self._session_states = session_states
        self._user_agent = user_agent
        self._by_name: dict[str, ConfiguredProvider] = {}
        self._add_providers(loaded.classes)
        self.providers = sorted(set(self._by_name.values()), key=_get_sort_key)
        self.site_readers = [
            provider for provider in self.providers if provider.overrides_method("misses")
        ]
        self.clients = parse_clients(config.settings.clients, config.resolve_path)
        self.redact = self._build_redactor().redact
        self.notices += filter(None, (provider.consent_hint for provider in self.providers))
        if block_list := config.settings.block_sites:
            self.notices += block_list.notices
            self.warnings += block_list.warnings

    def _add_providers(self, classes: Mapping[str, type[Provider]]) -> None:
        entries = self.config.provider_entries
        entry_names = {normalize_name(name): name for name in entries}
        for name, provider_class in classes.items():
            self._add_provider(name, provider_class, entries.get(entry_names.pop(name, "")))
        for entry_name in entry_names.values():
            if "mcp" in get_field_names(entries[entry_name]):
                self._add_mcp_server(entry_name, entries[entry_name])
            else:
                self._report_unknown_entry(entry_name, entries[entry_name])

    def _add_provider(
        self, name: str, provider_class: type[Provider], entry: object
    ) -> ConfiguredProvider:
        session_state = self._session_states.setdefault(name, {})
        provider = ConfiguredProvider(
            name, provider_class, entry, self.config, session_state, self._user_agent
        )
        self._by_name[normalize_name(name)] = provider
        return provider

    def _add_mcp_server(self, entry_name: str, entry: object) -> None:
        """Register an MCP server under both `entry_name` and the prefix of its tools."""
        prefix = make_tool_prefix(entry_name)
        if not prefix or self.has_provider(prefix):
            name = quote_name(entry_name)
            self.notices.append(f"Rename {name}: its tools need their own prefix in a-z and 0-9")
        else:
            self._by_name[normalize_name(entry_name)] = self._add_provider(prefix, Provider, entry)

    def _report_unknown_entry(self, entry_name: str, entry: object) -> None:
        """Warn, and disable the provider that a misspelled restriction was probably meant for."""
        suggestion = format_suggestion(entry_name, self._by_name)
        warning = f"providers has an unknown name, {quote_name(entry_name)}{suggestion}"
        self.warnings.append(warning)
        closest = self._by_name.get(find_closest_name(entry_name, self._by_name))
        if closest and not closest.is_configured and get_field_names(entry) & _RESTRICTING_FIELDS:
            closest.unavailability = Denial(Availability.MISCONFIGURED, warning)

    def _build_redactor(self) -> Redactor:
        secrets = get_secret_tokens(self.clients)
        urls = [self.config.settings.proxy]
        for provider in self.providers:
            withheld_keys, _ = resolve_keys(provider.withheld_references, self.config.resolve_path)
            secrets += [*provider.keys, *withheld_keys]
            urls += provider.secret_urls
        return Redactor(secrets, urls)

    def has_provider(self, name: str) -> bool:
        return normalize_name(name) in self._by_name

    def get_provider(self, name: str) -> ConfiguredProvider:
        """Raises UserError if there is no provider called `name`."""
        if provider := self._by_name.get(normalize_name(name)):
            return provider
        suggestion = format_suggestion(name, self._by_name)
        usable = [provider.name for provider in self.providers if not provider.unavailability]
        raise UserError(
            f"There is no provider {quote_name(name)}{suggestion}. "
            f"Usable: {', '.join(usable) or 'none'}."
        )

    def select_providers(self, name: str) -> list[ConfiguredProvider]:
        """Return the provider called `name`, or every provider for "" and "all"."""
        return self.providers if normalize_name(name) in ("", "all") else [self.get_provider(name)]

    def get_search_provider(self, name: str) -> ConfiguredProvider:
        """Raises UserError, with the reason, if the provider called `name` cannot search."""
        provider = self.get_provider(name)
        if provider.supports_operation(SEARCH):
            return provider
        if provider.unavailability:
            reason = provider.unavailability.reason
        elif provider.provider_class.takes_key and not provider.keys:
            reason = "the provider does not search without a key"
        else:
            reason = "the provider does not search"
        raise UserError(f"{provider.name} cannot be used: {reason}.")

    def close_stale_sessions(self, previous: ProviderRegistry) -> None:
        """End the MCP sessions of `previous` whose server or keys were changed or removed."""
        for old in previous.providers:
            if not old.supports_operation(MCP):
                continue
            new = self._by_name.get(normalize_name(old.name))
            is_usable = new is not None and new.supports_operation(MCP)
            if not (new and is_usable and (new.mcp_server, new.keys) == (old.mcp_server, old.keys)):
                from ..mcp_client import session

                session.disconnect(old.session_state)


def _get_sort_key(provider: ConfiguredProvider) -> tuple[float, float, str]:
    return provider.priority, -provider.provider_class.weight, provider.name
