"""The `setup` command: list the hosts, print a snippet, install or remove."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ..installer import host_cli, hosts, install, snippets
from ..models.errors import UserError
from ..models.records import EXIT_USAGE
from ..util.json_parsing import Json
from . import bundle, output
from .command import CommandContext, CommandResult


def run_setup(command: CommandContext) -> CommandResult:
    options = command.options
    if options.allow and not (options.install or options.remove):
        raise UserError("--allow requires --install.")
    if options.install and options.remove:
        raise UserError("--install and --remove are mutually exclusive.")
    if not (options.host or options.install or options.remove):
        return _list_hosts()
    host = hosts.find_host(options.host)
    launch = _build_launch_command(command)
    instructions: Json = {
        "host": host.name,
        "where": snippets.describe_config_location(host),
        "snippet": snippets.format_snippet(host, launch),
        "command": launch.command,
        "notes": snippets.build_notes(host, launch, command.tools.context.config_loader.path),
    }
    if options.install or options.remove:
        return _run_installer(command, host, launch, instructions)
    instructions["notes"] += snippets.describe_host_command(host, launch)
    if host.is_editable:
        instructions["notes"].append("Add --install to make this change automatically.")
    _print_notes(command, f"Merge this into {instructions['where']}.", *instructions["notes"])
    return CommandResult(instructions["snippet"], instructions)


def _print_notes(command: CommandContext, *lines: str) -> None:
    if not command.options.json:
        output.print_error("\n".join(lines))


def _build_launch_command(command: CommandContext) -> hosts.LaunchCommand:
    context = command.tools.context
    shell_variables = []
    if not command.options.remove:  # --remove must work with an invalid config
        registry = context.load_registry()
        references = [
            reference for provider in registry.providers for reference in provider.key_references
        ]
        shell_variables = hosts.find_shell_variables(references, registry.config.settings.proxy)
    config_path = context.config_loader.path if command.options.config else ""
    return hosts.build_launch_command(
        _ensure_permanent_script(command), config_path, context.directory, shell_variables
    )


def _ensure_permanent_script(command: CommandContext) -> str:
    """Return the script's path, or that of a new bundle if the script is in a temporary cache."""
    context = command.tools.context
    script = Path(context.script_path)
    is_cached = hosts.is_environment_temporary() and script.is_relative_to(sys.prefix)
    if command.options.remove or not is_cached:
        return context.script_path
    bundle_path = os.path.join(context.directory, f"{hosts.SERVER_NAME}.pyz")
    try:
        os.makedirs(context.directory, mode=0o700, exist_ok=True)
        bundle.write_bundle(context, bundle_path)
    except OSError as error:
        raise UserError(f"Cannot write {bundle_path}: {error.strerror}.") from None
    return bundle_path


def _run_installer(
    command: CommandContext, host: hosts.Host, launch: hosts.LaunchCommand, instructions: Json
) -> CommandResult:
    installer = install.Installer(host, launch, command.tools.context.replace_file)
    is_removal = command.options.remove
    try:
        if is_removal:
            installer.remove()
        else:
            installer.install(command.options.allow)
    except (UserError, OSError) as error:
        action = "Remove the entry from" if is_removal else "Merge this into"
        _print_notes(
            command, *installer.report, str(error), f"{action} {instructions['where']} manually."
        )
        data = {**instructions, "report": installer.report, "error": str(error)}
        return CommandResult("" if is_removal else instructions["snippet"], data, EXIT_USAGE)
    lines = installer.report + ([] if is_removal else instructions["notes"])
    return CommandResult("\n".join(lines), {**instructions, "report": installer.report})


def _list_hosts() -> CommandResult:
    hosts_by_name = hosts.get_known_hosts()
    rows: list[Json] = [
        {"host": host.name, "where": host.file, "registered": install.is_registered(host)}
        for host in hosts_by_name.values()
        if host.is_present or host_cli.is_installed(host)
    ]
    states = {True: "set up", False: "not set up", None: "unknown"}
    lines = [f"  {row['host']:16}{states[row['registered']]:12}{row['where']}" for row in rows]
    heading = "Hosts found on this machine:" if rows else "No host was found on this machine."
    hint = f"Run `polysearch setup HOST --install`. HOST is one of: {', '.join(hosts_by_name)}."
    return CommandResult(
        "\n".join([heading, *lines, hint]), {"found": rows, "hosts": list(hosts_by_name)}
    )
