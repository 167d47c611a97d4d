"""Make real requests to check that providers and their keys work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..._kit import Query
from ..accounting.policy import FETCH, SEARCH
from ..config.credentials import mask_key
from ..formatting.diagnostics import describe_cost
from ..models.responses import ProbeReport, ProbeResult
from ..models.search_results import ProviderResults
from ..routing.context import RequestContext
from ..routing.operation import OperationResult, ProviderOperation, merge_logs
from ..routing.pipeline import RequestPipeline
from ..routing.provider import ConfiguredProvider
from ..util.concurrency import run_concurrently
from .fetch import build_fetch_operation
from .search import SUFFICIENT_RESULT_COUNT, SearchRequest, build_search_operation

PROBE_QUERY = "open source software"
PROBE_URL = "https://example.com/"


def probe_keys(context: RequestContext, pipeline: RequestPipeline, name: str) -> ProbeReport:
    """Make one search with each key of the provider called `name`, even during its cooldown."""
    provider = context.registry.get_search_provider(name)
    operation = _build_search_probe(context, _get_topics(provider)[0], f"{provider.name}_probe")
    results = {
        fingerprint: pipeline.call_provider(context, provider, operation, fingerprint)
        for fingerprint in context.get_account(provider, SEARCH).key_rotation
    }
    probes = [
        _build_probe_result(provider, SEARCH.name, provider.key_by_fingerprint[fingerprint], result)
        for fingerprint, result in results.items()
    ]
    costs = merge_logs([result.log for result in results.values()]).costs
    return ProbeReport(probes, describe_cost(costs))


def probe_all_providers(
    context: RequestContext,
    pipeline: RequestPipeline,
    announce_prices: Callable[[list[float]], None],
) -> ProbeReport:
    """Run each operation of every usable provider, after announcing the price of each request."""
    providers = context.registry.providers
    operations = {provider: _build_live_operations(context, provider) for provider in providers}
    announce_prices(
        [
            operation.estimate_units(provider.create_instance()) * provider.quota_policy.unit_price
            for provider in providers
            for operation in operations[provider].values()
        ]
    )

    def probe_provider(provider: ConfiguredProvider) -> list[ProbeResult]:
        probes = []
        for label, operation in operations[provider].items():
            own_context = context.app.create_request(context.caller)  # each has a full deadline
            result = pipeline.call_provider(own_context, provider, operation)
            probes.append(_build_probe_result(provider, label, "", result))
        return probes

    tasks = [partial(probe_provider, provider) for provider in providers if operations[provider]]
    probes = [probe for probes in run_concurrently(tasks) for probe in probes]
    unready = [provider.name for provider in providers if provider.needs_attention]
    return ProbeReport(probes, unready_providers=unready)


def _get_topics(provider: ConfiguredProvider) -> Sequence[str]:
    """Return the topics to probe. Images come from a separate endpoint."""
    return provider.provider_class.topics or ["general", *provider.filters & {"images"}]


def _build_search_probe(
    context: RequestContext, topic: str, tool_name: str
) -> ProviderOperation[ProviderResults]:
    query = Query(PROBE_QUERY, SUFFICIENT_RESULT_COUNT, topic=topic)
    return build_search_operation(
        context, SearchRequest(query, tool_name=tool_name), is_retryable=False
    )


def _build_live_operations(
    context: RequestContext, provider: ConfiguredProvider
) -> dict[str, ProviderOperation[Any]]:
    operations: dict[str, ProviderOperation[Any]] = {}
    if provider.supports_operation(SEARCH):
        for topic in _get_topics(provider):
            label = SEARCH.name if topic == "general" else topic
            operations[label] = _build_search_probe(context, topic, "live")
    url = provider.provider_class.sample or PROBE_URL
    if provider.supports_operation(FETCH) and provider.accepts_url(url):
        operations[FETCH.name] = build_fetch_operation(context, url, "live")
    return operations


def _build_probe_result(
    provider: ConfiguredProvider, label: str, key: str, result: OperationResult[Any]
) -> ProbeResult:
    results = result.value.results if isinstance(result.value, ProviderResults) else ()
    denial = result.log.denials.get(provider.name)
    return ProbeResult(provider.name, label, mask_key(key), result.log.attempts, denial, results)
