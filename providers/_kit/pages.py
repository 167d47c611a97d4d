"""Page fetching and parsing for providers. Extractors and ranking are imported on first use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from .._lib.http_client import redirects
from .._lib.models.errors import Failure, PageFailed, PageFinal, convert_deadline_error
from .._lib.models.provider_types import Page, Request, Response, Result, Steps
from .._lib.urls.parser import get_page_number, parse_url
from .._lib.util.deadline import get_current_deadline

if TYPE_CHECKING:
    from .._lib.extractors.html.parser import Document

MAX_REDIRECTS = 10
_NON_RETRYABLE_STATUSES = (401, 410, 429)
_PLAIN_HEADERS = {"Accept": redirects.BROWSER_HEADERS["Accept"]}
_BROWSER_HEADERS = {
    **redirects.BROWSER_HEADERS,
    "Accept": "text/markdown,text/html;q=0.9,text/plain;q=0.8,*/*;q=0.5",
}


def parse_html(html: str) -> Document:
    """Parse `html` into a tree of `Node` objects, and return its root."""
    from .._lib.extractors.html import parser

    return parser.parse(html)


def markdown_of(html: str, base: str) -> str:
    """Convert an entire HTML fragment to Markdown, resolving its links against `base`."""
    from .._lib.extractors.html.markdown_writer import strip_control_markers, to_markdown

    document = parse_html(strip_control_markers(html))
    try:
        return to_markdown(document, base)[0]
    finally:
        document.release()


def is_off_topic(query: str, results: Sequence[Result]) -> bool:
    """Return True if `results`, as a list, are unrelated to `query`."""
    from .._lib.ranking import off_topic

    return off_topic.is_off_topic(query, results)


def read_page(reply: Response, first_page: int = 1) -> Page:
    """Extract a page from `reply`, or raise PageFailed. A PDF starts at `first_page`."""
    from .._lib.extractors import dispatch

    if reply.status in (404, 410):
        raise PageFinal(f"HTTP {reply.status}, the page was not found")
    if reply.status == 401:
        raise PageFinal(
            "HTTP 401, the page needs a login. No remote reader was queried: it may be private"
        )
    if reply.status >= 300:
        raise PageFailed(f"the site returned HTTP {reply.status}")
    with convert_deadline_error():
        return dispatch.extract_page(reply, first_page)


def open_page(url: str) -> Steps[Page]:
    """Request `url` with browser headers, follow redirects, and extract the page.

    Some sites fail when Markdown is requested, and some reject a browser's User-Agent from a
    program. Those get one retry, for HTML and with polysearch's User-Agent.
    """
    browser_download = _PageDownload(url, _BROWSER_HEADERS)
    try:
        return (yield from browser_download.run())
    except PageFailed as failure:
        if not browser_download.should_retry(failure):
            raise
        first_failure = failure
    plain_download = _PageDownload(url, _PLAIN_HEADERS)
    try:
        return (yield from plain_download.run())
    except PageFailed as failure:
        # A 404 on the retry alone is inconclusive, but a 401 is conclusive.
        is_conclusive = isinstance(first_failure, PageFinal) or plain_download.status == 401
        raise (failure if is_conclusive else first_failure) from None


class _PageDownload:
    """One attempt to download and extract a page, including its redirects."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        from http.cookiejar import CookieJar

        # Some sites set a cookie and redirect to themselves.
        self.request = Request(url, headers=headers, cookies=CookieJar(), guarded=True)
        self.status = 0
        self.first_page = get_page_number(url) or 1
        self.fragment = ""  # the fragment of the last redirect that had one
        self.page: Page | None = None

    def run(self) -> Steps[Page]:
        try:
            last_response = yield from redirects.follow_redirects(
                self.request, MAX_REDIRECTS, _require_http_url, self.handle_response
            )
            if not self.page:
                self.handle_response(last_response)
        except PageFailed:
            raise
        except Failure as error:  # no provider is involved, so the site is at fault
            raise PageFailed(str(error)) from None
        except ValueError:
            raise PageFailed("the page redirects to an invalid URL") from None
        if not self.page:
            raise PageFailed(f"the page redirects more than {MAX_REDIRECTS} times")
        return self.page

    def handle_response(self, response: Response) -> str:
        """Return the redirect target of `response`; or store it in `self.page` and return ""."""
        from .._lib.extractors.html.extractor import ClientRedirect

        self.status = response.status
        try:
            if not (target := redirects.get_redirect_target(response)):
                page = read_page(response, self.first_page)
                self.page = page._replace(url=page.url + self.fragment)
        except ClientRedirect as redirect:
            target = redirect.target
        if target:
            with convert_deadline_error():
                get_current_deadline().check()  # the caller may have cancelled
        if "#" in target:
            self.fragment = target[target.index("#") :]
        return target

    def should_retry(self, failure: PageFailed) -> bool:
        """Return True if `failure` may have been caused by the request headers."""
        from .._lib.extractors.html.interstitials import BotChallengeError

        is_error = self.status >= 400 and self.status not in _NON_RETRYABLE_STATUSES
        return is_error or (self.status == 200 and isinstance(failure, BotChallengeError))


def _require_http_url(target: str) -> bool:
    if not parse_url(target).is_http:
        raise PageFinal("the page redirects to a URL that is not http(s)")
    return True
