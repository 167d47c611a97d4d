"""The input and the result of a CLI command."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import NamedTuple

from ..models.records import EXIT_OK, CallerContext
from ..tools.service import ToolService
from ..util.json_parsing import Json
from . import output


class CommandResult(NamedTuple):
    text: str = ""
    data: Json = {}  # printed instead of `text` with --json
    exit_code: int = EXIT_OK
    is_error: bool = False  # `text` is printed to stderr


class CommandContext(NamedTuple):
    options: argparse.Namespace
    tools: ToolService
    serve_stdio: Callable[[], int]
    caller: CallerContext

    def print_result(self, result: CommandResult) -> None:
        output.print_output(result.text, result.data, self.options.json, result.is_error)
