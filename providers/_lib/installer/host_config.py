"""Read an MCP host's config file, edit it in memory, and save it with a backup."""

from __future__ import annotations

import codecs
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

from ..models.errors import UserError
from ..util.files import find_broken_symlink, read_file, sync_to_disk, write_private_file
from ..util.json_parsing import Json
from . import jsonc_editor, toml_editor
from .jsonc_editor import KeyPath

ReplaceFile = Callable[[str, bytes], None]

_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}
_RENAME_TIMEOUT_SECONDS = 1.0
_RENAME_RETRY_SECONDS = 0.005


class ConcurrentWriteError(UserError):
    """Another program changed a file between setup's read and its write."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{path} was not written: another program is changing it. Try again.")


def get_nested_value(data: Any, keys: KeyPath) -> Any:
    """Return the value at `keys` in `data`, or None if it is absent."""
    for depth, key in enumerate(keys):
        if not isinstance(data, dict):
            raise ValueError(f"{'.'.join(keys[:depth])} is not a table or an object")
        if key not in data:
            return None
        data = data[key]
    return data


class HostConfigFile:
    """A JSONC or TOML file.

    The extension of `format_path`, or else `path`, selects the format.
    """

    def __init__(self, path: str, format_path: str = "") -> None:
        self.path = path
        self.editor = toml_editor if (format_path or path).endswith(".toml") else jsonc_editor
        with self.translate_errors():
            self.raw = self.read_bytes()
            raw = self.raw or b""
            self.bom = next(bom for bom in _ENCODINGS if raw.startswith(bom))
            self.original_text = raw[len(self.bom) :].decode(_ENCODINGS[self.bom])
            self.original_text = (
                self.original_text if self.original_text.strip() else self.editor.EMPTY_DOCUMENT
            )
            self.text = self.original_text
            self.data: Json = self.editor.parse_document(self.text)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert decoding, syntax and I/O errors to a UserError that names the file."""
        try:
            yield
        except UnicodeDecodeError:
            raise self.build_error("the file is not UTF-8 or UTF-16 text") from None
        except ValueError as error:
            raise self.build_error(str(error)) from None
        except OSError as error:
            raise self.build_error(error.strerror or str(error)) from None

    def build_error(self, reason: str) -> UserError:
        return UserError(f"{self.path} was not modified: {reason}.")

    def read_bytes(self) -> bytes | None:
        if link := find_broken_symlink(self.path):
            raise ValueError(f"{link} is a broken symlink")
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise ValueError("the path is not a regular file")
        raw = read_file(self.path, self.editor.MAX_BYTES + 1)
        if raw and len(raw) > self.editor.MAX_BYTES:
            raise ValueError(f"the file exceeds {self.editor.MAX_BYTES} bytes")
        return raw

    @property
    def is_changed(self) -> bool:
        return self.text != self.original_text

    @property
    def is_safe_for_host_cli(self) -> bool:
        """False if a host's CLI may lose the file's BOM, line endings, symlink or comments."""
        if self.bom or "\r" in self.original_text or os.path.islink(self.path):
            return False
        return not self.editor.has_fragile_comments(self.original_text)

    def get(self, keys: KeyPath) -> Any:
        with self.translate_errors():
            return get_nested_value(self.data, keys)

    def get_list(self, keys: KeyPath) -> list[Any]:
        value = self.get(keys)
        if not isinstance(value, list | None):
            raise self.build_error(f"{'.'.join(keys)} is not a list")
        return list(value or ())

    def set_value(self, keys: KeyPath, value: Any) -> None:
        if self.get(keys) != value:
            parent = self.data
            for key in keys[:-1]:
                parent = parent.setdefault(key, {})
            parent[keys[-1]] = value
            self.apply_edit(self.editor.set_value, keys, value)

    def append_unique(self, keys: KeyPath, item: str) -> None:
        """Append `item` to the list at `keys` unless it is present, creating the list if needed."""
        items = self.get_list(keys)
        if self.get(keys) is None:
            self.set_value(keys, [item])
        elif item not in items:
            self.get(keys).append(item)
            self.apply_edit(self.editor.set_value, (*keys, len(items)), item)

    def remove_value(self, keys: KeyPath) -> None:
        del self.get(keys[:-1])[keys[-1]]
        self.apply_edit(self.editor.remove_value, keys)

    def apply_edit(self, edit_text: Callable[..., str], keys: KeyPath, *value: Any) -> None:
        """Repeat a change to `data` in `text`, and verify that the new text parses to `data`."""
        with self.translate_errors():
            text = edit_text(self.text, keys, *value)
            reparsed = self.editor.parse_document(text)
            if keys[0] not in reparsed and self.data.get(keys[0]) == {}:
                del self.data[keys[0]]  # an implicit TOML table is removed with its last child
            if reparsed != self.data:
                raise ValueError(f"the edit of {keys[0]} would change other settings")
        self.text = text

    def check_writable(self) -> None:
        with self.translate_errors():
            self.text.encode()  # fails if a launch path contains undecodable bytes
            if not os.path.exists(self.path):
                return
            file_stat = os.stat(self.path)
            if not (file_stat.st_mode & stat.S_IWUSR and os.access(self.path, os.W_OK)):
                raise ValueError("the file is read-only")
            if file_stat.st_nlink > 1:
                raise ValueError(f"saving would break the file's {file_stat.st_nlink} hard links")

    def get_backup_path(self, number: int) -> str:
        return f"{self.path}.polysearch-{number}.bak"

    def create_backup(self) -> str:
        """Copy the file as it was read to a private backup, and return the backup's path.

        Existing backups are never overwritten. Return "" if the file did not exist.
        """
        if self.raw is None:
            return ""
        with self.translate_errors():
            for path in map(self.get_backup_path, count(1)):
                if not os.path.lexists(path):
                    write_private_file(path, self.raw, os.O_EXCL)
                    sync_to_disk(path)
                    break
                if os.path.isfile(path) and read_file(path, len(self.raw) + 1) == self.raw:
                    break
        return path

    def save(self, replace: ReplaceFile) -> None:
        self.check_writable()
        with self.translate_errors():
            data = self.bom + self.text.encode(_ENCODINGS[self.bom])
            replace_if_unchanged(self.path, self.raw, data, replace)


def replace_if_unchanged(
    path: str, expected: bytes | None, data: bytes, replace: ReplaceFile
) -> None:
    """Write `data` to `path` if it still contains `expected` (None: if it does not exist).

    The slow steps use a temporary file, so that only the rename follows the comparison.
    """
    target = os.path.realpath(path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    temp_path = f"{target}.{os.getpid()}.new"
    replace(temp_path, data)
    try:
        _rename_if_unchanged(temp_path, target, expected)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temp_path)
    with suppress(OSError):  # unsupported on some network drives
        sync_to_disk(os.path.dirname(target))


def _rename_if_unchanged(temp_path: str, target: str, expected: bytes | None) -> None:
    deadline = time.monotonic() + _RENAME_TIMEOUT_SECONDS
    while True:
        with suppress(FileNotFoundError):
            restore_access(temp_path, os.stat(target))
        if read_file(target, len(expected or b"") + 1) != expected:
            raise ConcurrentWriteError(target)
        try:
            os.replace(temp_path, target)
            return
        except PermissionError:  # on Windows, while another process has `target` open
            if time.monotonic() > deadline:
                raise
            time.sleep(_RENAME_RETRY_SECONDS)


def restore_access(path: str, original: os.stat_result, mode_mask: int = 0o7777) -> None:
    """Set the mode (limited to `mode_mask`) and the owner of `path` to those in `original`."""
    current = os.stat(path)
    os.chmod(path, stat.S_IMODE(original.st_mode & mode_mask))
    if sys.platform != "win32" and (current.st_uid, current.st_gid) != (
        original.st_uid,
        original.st_gid,
    ):
        with suppress(PermissionError):
            os.chown(path, original.st_uid, original.st_gid)
