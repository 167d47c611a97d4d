"""The types exchanged by routing, providers and the HTTP client."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Generator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ..util.charsets import get_declared_codec
from ..util.date_filters import DateRange

if TYPE_CHECKING:
    from http.cookiejar import CookieJar

T = TypeVar("T")
# The version line and then the first object. Text that only quotes the version does not match.
PDF_HEADER = r"%PDF-\d\.\d[^\r\n]{0,80}(?:\s*%[^\r\n]*(?=[\r\n]))*\s+\d+\s+\d+\s+obj"

# Test kana before Han, because Japanese uses both.
_SCRIPT_PATTERNS = (
    ("ja", "[\u3040-\u30ff]"),
    ("ko", "[\uac00-\ud7af]"),
    ("zh", "[\u4e00-\u9fff]"),
    ("ru", "[\u0400-\u04ff]"),
    ("ar", "[\u0600-\u06ff]"),
    ("th", "[\u0e00-\u0e7f]"),
)


class Query(NamedTuple):
    """A search request, as passed to `Provider.search`."""

    text: str
    """The query text, without `site:`, `after:` or `before:` operators."""
    count: int = 10  # type: ignore[assignment]  # shadows tuple.count, which is unused
    """The number of results requested, from 1 to 50."""
    max_age_days: int = 0
    """The maximum age of a result in days; 0 for no limit."""
    lang: str = ""
    """The requested language in lower case, such as "en" or "zh-tw"; or ""."""
    sites: tuple[str, ...] = ()
    """The sites to include, each as `host` or `host/path`."""
    exclude_sites: tuple[str, ...] = ()
    """The sites to exclude, in the same format."""
    topic: str = "general"
    """One of "general", "news", "scholar", "code" and "images"."""
    need_content: bool = False
    """Whether to fill `Result.content`, if that costs nothing extra."""
    native: Mapping[str, Any] = {}
    """The options passed to a provider-specific tool."""
    dates: DateRange = DateRange()
    """Inclusive bounds `first` and `last`, from `after:` and `before:`; each may be empty.
    `max_age_days` covers `first`.
    """

    @property
    def language(self) -> str:
        """`lang` without its region; if `lang` is empty, the language inferred from the script."""
        if self.lang or self.text.isascii():
            return self.lang.partition("-")[0] or "en"
        return next(
            (code for code, pattern in _SCRIPT_PATTERNS if re.search(pattern, self.text)), "en"
        )

    @property
    def traditional(self) -> bool:
        """Whether `lang` denotes Traditional Chinese."""
        return self.lang.startswith(("zh-tw", "zh-hk", "zh-mo", "zh-hant"))

    @property
    def hosts(self) -> list[str]:
        """`domains` without paths, for an API that accepts none. Paths are filtered locally."""
        return list(dict.fromkeys(site.partition("/")[0] for site in self.domains))

    @property
    def domains(self) -> list[str]:
        """`sites`, or [] if one is a top-level domain such as "gov", which some APIs reject."""
        return list(self.sites) if all("." in site for site in self.sites) else []

    @property
    def excluded_hosts(self) -> list[str]:
        """The `exclude_sites` that are entire hosts. Those with a path are filtered locally."""
        return [site for site in self.exclude_sites if "/" not in site and "." in site]


class Result(NamedTuple):
    """One search result."""

    title: str
    """The page's title."""
    url: str
    """The page's URL."""
    text: str = ""
    """The snippet or summary."""
    published: str = ""
    """The publication date: YYYY-MM-DD, YYYY-MM or YYYY."""
    content: str = ""
    """The page's full text, if available."""
    facts: str = ""
    """One short line of metadata, such as authors, year and venue."""
    image: str = ""
    """The image's URL; `url` is the page that contains it."""
    width: int = 0
    """The image's width in pixels; 0 if unknown."""
    height: int = 0
    """The image's height in pixels; 0 if unknown."""
    open_url: str = ""
    """The URL of an open-access copy."""
    aliases: tuple[str, ...] = ()
    """Other URLs of the same work."""
    warnings: tuple[str, ...] = ()
    """Warnings about content that sanitizing removed. Providers must not set this."""


class Tool(NamedTuple):
    """A provider-specific tool. The method of the same name implements it, like `search`."""

    description: str
    """The description in `tools/list`."""
    options: Mapping[str, str] = {}
    """Maps each option's name to "TYPE DESCRIPTION". The values arrive in `Query.native`."""


class Page(NamedTuple):
    """A fetched page, as returned by `Provider.fetch`."""

    title: str
    """The page's title."""
    markdown: str
    """The page's content."""
    url: str = ""
    """The final URL, if it differs from the requested URL."""
    lacks: str = ""
    """Why the page is incomplete, or "". Shown as server-generated text."""
    published: str = ""
    """The publication date: YYYY-MM-DD, YYYY-MM or YYYY."""
    anchors: Mapping[str, int] = {}
    """Maps each URL fragment to a zero-based line number of `markdown`."""
    load_full_page: Callable[[], Page] | None = None
    """Extracts the page again without removing boilerplate."""
    retained_bytes: int = 0
    """The approximate memory that `load_full_page` retains."""
    omitted_content: str = ""
    """Describes significant content that only `load_full_page` returns. Server-generated text."""
    warnings: tuple[str, ...] = ()
    """Warnings about content that sanitizing removed. Providers must not set this."""
    is_partial: bool = False
    """Whether extraction stopped early, so that another request may return more."""
    notes: tuple[str, ...] = ()
    """How `markdown` differs from the source. Shown as server-generated text."""


class Request(NamedTuple):
    """An HTTP request: a POST if it has `json` or `form`, otherwise a GET."""

    url: str
    """The absolute URL."""
    params: Mapping[str, Any] = {}
    """The query string parameters."""
    headers: Mapping[str, str] = {}
    """The request headers."""
    json: Any = None
    """A body to send as JSON."""
    form: Mapping[str, str] | None = None
    """A body to send as a URL-encoded form."""
    cookies: CookieJar | None = None
    """A cookie jar to read from and update."""
    guarded: bool | None = None
    """Whether private network addresses are blocked. None blocks them for a `local` provider."""
    complete: Callable[[bytes], bool] | None = None
    """Called with each chunk of the body. Returning True stops reading an open stream."""


class Response(NamedTuple):
    """An HTTP response."""

    status: int
    """The status code."""
    headers: Mapping[str, str]
    """The headers, with names in lower case."""
    body: bytes
    """The decompressed body."""
    url: str = ""
    """The URL that was requested."""
    is_truncated: bool = False
    """Whether the body ended before the end of its compressed stream."""

    @property
    def media_type(self) -> str:
        """The Content-Type in lower case, without parameters."""
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    def json(self) -> Any:
        """Return the parsed body, or None if it is not JSON."""
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            return None

    @property
    def codec(self) -> str:
        """The Python codec for the body's declared charset."""
        return get_declared_codec(self.body, self.headers.get("content-type", ""))

    def text(self) -> str:
        """Return the body, decoded with its declared charset."""
        return self.body.decode(self.codec, "replace")


Steps = Generator[Request | Callable[[float], Response], Response, T]
"""A generator that yields requests, receives each response, and returns `T`.

It may also yield a function of the deadline, which the kit uses to call a child process.
"""
