"""Search with as few providers as suffice."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ..._kit import Provider, Query, Steps
from ..accounting.policy import SEARCH
from ..config.validators import parse_page_url
from ..mcp.tool_arguments import MAX_COUNT
from ..models.provider_types import Page
from ..models.responses import SearchResults
from ..models.search_results import ProviderResults, RankedResult
from ..ranking.merge import ResultContainer
from ..ranking.search_results import build_search_results
from ..routing.context import RequestContext
from ..routing.executor import FailoverExecutor
from ..routing.operation import OperationResult, ProviderOperation, RouteLog
from ..routing.pipeline import CacheOptions, RequestPipeline, build_cache_key
from ..routing.planner import plan_search
from ..routing.provider import ConfiguredProvider
from ..security.provider_output import sanitize_message, validate_answer, validate_results
from .fetch import FetchService

SUFFICIENT_RESULT_COUNT = 3
NEWS_MAX_AGE = 60
MAX_CONTENT_PAGES = 5
CONTENT_TIMEOUT = 6.0


class SearchRequest(NamedTuple):
    query: Query
    named_providers: tuple[ConfiguredProvider, ...] = ()  # these replace the usual tiers
    min_confidence: int = 1
    tool_name: str = "web_search"
    method_name: str = "search"  # of the provider class


def build_search_operation(
    context: RequestContext, request: SearchRequest, is_retryable: bool = True
) -> ProviderOperation[ProviderResults]:
    query, redact = request.query, context.registry.redact

    def build_requests(
        provider: ConfiguredProvider, instance: Provider
    ) -> Steps[ProviderResults | None]:
        returned = yield from getattr(instance, request.method_name)(_widen_query(instance, query))
        results = validate_results(returned, query.need_content, redact)
        generated_answer = validate_answer(instance.answer, redact)
        if not (results or generated_answer.text):
            return None
        return ProviderResults(
            provider.name,
            provider.index_name,
            provider.provider_class.weight,
            results,
            frozenset(instance.applied),
            generated_answer,
            [sanitize_message(redact(note)) for note in instance.notes],
        )

    return ProviderOperation(
        SEARCH,
        request.tool_name,
        build_requests,
        lambda instance: instance.units(query),
        is_retryable=is_retryable,
    )


def _widen_query(instance: Provider, query: Query) -> Query:
    """Request the most results if there is an end date, which few APIs apply, at no extra cost."""
    if not query.dates.last:
        return query
    widened = query._replace(count=MAX_COUNT)
    return widened if instance.units(widened) <= instance.units(query) else query


class _ResultMerger:
    """Merges each distinct set of responses once."""

    def __init__(self, context: RequestContext, request: SearchRequest) -> None:
        self._request = request
        self._blocked_sites = context.config.blocked_sites
        self._containers: dict[tuple[str, ...], ResultContainer] = {}

    def get_container(self, responses: Sequence[ProviderResults]) -> ResultContainer:
        key = tuple(response.provider for response in responses)
        if key not in self._containers:
            request = self._request
            self._containers[key] = ResultContainer(
                request.query, self._blocked_sites, request.min_confidence
            )
        return self._containers[key]

    def is_sufficient(self, responses: Sequence[ProviderResults]) -> bool:
        results = self.get_container(responses).get_confident_results(responses)
        return len(results) >= min(SUFFICIENT_RESULT_COUNT, self._request.query.count)


class SearchService:
    def __init__(self, pipeline: RequestPipeline, fetch_service: FetchService) -> None:
        self._pipeline = pipeline
        self._fetch_service = fetch_service

    def search(
        self, context: RequestContext, request: SearchRequest, use_cache: bool = True
    ) -> OperationResult[SearchResults]:
        max_age = context.config.settings.cache_seconds if use_cache else 0
        if request.query.topic == "news":
            max_age = min(max_age, NEWS_MAX_AGE)
        key = (
            repr(request.query),
            request.named_providers,
            request.min_confidence,
            request.method_name,
        )
        compute = partial(self._search_uncached, context, request, max_age)
        result = self._pipeline.execute(context, SEARCH, compute, CacheOptions(key, max_age))
        if result.value:
            self._fetch_service.record_public_urls(context, result.value.hits)
        return result

    def _search_uncached(
        self, context: RequestContext, request: SearchRequest, max_age: float
    ) -> OperationResult[SearchResults]:
        """An incomplete result is not cached. Only its paid responses are, for the next search."""
        query, cache = request.query, self._pipeline.cache
        paid_key = build_cache_key(context, "paid", repr(query))
        paid_responses = cache.get(paid_key, max_age) or {}
        operation = build_search_operation(context, request)
        providers = context.registry.providers
        plan = plan_search(
            providers, request.named_providers, query, operation, context.get_account
        )
        if not (plan.tiers or plan.topic_tier.candidates):
            return OperationResult(None, RouteLog(notes=[_describe_missing_provider(query)]))
        merger = _ResultMerger(context, request)
        executor = FailoverExecutor(
            context,
            operation,
            plan,
            is_sufficient=merger.is_sufficient,
            cached_responses=paid_responses,
        )
        executor.run()
        log, responses = executor.build_log(), executor.values
        answered_calls = [call for call in executor.calls if call.is_answered]
        if not answered_calls:
            return OperationResult(None, log)
        results = build_search_results(merger.get_container(responses), responses)
        if query.need_content:
            results = self._add_content(context, results)
        if executor.is_complete:
            return OperationResult(results, log, results.size)
        new_responses = {call.provider: call.value for call in answered_calls if call.cost_usd}
        if max_age and new_responses:
            size = sum(response.size for response in responses)
            cache.put(paid_key, {**paid_responses, **new_responses}, size)
        return OperationResult(results, log)

    def _add_content(self, context: RequestContext, results: SearchResults) -> SearchResults:
        """Fetch the top results locally and concurrently, where the provider sent no content."""
        hits = [hit for hit in results.hits[:MAX_CONTENT_PAGES] if not hit.result.content]
        pages = context.map_concurrently(self._fetch_content, hits, CONTENT_TIMEOUT)
        page_by_url = {hit.result.url: page for hit, page in zip(hits, pages, strict=True) if page}
        results = results.merge_content({url: page.markdown for url, page in page_by_url.items()})
        # fetch_page may return a more complete text with other offsets.
        partial_urls = {url for url, page in page_by_url.items() if page.lacks}
        if not partial_urls:
            return results
        note = f"needContent: {len(partial_urls)} of the pages were read only in part."
        return results._replace(
            locally_fetched_urls=results.locally_fetched_urls - partial_urls,
            notes=[*results.notes, note],
        )

    def _fetch_content(self, context: RequestContext, hit: RankedResult) -> Page | None:
        try:
            url = parse_page_url(hit.result.url)
        except ValueError:
            return None
        fetched = self._fetch_service.fetch_page(context, url, local_only=True).value
        return fetched.page if fetched else None


def _describe_missing_provider(query: Query) -> str:
    provider_type = "image" if query.topic == "images" else "search"
    scope = " for these sites" if query.sites else ""
    return f"No {provider_type} provider is enabled{scope}."
