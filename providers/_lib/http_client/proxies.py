"""Select a proxy from the config, then the environment, then the system settings."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import ip_network
from typing import Any

from ..models.errors import Transient
from ..urls.parser import Url, encode_host, parse_proxy_url, parse_url
from . import ssrf

_SYSTEM_PROXY_GETTERS = {"win32": "getproxies_registry", "darwin": "getproxies_macosx_sysconf"}
_WINDOWS_REGISTRY_KEY = r"Software\Microsoft\Windows\CurrentVersion\Internet Settings"


def _import_urllib() -> Any:
    """Import urllib.request lazily: it takes 15 ms, and only system proxy settings need it."""
    import urllib.request

    return urllib.request


def _get_proxy_variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.upper(), "")


def _read_windows_bypass_list() -> str:
    if sys.platform == "win32":
        import winreg

        with (
            suppress(OSError),
            winreg.OpenKey(winreg.HKEY_CURRENT_USER, _WINDOWS_REGISTRY_KEY) as key,
        ):
            return str(winreg.QueryValueEx(key, "ProxyOverride")[0])
    return ""


def _matches_bypass_entry(scheme: str, host: str, entry: str) -> bool:
    """Return True if `entry` of the Windows bypass list (`10.*`, `http://*.corp`) matches."""
    if entry == "<local>":
        return "." not in host and ":" not in host
    entry_scheme, _, pattern = entry.rpartition("://")
    # Here brackets enclose an IPv6 address, not a character class.
    return entry_scheme in ("", scheme) and fnmatchcase(
        host, pattern.replace("[", "").replace("]", "")
    )


def _is_bypassed_by_system(scheme: str, host: str) -> bool:
    if sys.platform == "darwin":
        return bool(_import_urllib().proxy_bypass_macosx_sysconf(host))
    # Some urllib versions match an empty entry to every host, and do a DNS lookup first.
    entries = _read_windows_bypass_list().lower().replace(";", " ").split()
    return any(_matches_bypass_entry(scheme, host.lower(), entry) for entry in entries)


def _get_system_proxy(scheme: str, host: str) -> str:
    # urllib's getproxies() ignores the system settings if any *_proxy variable, even NO_PROXY, is
    # set.
    if sys.platform not in _SYSTEM_PROXY_GETTERS:
        return ""
    settings: dict[str, str] = getattr(_import_urllib(), _SYSTEM_PROXY_GETTERS[sys.platform])()
    if not settings or _is_bypassed_by_system(scheme, host):
        return ""
    if scheme in settings:
        # These are plain HTTP proxies, although older Python versions may label one "https://".
        # They also report Windows' SOCKS entry as version 4, which cannot carry a host name.
        return settings[scheme].replace("https://", "http://").replace("socks4://", "socks5://")
    return "socks5://" + settings["socks"].rpartition("://")[2] if "socks" in settings else ""


def _is_bypassed_by_no_proxy(host: str, port: int) -> bool:
    entries = _get_proxy_variable("no_proxy").lower().replace(",", " ").split()
    return any(_matches_no_proxy_entry(host, port, entry) for entry in entries)


def _matches_no_proxy_entry(host: str, port: int, entry: str) -> bool:
    """Match `entry`: `*`, a domain, an IP address or a CIDR block, with an optional port."""
    # An IPv6 address can have a port only after brackets.
    if match := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", entry):
        if int(match[2]) != port:
            return False
        entry = match[1]
    if entry == "*":
        return True
    with suppress(ValueError):
        if (address := ssrf.parse_ip_literal(host)) is not None:
            return address in ip_network(entry.strip("[]"), strict=False)
        return f".{host}".endswith("." + encode_host(entry.lstrip("*.")))
    return False


def select_proxy(setting: str, scheme: str, host: str, port: int | None = None) -> tuple[str, str]:
    """Return the proxy URL for `host` ("" for a direct connection) and the setting's origin.

    `port` defaults to that of `scheme`.
    """
    if ssrf.is_loopback(host):
        return "", "loopback"
    if setting:
        return "" if setting == "direct" else setting, "config"
    if _is_bypassed_by_no_proxy(host, port or parse_url(f"{scheme}://").port_number):
        return "", "environment"
    proxy_url = _get_proxy_variable(f"{scheme}_proxy") or _get_proxy_variable("all_proxy")
    return (proxy_url, "environment") if proxy_url else (_get_system_proxy(scheme, host), "system")


def parse_proxy(proxy_url: str) -> Url:
    try:
        return parse_proxy_url(proxy_url)
    except ValueError as error:
        raise Transient(f"the proxy {error}", billed=False) from None
