"""The tools that every transport calls. Formatters and rarely used tools load on first use."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..config.schema import describe_ignored_arguments, parse_arguments
from ..mcp.tool_arguments import (
    FETCH_ARGUMENTS,
    SEARCH_ARGUMENTS,
    SINGLE_PAGE_ARGUMENTS,
    STATUS_ARGUMENTS,
    build_queries,
    collect_values,
)
from ..mcp.tool_definitions import COMMON_TOOLS
from ..models.errors import UserError
from ..models.records import EXIT_USAGE, CallerContext, ToolResult
from ..models.responses import (
    FetchOptions,
    FetchResponse,
    ProbeReport,
    SearchResponse,
    build_fetch_options,
)
from ..routing.context import AppContext, RequestContext
from ..routing.pipeline import RequestPipeline
from ..util.date_filters import DateRange
from ..util.json_parsing import Json
from ..util.names import normalize_name
from .client_quota import charge_client
from .diagnostics import build_diagnostics
from .fetch import FetchService
from .search import SearchRequest, SearchService

if TYPE_CHECKING:
    from ..formatting.status import StatusReport
    from .provider_tools import ProviderToolService


class ToolService:
    """Methods return typed data, except `call_tool`, which formats it for a model."""

    def __init__(self, context: AppContext, on_list_changed: Callable[[], None]) -> None:
        self.context = context
        self._pipeline = RequestPipeline()
        self.fetch_service = FetchService(self._pipeline)
        self._search_service = SearchService(self._pipeline, self.fetch_service)
        self._on_list_changed = on_list_changed
        self._provider_tools: ProviderToolService | None = None
        self._provider_tools_lock = threading.Lock()

    def search(
        self, raw_arguments: Json, caller: CallerContext, dates: DateRange | None = None
    ) -> SearchResponse:
        context = self.context.create_request(caller)
        arguments = parse_arguments(raw_arguments, SEARCH_ARGUMENTS)
        queries = build_queries(arguments, collect_values(arguments, "query", "queries"), dates)
        names = [name for name in arguments.get("providers", ()) if normalize_name(name) != "auto"]
        providers = tuple(dict.fromkeys(map(context.registry.get_search_provider, names)))
        if caller.client and any(provider.quota_policy.can_cost for provider in providers):
            raise UserError("This token cannot name a provider that costs money.")
        charge_client(context, len(queries))
        min_confidence = arguments.get("minConfidence", 1)
        requests = [SearchRequest(query, providers, min_confidence) for query in queries]
        results = context.map_concurrently(self._search_service.search, requests)
        notes = describe_ignored_arguments(raw_arguments, SEARCH_ARGUMENTS, arguments)
        max_chars = arguments.get("maxChars", 0)
        allowed_hosts = context.config.settings.allow_private_network
        first, *additional = (
            SearchResponse(
                query,
                result.value,
                diagnostics,
                max_chars,
                allowed_hosts,
                expires_at=context.deadline,
            )
            for query, result, diagnostics in zip(
                queries, results, build_diagnostics(context, results, notes), strict=True
            )
        )
        return first._replace(additional=additional)

    def fetch(
        self, raw_arguments: Json, caller: CallerContext, single_page: bool = False
    ) -> FetchResponse:
        """With `single_page`, accept only the arguments of `fetch` and `POST /fetch`."""
        context = self.context.create_request(caller)
        schema = SINGLE_PAGE_ARGUMENTS if single_page else FETCH_ARGUMENTS
        arguments = parse_arguments(raw_arguments, schema)
        options = build_fetch_options(collect_values(arguments, "url", "urls"), arguments)
        notes = describe_ignored_arguments(raw_arguments, schema, arguments)
        return self._fetch_pages(context, options, notes)

    def fetch_full_pages(self, urls: Sequence[str], caller: CallerContext) -> FetchResponse:
        context = self.context.create_request(caller)
        return self._fetch_pages(context, build_fetch_options(urls, {}), ())

    def _fetch_pages(
        self, context: RequestContext, pages: Sequence[FetchOptions], notes: Sequence[str]
    ) -> FetchResponse:
        charge_client(context, len(pages))
        results = context.map_concurrently(self.fetch_service.fetch_with_options, pages)
        allowed_hosts = context.config.settings.allow_private_network
        first, *additional = (
            FetchResponse(
                result.value, diagnostics, options, allowed_hosts, expires_at=context.deadline
            )
            for options, result, diagnostics in zip(
                pages, results, build_diagnostics(context, results, notes), strict=True
            )
        )
        return first._replace(additional=additional)

    def get_status(self, provider_name: str = "") -> StatusReport:
        from .status import build_status_report

        context = self.context.create_request(CallerContext())
        return build_status_report(context, provider_name, self.get_listing_errors())

    def reset(self, name: str = "", includes_usage: bool = False) -> list[str]:
        from .status import reset_accounts

        return reset_accounts(self.context.create_request(CallerContext()), name, includes_usage)

    def probe(self, provider_name: str, caller: CallerContext) -> ProbeReport:
        from .probe import probe_keys

        return probe_keys(self.context.create_request(caller), self._pipeline, provider_name)

    def probe_all(
        self, announce_prices: Callable[[list[float]], None], caller: CallerContext
    ) -> ProbeReport:
        from .probe import probe_all_providers

        context = self.context.create_request(caller)
        return probe_all_providers(context, self._pipeline, announce_prices)

    def _get_provider_tools(self) -> ProviderToolService:
        from .provider_tools import ProviderToolService

        with self._provider_tools_lock:
            if not self._provider_tools:
                self._provider_tools = ProviderToolService(
                    self.context, self._pipeline, self._search_service, self._on_list_changed
                )
            return self._provider_tools

    def get_listing_errors(self) -> list[str]:
        """Return why the tools of any proxied MCP server could not be listed."""
        if not self.context.config_loader.has_provider_tools:
            return []
        return self._get_provider_tools().listing_errors

    # The interface of McpServer

    def list_tools(self) -> list[Json]:
        if not self.context.config_loader.has_provider_tools:
            return COMMON_TOOLS
        tools = self._get_provider_tools().list_tools(self.context.create_request(CallerContext()))
        return COMMON_TOOLS + [tool.listing for tool in tools]

    def call_tool(self, name: str, raw_arguments: Json, caller: CallerContext) -> ToolResult | None:
        """Return the result of the tool called `name`, or None if there is no such tool."""
        try:
            if name == "web_search":
                from ..formatting.search import format_search_response

                return format_search_response(self.search(raw_arguments, caller))
            if name == "fetch_page":
                from ..formatting.page import format_fetch_response

                return format_fetch_response(self.fetch(raw_arguments, caller))
            if name == "search_status":
                return self._call_status_tool(raw_arguments, caller)
            if caller.client or not name:
                return None
            context = self.context.create_request(caller)
            return self._get_provider_tools().call_tool(context, name, raw_arguments)
        except UserError as error:
            return ToolResult(str(error), EXIT_USAGE)

    def _call_status_tool(self, raw_arguments: Json, caller: CallerContext) -> ToolResult:
        from ..formatting.status import format_client_status, format_status, serialize_status

        arguments = parse_arguments(raw_arguments, STATUS_ARGUMENTS)
        if caller.client:
            if arguments.get("reset"):
                raise UserError("This token cannot reset.")
            return ToolResult(format_client_status(self.get_status(), caller.client.name))
        provider_name = arguments.get("provider", "")
        lines = describe_ignored_arguments(raw_arguments, STATUS_ARGUMENTS, arguments)
        if arguments.get("reset"):
            self.reset(provider_name)
            lines.append("Reset keys and circuit breakers; usage counts are unchanged.")
        lines.append(format_status(serialize_status(self.get_status(provider_name))))
        return ToolResult("\n".join(lines))

    def get_resource(self, uri: str) -> Json:
        from ..formatting.status import serialize_capabilities, serialize_status

        try:
            if uri == "polysearch://health":
                return serialize_status(self.get_status())
            return serialize_capabilities(self.get_status(), self.list_tools())
        except UserError as error:
            return {"error": str(error)}
