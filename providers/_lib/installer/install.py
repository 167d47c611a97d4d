"""`setup --install` and `--remove`. Each edit is validated in memory before any write."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from ..models.errors import UserError
from . import host_cli, skill
from .host_config import ConcurrentWriteError, HostConfigFile, ReplaceFile
from .hosts import SERVER_NAME, TOOL_NAMES, Host, LaunchCommand, get_known_hosts
from .jsonc_editor import KeyPath

Edit = Callable[[HostConfigFile], None]

_MAX_SAVE_ATTEMPTS = 5
_ALLOW_LIST_KEYS = ("permissions", "allow")
_APPROVAL_RULES = [f"mcp__{SERVER_NAME}__{tool}" for tool in TOOL_NAMES]
_SCRIPT_PATTERN = r"(?i)(^|[/\\])(polysearch\.py|polysearch[/\\]__init__\.py|[^/\\]+\.pyz)$"


def _get_existing_options(file: HostConfigFile, host: Host, launch: LaunchCommand) -> list[Any]:
    """Return the options after the script in the existing entry.

    Raise UserError if the entry runs a different program.
    """
    entry = file.get(host.entry_keys)
    if entry is None:
        return []
    command = file.get((*host.entry_keys, "command"))
    arguments = file.get_list((*host.entry_keys, "args"))
    argv = command if isinstance(command, list) else [command, *arguments]
    script = str(argv[1]) if len(argv) > 1 else ""
    if script != launch.command[1] and not re.search(_SCRIPT_PATTERN, script):
        raise file.build_error(f"the existing {SERVER_NAME} entry was not created by setup")
    return argv[2:]


def _merge_options(launch: LaunchCommand, options: list[Any]) -> LaunchCommand:
    """Return `launch` with the user's `options`. A `--config` in `launch` overrides theirs."""
    start, new_options = launch.command[:2], launch.command[2:]
    if new_options and new_options[0] in options:
        index = options.index(new_options[0])
        return launch._replace(
            command=[*start, *options[:index], *new_options, *options[index + 2 :]]
        )
    return launch._replace(command=[*start, *options, *new_options])


def _register(file: HostConfigFile, host: Host, launch: LaunchCommand, allow: bool) -> None:
    entry_keys = host.entry_keys
    launch = _merge_options(launch, _get_existing_options(file, host, launch))
    for key, value in host.build_entry(launch).items():
        if isinstance(value, dict):
            for name in value:
                file.set_value((*entry_keys, key, name), value[name])
        elif key == "env_vars":
            for name in value:
                file.append_unique((*entry_keys, key), name)
        else:
            file.set_value((*entry_keys, key), value)
    for keys, value in host.get_default_settings().items():
        if file.get(entry_keys + keys) is None:
            file.set_value(entry_keys + keys, value)
    if allow:
        for keys, value in host.get_approval_settings().items():
            file.set_value(entry_keys + keys, value)


def _unregister(file: HostConfigFile, host: Host, launch: LaunchCommand) -> None:
    if file.get(host.entry_keys) is not None:
        _get_existing_options(file, host, launch)  # raises if the entry is another program's
        file.remove_value(host.entry_keys)
        _remove_empty_containers(file, host.servers_keys)


def _add_approvals(file: HostConfigFile) -> None:
    for rule in _APPROVAL_RULES:
        file.append_unique(_ALLOW_LIST_KEYS, rule)


def _remove_approvals(file: HostConfigFile) -> None:
    for index, rule in reversed(list(enumerate(file.get_list(_ALLOW_LIST_KEYS)))):
        if rule in _APPROVAL_RULES:
            file.remove_value((*_ALLOW_LIST_KEYS, index))
    if file.is_changed:
        _remove_empty_containers(file, _ALLOW_LIST_KEYS)


def _remove_empty_containers(file: HostConfigFile, keys: KeyPath) -> None:
    """Remove the empty containers along `keys` that setup added: those not in the first backup."""
    with suppress(UserError):  # if the backup cannot be read, they are kept
        first_backup = HostConfigFile(file.get_backup_path(1), format_path=file.path)
        while keys and file.get(keys) in ({}, []) and first_backup.get(keys) is None:
            if not re.search(rf'"{keys[-1]}"\s*:\s*(\{{\}}|\[\])', file.text):
                return  # the container has a comment inside
            file.remove_value(keys)
            keys = keys[:-1]


def _plan_edit(path: str, edit: Edit) -> HostConfigFile:
    """Return the file at `path` with `edit` applied in memory, or raise UserError."""
    file = HostConfigFile(path)
    edit(file)
    if file.is_changed:
        file.check_writable()
    return file


class Installer:
    """Install in or remove from one host. `report` lists the completed steps, even on failure."""

    def __init__(self, host: Host, launch: LaunchCommand, replace: ReplaceFile) -> None:
        self.host = host
        self.launch = launch
        self.replace = replace
        self.report: list[str] = []
        self.backed_up_paths: set[str] = set()

    def install(self, allow: bool) -> None:
        host = self.host

        def register(file: HostConfigFile) -> None:
            _register(file, host, self.launch, allow)

        file = self.plan_config_edit(register)
        needs_approval = (
            allow
            and host.permissions_file
            and _plan_edit(host.permissions_file, _add_approvals).is_changed
        )
        # The host's CLI would overwrite an existing entry, including the user's additions.
        is_new = HostConfigFile(host.file).get(host.entry_keys) is None
        add_arguments = host.build_add_arguments(self.launch) if is_new else []
        self.commit_edit(file, f"Registered {SERVER_NAME} in", register, add_arguments)
        if needs_approval:
            # Read the file again, since it may be the one that was just saved.
            permissions = _plan_edit(host.permissions_file, _add_approvals)
            self.commit_edit(permissions, f"Approved {', '.join(TOOL_NAMES)} in", _add_approvals)
        if host.skills_directory:
            self.report += skill.install_skill(host.skills_directory, self.replace)
        if not self.report:
            self.report.append(f"{SERVER_NAME} is already set up in {host.file}.")
        self.report += _describe_approvals(host, allow)

    def remove(self) -> None:
        host = self.host

        def unregister(file: HostConfigFile) -> None:
            _unregister(file, host, self.launch)

        file = self.plan_config_edit(unregister)
        is_approved = (
            host.permissions_file
            and _plan_edit(host.permissions_file, _remove_approvals).is_changed
        )
        self.commit_edit(
            file, f"Removed the {SERVER_NAME} entry from", unregister, host.build_remove_arguments()
        )
        if is_approved:
            permissions = _plan_edit(host.permissions_file, _remove_approvals)
            self.commit_edit(permissions, "Removed the tool approvals from", _remove_approvals)
        if sharing_hosts := _find_hosts_sharing_skill(host):
            self.report.append(f"Kept the skill, which is shared with {', '.join(sharing_hosts)}.")
        elif host.skills_directory:
            self.report += skill.remove_skill(host.skills_directory)
        if not self.report:
            self.report.append(f"{SERVER_NAME} is not set up in {host.file}.")

    def plan_config_edit(self, edit: Edit) -> HostConfigFile:
        if not self.host.is_editable:
            raise UserError(f"setup cannot edit the config file of {self.host.name}.")
        return _plan_edit(self.host.file, edit)

    def commit_edit(
        self, file: HostConfigFile, summary: str, edit: Edit, argv: Sequence[str] = ()
    ) -> None:
        """Back up and save `file`, by running the host's CLI with `argv` if that is possible."""
        if not file.is_changed:
            return
        backup = "" if file.path in self.backed_up_paths else file.create_backup()
        self.backed_up_paths.add(file.path)
        used_host_cli = host_cli.apply_command(self.host, argv, file, self.report)
        if used_host_cli:
            file = _plan_edit(file.path, edit)  # adds the settings that the CLI has no option for
        backup = self.save_with_retries(file, edit) or backup
        cli_note = f", with `{self.host.cli_name} {' '.join(argv[:2])}`" if used_host_cli else ""
        backup_note = f" Backup: {backup}" if backup else ""
        self.report.append(f"{summary} {file.path}{cli_note}.{backup_note}")

    def save_with_retries(self, file: HostConfigFile, edit: Edit) -> str:
        """Save `file`, applying `edit` again on top of each concurrent write.

        Return the path of the last concurrent write's backup, or "" if there was none.
        """
        backup = ""
        for _ in range(_MAX_SAVE_ATTEMPTS):
            with suppress(ConcurrentWriteError):
                if file.is_changed:
                    file.save(self.replace)
                return backup
            file = _plan_edit(file.path, edit)
            backup = file.create_backup()
        raise ConcurrentWriteError(file.path)


def _describe_approvals(host: Host, allow: bool) -> list[str]:
    can_approve = host.permissions_file or host.get_approval_settings()
    if not allow:
        return ["Add --allow to run the tools without confirmation."] if can_approve else []
    if host.has_server_level_trust:
        return [f"{host.name} now trusts the whole server, including provider-specific tools."]
    if host.get_approval_settings():
        return [f"{', '.join(TOOL_NAMES)} run without confirmation."]
    return [] if can_approve else [f"--allow has no effect for {host.name}."]


def is_registered(host: Host) -> bool | None:
    """Return whether the host's config has the entry, or None if it cannot be read."""
    with suppress(UserError):
        if host.is_editable:
            return HostConfigFile(host.file).get(host.entry_keys) is not None
    return None


def _find_hosts_sharing_skill(host: Host) -> list[str]:
    if not host.skills_directory:
        return []
    directory = os.path.realpath(host.skills_directory)
    others = [
        other for other in get_known_hosts().values() if other.skills_directory and other != host
    ]
    sharing_hosts = [
        other for other in others if os.path.realpath(other.skills_directory) == directory
    ]
    return [other.name for other in sharing_hosts if is_registered(other) is not False]
