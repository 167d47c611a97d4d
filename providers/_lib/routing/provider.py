"""A provider class combined with the user's settings and keys."""

from __future__ import annotations

import math
import os
from functools import cached_property
from typing import TYPE_CHECKING

from ..._kit import Provider, Query
from ..accounting.policy import FETCH, MCP, SEARCH, OperationPolicy, QuotaPolicy
from ..config.credentials import compute_fingerprint, get_server_secret_urls, resolve_keys
from ..config.loader import Config
from ..config.settings import ProviderSettings, parse_provider_settings
from ..config.validators import get_first_non_null
from ..models.outcomes import Availability
from ..models.records import Denial
from ..util.json_parsing import Json
from .provider_keys import KeyReferences, find_key_references, get_key_variables

if TYPE_CHECKING:
    from ..http_client.session import TransportConfig

FIRST_PAID_PRIORITY = 70
PAID_PRIORITY_OFFSET = 60.5  # from the free to the paid range; the half avoids sharing a tier
NOT_CONFIGURED = Denial(
    Availability.NOT_CONFIGURED, "list it under providers in the config, or give it a key"
)


class ConfiguredProvider:
    """`entry` is the provider's value under `providers`, or None if the config has none."""

    def __init__(
        self,
        name: str,
        provider_class: type[Provider],
        entry: object,
        config: Config,
        session_state: Json,
        user_agent: str,
        ignore_keys: bool = False,
    ) -> None:
        self.name = name
        self.provider_class = provider_class
        self.session_state = session_state
        self.is_configured = entry is not None
        self.index_name = provider_class.index or name
        self._config = config
        self._user_agent = user_agent
        self.settings, self.config_error = self._parse_entry(get_first_non_null(entry, {}))
        self._references = KeyReferences()
        if not ignore_keys:
            self._references = find_key_references(
                name, provider_class, self.settings, self.is_configured
            )
        self.key_references = list(self._references.usable)
        self.withheld_references = self._references.withheld
        self.has_implicit_key = self._references.is_implicit
        self.keys, self.key_errors = resolve_keys(self.key_references, config.resolve_path)
        self._allowance: int = get_first_non_null(self.settings.allowance, provider_class.allowance)
        self.auto: bool = get_first_non_null(self.settings.auto, provider_class.auto)
        self.priority: float = get_first_non_null(
            self.settings.priority, self._get_default_priority()
        )
        self.unavailability = self._check_availability()

    def _parse_entry(self, entry: object) -> tuple[ProviderSettings, str]:
        """Return the settings and "", or the defaults and the error in `entry`."""
        options = self.provider_class.options
        try:
            return parse_provider_settings(entry, options), ""
        except ValueError as error:
            return parse_provider_settings({}, options), f"providers.{self.name} {error}"

    def _get_default_priority(self) -> float:
        provider_class = self.provider_class
        if provider_class.keyless and not self.keys:
            return provider_class.keyless_priority
        is_paid = not provider_class.allowance and provider_class.priority >= FIRST_PAID_PRIORITY
        if is_paid and self._allowance:
            return provider_class.priority - PAID_PRIORITY_OFFSET
        if provider_class.allowance and not self._allowance:
            return provider_class.priority + PAID_PRIORITY_OFFSET
        return provider_class.priority

    def _check_availability(self) -> Denial | None:
        if not self.settings.enabled:
            return Denial(Availability.DISABLED, "enabled is false in the config")
        if self.config_error:
            return Denial(Availability.MISCONFIGURED, self.config_error)
        if self.key_errors and not self.keys:  # a missing key must not become keyless use
            return Denial(Availability.NO_KEY, "; ".join(self.key_errors))
        if isinstance(self.settings.mcp, dict):
            return None
        if self.settings.mcp and not self.mcp_server:
            reason = f"providers.{self.name} has no official MCP server; give mcp a url or command"
            return Denial(Availability.MISCONFIGURED, reason)
        return self._get_missing_requirement()

    def _get_missing_requirement(self) -> Denial | None:
        provider_class = self.provider_class
        if not self.keys and not provider_class.keyless:
            variable = get_key_variables(self.name, provider_class)[-1]
            hint = f"set {variable}, or run `polysearch key {self.name}`"
            return Denial(Availability.NO_KEY, self.consent_hint or hint)
        if not (self.settings.base_url or provider_class.base_url or provider_class.local):
            state = (
                Availability.MISCONFIGURED if self.is_configured else Availability.NOT_CONFIGURED
            )
            return Denial(state, f"providers.{self.name}.baseUrl is required")
        is_keyless_default = self._config.settings.keyless and not provider_class.opt_in
        if self.keys or self.is_configured or provider_class.local or is_keyless_default:
            return None
        return NOT_CONFIGURED

    @property
    def consent_hint(self) -> str:
        """How to allow a withheld key, or "" if there is none."""
        if not self.withheld_references:
            return ""
        return (
            f"{self.provider_class.key_env} is set but not used, since it could cost money. "
            f'To allow that, run `polysearch key {self.name}` or add "{self.name}": {{}} '
            "under providers"
        )

    @property
    def needs_attention(self) -> bool:
        """The user has set the provider up, and it cannot be used."""
        denial = self.unavailability
        is_broken = denial is not None and denial.state is not Availability.DISABLED
        return is_broken and (self.is_configured or bool(self.key_references))

    @property
    def secret_urls(self) -> list[str]:
        """The configured URLs that are in use, which may contain secrets."""
        if self.unavailability:
            return []
        urls = [self.settings.proxy, self.settings.base_url]
        if isinstance(self.settings.mcp, dict):
            urls += get_server_secret_urls(self.settings.mcp)
        return urls

    # Capabilities

    def overrides_method(self, name: str) -> bool:
        return getattr(self.provider_class, name) is not getattr(Provider, name)

    def supports_operation(self, operation: OperationPolicy) -> bool:
        if self.unavailability:
            return False
        if operation is MCP:
            return bool(self.mcp_server)
        has_access = bool(self.keys) or operation.name in self.provider_class.keyless
        return has_access and self.overrides_method(operation.name)

    @property
    def operations(self) -> list[str]:
        return [
            operation.name for operation in (SEARCH, FETCH) if self.supports_operation(operation)
        ]

    @cached_property
    def filters(self) -> set[str]:
        return self.create_instance(self.keys[0] if self.keys else "").applied

    def supports_language(self, language: str) -> bool:
        languages = self.provider_class.languages
        is_listed = not languages or language in languages
        return is_listed and language not in self.provider_class.weak_languages

    def accepts_query(self, query: Query) -> bool:
        """Return True if `query` goes to this provider without the caller naming it."""
        if self.provider_class.topics and query.topic not in self.provider_class.topics:
            return False
        if query.topic == "images" and "images" not in self.filters:
            return False
        if not self.overrides_method("searches"):
            return True
        try:
            return bool(self.create_instance().searches(query))
        except Exception:  # a bug in one provider must not fail the search
            return False

    def accepts_url(self, url: str) -> bool:
        try:
            return bool(self.create_instance().reads(url))
        except Exception:  # a bug in one provider must not fail the fetch
            return False

    def describe_missing_content(self, url: str, markdown: str) -> str:
        """Return what this site reader finds missing in the locally extracted `markdown`, or ""."""
        from ..security.provider_output import sanitize_message

        if not self.accepts_url(url):
            return ""
        try:
            return sanitize_message(self.create_instance().misses(url, markdown))
        except Exception:  # a bug in one provider must not fail the fetch
            return ""

    # Requests

    def create_instance(self, key: str = "") -> Provider:
        base_url = self.settings.base_url.partition("?")[0]  # the HTTP client adds the query
        return self.provider_class(key, base_url, dict(self.settings.options), self.session_state)

    def get_timeout(self, operation: OperationPolicy) -> float:
        if self.settings.timeout_ms:
            return self.settings.timeout_ms / 1000
        return self.provider_class.timeout if operation.has_timeout else math.inf

    @property
    def is_metered(self) -> bool:
        """Its requests use up a limit, a budget or a small keyless allowance."""
        return self.quota_policy.is_metered or (self.provider_class.scarce and not self.keys)

    @cached_property
    def keyless_fallback(self) -> ConfiguredProvider:
        """The same provider without its implicit key."""
        return ConfiguredProvider(
            self.name,
            self.provider_class,
            None,
            self._config,
            self.session_state,
            self._user_agent,
            ignore_keys=True,
        )

    @cached_property
    def mcp_server(self) -> Json:
        """The MCP server whose tools it offers, in the form of the `mcp` setting; or {}."""
        setting = self.settings.mcp
        if not isinstance(setting, dict):
            return self.create_instance().official_server() if setting else {}
        if os.path.dirname(setting["command"]):
            return {**setting, "command": self._config.resolve_path(setting["command"])}
        return setting

    @cached_property
    def key_by_fingerprint(self) -> dict[str, str]:
        scope = self.create_instance().key_scope
        return {compute_fingerprint(scope + key): key for key in self.keys} or {"": ""}

    @cached_property
    def quota_policy(self) -> QuotaPolicy:
        provider_class, settings = self.provider_class, self.settings
        account_name, allowance = self.name, self._allowance
        price = get_first_non_null(settings.price_usd, provider_class.price)
        expects_key = self.keys or (self.unavailability and self.key_references)
        if provider_class.takes_key and provider_class.keyless and not expects_key:
            # Keyless use must not consume the key's allowance or share its circuit breaker.
            account_name, allowance, price = f"{self.name} keyless", 0, 0
        default_interval_ms = self.create_instance().gap * 1000
        return QuotaPolicy(
            account_name=account_name,
            key_fingerprints=list(self.key_by_fingerprint),
            monthly_limit=settings.monthly_limit
            if settings.has_monthly_limit
            else allowance or None,
            monthly_allowance=allowance,
            daily_allowance=provider_class.daily_allowance,
            unit_price=price,
            budget=self._config.budget,
            min_interval=get_first_non_null(settings.min_interval_ms, default_interval_ms) / 1000,
            utc_offset=provider_class.utc_offset,
            rate_limit_group=provider_class.rate_limit_group,
            max_concurrency=provider_class.max_concurrency,
        )

    @cached_property
    def transport_config(self) -> TransportConfig:
        from ..http_client.session import TransportConfig

        shared = self._config.settings
        return TransportConfig(
            self._user_agent,
            self.settings.proxy or shared.proxy,
            self._config.resolve_path(shared.ca_file),
            shared.allow_private_network,
            self.provider_class.local,
            self.settings.base_url,
        )
