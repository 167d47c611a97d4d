"""Install and remove the agent skill. A skill that the user has modified is never changed."""

from __future__ import annotations

import hashlib
import os
import pkgutil
from contextlib import suppress

from ..util.files import read_file
from .host_config import ReplaceFile, replace_if_unchanged
from .hosts import SERVER_NAME

SKILL_FILE = "SKILL.md"
# Stores the digest of the installed skill, to distinguish an old version from an edited one.
DIGEST_FILE = ".installed"
MAX_BYTES = 1_000_000


def _read_packaged_skill() -> bytes:
    content = pkgutil.get_data(__name__, SKILL_FILE)
    assert content
    return content


def _compute_digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _read_regular_file(directory: str, name: str) -> bytes | None:
    path = os.path.join(directory, name)
    return read_file(path, MAX_BYTES) if os.path.isfile(path) else None


def _is_user_managed(directory: str) -> bool:
    """Return True if the skill in `directory` is a symlink, is not a file, or has been edited."""
    path = os.path.join(directory, SKILL_FILE)
    content = _read_regular_file(directory, SKILL_FILE)
    if os.path.islink(directory) or os.path.islink(path):
        return True
    if content is None:
        return os.path.exists(path)
    installed_digest = _read_regular_file(directory, DIGEST_FILE)
    return content != _read_packaged_skill() and _compute_digest(content) != installed_digest


def _describe_skipped(directory: str) -> list[str]:
    return [f"The skill in {directory} was not modified: it is a symlink or has been edited."]


def install_skill(skills_directory: str, replace: ReplaceFile) -> list[str]:
    """Install or update the skill, and return the lines to report."""
    directory = os.path.join(skills_directory, SERVER_NAME)
    content = _read_packaged_skill()
    installed = _read_regular_file(directory, SKILL_FILE)
    if installed == content:
        return []
    if _is_user_managed(directory):
        return _describe_skipped(directory)
    replace_if_unchanged(os.path.join(directory, SKILL_FILE), installed, content, replace)
    replace(os.path.join(directory, DIGEST_FILE), _compute_digest(content))
    return [f"Installed the skill in {directory}."]


def remove_skill(skills_directory: str) -> list[str]:
    """Remove the skill, and return the lines to report."""
    directory = os.path.join(skills_directory, SERVER_NAME)
    if _read_regular_file(directory, SKILL_FILE) is None:
        return []
    if _is_user_managed(directory):
        return _describe_skipped(directory)
    os.remove(os.path.join(directory, SKILL_FILE))
    with suppress(FileNotFoundError):
        os.remove(os.path.join(directory, DIGEST_FILE))
    with suppress(OSError):  # the directory contains other files
        os.rmdir(directory)
    return [f"Removed the skill from {directory}."]
