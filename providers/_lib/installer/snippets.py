"""Format the config snippets and notes that `setup` prints for manual installation."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Sequence
from typing import Any

from . import toml_editor
from .hosts import SERVER_NAME, Host, LaunchCommand


def format_snippet(host: Host, launch: LaunchCommand) -> str:
    entry = host.build_entry(launch)
    if host.file.endswith(".toml"):
        text = ""
        settings = {(key,): value for key, value in entry.items()}
        for keys, value in [*settings.items(), *host.get_default_settings().items()]:
            text = toml_editor.set_value(text, host.entry_keys + keys, value)
        return text.rstrip()
    if host.file.endswith(".yaml"):  # JSON values are also YAML
        fields = (f"    {key}: {json.dumps(entry[key], ensure_ascii=False)}" for key in entry)
        return "\n".join([f"{host.servers_keys[0]}:", f"  {SERVER_NAME}:", *fields])
    nested: Any = entry
    for key in reversed(host.entry_keys):
        nested = {key: nested}
    return json.dumps(nested, ensure_ascii=False, indent=2)


def describe_config_location(host: Host) -> str:
    return host.file or "Settings, MCP, by JSON import"


def quote_for_windows(argv: Sequence[str]) -> str:
    """Quote `argv` as one line for both cmd and PowerShell.

    Return "" if an argument has a character that either shell expands inside quotes.
    """
    if any(re.search(r'["%!$`“”„\r\n]', argument) for argument in argv):
        return ""
    return " ".join(map(_quote_argument, argv))


def _quote_argument(argument: str) -> str:
    if re.fullmatch(r"[\w/:\\-]+", argument):
        return argument
    # Double any trailing backslashes, which would otherwise escape the closing quote.
    return '"' + re.sub(r"(\\+)$", r"\1\1", argument) + '"'


def describe_host_command(host: Host, launch: LaunchCommand) -> list[str]:
    """Return a note with the host's CLI command, if that command alone adds the complete entry."""
    if not host.owns_config_file:
        return []
    argv = [host.cli_name, *host.build_add_arguments(launch)]
    line = quote_for_windows(argv) if os.name == "nt" else shlex.join(argv)
    return [f"Or run: {line}"] if line else []


def build_notes(host: Host, launch: LaunchCommand, config_path: str) -> list[str]:
    notes = [host.note] if host.note else []
    if launch.shell_variables:
        notes.append(
            f"Set only in this shell: {', '.join(launch.shell_variables)}. "
            f"Some hosts do not forward environment variables. "
            f'Save keys with `polysearch key NAME`, and a proxy as "proxy" in {config_path}.'
        )
    return notes
