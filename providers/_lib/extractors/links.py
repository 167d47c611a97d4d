"""Resolve URLs and write Markdown links, within size limits."""

from __future__ import annotations

import re
from functools import lru_cache
from urllib.parse import quote, urljoin

MAX_URL_CHARS = 2_000  # a longer link keeps only its label
MAX_LINK_CHARS = 2_000_000  # total URL length per page; later links keep only their labels

_HTTP_SCHEMES = ("https://", "http://")
URL_ESCAPES = str.maketrans({" ": "%20", "(": "%28", ")": "%29"})
_LABEL_ESCAPES = str.maketrans({"[": "\\[", "]": "\\]", "\n": " "})


def resolve_url(base_url: str, href: str) -> str:
    """Resolve `href` against `base_url`. Return "" unless the result is an HTTP(S) URL."""
    url = href.strip().replace("\n", "").replace("\t", "").replace("\r", "")
    if not url.isprintable():
        url = re.sub("[\v\f\x85]", lambda match: quote(match[0]), url)
    try:
        if url.startswith("/") and "//" not in url and "/." not in url:
            url = _get_origin(base_url) + url  # fast path: urljoin is slow
        elif not url.startswith(_HTTP_SCHEMES):
            url = urljoin(base_url, url)
    except ValueError:
        return ""
    is_usable = len(url) <= MAX_URL_CHARS and url.lower().startswith(_HTTP_SCHEMES)
    return url if is_usable else ""


@lru_cache(maxsize=8)
def _get_origin(base_url: str) -> str:
    return urljoin(base_url, "/")[:-1]


class LinkWriter:
    """Limits total URL length, since a document can reference one URL any number of times."""

    def __init__(self, base_url: str) -> None:
        self._base_url = base_url
        self._remaining_chars = MAX_LINK_CHARS

    def write(self, label: str, href: str) -> str:
        """Return `label` as a link to `href`, or unchanged if `href` is not an HTTP(S) URL."""
        stripped = label.strip()
        if not (stripped and 0 < len(href) <= MAX_URL_CHARS and self._remaining_chars > 0):
            return label
        url = resolve_url(self._base_url, href)
        self._remaining_chars -= len(url)
        if not url or stripped in (url, url.rstrip("/")):
            return label
        link = f"[{stripped.translate(_LABEL_ESCAPES)}]({url.translate(URL_ESCAPES)})"
        return label.replace(stripped, link, 1)
