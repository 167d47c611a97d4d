"""Match URLs against site filters, and normalize URLs for deduplication."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import NamedTuple
from urllib.parse import unquote

from ..util.names import format_name_list
from .parser import encode_host, parse_url

_TRACKING_PARAMETER = re.compile(
    r"(utm_\w+|gclid|dclid|gbraid|wbraid|fbclid|msclkid|yclid|srsltid|igshid|mc_[ce]id|_ga|_gl"
    r"|_hs\w+|spm|spm_id_from|vd_source|share_source|ref_src|ref_url)(=|$)"
)
MAX_SITES = 20  # per search filter
_MAX_SITE_DEPTH = 8  # host labels or path segments in a site
# Chinese text may follow a domain without a space.
_OPERATOR_VALUE = (
    r"""(?:[!#-&*+\--:<-{}~]+\.[a-zA-Z]{2,}(?=[^\0-\x7f])|[^\s()（）"“”',;，；、。|]+)"""
)
_OPERATOR = (
    r"""(?:(?<!\S)(?:OR|AND|\|) )?[("“'（]?"""
    r"""(?<![\w./:-])(-|NOT )?(?i:site)[:：](?: (?=\S+\.\w))?["“']?"""
    rf"({_OPERATOR_VALUE}(?:[,，|](?=[\w-]+\.\w){_OPERATOR_VALUE})*)"
    r"""["”']?[)）]?[,;，；、。]?"""
)
_MENTION = r"(?a)(?<![\w.-])[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}(?:/[\w/.%-]{0,200})?"
_SITE = r"(?:[a-z*]+://)?(?:\*?\.)?([^\s/:*?#@]+)(?::\d+)?(/[^\s*?#]*)?\*?"


def parse_site(raw_site: str) -> str:
    """Parse a domain, URL or uBlacklist pattern into "host" or "host/path". Raises ValueError."""
    match = re.fullmatch(_SITE, raw_site.strip().lower().removeprefix("site:"))
    with suppress(ValueError):
        if match and not re.search(r'[|,"()]|^[^/]*%', raw_site):
            return _normalize_host(match[1]) + unquote(match[2] or "").rstrip("/").replace(
                " ", "%20"
            )
    raise ValueError("must be a domain such as example.org")


def parse_sites(raw_sites: Iterable[str]) -> list[str]:
    sites = list(dict.fromkeys(map(parse_site, raw_sites)))
    if len(sites) > MAX_SITES:
        raise ValueError(f"takes at most {MAX_SITES} sites")
    return sites


class BlockList(NamedTuple):
    sites: frozenset[str] = frozenset()
    comments: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()  # entries that are not valid sites

    @property
    def notices(self) -> list[str]:
        message = f"Skipped comments in blockSites: {format_name_list(self.comments)}"
        return [message] if self.comments else []

    @property
    def warnings(self) -> list[str]:
        message = (
            f"Skipped blockSites entries that are not domains: {format_name_list(self.skipped)}"
        )
        return [message] if self.skipped else []


def parse_block_list(entries: Iterable[str]) -> BlockList:
    """Parse the blockSites `entries`. Comments and invalid entries are collected, not fatal."""
    sites: set[str] = set()
    comments = []
    skipped = []
    for line in (line.strip() for entry in entries for line in entry.splitlines()):
        if line.startswith(("#", "!", "//")):
            comments.append(line)
            continue
        words = re.findall(r"[^\s,]+", re.split(r"\s[#!]", line)[0])
        if not all("." in word for word in words):
            words = [line]
        for word in words:
            try:
                sites.add(parse_site(word))
            except ValueError:
                skipped.append(word)
    return BlockList(frozenset(sites), tuple(comments), tuple(skipped))


def extract_site_operators(query: str) -> tuple[str, list[str], list[str]]:
    """Return `query` without site: and -site: operators, the included sites and the excluded.

    Converted to filters, the operators work with every provider. Raises ValueError if the value of
    an operator is not a site.
    """
    if "site" not in query.lower():
        return query, [], []
    spaced_query = re.sub(r"(?i)(?<=[^\0-\x7f])(?<![“（])(?=-?site[:：])", " ", query)
    operators = [
        (bool(negation), site)
        for negation, site_list in re.findall(_OPERATOR, spaced_query)
        for site in re.split("[,，|]", site_list)
    ]
    remaining_query = " ".join(re.sub(_OPERATOR, " ", spaced_query).split()) if operators else query
    included = parse_sites(site for negated, site in operators if not negated)
    return remaining_query, included, parse_sites(site for negated, site in operators if negated)


def intersect_sites(sites: Sequence[str], other_sites: Sequence[str]) -> list[str]:
    """Return the sites that both lists cover. An empty list covers every site."""
    if not sites or not other_sites:
        return [*sites, *other_sites]
    intersection = []
    for site, other_site in product(sites, other_sites):
        host, _, path = site.partition("/")
        other_host, _, other_path = other_site.partition("/")
        narrower = f"{max(host, other_host, key=len)}/{max(path, other_path, key=len)}".rstrip("/")
        url = normalize_url(f"http://{narrower}")
        if url and matches_any_site(url, [site]) and matches_any_site(url, [other_site]):
            intersection.append(narrower)
    return list(dict.fromkeys(intersection))


@lru_cache(maxsize=1024)  # the same hosts recur across results
def _normalize_host(name: str) -> str:
    return encode_host(name).removeprefix("www.")


class NormalizedUrl(NamedTuple):
    host: str  # without www
    path: str  # decoded, without a trailing slash
    key: tuple[str, ...]  # equal for two URLs of the same page


def normalize_url(url: str) -> NormalizedUrl | None:
    """Normalize `url` for comparison, or return None if it is not a valid http(s) URL.

    The scheme, "www.", the fragment and tracking parameters are ignored.
    """
    parts = parse_url(url)
    try:
        host = _normalize_host(parts.host)
    except ValueError:
        return None
    _, _, _, port, path, query, fragment = parts
    if not parts.is_http or not (port.isdecimal() or not port):
        return None
    pairs = [
        unquote(pair) for pair in query.split("&") if pair and not _TRACKING_PARAMETER.match(pair)
    ]
    # Sort by name only: c=USD&c=EUR differs from c=EUR&c=USD.
    pairs.sort(key=lambda pair: pair.partition("=")[0])
    segments = path.rstrip("/").split("/")
    if "%" in path:
        segments = list(map(unquote, segments))
    route = fragment if fragment.startswith(("/", "!")) else ""  # a single-page app's route
    key = (host, "" if port in ("80", "443") else port, *segments, "?", *pairs, route)
    return NormalizedUrl(host, "/".join(segments), key)


def strip_tracking_parameters(url: str) -> str:
    base_url, _, query = url.partition("?")
    retained_query = "&".join(
        pair for pair in query.split("&") if not _TRACKING_PARAMETER.match(pair)
    )
    return url if retained_query == query else f"{base_url}?{retained_query}".removesuffix("?")


def matches_any_site(url: NormalizedUrl, sites: Collection[str]) -> bool:
    """Return True if `url` is on one of `sites`, including their subdomains and subpaths.

    Only complete labels and segments match. With a set, the time is independent of its size.
    """
    labels = url.host.split(".")[-_MAX_SITE_DEPTH:]
    segments = url.path.lower().replace(" ", "%20").split("/")[:_MAX_SITE_DEPTH]
    paths = ["/".join(segments[:end]) for end in range(1, len(segments) + 1)]
    hosts = (".".join(labels[start:]) for start in range(len(labels)))
    return any(host + path in sites for host in hosts for path in paths)


def mentions_any_site(text: str, sites: Collection[str]) -> bool:
    """Return True if `text` contains a domain or URL that matches one of `sites`."""
    if not sites:
        return False
    mentions = set(re.findall(_MENTION, text))
    urls = filter(None, (normalize_url(f"http://{mention}") for mention in mentions))
    return any(matches_any_site(url, sites) for url in urls)
