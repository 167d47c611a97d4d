"""Run a host's CLI to change its config file.

The result is never rolled back: the CLI's changes cannot be told from another program's.
"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from tempfile import TemporaryDirectory

from ..models.errors import UserError
from ..util.subprocesses import build_child_environment, build_command_line, find_program
from .host_config import HostConfigFile, restore_access
from .hosts import Host

TIMEOUT_SECONDS = 60


def is_installed(host: Host) -> bool:
    try:
        return bool(host.cli_name and find_program(host.cli_name))
    except FileNotFoundError:
        return False


def _run_command(host: Host, command_line: list[str] | str) -> str:
    """Run `command_line`, and return a description of its failure, or "" on success.

    The output is discarded, since it may quote secrets from the config file.
    """
    env = build_child_environment(os.environ)
    if env.get(host.home_variable):
        env[host.home_variable] = os.path.abspath(os.path.expanduser(env[host.home_variable]))
    # An empty directory has no project settings for the host to load or change.
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        try:
            exit_code = subprocess.call(
                command_line,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=directory,
                env=env,
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return f"timed out after {TIMEOUT_SECONDS} s"
        except OSError as error:
            return f"could not be started ({error.strerror})"
    return f"failed with exit code {exit_code}" if exit_code else ""


def _preserves_all_lines(before: bytes, after: bytes) -> bool:
    remaining = (line.rstrip(b",") for line in after.splitlines())
    return all(line.rstrip(b",") in remaining for line in before.splitlines())


def apply_command(
    host: Host, arguments: Sequence[str], file: HostConfigFile, report: list[str]
) -> bool:
    """Run the host's CLI if it can be used, and return True if `file` changed while it ran."""
    if not (arguments and file.is_safe_for_host_cli):
        return False
    try:
        command_line = build_command_line(host.cli_name, arguments)
    except (FileNotFoundError, ValueError):  # not installed, or `arguments` cannot be quoted
        return False
    with file.translate_errors():
        os.makedirs(os.path.dirname(file.path), exist_ok=True)
        original_stat = None if file.raw is None else os.stat(file.path)
        failure = _run_command(host, command_line)
        new_content = file.read_bytes()
        if original_stat:
            with suppress(FileNotFoundError):  # the mask keeps a mode that was restricted meanwhile
                restore_access(file.path, original_stat, mode_mask=os.stat(file.path).st_mode)
    command = f"`{host.cli_name} {' '.join(arguments[:2])}`"
    is_rewrite_expected = host.owns_config_file and not failure
    if not (is_rewrite_expected or _preserves_all_lines(file.raw or b"", new_content or b"")):
        report.append(
            f"Other lines of {file.path} changed while {command} ran, and were not reverted. "
            f"The previous version is in {file.create_backup()}"
        )
    if failure:  # a policy may forbid the change, and a direct edit must not bypass it
        raise UserError(f"{command} {failure}, so setup did not edit {file.path}.")
    return new_content != file.raw
