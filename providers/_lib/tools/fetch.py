"""Fetch a page from the first provider that can read it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from ..._kit import Provider, Steps
from ..accounting.policy import FETCH
from ..config.validators import parse_page_url
from ..models.errors import PageFailed, Slow
from ..models.responses import FetchedPage, FetchOptions, get_redirect_url
from ..models.search_results import RankedResult
from ..passages.revisions import RevisionTracker
from ..routing.context import RequestContext
from ..routing.executor import FailoverExecutor
from ..routing.operation import OperationResult, ProviderOperation, RouteLog, merge_logs
from ..routing.pipeline import CacheOptions, RequestPipeline
from ..routing.planner import Tier, plan_fetch
from ..routing.provider import ConfiguredProvider
from ..security.provider_output import validate_page
from ..urls.parser import get_page_number
from ..urls.site_filters import NormalizedUrl, normalize_url, strip_tracking_parameters
from ..util.cache import Cache

CONTINUATION_MAX_AGE = 3600  # an offset refers to the copy that the first chunk came from
REVISION_MAX_AGE = 2 * CONTINUATION_MAX_AGE  # outlasts every copy that an offset can refer to
MAX_PUBLIC_URLS = 1000
PUBLIC_URL_MAX_AGE = 3600


def build_fetch_operation(
    context: RequestContext, url: str, tool_name: str = "fetch_page", page_number: int = 0
) -> ProviderOperation[FetchedPage]:
    def build_requests(provider: ConfiguredProvider, instance: Provider) -> Steps[FetchedPage]:
        target = url if instance.local else strip_tracking_parameters(url)
        extracts_locally = instance.local or provider.overrides_method("misses")
        if page_number and extracts_locally:
            target += f"#page={page_number}"
        try:
            page = yield from instance.fetch(target)
        except Slow as error:
            if not error.billed:
                raise
            # The provider was reached, so it is most likely waiting for the site.
            raise PageFailed(str(error), billed=True) from None
        page = validate_page(page, context.registry.redact)
        if not instance.local:
            from ..extractors.html.interstitials import reject_interstitial

            reject_interstitial(page)
        is_remote = not (instance.local or page.load_full_page)
        return FetchedPage(page, provider.name, get_redirect_url(page, url), is_remote)

    return ProviderOperation(
        FETCH, tool_name, build_requests, lambda instance: instance.units(None)
    )


class FetchService:
    def __init__(self, pipeline: RequestPipeline) -> None:
        self._pipeline = pipeline
        self._public_urls = Cache(MAX_PUBLIC_URLS)
        self._revisions = RevisionTracker(REVISION_MAX_AGE)

    def record_public_urls(self, context: RequestContext, results: Iterable[RankedResult]) -> None:
        """Record the URLs that a search returned, which are public even if they look secret."""
        for ranked in results:
            related = filter(None, (ranked.result.open_url, ranked.result.image))
            for url in (ranked.url, *filter(None, map(normalize_url, related))):
                self._public_urls.put(_hash_url(context, url), True, 0)

    def fetch_with_options(
        self, context: RequestContext, options: FetchOptions
    ) -> OperationResult[FetchedPage]:
        try:
            url = parse_page_url(options.url)
        except ValueError as error:  # one invalid entry of `urls` must not fail the others
            return OperationResult(None, RouteLog(notes=[f"The URL {error}."]))
        return self.fetch_page(context, url, is_continuation=options.offset > 0)

    def fetch_page(
        self,
        context: RequestContext,
        url: str,
        is_continuation: bool = False,
        local_only: bool = False,
    ) -> OperationResult[FetchedPage]:
        max_age = context.config.settings.cache_seconds
        if max_age and is_continuation:
            max_age = max(max_age, CONTINUATION_MAX_AGE)
        page_number = get_page_number(url)
        url = url.partition("#")[0]
        options = CacheOptions(
            key=url,
            max_age=max_age,
            variant=(local_only, page_number),
            accepts_value=lambda cached: is_continuation or cached.covers_page(page_number),
        )
        compute = partial(self._fetch_uncached, context, url, page_number, local_only)
        return self._pipeline.execute(context, FETCH, compute, options)

    def _fetch_uncached(
        self, context: RequestContext, url: str, page_number: int, local_only: bool
    ) -> OperationResult[FetchedPage]:
        operation = build_fetch_operation(context, url, page_number=page_number)
        public_url = normalize_url(strip_tracking_parameters(url))
        is_public = public_url is not None and bool(
            self._public_urls.get(_hash_url(context, public_url), PUBLIC_URL_MAX_AGE)
        )
        result = _PageFetch(context, url, operation, is_public, local_only).run()
        fetched = result.value
        # fetch_page could complete an incomplete local copy, so such a copy is not cached.
        if not fetched or (local_only and fetched.page.lacks):
            return result
        has_changed = self._revisions.record_text((context.client_name, url), fetched.page.markdown)
        return OperationResult(fetched._replace(has_changed=has_changed), result.log, fetched.size)


def _hash_url(context: RequestContext, url: NormalizedUrl) -> int:
    return hash((context.client_name, url.key))


class _PageFetch:
    """One uncached fetch: the usual providers, and then a site reader if the page is incomplete."""

    def __init__(
        self,
        context: RequestContext,
        url: str,
        operation: ProviderOperation[FetchedPage],
        is_public: bool,
        local_only: bool,
    ) -> None:
        self._context = context
        self._url = url
        self._operation = operation
        self._is_public = is_public
        self._local_only = local_only
        self._privacy_reason: str | None = None  # None until a remote provider is next

    def run(self) -> OperationResult[FetchedPage]:
        executor = self._query_providers(self._context.registry.providers)
        log = executor.build_log()
        if executor.values:
            return self._complete_page(executor.values[0], log)
        if self._privacy_reason:
            log = log.add_notes(f"No remote reader was queried: {self._privacy_reason}.")
        elif not executor.is_terminal:
            log = log.add_notes("No other reader is available.")
        return OperationResult(None, log)

    def _query_providers(
        self, providers: Sequence[ConfiguredProvider]
    ) -> FailoverExecutor[FetchedPage]:
        if self._local_only:
            providers = [provider for provider in providers if provider.provider_class.local]
        plan = plan_fetch(providers, self._url, self._operation, self._context.get_account)
        executor = FailoverExecutor(
            self._context, self._operation, plan, may_start_tier=self._may_start_tier
        )
        executor.run()
        return executor

    def _may_start_tier(self, tier: Tier) -> bool:
        """Return False before a remote provider if the URL must stay on this machine."""
        if all(candidate.provider.provider_class.local for candidate in tier.candidates):
            return True
        if self._privacy_reason is None:
            self._privacy_reason = self._find_privacy_reason()
        return not self._privacy_reason

    def _find_privacy_reason(self) -> str:
        from ..http_client.ssrf import get_privacy_reason

        if self._context.registry.redact(self._url) != self._url:
            return "the URL contains one of the user's keys"
        shared_url = strip_tracking_parameters(self._url)
        return get_privacy_reason(shared_url, self._is_public, self._context.deadline)

    def _complete_page(self, fetched: FetchedPage, log: RouteLog) -> OperationResult[FetchedPage]:
        """Query only the site reader, if it finds content missing from a locally extracted page."""
        registry = self._context.registry
        if not registry.get_provider(fetched.provider).provider_class.local:
            return OperationResult(fetched, log)
        queried_names = {*log.denials, *(attempt.provider for attempt in log.attempts)}
        for reader in registry.site_readers:
            if reader.name in queried_names:
                continue
            if missing := reader.describe_missing_content(self._url, fetched.page.markdown):
                lacks = "; ".join(filter(None, (fetched.page.lacks, missing)))
                incomplete = fetched._replace(page=fetched.page._replace(lacks=lacks))
                executor = self._query_providers([reader])
                best = next(iter(executor.values), incomplete)
                return OperationResult(best, merge_logs([log, executor.build_log()]))
        return OperationResult(fetched, log)
