"""The values that pass between the transports, the tools and routing."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from .outcomes import Availability, Outcome

EXIT_OK = 0
EXIT_FAILURE = 1
EXIT_USAGE = 2


class ApiClient(NamedTuple):
    """The holder of a named HTTP token, who may only search and fetch."""

    name: str
    reference: str = ""  # the token as the config gives it: literal, env:NAME or file:PATH
    token: str = ""
    limit: int | None = None
    error: str = ""  # why the client is rejected


class Denial(NamedTuple):
    """Why no request can be made now."""

    state: Availability
    reason: str = ""
    retry_after: float = math.inf
    is_retired: bool = False  # the endpoint was removed, so a last-resort request is pointless


class CallerContext:
    """The caller of one tool call, as its transport sees it. Without `client`, it is the user."""

    def __init__(
        self,
        on_progress: Callable[[str], None] | None = None,
        is_disconnected: Callable[[], bool] | None = None,
        client: ApiClient | None = None,
    ) -> None:
        self.client = client
        self.cancelled = False
        self.client_denial: Denial | None = None  # set if the client's quota rejected the call
        self._on_progress = on_progress
        self._is_disconnected = is_disconnected

    def is_connected(self) -> bool:
        """Return True while the caller still waits for the response."""
        if self.cancelled:
            return False
        return not (self._is_disconnected and self._is_disconnected())

    def cancel(self) -> None:
        self.cancelled = True
        self.disable_progress()

    def report_progress(self, message: str) -> None:
        if on_progress := self._on_progress:
            on_progress(message)

    def disable_progress(self) -> None:
        self._on_progress = None


class Attempt(NamedTuple):
    """One request to a provider, and how it ended."""

    provider: str
    tool: str
    upstream_tool: str
    key: str  # masked
    outcome: Outcome
    ms: int
    error: str = ""
    detail: str = ""  # the provider's error text, which is untrusted
    is_connection_failure: bool = False

    def to_json(self) -> dict[str, Any]:
        """Return the fields for `_meta`, which exclude all error text."""
        return {
            "provider": self.provider,
            "tool": self.tool,
            "upstreamTool": self.upstream_tool,
            "key": self.key,
            "outcome": self.outcome,
            "ms": self.ms,
        }


class ToolResult(NamedTuple):
    """A tool's response as text for a model."""

    text: str
    exit_code: int = EXIT_OK
    attempts: Sequence[Attempt] = ()

    def to_json(self) -> dict[str, Any]:
        attempts = [attempt.to_json() for attempt in self.attempts]
        return {
            "content": [{"type": "text", "text": self.text}],
            "isError": self.exit_code != EXIT_OK,
            "_meta": {"polysearch/route": {"attempts": attempts}},
        }


class Budget(NamedTuple):
    """A monthly limit on the spend of all accounts except those in `exempt`."""

    usd: float | None = None
    exempt: Collection[str] = ()
    is_default: bool = False


class RequestError(NamedTuple):
    """The outcome and server-generated message of a failed request."""

    outcome: Outcome
    message: str

    def __str__(self) -> str:
        return f"{self.outcome}: {self.message}"


class ServiceStatus(NamedTuple):
    """The ledger's state for one operation of a provider."""

    quota_denial: Denial | None
    health_denial: Denial | None
    used: int
    limit: int | None
    allowance: int
    spend: float
    latency: float | None
    error: RequestError | None
    keys: Mapping[str, tuple[int, Denial | None]]  # request count and denial, by fingerprint
