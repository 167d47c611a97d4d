"""Provider-specific tools: native searches, probes, and the tools of proxied MCP servers."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from ..._kit import Provider, Steps, result_json, result_text
from ..accounting.policy import MCP, SEARCH
from ..config.schema import describe_ignored_arguments, parse_arguments
from ..formatting.diagnostics import describe_blocked_mentions, format_probe_report
from ..formatting.envelope import format_proxy_response
from ..formatting.search import format_search_response
from ..mcp.tool_arguments import MAX_CHARS_ARGUMENT, NATIVE_SEARCH_ARGUMENTS, build_queries
from ..mcp.tool_definitions import COMMON_TOOLS
from ..mcp_client import session
from ..mcp_client.discovery import ProviderToolConfig, ToolListCache
from ..mcp_client.tool_conversion import (
    ToolDefinition,
    split_forwarded_arguments,
    split_native_options,
)
from ..models.records import ToolResult
from ..models.responses import ProxyResponse, SearchResponse
from ..models.size_limit import DEFAULT_SIZE_LIMIT
from ..routing.context import AppContext, RequestContext
from ..routing.operation import ProviderOperation
from ..routing.pipeline import RequestPipeline
from ..routing.provider import ConfiguredProvider
from ..util.json_parsing import Json
from .diagnostics import build_diagnostics
from .probe import probe_keys
from .search import SearchRequest, SearchService


class ProviderToolService:
    def __init__(
        self,
        app: AppContext,
        pipeline: RequestPipeline,
        search_service: SearchService,
        on_list_changed: Callable[[], None],
    ) -> None:
        path = os.path.join(app.directory, "catalogues.json")
        save = partial(app.replace_file, path, synced=False)
        self._tool_lists = ToolListCache(path, save, on_list_changed)
        self._pipeline = pipeline
        self._search_service = search_service

    @property
    def listing_errors(self) -> list[str]:
        return list(self._tool_lists.errors.values())

    def list_tools(self, context: RequestContext, tool_name: str = "") -> list[ToolDefinition]:
        """Return the configured tools. With `tool_name`, skip providers that cannot have it."""
        configs = [
            _build_tool_config(provider)
            for provider in context.registry.providers
            if not provider.unavailability
            and (provider.mcp_server or provider.settings.tool_policy)
            and (not tool_name or f"{provider.name}_" in tool_name)
        ]
        deadline = context.deadline if tool_name else 0
        tools = self._tool_lists.list_tools(configs, context.registry.redact, deadline)
        common_names = [tool["name"] for tool in COMMON_TOOLS]
        return [tool for tool in tools if tool.name not in common_names]

    def call_tool(
        self, context: RequestContext, name: str, raw_arguments: Json
    ) -> ToolResult | None:
        """Return the result of the tool called `name`, or None if there is no such tool."""
        tool = next((tool for tool in self.list_tools(context, name) if tool.name == name), None)
        if not tool:
            return None
        if tool.upstream:
            return format_proxy_response(self._call_upstream_tool(context, tool, raw_arguments))
        if tool.is_probe:
            return format_probe_report(probe_keys(context, self._pipeline, tool.provider))
        return format_search_response(self._run_native_search(context, tool, raw_arguments))

    def _run_native_search(
        self, context: RequestContext, tool: ToolDefinition, raw_arguments: Json
    ) -> SearchResponse:
        provider = context.registry.get_provider(tool.provider)
        declaration = provider.provider_class.tools[tool.short_name]
        native_options, common_arguments = split_native_options(declaration, raw_arguments)
        arguments = parse_arguments(common_arguments, NATIVE_SEARCH_ARGUMENTS, "query")
        query = build_queries(arguments, [arguments["query"]])[0]._replace(native=native_options)
        request = SearchRequest(
            query, (provider,), tool_name=tool.name, method_name=tool.short_name
        )
        result = self._search_service.search(context, request, use_cache=False)
        notes = describe_ignored_arguments(common_arguments, NATIVE_SEARCH_ARGUMENTS, arguments)
        (diagnostics,) = build_diagnostics(context, [result], notes)
        max_chars = arguments.get("maxChars", DEFAULT_SIZE_LIMIT.chars)
        allowed_hosts = context.config.settings.allow_private_network
        return SearchResponse(
            query, result.value, diagnostics, max_chars, allowed_hosts, expires_at=context.deadline
        )

    def _call_upstream_tool(
        self, context: RequestContext, tool: ToolDefinition, raw_arguments: Json
    ) -> ProxyResponse:
        forwarded, retained = split_forwarded_arguments(tool, raw_arguments)
        max_chars = parse_arguments(retained, {"maxChars": MAX_CHARS_ARGUMENT}).get("maxChars", 0)
        provider = context.registry.get_provider(tool.provider)
        operation = _build_upstream_operation(context, tool, forwarded)
        result = self._pipeline.call_provider(context, provider, operation)
        notes = describe_blocked_mentions(result.value, context.config.blocked_sites)
        (diagnostics,) = build_diagnostics(context, [result], notes)
        return ProxyResponse(tool.name, provider.name, result.value, diagnostics, max_chars)


def _build_tool_config(provider: ConfiguredProvider) -> ProviderToolConfig:
    provider_class = provider.provider_class
    has_access = provider.keys or not provider_class.takes_key
    return ProviderToolConfig(
        provider.name,
        provider_class.tools if has_access else {},
        bool(provider.keys) and provider.supports_operation(SEARCH),
        provider.settings.tool_policy or {},
        provider.mcp_server,
        provider_class.mcp_jobs,
        provider_class.mcp_default,
        provider.keys,
        provider.session_state,
        provider.transport_config,
    )


def _build_upstream_operation(
    context: RequestContext, tool: ToolDefinition, arguments: Json
) -> ProviderOperation[str]:
    upstream = tool.upstream or {}

    def build_requests(provider: ConfiguredProvider, instance: Provider) -> Steps[str]:
        server = session.connect(provider.mcp_server, instance.key, instance.memory)
        result = yield from server.call_tool(
            upstream["name"], arguments, upstream.get("inputSchema")
        )
        instance.check_tool_result(result)
        instance.charged = instance.stated_units(result_json(result))
        return context.registry.redact(result_text(session.check_tool_result(result)))

    def estimate_units(instance: Provider) -> float:
        units = instance.tool_units(tool.short_name, arguments)
        if tool.is_paid_job and instance.price:
            return max(units, instance.job_price / instance.price)
        return units

    return ProviderOperation(
        MCP,
        tool.name,
        build_requests,
        estimate_units,
        upstream_tool_name=upstream["name"],
        is_retryable=tool.is_read_only,
        is_open_ended=bool(tool.is_paid_job),
    )
