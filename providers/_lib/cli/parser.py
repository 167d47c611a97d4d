"""The CLI's argument parser and help text."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ..config.schema import Arguments
from ..config.validators import parse_proxy
from ..mcp.tool_arguments import SEARCH_ARGUMENTS, SINGLE_PAGE_ARGUMENTS
from ..util.json_parsing import Json

_EXAMPLES = """examples:
  polysearch search "tide tables" --count 5 --site example.org
  polysearch fetch https://example.org/article
  polysearch key tavily                 add a key without echo
  polysearch setup codex --install      register with an MCP host
  polysearch --live                     check every usable provider with a real call

With no command, polysearch serves MCP on stdio.
Exit codes: 0 success, 1 failure, 2 invalid usage or config."""


def _define_flag(description: str) -> Json:
    return {"action": "store_true", "help": description}


def _define_optional_operand(description: str, default: str = "") -> Json:
    return {"nargs": "?", "default": default, "help": description}


_PROVIDER_OPERAND = {"help": "provider name"}
_OPTIONAL_PROVIDER_OPERAND = _define_optional_operand("provider name (default: all providers)")
# command: (summary, example, arguments)
COMMANDS: Mapping[str, tuple[str, str, Mapping[str, Json]]] = {
    "search": ("search the web", '"tide tables" --max-age-days 7', {"query": {"nargs": "+"}}),
    "fetch": (
        "fetch pages as Markdown: complete, or the passages that match --query",
        "example.org/a example.org/b --json",
        {"url": {"nargs": "+"}},
    ),
    "status": ("show providers, keys and quotas", "doubao", {"name": _OPTIONAL_PROVIDER_OPERAND}),
    "reset": (
        "reset keys and circuit breakers",
        "doubao --usage",
        {
            "name": _OPTIONAL_PROVIDER_OPERAND,
            "--usage": _define_flag("also reset this month's usage counts"),
        },
    ),
    "probe": ("make one real call per key", "tavily", {"name": _PROVIDER_OPERAND}),
    "tools": ("list every tool", "--json", {}),
    "call": (
        "call any tool",
        """web_search '{"query": "tides"}'""",
        {"tool": {}, "arguments": _define_optional_operand("a JSON object", "{}")},
    ),
    "setup": (
        "add polysearch to a host, or print the config snippet",
        "codex --install --allow",
        {
            "host": _define_optional_operand("omit to list the hosts on this machine"),
            "--install": _define_flag("register the server and the skill, leaving a backup"),
            "--allow": _define_flag("with --install: let the three tools run without confirmation"),
            "--remove": _define_flag("undo --install and --allow"),
        },
    ),
    "key": ("add a key, without echo", "brave", {"name": _PROVIDER_OPERAND}),
    "import": (
        "import keys from another program",
        "kelivo backup.zip",
        {
            "program": {"choices": ("kelivo", "search-toolkit")},
            "path": _define_optional_operand("the program's file, if not at the default path"),
        },
    ),
    "serve": (
        "serve over HTTP, with the token in POLYSEARCH_HTTP_TOKEN or a generated one",
        "--port 9000",
        {
            "--host": {
                "default": "127.0.0.1",
                "help": "IP address or hostname to listen on (%(default)s)",
            },
            "--port": {"type": int, "default": 8765, "help": "0 selects a free port (%(default)s)"},
            "--stdio": _define_flag("serve stdio as well"),
            "--no-auth": _define_flag("require no token (loopback only)"),
            "--allow-host": {
                "action": "append",
                "default": [],
                "metavar": "NAME",
                "help": "also accept this name in the Host header",
            },
        },
    ),
    "bundle": (
        "write the script and its providers as one file",
        "polysearch.pyz",
        {"file": {"metavar": "FILE.pyz"}},
    ),
}
_TOOL_FLAGS = {
    "search": {name: SEARCH_ARGUMENTS[name] for name in SEARCH_ARGUMENTS if name != "query"},
    "fetch": {name: SINGLE_PAGE_ARGUMENTS[name] for name in SINGLE_PAGE_ARGUMENTS if name != "url"},
}
_FLAG_OPTIONS_BY_TYPE: Mapping[str, Json] = {
    "boolean": {"action": "store_true"},
    "array": {"action": "append", "metavar": "TEXT"},
    "integer": {"metavar": "N"},
    "string": {"metavar": "TEXT"},
}
# Without `width`, argparse imports `shutil` for the terminal size, even when it prints no help.
_HelpFormatter = partial(argparse.RawDescriptionHelpFormatter, width=100)


def _parse_proxy_option(value: str) -> str:
    try:
        return parse_proxy(value)
    except ValueError as error:  # argparse would print the value, including any password
        raise argparse.ArgumentTypeError(str(error)) from None


def _parse_path_option(value: str) -> str:
    if not value.strip():  # an unset shell variable must not select the default config
        raise argparse.ArgumentTypeError("the path must not be blank")
    return value


def parse_command_line(argv: Sequence[str], version: str) -> argparse.Namespace:
    # Suppressed defaults let these options appear before or after the command.
    """Parse a non-empty `argv`. The result's `tool_arguments` holds the flags for the tool."""
    common = argparse.ArgumentParser(
        add_help=False, argument_default=argparse.SUPPRESS, formatter_class=_HelpFormatter
    )
    common.add_argument(
        "--config", metavar="PATH", type=_parse_path_option, help="use this config file"
    )
    common.add_argument(
        "--proxy",
        metavar="URL",
        type=_parse_proxy_option,
        help='an http or socks5 proxy, or "direct"',
    )
    common.add_argument("--json", **_define_flag("print JSON"))
    parser_options: Json = {"parents": [common], "formatter_class": _HelpFormatter}
    parser = argparse.ArgumentParser(
        "polysearch",
        "%(prog)s [options] [COMMAND]",
        "Web search that fails over.",
        _EXAMPLES,
        **parser_options,
    )
    parser.add_argument("--version", action="version", version=f"polysearch {version}")
    parser.add_argument("--live", **_define_flag("check every usable provider with real calls"))
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", prog="polysearch")
    # Building every subparser takes longer than most commands run, so build only the one needed.
    names = argv[:1] if argv[0] in COMMANDS else list(COMMANDS)
    for name in names:
        summary, example, arguments = COMMANDS[name]
        epilog = f"example:\n  polysearch {name} {example}"
        usage = f"%(prog)s [options] {' '.join(_format_operands(arguments))}".rstrip()
        command = commands.add_parser(
            name, help=summary, usage=usage, description=summary, epilog=epilog, **parser_options
        )
        for argument, definition in arguments.items():
            command.add_argument(argument, **definition)
        _add_tool_flags(command, _TOOL_FLAGS.get(name, {}))
    options = parser.parse_args(argv, argparse.Namespace(config="", proxy="", json=False))
    options.tool_arguments = _collect_tool_arguments(options, _TOOL_FLAGS.get(options.command, {}))
    return options


def _format_operands(arguments: Mapping[str, Json]) -> Iterator[str]:
    for name, definition in arguments.items():
        if not name.startswith("-"):
            template = {"+": "{}...", "?": "[{}]"}.get(definition.get("nargs", ""), "{}")
            yield template.format(definition.get("metavar", name.upper()))


def _add_tool_flags(command: argparse.ArgumentParser, arguments: Arguments) -> None:
    for name, (value_type, description, _) in arguments.items():
        definition = {
            "dest": name,
            **_FLAG_OPTIONS_BY_TYPE["array" if name == "site" else value_type],
        }
        flag = re.sub("([A-Z])", r"-\1", name).lower()
        command.add_argument(f"--{flag}", help=description, **definition)
        if flag != name:  # models often use the tool's camelCase argument name
            command.add_argument(f"--{name}", help=argparse.SUPPRESS, **definition)


def _collect_tool_arguments(options: argparse.Namespace, arguments: Arguments) -> Json:
    """Convert the parsed flags in `options` to the tool's arguments."""
    values = {name: getattr(options, name) for name in arguments}
    list_names = {name for name, value in values.items() if isinstance(value, list)} - {"queries"}
    return {**values, **{name: ",".join(values[name]) for name in list_names}}
