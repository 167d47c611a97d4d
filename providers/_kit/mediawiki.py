"""The query API that Wikipedia and Wikimedia Commons share."""

from collections.abc import Mapping
from urllib.parse import quote

from .._lib.http_client.response_parsing import check, failure
from .._lib.models.errors import Blocked, Transient
from .._lib.models.provider_types import Request, Steps
from .._lib.util.json_parsing import Json
from .provider import Provider


class WikimediaProvider(Provider):
    """Base class for Wikimedia's sites, which share one rate limit."""

    takes_key = False
    """Wikimedia's APIs need no key."""
    keyless = ("search",)
    """Search works without a key."""
    options = {"contact": ""}
    """`contact` is an email address or URL for the User-Agent header."""
    rate_limit_group = "wikimedia"
    """All Wikimedia providers share one request interval."""
    gap = 60 / 10
    """Allows 10 requests per minute. With `contact`, an instance allows 200."""

    def __init__(self, key: str, base_url: str, settings: Mapping[str, str], memory: Json) -> None:
        super().__init__(key, base_url, settings, memory)
        if settings.get("contact"):
            self.gap = 60 / 200


def ask_mediawiki(site: str, params: Json, contact: str) -> Steps[Json]:
    """Send an `action=query` request to the MediaWiki API at `site`, and return its JSON.

    `contact` is sent in the User-Agent header, which raises the rate limit.
    """
    headers = {"User-Agent": f"polysearch/1 ({quote(contact, '@:/+')})"} if contact else {}
    response = yield Request(
        f"{site}/w/api.php", {"action": "query", "format": "json", **params}, headers
    )
    data = check(response, {403: Blocked})
    if "error" in data:
        raise failure(response, Transient, "the API reported an error")
    return data
