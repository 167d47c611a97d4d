"""The state of the application, and the state of one tool call."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from ..accounting.account import Account
from ..accounting.policy import OperationPolicy
from ..accounting.state import Accounts, Ledger
from ..config.loader import Config, ConfigLoader
from ..models.records import CallerContext
from ..util.clock import Clock
from ..util.concurrency import PendingTasks, run_concurrently
from ..util.files import ReplaceFile, get_modified_time
from ..util.json_parsing import Json
from .provider import ConfiguredProvider
from .registry import LoadedClasses, ProviderRegistry

T = TypeVar("T")
U = TypeVar("U")
RESPONSE_MARGIN = 0.05  # seconds of the deadline that are reserved for sending the response


class AppContext:
    """What polysearch.py provides to the library, and the provider registry built from it."""

    def __init__(
        self,
        *,
        directory: str,
        config_loader: ConfigLoader,
        ledger: Ledger,
        load_classes: Callable[[str], LoadedClasses],
        replace_file: ReplaceFile,
        script_path: str,
        version: str,
        clock: Clock,
    ) -> None:
        self.directory = directory
        self.config_loader = config_loader
        self.ledger = ledger
        self.replace_file = replace_file
        self.script_path = script_path
        self.version = version
        self.clock = clock
        self.pending_tasks = PendingTasks()
        self._load_classes = load_classes
        self._session_states: dict[str, Json] = {}
        self._registry_lock = threading.Lock()
        self._registry: ProviderRegistry | None = None
        self._change_token: object = None

    def load_registry(self) -> ProviderRegistry:
        """Return the registry, rebuilt if the config, a key file or a provider file changed."""
        config = self.config_loader.load()
        with self._registry_lock:
            previous = self._registry
            if previous and self._change_token == self._compute_change_token(config, previous):
                return previous
            classes = self._load_classes(self.directory)
            user_agent = f"polysearch/{self.version}"
            registry = ProviderRegistry(classes, config, self._session_states, user_agent)
            self._registry = registry
            self._change_token = self._compute_change_token(config, registry)
            if previous:
                registry.close_stale_sessions(previous)
            return registry

    def _compute_change_token(self, config: Config, registry: ProviderRegistry) -> object:
        references = [
            reference for provider in registry.providers for reference in provider.key_references
        ]
        references += [client.reference for client in registry.clients]
        paths = [
            config.resolve_path(reference.removeprefix("file:"))
            for reference in references
            if reference.startswith("file:")
        ]
        paths.append(os.path.join(self.directory, "providers"))
        return config.raw, [get_modified_time(path) for path in paths]

    def create_request(self, caller: CallerContext) -> RequestContext:
        registry = self.load_registry()
        timeout = registry.config.settings.deadline_ms / 1000 - RESPONSE_MARGIN
        return RequestContext(self, registry, caller, self.clock.get_monotonic_time() + timeout)


class RequestContext:
    """One tool call, or a concurrent part of one. `deadline` is a monotonic time."""

    def __init__(
        self,
        app: AppContext,
        registry: ProviderRegistry,
        caller: CallerContext,
        deadline: float,
        parent: RequestContext | None = None,
    ) -> None:
        self.app = app
        self.registry = registry
        self.config = registry.config
        self.caller = caller
        self.deadline = deadline
        self._parent = parent
        self._followers: list[RequestContext] = []
        self._accounts: Accounts | None = None

    @property
    def client_name(self) -> str:
        """The API client's name, or "" for the user."""
        return self.caller.client.name if self.caller.client else ""

    @property
    def remaining_time(self) -> float:
        return max(0, self.deadline - self.app.clock.get_monotonic_time())

    @property
    def is_active(self) -> bool:
        return self.remaining_time > 0 and self.is_awaited()

    def is_awaited(self) -> bool:
        """Return True while the caller, or the caller of an identical request, still waits."""
        is_awaited = self._parent.is_awaited() if self._parent else self.caller.is_connected()
        return is_awaited or any(follower.is_awaited() for follower in self._followers)

    def add_follower(self, follower: RequestContext) -> None:
        """Keep this request running for as long as `follower`, which shares its result."""
        self._followers.append(follower)

    def get_account(self, provider: ConfiguredProvider, operation: OperationPolicy) -> Account:
        """Return an account from a snapshot, which suffices for planning."""
        if self._accounts is None:
            self._accounts = self.app.ledger.read_accounts()
        now = self.app.clock.get_unix_time()
        return Account(self._accounts, provider.quota_policy, now, operation)

    def map_concurrently(
        self,
        function: Callable[[RequestContext, T], U],
        items: Sequence[T],
        timeout: float = math.inf,
    ) -> list[U]:
        """Call `function` on each item, in a child context that ends within `timeout` seconds."""
        if len(items) == 1 and timeout == math.inf:
            return [function(self, items[0])]
        deadline = min(self.deadline, self.app.clock.get_monotonic_time() + timeout)
        create_child = partial(RequestContext, self.app, self.registry, self.caller, deadline, self)
        return run_concurrently([partial(function, create_child(), item) for item in items])
