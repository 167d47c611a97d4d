"""The only URL parser, so that the URL that is validated is the URL that is sent."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

MAX_URL_CHARS = 8192
_RESERVED_CHARS = "%/:=&?~+!$,;'@()*[]"
_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080}
# As in a browser, a backslash also ends the host, and the last @ ends the userinfo.
_URL_PATTERN = re.compile(
    r"""(?:([a-zA-Z][a-zA-Z0-9+.-]*):(?=[/\\]))? [/\\]*
    (?:([^/\\?\#]*)@)? (\[[^/\\?\#\]]*\](?![^/\\?\#:]) | [^/\\?\#:]*) (?::([^/\\?\#]*))?
    ([^?\#]*) (?:\?([^\#]*))? (?:\#(.*))?""",
    re.VERBOSE | re.DOTALL,
)


class Url(NamedTuple):
    scheme: str
    userinfo: str  # "user:password", percent-encoded
    host: str  # without the brackets of an IPv6 address
    port: str
    path: str
    query: str
    fragment: str

    @property
    def is_http(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def port_number(self) -> int:
        return int(self.port or _DEFAULT_PORTS[self.scheme])

    @property
    def netloc(self) -> str:
        """The host, and the port if it is explicit."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host

    @property
    def target(self) -> str:
        return f"{self.path}?{self.query}" if self.query else self.path

    @property
    def credentials(self) -> tuple[str, str]:
        user, _, password = self.userinfo.partition(":")
        return unquote(user), unquote(password)

    @property
    def text(self) -> str:
        """The URL without its fragment."""
        userinfo = f"{self.userinfo}@" if self.userinfo else ""
        return f"{self.scheme}://{userinfo}{self.netloc}{self.target}"


@lru_cache(maxsize=128)  # a result's URL is parsed for merging, and again for scanning
def parse_url(address: str) -> Url:
    """Split any string into URL components, unvalidated, with a lower-case scheme and host."""
    match = _URL_PATTERN.match(address)
    assert match  # every part is optional
    scheme, userinfo, host, *rest = match.groups("")
    is_ipv6 = host.startswith("[") and host.endswith("]") and ":" in host
    return Url(scheme.lower(), userinfo, (host[1:-1] if is_ipv6 else host).lower(), *rest)


def encode_host(host: str) -> str:
    """Return `host` in lower-case IDNA, without a trailing dot. Raises ValueError if invalid."""
    name = unquote(host)
    name = (name if name.isascii() else name.encode("idna").decode()).lower().removesuffix(".")
    if not re.fullmatch(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*|[0-9a-f.]*:[0-9a-f:.]+", name):
        raise ValueError("the URL's host is not a valid host name or IP address")
    return name


def _normalize_authority(url: Url) -> Url:
    """Validate the host and port of `url`, and normalize its authority. Raises ValueError."""
    if url.port and not (re.fullmatch("[0-9]{1,5}", url.port) and 0 < int(url.port) < 65536):
        raise ValueError("the URL's port must be a number from 1 to 65535")
    host = encode_host(url.host)
    return url._replace(userinfo=quote(url.userinfo, "%:"), host=host, port=url.port.lstrip("0"))


@lru_cache(maxsize=64)
def parse_http_url(raw_url: str) -> Url:
    """Parse an http(s) URL into its wire form: ASCII, without a fragment. Raises ValueError."""
    url = parse_url(re.sub("[\t\r\n]", "", raw_url))
    if not url.is_http:
        raise ValueError("the URL's scheme must be http or https")
    path, query = _percent_encode("/" + url.path[1:]), _percent_encode(url.query)
    return _normalize_authority(url)._replace(path=path, query=query, fragment="")


def normalize_user_url(url: str) -> str:
    """Return an absolute URL from user input, which may be quoted, a link or schemeless."""
    url = url.strip().strip("<>\"'`")
    if link := re.fullmatch(r"""\[[^\n]{0,500}\]\(<?([^\s<>]+)>?(?: "[^"]*")?\)""", url):
        url = link[1]
    # "host:8080/path" has a colon, but no scheme.
    if not re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*:(?!\d+(?:[/?#]|$))", url):
        url = "https://" + url.lstrip("/")
    with suppress(ValueError):
        if len(url) <= MAX_URL_CHARS:
            fragment = _percent_encode(url.partition("#")[2])
            normalized = parse_http_url(url).text
            return f"{normalized}#{fragment}" if fragment else normalized
    raise ValueError(f"must be an http or https URL of at most {MAX_URL_CHARS} characters")


def get_fragment(url: str) -> str:
    return unquote(url.partition("#")[2])


def get_page_number(url: str) -> int:
    """Return N from a `#page=N` fragment of `url`, or 0 if it has none."""
    match = re.match(r"(?ai)page=(\d{1,9})(?:&|$)", get_fragment(url))
    return int(match[1]) if match else 0


def parse_proxy_url(raw_url: str) -> Url:
    """Parse a proxy URL. It has no path, so a / or # before the last @ is part of the password."""
    scheme, _, rest = raw_url.partition("://") if "://" in raw_url else ("http", "", raw_url)
    userinfo, _, netloc = rest.rpartition("@")
    # Windows reports any SOCKS proxy as socks4; GNOME exports plain "socks".
    scheme = re.sub(r"^socks(4a?|5h?)?$", "socks5", scheme.lower())
    url = parse_url(f"//{netloc}")
    with suppress(ValueError):
        if scheme in ("http", "socks5"):
            return _normalize_authority(Url(scheme, userinfo, url.host, url.port, "", "", ""))
    raise ValueError('must be an http:// or socks5:// URL, or "direct"')


def _percent_encode(part: str) -> str:
    # Undecodable bytes of a Location header are represented as surrogates.
    return quote(part, _RESERVED_CHARS, errors="surrogateescape")
