"""Search and fetch for programs. The command line and HTTP return the same JSON."""

from __future__ import annotations

from typing import NamedTuple

from ..models.errors import UserError
from ..models.records import EXIT_FAILURE, EXIT_OK, EXIT_USAGE, CallerContext
from ..util.json_parsing import Json
from .service import ToolService


class Data(NamedTuple):
    fields: Json
    code: int


def search(tools: ToolService, raw_arguments: Json, caller: CallerContext) -> Data:
    """Return the results. A failure has the same fields, and also `error`."""
    from ..formatting.search import serialize_search_response

    try:
        response = tools.search(raw_arguments, caller)
    except UserError as error:
        return Data({"results": [], "attempts": [], "error": str(error)}, EXIT_USAGE)
    return Data(serialize_search_response(response), EXIT_OK if response.results else EXIT_FAILURE)


def page(tools: ToolService, raw_arguments: Json, caller: CallerContext) -> Data:
    """Return one page, with its URL as the caller gave it."""
    from ..formatting.page import serialize_fetch_response

    url = raw_arguments.get("url")
    try:
        response = tools.fetch(raw_arguments, caller, single_page=True)
    except UserError as error:
        return Data({"url": url, "error": str(error)}, EXIT_USAGE)
    exit_code = EXIT_OK if response.document else EXIT_FAILURE
    return Data({"url": url, **serialize_fetch_response(response)}, exit_code)
