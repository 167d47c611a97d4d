"""Cookies, redirects and outcome classification for scraped search engines."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._lib.http_client import redirects
from .._lib.http_client.response_parsing import failure
from .._lib.models.errors import Blocked, Unreadable
from .._lib.models.provider_types import Query, Request, Response, Result, Steps
from .._lib.urls.parser import parse_url
from .._lib.util.dates import iso_date
from .pages import parse_html
from .provider import Provider

if TYPE_CHECKING:
    from http.cookiejar import CookieJar

    from .._lib.extractors.html.parser import Node

_MAX_REDIRECTS = 3
_LEADING_DATE = re.compile(
    r"(.{3,22}?)(?:\s+(?:[·—…-]|\.\.\.)\s+|(?<=[日前])(?:\s*[·—-]\s*|\s+|(?=[A-Za-z“《【])))"
)


class Engine(Provider):
    """Base class for a scraped search engine.

    A subclass calls `browse` from `search`, and implements `results` and `is_blocked`.
    """

    takes_key = False
    """Scraped engines have no API key."""
    keyless = ("search",)
    """Search works without a key."""
    keyless_priority = 58
    """Ranks after the official keyless APIs."""
    timeout = 8.0
    """The time limit of one call, in seconds."""
    weight = 0.8
    """The weight of the engine's ranking when results are merged."""
    domain = ""
    """Redirects are followed only within this domain and to the host of `base`."""
    challenge_address = "captcha"
    """A regular expression. A redirect whose URL matches before the `?` is a bot challenge."""
    block_rest = 900.0
    """The cooldown after a bot challenge, in seconds."""

    def results(self, page: Node) -> list[Result]:
        """Return the organic results of `page`. A subclass must implement this."""
        raise NotImplementedError

    def is_blocked(self, page: Node) -> bool:
        """Return True if `page`, which has no results, is a bot challenge.

        A subclass must implement this.
        """
        raise NotImplementedError

    def is_empty(self, page: Node) -> bool:
        """Return True only if `page` has the engine's no-results marker."""
        return False

    @property
    def cookies(self) -> CookieJar:
        """The engine's cookie jar, which lasts as long as the process."""
        from http.cookiejar import CookieJar

        jar: CookieJar = self.memory.setdefault("cookies", CookieJar())
        return jar

    def visit(self, url: str, query: Query, params: Mapping[str, Any] = {}) -> Request:
        """Build a GET request with browser headers, `cookies` and the query's language."""
        headers = {
            **redirects.BROWSER_HEADERS,
            "Referer": f"https://{parse_url(self.base_url).netloc}/",
        }
        if self.languages:
            headers["Accept-Language"] = "zh-CN,zh;q=0.9"
        elif query.language != "en":
            headers["Accept-Language"] = f"{query.language},en;q=0.8"
        return Request(url, params, headers, cookies=self.cookies)

    def browse(self, path: str, query: Query, params: Mapping[str, Any]) -> Steps[list[Result]]:
        """Request `path` under `base`, follow up to three redirects, and return the results."""
        request = self.visit(self.base + path, query, params)
        return self.read(
            (
                yield from redirects.follow_redirects(
                    request, _MAX_REDIRECTS, self._is_allowed_redirect
                )
            )
        )

    def _is_allowed_redirect(self, target: str) -> bool:
        host = parse_url(target).host
        is_engine_host = f".{host}".endswith(f".{self.domain}") or host == parse_url(self.base).host
        return is_engine_host and not re.search(self.challenge_address, target.partition("?")[0])

    def read(self, reply: Response) -> list[Result]:
        """Parse a result page. Raise Blocked for a bot challenge, and Unreadable for an unknown
        layout.
        """
        if reply.status in (202, 403, 429) or redirects.get_redirect_target(reply):
            raise Blocked(f"HTTP {reply.status}, a bot challenge", wait=self.block_rest)
        if reply.status != 200:
            raise failure(reply, None if reply.status >= 500 or reply.status == 408 else Unreadable)
        page = parse_html(reply.text())
        try:
            return self._extract_results(page)
        finally:
            page.release()

    def _extract_results(self, page: Node) -> list[Result]:
        # Check for results first, because ordinary pages also contain challenge markup.
        results = self.results(page)
        if results or self.is_empty(page):
            return results
        if self.is_blocked(page):
            raise Blocked("a bot challenge", wait=self.block_rest)
        raise Unreadable("the page has neither results nor a no-results notice")


def text_of(node: Node | None) -> str:
    """Return the text of `node`, or "" if it is None."""
    return node.text() if node else ""


def with_class_prefix(node: Node, *prefixes: str) -> Node | None:
    """Return the first descendant with a class that starts with one of `prefixes`, or None.

    Engines append a changing suffix to their class names.
    """
    for descendant in node.find_all():
        if any(name.startswith(prefixes) for name in descendant.classes):
            return descendant
    return None


def dated(title: str, url: str, snippet: str) -> Result:
    """Build a result, moving a date at the start of `snippet` to `published`."""
    date_match = _LEADING_DATE.match(snippet)
    # A date followed by words is part of a sentence: "May 2020 was wet - ...".
    if date_match and re.search(r"\D.*(\d|[日前]|ago)$", date_match[1]):
        published = iso_date(date_match[1])
        if published:
            return Result(title, url, snippet[date_match.end() :], published)
    return Result(title, url, snippet)
