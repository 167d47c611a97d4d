"""Read provider keys from the files of Kelivo and search-toolkit, without modifying them."""

from __future__ import annotations

import json
import os
import plistlib
import re
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from ..._kit import Json, Provider, dig, text
from ..config.credentials import parse_keys
from ..models.errors import UserError
from ..urls.parser import parse_http_url, parse_url
from .config_editor import ProviderEntry

MAX_FILE_BYTES = 50_000_000
_PROVIDER_ALIASES = {"grok": "xai"}
# Vendor hosts other than those in each provider's `base_url`.
_VENDOR_HOSTS = ("api.grok.com", "api.bocha.cn", "r.jina.ai")
_ENDPOINT_PATH_PATTERN = r"(/res|/v\d)?(/(search|responses|web-search|web/search))?/?$"
_KELIVO_SERVICES_KEY = "search_services_v1"
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, KeyError)
_READ_ERRORS = (ValueError, OSError, RuntimeError, sqlite3.Error, *_ARCHIVE_ERRORS)


class _ImportedService(NamedTuple):
    """A search service as the other program stores it."""

    service_type: str
    keys: Sequence[Any] = ()
    url: str = ""
    settings: Json = {}
    skip_reason: str = ""
    note: str = ""


def read_entries(
    program: str, path: str, provider_classes: Mapping[str, type[Provider]]
) -> tuple[list[ProviderEntry], list[str]]:
    """Return the entries to merge into the config, and a line for everything that was skipped."""
    is_kelivo = program == "kelivo"
    read_services = _read_kelivo_services if is_kelivo else _read_toolkit_services
    candidates = _get_kelivo_paths() if is_kelivo else _get_toolkit_paths()
    if path:
        explicit_path = Path(path).expanduser()
        candidates = (
            [explicit_path / candidate.name for candidate in candidates]
            if explicit_path.is_dir()
            else [explicit_path]
        )
    source_path = next((candidate for candidate in candidates if candidate.is_file()), None)
    if not source_path:
        raise UserError(
            f"Nothing was imported: no file at {candidates[0]}. Pass the path of {program}'s file."
        )
    try:
        services = list(read_services(source_path.resolve()))
    except _READ_ERRORS as error:
        raise UserError(
            f"Nothing was imported: {source_path} is not a valid {program} file: {error}"
        ) from None
    entries, lines = [], []
    for service in services:
        entry, notes = _convert_service(service, provider_classes)
        if entry:
            entries.append(entry)
        lines += notes
    return entries, lines


def _convert_service(
    service: _ImportedService, provider_classes: Mapping[str, type[Provider]]
) -> tuple[ProviderEntry | None, list[str]]:
    """Return the config entry for `service` (None if it is skipped), and the lines to report."""
    service_type = service.service_type.lower()
    name = re.sub(r"[^\w-]", "?", _PROVIDER_ALIASES.get(service_type, service_type)[:40])
    provider_class = provider_classes.get(name)
    notes = [f"{name}: {service.note}"] if service.note else []
    if not provider_class or service.skip_reason:
        reason = service.skip_reason or "polysearch has no such provider"
        return None, [f"skipped {name}: {reason}", *notes]
    try:
        base_url = _parse_base_url(service.url, provider_class)
    except ValueError:
        return None, [f"skipped {name}: the service URL is not an http(s) URL"]
    stripped_keys = (key.strip() for key in service.keys if isinstance(key, str))
    unique_keys = list(dict.fromkeys(filter(None, stripped_keys)))
    keys = [key for key in unique_keys if key.startswith(("env:", "file:")) or _is_valid_key(key)]
    if not keys and (provider_class.takes_key or not base_url):
        reason = "the key is a placeholder or malformed" if unique_keys else "no key is set"
        return None, [f"skipped {name}: {reason}"]
    if invalid_count := len(unique_keys) - len(keys):
        notes.append(f"skipped {invalid_count} of {name}'s keys: placeholder or malformed")
    return ProviderEntry(name, keys, base_url, service.settings), notes


def _is_valid_key(key: str) -> bool:
    try:
        return bool(parse_keys(key))
    except ValueError:
        return False


def _parse_base_url(url: str, provider_class: type[Provider]) -> str:
    """Return a relay's URL without the endpoint path, or "" if `url` is the vendor's."""
    if not url.strip():
        return ""
    parsed_url = parse_http_url(url.strip())
    if parsed_url.host in (parse_url(provider_class.base_url).host, *_VENDOR_HOSTS):
        return ""
    base_path = re.sub(_ENDPOINT_PATH_PATTERN, "", parsed_url.path)
    return parsed_url._replace(path=base_path, query="").text


def _read_limited(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"the file exceeds {MAX_FILE_BYTES} bytes")
    return path.read_bytes()


def _ensure_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _build_model_setting(service_type: str, model: str) -> Json:
    return {"model": model} if service_type == "grok" and model else {}


def _get_env_directory(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


# Kelivo


def _get_kelivo_paths() -> list[Path]:
    data_directory = _get_env_directory("XDG_DATA_HOME", "~/.local/share")
    directories = [
        data_directory / "com.psyche.kelivo",
        data_directory / "kelivo",
        Path("~/Library/Application Support/com.psyche.kelivo").expanduser(),
    ]
    if os.environ.get("APPDATA"):
        directories.insert(0, _get_env_directory("APPDATA", "") / "com.psyche" / "kelivo")
    return [
        directory / name
        for name in ("kelivo.db", "shared_preferences.json")
        for directory in directories
    ]


def _read_kelivo_payloads(path: Path) -> list[Any]:
    with path.open("rb") as file:
        magic = file.read(16)
    if magic.startswith(b"SQLite"):
        # Open the original read-only: a copy would miss the changes in the write-ahead log.
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            rows = database.execute("SELECT payload FROM search_service_rows ORDER BY sort_order")
            return [payload for (payload,) in rows]
    if magic.startswith(b"PK"):
        with zipfile.ZipFile(path) as backup, backup.open("settings.json") as member:
            settings = json.loads(member.read(MAX_FILE_BYTES))
    elif magic.startswith(b"bplist"):
        settings = plistlib.loads(_read_limited(path))
    else:
        settings = json.loads(_read_limited(path))
    payloads = None
    if isinstance(settings, dict):
        flutter_key = f"flutter.{_KELIVO_SERVICES_KEY}"
        payloads = settings.get(_KELIVO_SERVICES_KEY) or settings.get(flutter_key)
    if not payloads:
        raise ValueError(f"{_KELIVO_SERVICES_KEY} is missing")
    return _ensure_list(json.loads(payloads) if isinstance(payloads, str) else payloads)


def _read_kelivo_services(path: Path) -> Iterator[_ImportedService]:
    for payload in _read_kelivo_payloads(path):
        try:
            record = json.loads(payload) if isinstance(payload, str | bytes) else payload
        except ValueError:
            yield _ImportedService("row", skip_reason="the payload is not valid JSON")
            continue
        url = text(record, "url", "customUrl")
        if user := text(record, "username"):
            credentials = f"{quote(user, '')}:{quote(text(record, 'password'), '')}"
            url = url.replace("://", f"://{credentials}@", 1)
        service_type = text(record, "type")
        keys = [dig(record, "apiKey"), *_ensure_list(dig(record, "apiKeys"))]
        yield _ImportedService(
            service_type, keys, url, _build_model_setting(service_type, text(record, "model"))
        )


# search-toolkit


def _get_toolkit_paths() -> list[Path]:
    if configured_path := os.environ.get("SEARCH_TOOLKIT_CONFIG"):
        return [Path(configured_path).expanduser()]
    directories = (
        _get_env_directory("XDG_CONFIG_HOME", "~/.config"),
        _get_env_directory("LOCALAPPDATA", "~/.config"),
    )
    return [directory / "search-toolkit" / "providers.json" for directory in directories]


def _read_toolkit_services(path: Path) -> Iterator[_ImportedService]:
    providers = dig(json.loads(_read_limited(path)), "providers")
    if not isinstance(providers, dict):
        raise ValueError('the "providers" object is missing')
    for name, entry in providers.items():
        raw_keys = _ensure_list(dig(entry, "keys"))
        keys = [text(key, "key") if isinstance(key, dict) else key for key in raw_keys]
        url = text(
            entry, "integration.baseUrl", "options.customUrl", "integration.env.FIRECRAWL_API_URL"
        )
        service_type = text(entry, "integration.adapter") or name
        settings = _convert_toolkit_settings(service_type, entry)
        service = _ImportedService(
            service_type, [_resolve_key_file(key, path) for key in keys], url, settings
        )
        yield _annotate_mcp_server(service, dig(entry, "integration"))


def _resolve_key_file(key: Any, config: Path) -> Any:
    """Resolve a relative `file:` reference against the directory of search-toolkit's `config`."""
    is_relative = isinstance(key, str) and key.startswith("file:") and not key.startswith("file:~")
    return f"file:{config.parent / key[5:]}" if is_relative else key


def _convert_toolkit_settings(service_type: str, entry: Any) -> Json:
    auto = dig(entry, "auto")
    if auto is None:
        auto = dig(entry, "automatic") is True and not dig(entry, "manualOnly")
    flags = {"enabled": dig(entry, "enabled") is True, "auto": auto}
    disabled = {name: False for name, is_enabled in flags.items() if not is_enabled}
    return disabled | _build_model_setting(service_type, text(entry, "options.model"))


def _annotate_mcp_server(service: _ImportedService, integration: Any) -> _ImportedService:
    """Add a note or a skip reason if `service` uses an MCP server.

    Importing never enables a server or a command; the user must edit the config to do so.
    """
    if command := text(integration, "command"):
        argv = [command, *text(integration, "args").split("\n")]
        redacted_command = " ".join(
            argument
            if re.fullmatch(r"[\w@/.:\\-]{0,24}", argument) and argument not in service.keys
            else "…"
            for argument in argv
        )
        note = f"the command `{redacted_command.strip()}` was not enabled; see the mcp setting"
        return service._replace(note=note)
    url = text(integration, "url")
    official_url_pattern = rf"https://mcp\.{re.escape(service.service_type)}\.(ai|com|so|dev)/"
    if url and not re.match(official_url_pattern, url):
        return service._replace(
            skip_reason="the service uses a third-party MCP server; see the mcp setting"
        )
    return service
