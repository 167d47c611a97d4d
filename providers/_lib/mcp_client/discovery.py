"""Discover the provider-specific tools to expose.

Upstream tool lists are cached on disk, so that start-up does not wait for any server.
"""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..config.credentials import compute_fingerprint
from ..config.validators import parse_object
from ..http_client.response_parsing import dig, number
from ..http_client.session import HttpSession, TransportConfig
from ..models.errors import BadKey, Failure
from ..models.provider_types import Tool
from ..util.deadline import Deadline
from ..util.files import read_file
from ..util.json_parsing import Json, parse_json
from ..util.names import normalize_name
from . import session, tool_conversion
from .tool_conversion import ToolDefinition

LIST_TIMEOUT_SECONDS = 4.0
RETRY_INTERVAL_SECONDS = 60.0
CACHE_TTL_SECONDS = 12 * 3600
DISCOVERY_TIMEOUT_SECONDS = 90.0  # npx may have to download the server first


class ProviderToolConfig(NamedTuple):
    """The tools that one provider can expose, and the user's policy for them."""

    provider: str
    native_tools: Mapping[str, Tool]
    has_probe: bool
    policy: Json
    server: Json  # in the form of the `mcp` setting, or empty
    paid_jobs: Collection[str]
    default_tools: Collection[str]
    keys: Sequence[str]
    session_state: Json
    transport: TransportConfig


class ToolListCache:
    """Caches upstream tool lists, and refreshes them in the background."""

    def __init__(
        self, path: str, save: Callable[[bytes], None], on_change: Callable[[], None]
    ) -> None:
        self._save = save
        self.on_change = on_change
        self.errors: dict[str, str] = {}
        self._lock = threading.Lock()
        self._discoveries: dict[str, tuple[float, threading.Thread]] = {}
        self._entries: Json = {}
        self._converted: dict[str, tuple[Json, list[ToolDefinition]]] = {}
        with suppress(OSError, ValueError):
            entries = parse_object(parse_json(read_file(path) or b"{}")).items()
            self._entries = {
                name: entry for name, entry in entries if isinstance(dig(entry, "tools"), list)
            }

    def list_tools(
        self,
        configs: Sequence[ProviderToolConfig],
        redact: Callable[[str], str],
        deadline: float = 0,
    ) -> list[ToolDefinition]:
        """Return the tools that the policies expose.

        `deadline` is that of the tool call that needs the list, or 0 for a tools/list request.
        """
        pending = [
            self._refresh(config, redact, is_tool_call=bool(deadline))
            for config in configs
            if config.server
        ]
        deadline = deadline or time.monotonic() + LIST_TIMEOUT_SECONDS
        for thread in filter(None, pending):
            thread.join(max(0, deadline - time.monotonic()))
        exposed = (
            definition
            for config in configs
            for definition in self._iterate_definitions(config)
            if _is_exposed(config, definition)
        )
        return list({definition.name: definition for definition in exposed}.values())

    def _iterate_definitions(self, config: ProviderToolConfig) -> Iterator[ToolDefinition]:
        for short_name, tool in config.native_tools.items():
            yield tool_conversion.define_native_tool(config.provider, short_name, tool)
        if config.has_probe:
            yield tool_conversion.define_probe_tool(config.provider)
        if config.server and (entry := self._get_entry(config)):
            if self._converted.get(config.provider, (None,))[0] is not entry:
                definitions = tool_conversion.convert_upstream_tools(
                    config.provider, entry["tools"], config.paid_jobs, config.default_tools
                )
                self._converted[config.provider] = (entry, definitions)
            yield from self._converted[config.provider][1]

    def _get_entry(self, config: ProviderToolConfig) -> Json:
        """Return the cached entry for `config`, or {} if none matches its server setting."""
        entry: Json = self._entries.get(config.provider, {})
        return entry if entry.get("server") == _compute_server_fingerprint(config) else {}

    def _refresh(
        self, config: ProviderToolConfig, redact: Callable[[str], str], is_tool_call: bool
    ) -> threading.Thread | None:
        """Start discovery if it is due. Return its thread if the caller should wait for it."""
        entry = self._get_entry(config)
        now = time.monotonic()
        is_fresh = abs(time.time() - (number(entry.get("at")) or 0)) < CACHE_TTL_SECONDS
        # A listing alone does not justify starting a process.
        would_spawn_for_listing = config.server.get("command") and not is_tool_call
        if entry and (is_fresh or would_spawn_for_listing):
            return None
        with self._lock:
            discovery_key = f"{config.provider} {config.server} {config.keys}"
            started_at, thread = self._discoveries.get(discovery_key, (now, None))
            if not thread or (
                not thread.is_alive()
                and (is_tool_call or now - started_at > RETRY_INTERVAL_SECONDS)
            ):
                thread = threading.Thread(target=self._discover, args=(config, redact), daemon=True)
                # A listing does not wait again for a server that has already failed.
                started_at = now - (
                    LIST_TIMEOUT_SECONDS if discovery_key in self._discoveries else 0
                )
                self._discoveries[discovery_key] = (started_at, thread)
                thread.start()
            is_awaited = is_tool_call or now - started_at < LIST_TIMEOUT_SECONDS
            return thread if is_awaited and not entry else None

    def _discover(self, config: ProviderToolConfig, redact: Callable[[str], str]) -> None:
        """List the server's tools, trying the next key only if one is rejected."""
        http_session = HttpSession(config.transport, Deadline(DISCOVERY_TIMEOUT_SECONDS))
        for key in config.keys or [""]:
            try:
                tools = http_session.run(
                    session.connect(config.server, key, config.session_state).list_tools()
                )
                self._store_tools(
                    config, parse_json(redact(json.dumps(tools[: tool_conversion.MAX_TOOLS])))
                )
            except (Failure, ValueError) as error:
                message = f"The tools of {config.provider} could not be listed: {error}"
                self.errors[config.provider] = message
                if isinstance(error, BadKey):
                    continue
            return

    def _store_tools(self, config: ProviderToolConfig, tools: list[Json]) -> None:
        self.errors.pop(config.provider, None)
        with self._lock:
            has_changed = self._get_entry(config).get("tools") != tools
            self._entries[config.provider] = {
                "server": _compute_server_fingerprint(config),
                "at": time.time(),
                "tools": tools,
            }
            with suppress(OSError):
                self._save(json.dumps(self._entries).encode())
        if has_changed:
            self.on_change()


def _compute_server_fingerprint(config: ProviderToolConfig) -> str:
    return compute_fingerprint(json.dumps(config.server))


def _is_exposed(config: ProviderToolConfig, definition: ToolDefinition) -> bool:
    policy = config.policy
    aliases = (
        definition.short_name,
        definition.name,
        (definition.upstream or definition.listing)["name"],
    )
    names = {"*", *map(normalize_name, aliases)}
    if names.intersection(map(normalize_name, policy.get("deny", ()))):
        return False
    if policy.get("allow") is None:
        return definition.is_default and bool(definition.upstream or not config.server)
    return bool(names.intersection(map(normalize_name, policy["allow"])))
