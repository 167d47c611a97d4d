"""Resolve, validate, mask and redact API keys and other secrets."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from ..urls.parser import Url, parse_proxy_url, parse_url
from ..urls.secret_detection import find_secrets
from ..util.files import read_file

MAX_KEY_FILE_BYTES = 1_000_000
PLACEHOLDER = (
    r"(?i)^[$%<{\[]|^(sk-|tvly-)?(your|replace|change.?me|placeholder|paste|x{3,}$|\.\.\.|todo$)"
)
# Base64 has = only at its end, and never after a name such as MY_KEY.
_SETTING_OR_COMMENT = r"[#;]|\w+://|(export |set )?([\w.$:-]+ ?= ?[^=]|[A-Z]+(_[A-Z\d]+)+[=:])"
_COMMON_WORD = r"[A-Za-z][a-z]{0,11}|[A-Z]{1,12}|\d{1,9}"  # a password that any page might contain
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
MIN_SECRET_LENGTH = 6  # redacting anything shorter would corrupt ordinary text


def resolve_keys(
    references: Sequence[str], resolve_path: Callable[[str], str], field_name: str = "apiKey"
) -> tuple[list[str], list[str]]:
    """Return the usable keys, and an error message for each unusable reference."""
    keys: list[str] = []
    errors = []
    for reference in references:
        try:
            keys += parse_keys(_read_key_reference(reference, resolve_path))
        except ValueError as error:
            errors.append(f"{describe_key_origin(reference, field_name)} {error}")
    return list(dict.fromkeys(keys)), errors


def describe_key_origin(reference: str, field_name: str = "apiKey") -> str:
    """Name the source of `reference`, the value of the config's `field_name`, without its key."""
    if reference.startswith("env:"):
        # Users paste the key itself in place of the variable's name, and a key must not be shown.
        is_variable_name = re.fullmatch(r"env:[A-Z][A-Z_]*(\d{0,2}[A-Z_]*)", reference)
        return f"the variable {reference[4:] if is_variable_name else 'named in the config'}"
    if reference.startswith("file:"):
        return f"the file {reference[5:]}"
    return f"{field_name} in the config"


def _read_key_reference(reference: str, resolve_path: Callable[[str], str]) -> str:
    if reference.startswith("env:"):
        return os.environ.get(reference[4:], "")
    if not reference.startswith("file:"):
        return reference
    try:
        raw = read_file(resolve_path(reference[5:]), MAX_KEY_FILE_BYTES) or b""
        return raw.decode(json.detect_encoding(raw))
    except (OSError, ValueError):
        raise ValueError("cannot be read as text") from None


def parse_keys(text: str) -> list[str]:
    """Parse keys separated by commas or lines. Raise ValueError if any entry is not a key.

    A file with other content may also contain other services' secrets.
    """
    keys = []
    for line_number, line in enumerate(text.splitlines(), 1):
        for key in (key.strip().strip("\"'") for key in line.split(",") if key.strip()):
            if error := _find_key_error(key):
                location = f", on line {line_number}" if "\n" in text else ""
                raise ValueError(f"contains {error}{location}")
            keys.append(key)
    if not keys:
        raise ValueError("is missing or empty (some hosts do not pass environment variables)")
    return keys


def _find_key_error(key: str) -> str:
    if re.match(_SETTING_OR_COMMENT, key):
        return "a NAME=value setting or a comment, not a key"
    if re.search(PLACEHOLDER, key):
        return "a placeholder or an unexpanded ${NAME}, not a key"
    return (
        ""
        if re.fullmatch(r"[!-~]{1,4096}", key)
        else "an invalid key (expected up to 4096 printable ASCII characters without spaces)"
    )


def mask_key(key: str) -> str:
    if not key:
        return ""
    return "…" + key[-4:] if len(key) >= 12 else "#" + compute_fingerprint(key)[:4]


def compute_fingerprint(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()[:12] if secret else ""


def get_server_secret_urls(server: Mapping[str, Any]) -> Iterator[str]:
    """Yield an MCP server's URL, arguments and environment as URLs for `Redactor`."""
    yield server["url"]
    for argument in server["args"]:
        if not os.path.exists(argument):
            yield argument if "://" in argument else f"?{argument}"
    for name, value in server["env"].items():
        if not os.path.exists(value):
            yield value if "://" in value else f"?{name}={quote(value, '', errors='replace')}"


class Redactor:
    """Removes secrets from text, so that none reaches a response even if a provider echoes it."""

    def __init__(self, keys: Iterable[str], urls: Iterable[str]) -> None:
        definite_secrets = {form for key in keys for form in (key, quote(key, ""))}
        possible_secrets = set()
        for url in (*map(parse_url, filter(None, urls)), *_iter_environment_proxies()):
            url_secrets = _find_url_secrets(url)
            definite_secrets |= {
                value for value in url_secrets if not re.fullmatch(_COMMON_WORD, value)
            }
            if ":" in url.userinfo:
                definite_secrets |= {url.userinfo, encode_basic_credentials(url)}
            possible_secrets |= {*url_secrets, *re.split("[/?&=]", url.target)}
        self._definite_secrets = _sort_for_redaction(definite_secrets)
        self._all_secrets = _sort_for_redaction(definite_secrets | possible_secrets)

    def redact(self, text: str, thorough: bool = False) -> str:
        """Replace each secret in `text`.

        `thorough`, for a provider's error text, also replaces values that may be ordinary words.
        """
        for secret in self._all_secrets if thorough else self._definite_secrets:
            text = text.replace(secret, "[hidden]")
        return text


def encode_basic_credentials(url: Url) -> str:
    return base64.b64encode(":".join(url.credentials).encode(errors="replace")).decode()


def _iter_environment_proxies() -> Iterator[Url]:
    for name, value in os.environ.items():
        with suppress(ValueError):
            if name.lower() in PROXY_VARIABLES:
                yield parse_proxy_url(value)


def _find_url_secrets(url: Url) -> set[str]:
    """Return the possible secrets in `url`, in raw, decoded and encoded form.

    A key may be in any query parameter, but a value without digits is assumed to be a setting.
    """
    user, password = url.credentials
    values = [value for value in re.findall(r"=([^&]{8,})", url.query) if re.search(r"\d", value)]
    decoded = {password or user, *map(unquote, values), *find_secrets(url.target)}
    return {*values, *decoded, *(quote(value, "", errors="replace") for value in decoded)}


def _sort_for_redaction(secrets: Iterable[str]) -> list[str]:
    return sorted(
        (secret for secret in secrets if len(secret) >= MIN_SECRET_LENGTH), key=len, reverse=True
    )
