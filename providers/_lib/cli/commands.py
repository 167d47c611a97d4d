"""CLI command handlers. Each returns a CommandResult, and imports its own dependencies."""

from __future__ import annotations

import argparse
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from ..config.validators import parse_object
from ..models.errors import UserError
from ..models.outcomes import Availability, Outcome
from ..models.records import EXIT_FAILURE, EXIT_OK, EXIT_USAGE, CallerContext
from ..tools import json_api
from ..tools.service import ToolService
from ..util.json_parsing import parse_json
from ..util.names import quote_name
from . import output
from .command import CommandContext, CommandResult

if TYPE_CHECKING:
    from .config_editor import ProviderEntry

MAX_CONCURRENT_FETCHES = 4
FETCH_STAGGER_SECONDS = 0.025


def run_command(
    options: argparse.Namespace, tools: ToolService, serve_stdio: Callable[[], int]
) -> int:
    """Run the command in `options`, print its result, and return the exit code."""
    caller = CallerContext(output.create_progress_reporter())
    command = CommandContext(options, tools, serve_stdio, caller)
    try:
        result = _HANDLERS[options.command or "live"](command)
    except UserError as error:
        result = CommandResult(str(error), {"error": str(error)}, EXIT_USAGE, is_error=True)
    command.print_result(result)
    return result.exit_code


def _run_search(command: CommandContext) -> CommandResult:
    tools = command.tools
    arguments = {**command.options.tool_arguments, "query": " ".join(command.options.query)}
    if command.options.json or sys.stdout.isatty():
        fields, exit_code = json_api.search(tools, arguments, command.caller)
        text = (
            ""
            if command.options.json
            else fields.get("error") or output.format_search_results(fields)
        )
        return CommandResult(text, fields, exit_code, is_error=exit_code != EXIT_OK)
    tool_result = tools.call_tool("web_search", arguments, command.caller)
    assert tool_result
    return CommandResult(
        tool_result.text, exit_code=tool_result.exit_code, is_error=tool_result.exit_code != EXIT_OK
    )


def _run_fetch(command: CommandContext) -> CommandResult:
    def fetch_page(url: str) -> json_api.Data:
        arguments = {**command.options.tool_arguments, "url": url}
        return json_api.page(command.tools, arguments, command.caller)

    max_exit_code = EXIT_OK
    urls = command.options.url
    pages = _fetch_in_order(fetch_page, urls) if len(urls) > 1 else map(fetch_page, urls)
    for page, exit_code in pages:
        text = "" if command.options.json else output.format_page(page, len(urls) > 1)
        command.print_result(CommandResult(text, page, exit_code, exit_code != EXIT_OK))
        if not command.options.json:
            for note in page.get("notes", ()):
                output.print_error(note)
        max_exit_code = max(max_exit_code, exit_code)
    return CommandResult(exit_code=max_exit_code)


def _fetch_in_order(
    fetch_page: Callable[[str], json_api.Data], urls: Sequence[str]
) -> Iterator[json_api.Data]:
    """Yield the page of each URL in order.

    Fetches overlap only when one takes longer than FETCH_STAGGER_SECONDS, since concurrent
    CPU-bound fetches are an eighth slower than sequential ones.
    """
    from concurrent.futures import Future, ThreadPoolExecutor, wait

    pool = ThreadPoolExecutor(MAX_CONCURRENT_FETCHES)
    pending: deque[Future[json_api.Data]] = deque()
    for url in urls:
        pending.append(pool.submit(fetch_page, url))
        wait([pending[-1]], FETCH_STAGGER_SECONDS)
        while pending and pending[0].done():
            yield pending.popleft().result()
    yield from (future.result() for future in pending)


def _run_status(command: CommandContext) -> CommandResult:
    from ..formatting.status import format_status, serialize_status

    fields = serialize_status(command.tools.get_status(command.options.name))
    if command.options.json:
        return CommandResult(data=fields)
    if not sys.stdout.isatty():
        return CommandResult(format_status(fields))
    from .status_table import format_status_table

    return CommandResult(format_status_table(fields))


def _run_reset(command: CommandContext) -> CommandResult:
    reset_usage = command.options.usage
    names = command.tools.reset(command.options.name, reset_usage)
    usage_state = "zero" if reset_usage else "unchanged"
    text = f"Reset keys and circuit breakers; usage counts are {usage_state}."
    return CommandResult(text, {"reset": names, "usage": reset_usage})


def _run_probe(command: CommandContext) -> CommandResult:
    from ..formatting import diagnostics

    report = command.tools.probe(command.options.name, command.caller)
    tool_result = diagnostics.format_probe_report(report)
    return CommandResult(
        tool_result.text,
        {"keys": diagnostics.serialize_probe_report(report), "notes": report.notes},
        tool_result.exit_code,
    )


def _run_live(command: CommandContext) -> CommandResult:
    from ..formatting import diagnostics

    def announce_cost(prices: list[float]) -> None:
        output.announce_cost(command.tools.context.version, prices, command.options.json)

    report = command.tools.probe_all(announce_cost, command.caller)
    rows = [
        {
            "provider": probe.provider,
            "call": probe.service,
            **diagnostics.serialize_probe_result(probe),
        }
        for probe in report.results
    ]
    # Omit the cause: it may contain a local path, and users publish this report.
    not_ready_fields = {
        "call": "-",
        "outcome": Availability.NOT_READY,
        "ms": 0,
        "remedy": "run `polysearch status` for the cause",
    }
    rows += [{"provider": name, **not_ready_fields} for name in report.unready_providers]
    exit_code = (
        EXIT_OK if rows and all(row["outcome"] == Outcome.OK for row in rows) else EXIT_FAILURE
    )
    return CommandResult(
        diagnostics.format_table(rows) or "No provider is usable.", {"checks": rows}, exit_code
    )


def _run_tools(command: CommandContext) -> CommandResult:
    from ..formatting import diagnostics
    from ..security.sanitize import format_single_line

    command.tools.context.config_loader.load()  # raises UserError if the config is invalid
    definitions = command.tools.list_tools()
    rows = [
        {"tool": tool["name"], "description": format_single_line(tool["description"], 90)}
        for tool in definitions
    ]
    return CommandResult(
        "\n".join([diagnostics.format_table(rows), *command.tools.get_listing_errors()]),
        {"tools": definitions},
    )


def _run_call(command: CommandContext) -> CommandResult:
    options, tools = command.options, command.tools
    try:
        arguments = parse_object(parse_json(options.arguments))
    except ValueError as error:
        raise UserError(f"The arguments must be a JSON object: {error}") from None
    tool_result = tools.call_tool(options.tool, arguments, command.caller)
    if not tool_result:
        raise UserError(
            " ".join([f"Unknown tool {quote_name(options.tool)}.", *tools.get_listing_errors()])
        )
    return CommandResult(tool_result.text, tool_result.to_json(), tool_result.exit_code)


def _run_setup(command: CommandContext) -> CommandResult:
    from . import setup_command

    return setup_command.run_setup(command)


def _run_key(command: CommandContext) -> CommandResult:
    from . import config_editor

    command.tools.context.config_loader.create()
    provider = command.tools.context.load_registry().get_provider(command.options.name)
    return _save_entries(command, [config_editor.prompt_for_key(provider)], [])


def _run_import(command: CommandContext) -> CommandResult:
    from . import key_import

    command.tools.context.config_loader.create()
    provider_classes = {
        provider.name: provider.provider_class
        for provider in command.tools.context.load_registry().providers
    }
    entries, skipped = key_import.read_entries(
        command.options.program, command.options.path, provider_classes
    )
    return _save_entries(command, entries, skipped)


def _save_entries(
    command: CommandContext, entries: Sequence[ProviderEntry], skipped: Sequence[str]
) -> CommandResult:
    from . import config_editor

    lines = [*config_editor.add_to_config(command.tools.context, entries), *skipped]
    return CommandResult("\n".join(lines) or "There was nothing to import.", {"report": lines})


def _run_serve(command: CommandContext) -> CommandResult:
    from . import serve_command

    serve_command.serve_http(command)
    return CommandResult()


def _run_bundle(command: CommandContext) -> CommandResult:
    from . import bundle

    path = command.options.file
    bundle.write_bundle(command.tools.context, path)
    return CommandResult(f"Wrote {path}. The bundle contains no config or keys.", {"file": path})


_HANDLERS: dict[str, Callable[[CommandContext], CommandResult]] = {
    "live": _run_live,
    "search": _run_search,
    "fetch": _run_fetch,
    "status": _run_status,
    "reset": _run_reset,
    "probe": _run_probe,
    "tools": _run_tools,
    "call": _run_call,
    "setup": _run_setup,
    "key": _run_key,
    "import": _run_import,
    "serve": _run_serve,
    "bundle": _run_bundle,
}
