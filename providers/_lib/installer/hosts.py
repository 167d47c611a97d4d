"""The config locations and entry formats of MCP hosts. This module writes no files."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..config.credentials import PROXY_VARIABLES
from ..models.errors import UserError
from ..util.json_parsing import Json
from ..util.names import normalize_name, quote_name

SERVER_NAME = "polysearch"
TOOL_NAMES = ("web_search", "fetch_page", "search_status")
# Without this setting, Codex truncates output at 12,000 bytes for an unknown model.
CODEX_OUTPUT_TOKEN_LIMIT = 10_000


class LaunchCommand(NamedTuple):
    """The command with which a host starts this installation of polysearch."""

    command: list[str]  # the interpreter, the script, then options
    env: Mapping[str, str]
    shell_variables: Sequence[str] = ()  # key and proxy variables that the host may not have


class Host(NamedTuple):
    name: str
    file: str  # the config file, or "" if the host has none
    servers_keys: tuple[str, ...] = ("mcpServers",)  # the key path of the server table in `file`
    type: str = ""
    cli_name: str = ""
    install_directory: str = ""  # exists if the host is installed; default: the parent of `file`
    home_variable: str = ""  # the environment variable that relocates the config
    skills_directory: str = ""
    permissions_file: str = ""  # the file that lists approved tools
    has_server_level_trust: bool = False
    note: str = ""

    @property
    def entry_keys(self) -> tuple[str, ...]:
        return (*self.servers_keys, SERVER_NAME)

    @property
    def is_editable(self) -> bool:
        return self.file.endswith((".json", ".jsonc", ".toml"))

    @property
    def is_present(self) -> bool:
        return os.path.exists(self.file) or os.path.isdir(
            self.install_directory or os.path.dirname(self.file)
        )

    def build_entry(self, launch: LaunchCommand) -> Json:
        entry: Json = {"type": self.type} if self.type else {}
        if self.name == "opencode":
            entry |= {"command": launch.command, "environment": dict(launch.env)}
        else:
            executable, *arguments = launch.command
            entry |= {"command": executable, "args": arguments, "env": dict(launch.env)}
        if self.name == "codex":
            entry["env_vars"] = list(launch.shell_variables)
        return {key: value for key, value in entry.items() if value}

    def get_default_settings(self) -> dict[tuple[str, ...], int]:
        """Return entry settings, by key path, to add unless the user has set them."""
        if self.name != "codex":
            return {}
        return {
            ("tools", tool, "output_token_limit"): CODEX_OUTPUT_TOKEN_LIMIT
            for tool in TOOL_NAMES[:2]
        }

    def get_approval_settings(self) -> dict[tuple[str, ...], object]:
        """Return the entry settings, by key path, that let the tools run without confirmation."""
        if self.name == "codex":
            return {("tools", tool, "approval_mode"): "approve" for tool in TOOL_NAMES}
        return {("trust",): True} if self.has_server_level_trust else {}

    def build_add_arguments(self, launch: LaunchCommand) -> list[str]:
        """Return the arguments with which the host's CLI adds the entry, or [] if it cannot."""
        env = [
            argument
            for name, value in launch.env.items()
            for argument in ("--env", f"{name}={value}")
        ]
        if self.name == "claude-code":
            return ["mcp", "add", *env, "--scope", "user", SERVER_NAME, "--", *launch.command]
        if self.name == "codex":
            return ["mcp", "add", SERVER_NAME, *env, "--", *launch.command]
        if self.name in ("gemini", "qwen"):  # these may parse polysearch's options as their own
            return ["mcp", "add", "--scope", "user", SERVER_NAME, *launch.command[:2]]
        return []

    def build_remove_arguments(self) -> list[str]:
        return ["mcp", "remove", "--scope", "user", SERVER_NAME] if self.owns_config_file else []

    @property
    def owns_config_file(self) -> bool:
        """True if `file` also stores the host's runtime state, which only its CLI locks."""
        return self.name == "claude-code"


def _resolve_path(*parts: str) -> str:
    return os.path.abspath(os.path.expanduser(os.path.join(*parts)))


def _resolve_env_path(variable: str, default: str, *parts: str) -> str:
    """Join `parts` to the directory in the environment variable `variable`, or to `default`."""
    return _resolve_path(os.environ.get(variable) or default, *parts)


def _resolve_app_data_path(*parts: str) -> str:
    if sys.platform == "darwin":
        return _resolve_path("~/Library/Application Support", *parts)
    if sys.platform == "win32":
        return _resolve_env_path("APPDATA", "~/AppData/Roaming", *parts)
    return _resolve_env_path("XDG_CONFIG_HOME", "~/.config", *parts)


def _find_claude_desktop_config() -> str:
    # The Store (MSIX) build reads a redirected directory, and ignores the documented one.
    local_app_data = glob.escape(os.environ.get("LOCALAPPDATA", "?"))
    package_directories = glob.glob(
        os.path.join(local_app_data, "Packages/Claude_*/LocalCache/Roaming/Claude")
    )
    directory = package_directories[0] if package_directories else _resolve_app_data_path("Claude")
    return _resolve_path(directory, "claude_desktop_config.json")


def _get_hermes_directory() -> str:
    if sys.platform == "win32":
        return _resolve_env_path("LOCALAPPDATA", "~/AppData/Local", "hermes")
    return "~/.hermes"


def _find_opencode_config() -> str:
    json_path = _resolve_env_path("XDG_CONFIG_HOME", "~/.config", "opencode/opencode.json")
    jsonc_path = json_path + "c"
    return jsonc_path if os.path.exists(jsonc_path) and not os.path.exists(json_path) else json_path


def get_known_hosts() -> dict[str, Host]:
    """Return the supported hosts by name, with paths resolved from the current environment."""
    claude_directory = _resolve_env_path("CLAUDE_CONFIG_DIR", "~/.claude")
    shared_skills = _resolve_path("~/.agents/skills")
    qwen_settings = _resolve_env_path("QWEN_HOME", "~/.qwen", "settings.json")
    hosts = [
        Host(
            "claude-code",
            _resolve_env_path("CLAUDE_CONFIG_DIR", "~", ".claude.json"),
            type="stdio",
            cli_name="claude",
            install_directory=claude_directory,
            home_variable="CLAUDE_CONFIG_DIR",
            skills_directory=_resolve_path(claude_directory, "skills"),
            permissions_file=_resolve_path(claude_directory, "settings.json"),
        ),
        Host(
            "claude-desktop",
            _find_claude_desktop_config(),
            note="Claude Desktop needs UTF-8 without a BOM, and must be quit and reopened.",
        ),
        Host(
            "codex",
            _resolve_env_path("CODEX_HOME", "~/.codex", "config.toml"),
            ("mcp_servers",),
            cli_name="codex",
            home_variable="CODEX_HOME",
            skills_directory=shared_skills,
        ),
        Host("cursor", _resolve_path("~/.cursor/mcp.json"), cli_name="cursor"),
        Host(
            "vscode",
            _resolve_app_data_path("Code/User/mcp.json"),
            ("servers",),
            type="stdio",
            cli_name="code",
            note="For a profile other than the default, run MCP: Open User Configuration.",
        ),
        Host(
            "gemini",
            _resolve_env_path("GEMINI_CLI_HOME", "~", ".gemini/settings.json"),
            cli_name="gemini",
            home_variable="GEMINI_CLI_HOME",
            skills_directory=_resolve_env_path("GEMINI_CLI_HOME", "~", ".agents/skills"),
            has_server_level_trust=True,
        ),
        Host(
            "qwen",
            qwen_settings,
            cli_name="qwen",
            home_variable="QWEN_HOME",
            skills_directory=shared_skills,
            permissions_file=qwen_settings,
        ),
        Host(
            "opencode",
            _find_opencode_config(),
            ("mcp",),
            type="local",
            cli_name="opencode",
            skills_directory=shared_skills,
        ),
        Host("cherry-studio", ""),
        Host("zcode", _resolve_path("~/.zcode/cli/config.json"), ("mcp", "servers"), type="stdio"),
        Host(
            "hermes",
            _resolve_env_path("HERMES_HOME", _get_hermes_directory(), "config.yaml"),
            ("mcp_servers",),
            cli_name="hermes",
        ),
    ]
    return {host.name: host for host in hosts}


HOST_NAMES = tuple(get_known_hosts())


def find_host(requested_name: str) -> Host:
    """Return the host whose name, alias or CLI is `requested_name`, or raise UserError."""
    for name, host in get_known_hosts().items():
        is_match = re.fullmatch(
            f"{normalize_name(name)}(cli|agent|code)?", normalize_name(requested_name)
        )
        if is_match or (host.cli_name and normalize_name(requested_name) == host.cli_name):
            return host
    problem = f"Unknown host {quote_name(requested_name)}" if requested_name else "HOST is required"
    raise UserError(f"{problem}. Supported hosts: {', '.join(HOST_NAMES)}.")


def is_environment_temporary() -> bool:
    """Return True if this Python environment is in a cache, as with `uvx` and `pipx run`."""
    return any(os.path.isfile(parent / "CACHEDIR.TAG") for parent in Path(sys.prefix).parents)


def _get_interpreter_path() -> str:
    if is_environment_temporary():
        return os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    return os.path.abspath(sys.executable)


def build_launch_command(
    script: str, config_path: str, data_directory: str, shell_variables: Sequence[str]
) -> LaunchCommand:
    """Return the command that runs `script`, or the bundle that contains it."""
    directory = os.path.dirname(script)
    command = [_get_interpreter_path(), directory if os.path.isfile(directory) else script]
    if config_path:
        command += ["--config", config_path]
    if os.name == "nt":
        command = [part.replace("\\", "/") for part in command]
    env = {"POLYSEARCH_HOME": data_directory} if os.environ.get("POLYSEARCH_HOME") else {}
    return LaunchCommand(command, env, shell_variables)


def find_shell_variables(key_references: Sequence[str], configured_proxy: str) -> list[str]:
    """Return the names of the key and proxy environment variables that are set and in use."""
    variables = [reference[4:] for reference in key_references if reference.startswith("env:")]
    proxies: tuple[str, ...] = () if configured_proxy else PROXY_VARIABLES
    if any(name.lower() in proxies for name in os.environ):
        proxies += ("no_proxy",)  # without it, the excluded hosts would go through the proxy
    return [name for name in os.environ if name in variables or name.lower() in proxies]
