"""The provider base class. Its docstrings are the source of docs/provider-reference.md."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .._lib.models.errors import REFUSALS, BadRequest
from .._lib.models.provider_types import Page, Query, Result, Steps, Tool
from .._lib.util.json_parsing import Json
from .queries import fit


class Provider:
    """Base class for a search or fetch provider.

    An instance handles one call. It yields requests, and polysearch sends them.
    """

    # Access
    base_url = ""
    """The API's base URL. If empty, the config must set `baseUrl`."""
    takes_key = True
    """Whether the provider accepts an API key."""
    key_env = ""
    """The vendor's usual environment variable. Set it only if the key pays for search alone."""
    keyless: tuple[str, ...] = ()
    """The operations that work without a key: "search", "fetch" or both."""
    opt_in = False
    """Whether keyless use requires an entry in the config."""
    local = False
    """Whether pages are fetched from this machine, so that no third party sees the URL."""
    sample = ""
    """The URL that `--live` fetches, for a provider whose `reads` accepts only some URLs."""
    options: Mapping[str, str | tuple[str, ...]] = {}
    """Provider-specific settings: each name maps to a default, or to choices, default first."""

    # Routing
    auto = True
    """Whether routing selects the provider. If False, it is used only when requested by name."""
    priority: float = 70
    """Routing order with a key, lowest first: 10-39 for a renewable free allowance, 70-99 for
    pay-per-call.
    """
    keyless_priority: float = 60
    """Routing order without a key: 45-69."""
    index = ""
    """The name of the search index that it uses, if that is another provider's."""
    languages: tuple[str, ...] = ()
    """The only languages that it serves well; empty for all."""
    weak_languages: tuple[str, ...] = ()
    """The languages that it serves poorly."""
    topics: tuple[str, ...] = ()
    """If not empty, it is queried only for these topics, alongside the web providers."""
    scarce = False
    """Whether its keyless allowance is small. A search with too few results falls back to at most
    one such provider.
    """
    filters: tuple[str, ...] = ()
    """The filters that the API applies exactly: "maxAgeDays", "lang" or a topic's name."""
    keyless_filters: tuple[str, ...] | None = None
    """Replaces `filters` for keyless calls, unless None."""
    weight = 1.0
    """The weight of its ranking when results are merged."""
    latency = 1.0
    """The typical response time in seconds, used until the ledger has measurements."""
    timeout = 10.0
    """The time limit of one call, in seconds."""
    gap = 0.0
    """The minimum interval between calls, in seconds."""
    rate_limit_group = ""
    """Providers with the same value share `gap`, which then applies to each HTTP request."""
    max_concurrency = 0
    """The maximum number of requests in flight across processes; 0 for no limit."""

    # Billing, with a key
    allowance = 0
    """Free units per month, if every account gets them. A unit is one ordinary search."""
    conditions = ""
    """The conditions of free use, for the provider table."""
    daily_allowance: Mapping[str, int] = {}
    """Free calls per day, by operation. Requires `allowance`."""
    price = 0.0
    """USD per unit."""
    open_ended_price = False
    """Whether a call can cost more than `units` returns."""
    job_price = 0.5
    """USD reserved for a paid job on the vendor's MCP server."""
    utc_offset = 0
    """The time zone in which its daily and monthly allowances reset, in hours from UTC."""
    unbilled = REFUSALS
    """The outcomes for which the vendor is known not to charge."""

    # Provider-specific tools
    tools: Mapping[str, Tool] = {}
    """Provider-specific tools, by name. Each needs a method of the same name."""
    mcp_jobs: tuple[str, ...] = ()
    """MCP tools that start a paid job or upload data, but whose names do not indicate it."""
    mcp_default: tuple[str, ...] = ()
    """The MCP tools exposed without a `toolPolicy`; empty for every retrieval tool."""

    def __init__(self, key: str, base_url: str, settings: Mapping[str, str], memory: Json) -> None:
        """Initialize the state of one call. polysearch creates the instances."""
        self.key: str = key
        """The API key for this call; empty for a keyless call."""
        self.custom_url: str = base_url
        """The configured `baseUrl`, or ""."""
        self.base: str = base_url or self.base_url
        """The base URL for requests: `custom_url`, else the class's `base_url`."""
        self.settings: Mapping[str, str] = settings
        """The value of each of `options`."""
        self.memory: Json = memory
        """State that lasts as long as the process, such as cookies and sessions."""
        self.applied: set[str] = set(
            self.filters if key or self.keyless_filters is None else self.keyless_filters
        )
        """The filters that this call applies exactly. Starts as `filters` or `keyless_filters`."""
        self.answer: str = ""
        """Set this to a generated answer to show above the results."""
        self.notes: list[str] = []
        """Append what the response omits. Each note is shown after the provider's name as
        server-generated text, so it must not quote the vendor.
        """
        self.charged: float | None = None
        """Set this to the actual cost in units, if the response reports it."""
        self.pause: float = 0.0
        """Set this to the cooldown in seconds, if a successful response requests one."""

    @property
    def bearer(self) -> dict[str, str]:
        """The `Authorization: Bearer` header for `key`; empty without a key."""
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    @property
    def key_scope(self) -> str:
        """The scope in which key state is tracked, for products that accept different keys."""
        return ""

    def official_server(self) -> Json:
        """Return the vendor's MCP server in the format of the `mcp` setting, or {} if there is
        none.

        An override must honour `custom_url`.
        """
        return {}

    def units(self, query: Query | None) -> float:
        """Return the maximum cost of this call, in units. `query` is None for a fetch."""
        return 1.0

    def tool_units(self, tool: str, arguments: Json) -> float:
        """Return the maximum cost, in units, of a tool call on the vendor's MCP server.

        `tool` is the name without the provider's prefix.
        """
        return 1.0

    def stated_units(self, data: Json) -> float | None:
        """Return the cost in units that an API response or tool result reports, or None."""
        return None

    def fit(self, words: str, limit: int, extras: Iterable[str] = ()) -> str:
        """Call `kit.fit`, and add a note if `words` was truncated."""
        fitted = fit(words, limit, extras)
        if not fitted.startswith(words):
            note = f"takes {limit} characters, so it was sent only the start of the query"
            self.notes.append(note)
        return fitted

    def searches(self, query: Query) -> bool:
        """Return True if `search` supports `query`. If not, it is called only when requested by
        name.
        """
        return True

    def search(self, query: Query) -> Steps[list[Result]]:
        """Yield requests for `query`, and return the results. Override this to support search."""
        raise BadRequest("the provider does not support search")

    def reads(self, url: str) -> bool:
        """Return True if `fetch` supports `url`. If not, the provider is neither called nor
        reported.
        """
        return True

    def misses(self, url: str, markdown: str) -> str:
        """Describe what `markdown`, a local provider's text for `url`, omits; or return "".

        It is called only for URLs that `reads` accepts. If it returns a description, `fetch` is
        called too. The description is shown as server-generated text.
        """
        return ""

    def fetch(self, url: str) -> Steps[Page]:
        """Yield requests for `url`, and return the page. Override this to support fetching."""
        raise BadRequest("the provider does not support fetching")

    @classmethod
    def check_tool_result(cls, result: Json) -> None:
        """Raise a Failure if `result`, from the vendor's MCP server, is an error that the server
        did not flag properly.
        """

    def call_official(self, tool: str, arguments: Json) -> Steps[Json]:
        """Call `tool` on the vendor's hosted MCP server, and return the result.

        Several vendors offer keyless access only through that server.
        """
        from .._lib.mcp_client import session

        server = session.connect(self.official_server(), self.key, self.memory, skip_handshake=True)
        result = yield from server.call_tool(tool, arguments)
        self.check_tool_result(result)
        return session.check_tool_result(result)
