"""Browser request headers and redirect handling."""

from __future__ import annotations

from collections.abc import Callable
from urllib.parse import urljoin

from ..models.provider_types import Request, Response, Steps

BROWSER_HEADERS = {
    "User-Agent": (
        "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
        "Chrome/140.0.0.0 Safari/537.36"
    ),
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Language": "en-US,en;q=0.9",
    "Sec-Fetch-Dest": "document",
    "Sec-Fetch-Mode": "navigate",
}


def get_redirect_target(response: Response) -> str:
    """Return the absolute URL that `response` redirects to, or "" if it is not a redirect."""
    if response.status not in (301, 302, 303, 307, 308) or not response.headers.get("location"):
        return ""
    # Headers are decoded as Latin-1, but sites send UTF-8 in Location.
    location = response.headers["location"].encode("latin-1").decode(errors="surrogateescape")
    return urljoin(response.url, location)


def follow_redirects(
    request: Request,
    max_redirects: int,
    may_follow: Callable[[str], bool],
    get_target: Callable[[Response], str] = get_redirect_target,
) -> Steps[Response]:
    """Send `request` and follow up to `max_redirects` redirects that `may_follow` accepts.

    Returns the last response, which is a redirect if that was not followed.
    """
    response = yield request
    for _ in range(max_redirects):
        target = get_target(response)
        if not target or not may_follow(target):
            break
        response = yield request._replace(url=target, params={})
    return response
