"""Helpers for topic providers. Keyword extraction and the XML parser are imported on first use."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from .._lib.models.errors import PageFailed, Unreadable
from .._lib.models.provider_types import Query, Response, Result, Steps
from .._lib.urls.site_filters import intersect_sites, matches_any_site, normalize_url
from .._lib.util.text import truncate_line

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from .provider import Provider

_MAX_AUTHORS = 3
_MAX_NAME_LENGTH = 35
_MAX_VENUE_LENGTH = 70
# A tag name is followed by `>` or an attribute, so "T<Tc and T>0" does not match.
_TAG_END = r"(?:\s+[\w:-]+=[^<>]*|\s*/?)>"
_TAG = rf"</?[A-Za-z][\w:-]*{_TAG_END}"
_BLOCK_TAG = rf"</?(?:jats:)?(?:p|pre|div|br|li|h\d|sec|title|list-item|blockquote){_TAG_END}"


def may_return(query: Query, *hosts: str) -> bool:
    """Return True if the site filters accept any page on one of `hosts`."""
    urls = filter(None, (normalize_url(f"https://{host}") for host in hosts))
    return any(
        intersect_sites(query.sites, [url.host]) and not matches_any_site(url, query.exclude_sites)
        for url in urls
    )


def key_words(text: str) -> list[str]:
    """Return the significant keywords of `text`, without characters that are search syntax."""
    from .._lib.ranking import keywords

    return keywords.extract_keywords(text)


def error_words(text: str) -> list[str]:
    """Return keywords as `key_words` does. Of a pasted error, use only the message, without paths
    and addresses.
    """
    from .._lib.ranking import keywords

    return keywords.extract_error_keywords(text)


def bears_on(query: str, result: Result) -> bool:
    """Return True if `result` contains enough of the terms of `query`."""
    from .._lib.ranking import keywords

    return keywords.is_relevant(query, f"{result.title}\n{result.facts}\n{result.text}")


def all_then_fewer(
    provider: Provider,
    query: Query,
    words: Sequence[str],
    ask: Callable[[str], Steps[list[Result]]],
) -> Steps[list[Result]]:
    """Call `ask` with all of `words`; if it finds nothing, retry with the most significant ones.

    The retry adds a note to `provider.notes`, and is skipped if `provider.pause` is set.
    """
    from .._lib.ranking import keywords

    results = (yield from ask(" ".join(words))) if words else []
    if (
        results
        or provider.pause
        or not (reduced_words := keywords.reduce_keywords(words, query.text))
    ):
        return results
    provider.notes.append("found nothing for all keywords, so it was retried with fewer")
    return (yield from ask(" ".join(reduced_words)))


def facts_line(*parts: str) -> str:
    """Join the non-empty `parts` with " · ", for `Result.facts`."""
    return " · ".join(filter(None, parts))


def citation(authors: Sequence[str], published: str, venue: str) -> str:
    """Format up to three authors, the year and the venue, for a paper's `Result.facts`."""
    names = [truncate_line(name, _MAX_NAME_LENGTH) for name in authors if name.strip()]
    author_list = ", ".join(names[:_MAX_AUTHORS])
    if len(names) > _MAX_AUTHORS:
        author_list += " et al."
    return facts_line(author_list, published[:4], truncate_line(venue, _MAX_VENUE_LENGTH))


def untagged(markup: str) -> str:
    """Return the text of an HTML or JATS fragment, with one line per block element."""
    import html

    blocks = (re.sub(_TAG, "", block) for block in re.split(_BLOCK_TAG, markup))
    return "\n".join(filter(None, (" ".join(html.unescape(block).split()) for block in blocks)))


def parse_feed(reply: Response, root: str) -> Element:
    """Parse an XML response. Raise Unreadable unless its root element is `root`.

    Element names have no prefix or namespace.
    """
    from .._lib.extractors import safe_xml

    try:
        feed = safe_xml.parse(reply.body, safe_xml.get_local_name)
    except PageFailed as error:
        raise Unreadable(f"the response is not a feed: {error}") from None
    if feed.tag != root:
        raise Unreadable(f"the feed's root element is not <{root}>")
    return feed
