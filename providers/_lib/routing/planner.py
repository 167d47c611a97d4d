"""Decide which providers to query, in which order. These functions do no I/O."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from ..._kit import Query
from ..accounting.account import Account
from ..accounting.policy import OperationPolicy
from ..models.outcomes import Availability
from .operation import ProviderOperation
from .provider import ConfiguredProvider

T = TypeVar("T")
GetAccount = Callable[[ConfiguredProvider, OperationPolicy], Account]

SHORT_INTERVAL = 0.25  # a provider that needs a longer wait is not preferred, and not retried
MAX_KEYLESS_WAIT = 1.0  # a longer wait for a keyless provider does not delay the next tier


class Candidate(NamedTuple):
    provider: ConfiguredProvider
    expected_latency: float
    is_preferred: bool = True  # otherwise it is a standby for the others in its tier


class Tier(NamedTuple):
    """Providers that are queried concurrently."""

    candidates: Sequence[Candidate]
    waits_for_topic: bool = False  # it may cost money, so skip it if the topic tier suffices


class Plan(NamedTuple):
    tiers: Sequence[Tier]
    topic_tier: Tier = Tier(())  # runs beside `tiers`
    is_explicit: bool = False  # the caller named the providers and expects a response from each
    has_last_resort: bool = True  # if nothing responds, query providers that are in cooldown
    key_fingerprint: str | None = None  # use only this key, even during its cooldown


def plan_single_request(provider: ConfiguredProvider, key_fingerprint: str | None = None) -> Plan:
    """Query `provider` even if its circuit is open, and wait for it until the deadline."""
    tier = Tier([Candidate(provider, math.inf)])
    return Plan([tier], is_explicit=True, has_last_resort=False, key_fingerprint=key_fingerprint)


def plan_search(
    providers: Sequence[ConfiguredProvider],
    named_providers: Sequence[ConfiguredProvider],
    query: Query,
    operation: ProviderOperation[T],
    get_account: GetAccount,
) -> Plan:
    """Return the plan for `query`. Any `named_providers` replace the usual tiers."""
    selected = named_providers or [
        provider
        for provider in providers
        if provider.auto
        and provider.supports_operation(operation.policy)
        and provider.accepts_query(query)
    ]
    resolved = (resolve_keyless_fallback(provider, operation, get_account) for provider in selected)
    accounts = {provider: get_account(provider, operation.policy) for provider in resolved}

    def build_tier(members: Iterable[ConfiguredProvider], waits_for_topic: bool = False) -> Tier:
        candidates = [_build_candidate(member, accounts[member], query) for member in members]
        return Tier(candidates, waits_for_topic)

    if named_providers:
        return Plan([build_tier(accounts)], is_explicit=True)
    topic_providers = [provider for provider in accounts if provider.provider_class.topics]
    topic_priority = max((provider.priority for provider in topic_providers), default=math.inf)
    tiers = []
    for group in _promote_language_engines(_group_by_priority(accounts, query), accounts, query):
        later = (provider for provider in group if provider.priority > topic_priority)
        tiers.append(build_tier(group, not all(accounts[provider].is_free for provider in later)))
    return Plan(tiers, build_tier(topic_providers))


def _build_candidate(provider: ConfiguredProvider, account: Account, query: Query) -> Candidate:
    must_wait = not provider.keys and account.interval_remaining > SHORT_INTERVAL
    is_preferred = provider.supports_language(query.language) and not must_wait
    latency = account.estimate_latency(provider.provider_class.latency)
    return Candidate(provider, latency, is_preferred)


def _group_by_priority(
    accounts: dict[ConfiguredProvider, Account], query: Query
) -> list[list[ConfiguredProvider]]:
    """Group the web providers. Free ones that serve the topic go first; switched ones go last."""
    groups: dict[tuple[bool, bool, float], list[ConfiguredProvider]] = {}
    for provider, account in accounts.items():
        if not provider.provider_class.topics:
            serves_topic = query.topic in provider.filters and account.is_free
            sort_key = (_has_switched_early(provider, account), not serves_topic, provider.priority)
            groups.setdefault(sort_key, []).append(provider)
    return [groups[sort_key] for sort_key in sorted(groups)]


def _promote_language_engines(
    groups: list[list[ConfiguredProvider]],
    accounts: dict[ConfiguredProvider, Account],
    query: Query,
) -> list[list[ConfiguredProvider]]:
    """Move the engines for the query's language up beside the first ready keyless API."""

    def is_ready_without_key(provider: ConfiguredProvider) -> bool:
        account = accounts[provider]
        if provider.keys or account.check_health():
            return False
        return account.interval_remaining <= MAX_KEYLESS_WAIT

    def is_promoted(provider: ConfiguredProvider) -> bool:
        return (
            query.language in provider.provider_class.languages
            and provider.settings.priority is None
            and is_ready_without_key(provider)
        )

    for index, group in enumerate(groups):
        if any(
            member.provider_class.takes_key and is_ready_without_key(member) for member in group
        ):
            later_groups = groups[index + 1 :]
            promoted = [member for later in later_groups for member in later if is_promoted(member)]
            remaining = [
                [member for member in later if member not in promoted] for later in later_groups
            ]
            return [*groups[:index], group + promoted, *remaining]
    return groups


def plan_fetch(
    providers: Sequence[ConfiguredProvider],
    url: str,
    operation: ProviderOperation[T],
    get_account: GetAccount,
) -> Plan:
    """Return one tier for each provider: local, then free, then paid; site readers lead each."""

    def get_sort_key(provider: ConfiguredProvider) -> tuple[bool, ...]:
        account = get_account(provider, operation.policy)
        return (
            not provider.provider_class.local,
            _has_switched_early(provider, account),
            not account.is_free,
            not provider.overrides_method("reads"),
        )

    selected = [
        provider
        for provider in providers
        if provider.auto
        and provider.supports_operation(operation.policy)
        and provider.accepts_url(url)
    ]
    ordered = sorted(selected, key=get_sort_key)
    resolved = (resolve_keyless_fallback(provider, operation, get_account) for provider in ordered)
    return Plan([Tier([Candidate(provider, math.inf)]) for provider in resolved])


def resolve_keyless_fallback(
    provider: ConfiguredProvider, operation: ProviderOperation[T], get_account: GetAccount
) -> ConfiguredProvider:
    """Return `provider`, or its keyless mode once an implicit key has no free use left."""
    if not (provider.has_implicit_key and provider.keys):
        return provider
    if not provider.keyless_fallback.supports_operation(operation.policy):
        return provider
    account = get_account(provider, operation.policy)
    denial = account.check_health()
    if denial and denial.state in (Availability.QUOTA_EXHAUSTED, Availability.BAD_KEY):
        return provider.keyless_fallback
    units = operation.estimate_units(provider.create_instance())
    return provider.keyless_fallback if account.check_quota(units) else provider


def _has_switched_early(provider: ConfiguredProvider, account: Account) -> bool:
    return account.usage.request_count >= provider.settings.switch_early
