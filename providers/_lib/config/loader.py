"""Read config.json, and create it on the first run."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from functools import cached_property

from ..models.errors import UserError
from ..models.records import Budget
from ..util.files import LockFile, ReplaceFile, find_broken_symlink, read_file
from ..util.json_parsing import parse_json
from ..util.names import make_tool_prefix, normalize_name
from ..util.retry import retry_until_timeout
from .schema import get_field_names, is_comment, reject_duplicate_names
from .settings import Settings, parse_settings

MAX_CONFIG_BYTES = 1_000_000
DEFAULT_BUDGET_USD = 5.0
CONFIG_LOCK_TIMEOUT = 10.0
READ_RETRY_TIMEOUT = 0.15  # an editor may be in the middle of saving the file
EMPTY_CONFIG = b'{\n  "providers": {}\n}\n'


class Config:
    """One version of config.json. Raises UserError if `raw` is invalid."""

    def __init__(self, path: str, raw: bytes, proxy_override: str = "") -> None:
        self.path = path
        self.raw = raw
        settings = _parse_config(path, raw)
        self.settings = settings._replace(proxy=proxy_override or settings.proxy)
        self.provider_entries = {
            name: entry for name, entry in settings.providers.items() if not is_comment(name)
        }

    def resolve_path(self, path: str) -> str:
        """Resolve `path` against the config's directory. An empty path stays empty."""
        if not path:
            return ""
        return os.path.join(os.path.dirname(self.path), os.path.expanduser(path))

    @property
    def blocked_sites(self) -> Collection[str]:
        return self.settings.block_sites.sites if self.settings.block_sites else ()

    @cached_property
    def budget(self) -> Budget:
        """A configured budget limits all providers; the default, those with no monthlyLimit."""
        if self.settings.has_monthly_budget:
            return Budget(self.settings.monthly_budget_usd)
        entries = self.provider_entries.items()
        limited = [name for name, entry in entries if "monthlylimit" in get_field_names(entry)]
        exempt = {*map(normalize_name, limited), *map(make_tool_prefix, limited)}
        return Budget(DEFAULT_BUDGET_USD, exempt, is_default=True)

    @property
    def has_provider_tools(self) -> bool:
        entries = self.provider_entries.values()
        return any(get_field_names(entry) & {"mcp", "toolpolicy"} for entry in entries)


def _parse_config(path: str, raw: bytes) -> Settings:
    try:
        if len(raw) > MAX_CONFIG_BYTES:
            raise ValueError(f"the file is larger than {MAX_CONFIG_BYTES} bytes")
        return parse_settings(parse_json(raw, object_pairs_hook=reject_duplicate_names))
    except json.JSONDecodeError as error:
        reason = f"line {error.lineno}, column {error.colno}: {error.msg}"
        if error.msg.endswith("escape"):
            reason += " (in a path, write / for each \\)"
    except UnicodeDecodeError:
        reason = "the file is not UTF-8 or UTF-16 text; save it as UTF-8"
    except ValueError as error:
        reason = str(error)
    raise _build_config_error(path, reason, "Fix the file; no restart is needed.")


def _build_config_error(path: str, reason: str, hint: str) -> UserError:
    return UserError(f"The config cannot be used: {path}: {reason}. {hint}")


class ConfigLoader:
    """Loads config.json whenever its bytes change.

    The defaults send queries to third parties, so a file that `must_exist` is never replaced by
    them.
    """

    def __init__(
        self,
        path: str,
        proxy_override: str,
        must_exist: bool,
        lock_file: LockFile,
        replace_file: ReplaceFile,
    ) -> None:
        self.path = path
        self._proxy_override = proxy_override
        self._must_exist = must_exist
        self._lock_file = lock_file
        self._replace_file = replace_file
        self._config: Config | None = None

    def load(self) -> Config:
        """Return the current config. Raises UserError if it is missing or invalid."""
        return retry_until_timeout(self._load_once, READ_RETRY_TIMEOUT, UserError)

    @property
    def has_provider_tools(self) -> bool:
        """False while the config is invalid; the common tools then report the error."""
        with suppress(UserError):
            return self._load_once().has_provider_tools
        return False

    def lock(self) -> AbstractContextManager[None]:
        return self._lock_file(os.path.realpath(self.path) + ".lock", CONFIG_LOCK_TIMEOUT)

    def create(self) -> None:
        """Write an empty config, unless the file exists."""
        if find_broken_symlink(self.path):
            raise self._build_missing_error()
        os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
        with self.lock():
            if not os.path.exists(self.path):
                self._replace_file(self.path, EMPTY_CONFIG)
        self._must_exist = True

    def _load_once(self) -> Config:
        try:
            raw = self._read_or_create()
        except OSError as error:
            raise UserError(f"The config cannot be read: {self.path}: {error.strerror}.") from None
        config = self._config
        if not config or config.raw != raw:
            config = self._config = Config(self.path, raw, self._proxy_override)
        return config

    def _read_or_create(self) -> bytes:
        raw = read_file(self.path, MAX_CONFIG_BYTES + 1)
        if raw is not None:
            self._must_exist = True
            return raw
        if self._must_exist:
            raise self._build_missing_error()
        try:
            self.create()
        except OSError:
            return EMPTY_CONFIG  # searching works without a file
        return self._read_or_create()

    def _build_missing_error(self) -> UserError:
        symlink = find_broken_symlink(self.path)
        reason = f"{symlink} is a broken symlink" if symlink else "there is no such file"
        return _build_config_error(
            self.path, reason, "Restore it, or write {} there for the defaults."
        )
