"""The SSRF guard, and the check for URLs that must not be sent to a remote provider."""

from __future__ import annotations

import re
import socket
import time
from collections.abc import Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from ..models.errors import PageFinal
from ..urls.parser import Url, parse_http_url
from ..urls.secret_detection import find_secrets
from . import sockets

IpAddress = IPv4Address | IPv6Address

# Listed explicitly, because `is_private` omits some and varies between Python versions.
_PRIVATE_BLOCKS = """
    0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
    192.168.0.0/16 224.0.0.0/3 168.63.129.16/32
    64:ff9b:1::/48 100::/64 2001::/32 fc00::/7 fe80::/9 ff00::/8
"""
_PRIVATE_NETWORKS = [ip_network(block) for block in _PRIVATE_BLOCKS.split()]
_FAKE_IP_NETWORK = ip_network(
    "198.18.0.0/15"
)  # Clash-style proxies resolve every name to this range
_IPV4_EMBEDDING_NETWORKS = [
    ip_network(block) for block in ("::/96", "::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96")
]
_INTRANET_HOST = (
    r"^[^.]*$|\.(localhost|localdomain|local|internal|intranet|lan|home|corp|private|arpa)$"
)
_RESERVED_SUFFIXES = (".test", ".example", ".invalid", ".onion", ".alt")
_LOOKUP_TIMEOUT_SECONDS = 2.0  # behind a proxy, local DNS may never respond


@lru_cache(maxsize=256)
def parse_ip_literal(host: str) -> IpAddress | None:
    """Parse `host` as an IP address in any form that resolvers accept: 0x7f.1, 2130706433, ::1."""
    try:
        if ":" in host:
            return ip_address(host)
        return IPv4Address(socket.inet_aton(host)) if re.fullmatch(r"\d[\da-fx.]*", host) else None
    except (OSError, ValueError):
        return None


def is_loopback(host: str) -> bool:
    address = parse_ip_literal(host)
    return host == "localhost" if address is None else address.is_loopback


def is_private(address: IpAddress, from_dns: bool = False) -> bool:
    """Return True if `address` is not public. A fake IP is public only if `from_dns` is set."""
    if isinstance(address, IPv6Address):
        embeds_ipv4 = any(address in block for block in _IPV4_EMBEDDING_NETWORKS)
        address = IPv4Address(address.packed[-4:]) if embeds_ipv4 else address.sixtofour or address
    return any(address in block for block in _PRIVATE_NETWORKS) or (
        address in _FAKE_IP_NETWORK and not from_dns
    )


def _is_private_host(host: str) -> bool:
    """Return True if `host` is a private IP literal or an intranet name, without a DNS lookup."""
    address = parse_ip_literal(host)
    if address is not None:
        return is_private(address)
    # Some resolvers parse a host with a numeric last label as an IP address.
    has_numeric_suffix = re.search(r"\.(\d+|0x[0-9a-f]*)$", host)
    return bool(":" in host or re.search(_INTRANET_HOST, host) or has_numeric_suffix)


def _has_private_endpoint(endpoints: Sequence[sockets.Endpoint]) -> bool:
    addresses = (ip_address(socket_address[0].partition("%")[0]) for _, socket_address in endpoints)
    return any(is_private(address, from_dns=True) for address in addresses)


def _try_resolve(url: Url, deadline: float) -> list[sockets.Endpoint]:
    """Resolve the host of `url`, or return [] if the lookup fails or times out."""
    lookup_deadline = min(deadline, time.monotonic() + _LOOKUP_TIMEOUT_SECONDS)
    try:
        return sockets.resolve(url.host, url.port_number, lookup_deadline)
    except OSError:
        return []


def is_allowed_private_host(url: Url, allowed: bool | Sequence[str]) -> bool:
    """Return True if `allowed`, the allowPrivateNetwork setting, covers the host of `url`."""
    if isinstance(allowed, bool):
        return allowed and _is_private_host(url.host)
    host, port = url.host, url.port_number
    return any(
        name in allowed for name in (host, f"[{host}]", f"{host}:{port}", f"[{host}]:{port}")
    )


def validate_destination(
    url: Url, allowed: bool | Sequence[str], is_proxied: bool, deadline: float
) -> list[sockets.Endpoint] | None:
    """Raise PageFinal if `url` is on a private network that `allowed` does not cover.

    Returns the validated endpoints, which the caller must connect to in order to prevent DNS
    rebinding. Returns None if the host is allowed or a proxy resolves it.
    """
    host, port = url.host, url.port_number
    if allowed is True or is_allowed_private_host(url, allowed):
        return None
    if not _is_private_host(host):
        endpoints = (
            _try_resolve(url, deadline) if is_proxied else sockets.resolve(host, port, deadline)
        )
        if not _has_private_endpoint(endpoints):
            return None if is_proxied else endpoints
    raise PageFinal(
        "refused: the URL's host is private or local. The user can add it to allowPrivateNetwork",
        billed=False,
    )


def get_privacy_reason(url: str, is_published: bool, deadline: float) -> str:
    """Return the reason why `url` must not be sent to a remote provider, or "" if it may be.

    `is_published` skips secret detection, for a URL that a search provider has returned.
    """
    parsed_url = parse_http_url(url)
    host = parsed_url.host
    if parsed_url.userinfo:
        return "the URL contains credentials"
    if not is_published and find_secrets(parsed_url.target):
        return "the URL may contain a secret (a secret-like parameter name or a long random token)"
    if _is_private_host(host) or host.endswith(_RESERVED_SUFFIXES):
        return "the URL's host is private"
    endpoints = _try_resolve(parsed_url, deadline)
    if not endpoints:
        return "the URL's host does not resolve locally, so it may be private"
    return "the URL's host is private" if _has_private_endpoint(endpoints) else ""
