"""Format and print CLI output. Web content has already been stripped of escape sequences."""

from __future__ import annotations

import errno
import json
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import TextIO

from ..security.sanitize import WARNING_MARKER
from ..util.json_parsing import Json

_ANSI_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_PROGRESS_DELAY_SECONDS = 1.0
_WINDOWS = sys.platform == "win32"
_ENABLE_VIRTUAL_TERMINAL_PROCESSING = 0x0004  # a Windows console mode flag


def print_error(text: str) -> None:
    _write_line(text, sys.stderr)


def print_output(text: str, data: Json, as_json: bool, is_error: bool) -> None:
    """Print `data` as JSON if `as_json` is set, or else `text`."""
    if as_json and data:
        _write_line(_format_json_line(data), sys.stdout)
    elif text:
        _write_line(text, sys.stderr if is_error else sys.stdout)


def create_progress_reporter() -> Callable[[str], None] | None:
    """Return a progress callback if stderr is a terminal, or else None.

    Messages are delayed until _PROGRESS_DELAY_SECONDS have elapsed, so fast commands print none.
    """
    if not sys.stderr.isatty():
        return None
    start_time = time.monotonic() + _PROGRESS_DELAY_SECONDS

    def report_progress(message: str) -> None:
        timer = threading.Timer(start_time - time.monotonic(), print_error, [f"{message}…"])
        timer.daemon = True
        timer.start()

    return report_progress


def announce_cost(version: str, prices: Sequence[float], as_json: bool) -> None:
    _write_line(
        f"polysearch {version}, Python {sys.version.split()[0]}, {sys.platform}\n"
        f"This will make {len(prices)} real calls, "
        f"{sum(map(bool, prices))} of them charged to an allowance or a balance: "
        f"about ${sum(prices):.4f} at list price.\n",
        sys.stderr if as_json else sys.stdout,
    )


def colorize(text: str, style: str) -> str:
    """Wrap `text` in the ANSI codes for `style`, if stdout is a terminal that supports them."""
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not sys.stdout.isatty():
        return text
    if _WINDOWS and not _get_console_mode() & _ENABLE_VIRTUAL_TERMINAL_PROCESSING:
        return text
    return f"\x1b[{_ANSI_CODES[style]}m{text}\x1b[0m"


def format_search_results(data: Json) -> str:
    from ..formatting import result_details

    blocks = ["\n".join(colorize(note, "yellow") for note in data["notes"]), data.get("answer")]
    for number, result in enumerate(data["results"], 1):
        metadata = " · ".join(filter(None, (result["published"], ", ".join(result["sources"]))))
        warning = f"{WARNING_MARKER}: {', '.join(result['flags'])}"
        lines = (
            f"{number}. {colorize(result['title'], 'bold')}  {colorize(metadata, 'dim')}",
            colorize(result_details.format_url_line(result), "cyan"),
            *result_details.format_details(result),
            colorize(warning, "red") if result["flags"] else "",
            result["excerpt"],
        )
        blocks.append("\n   ".join(filter(None, lines)))
    return "\n\n".join(filter(None, blocks if data["results"] else ["No results.", *blocks]))


def format_page(page: Json, include_url: bool) -> str:
    if "error" in page:
        return f"{_format_json_line(page['url'])}: {page['error']}"
    url_comment = f"<!-- {_format_json_line(page['url'])} -->" if include_url else ""
    title = f"# {page['title']}" if page["title"] and not page["markdown"].startswith("# ") else ""
    return "\n\n".join(filter(None, (url_comment, title, page["markdown"])))


def _write_line(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        if _WINDOWS and error.errno == errno.EINVAL:  # Windows reports a broken pipe as EINVAL
            raise BrokenPipeError from error
        raise


@cache
def _get_console_mode() -> int:
    """Return the mode of the Windows console on stdout, or 0 for another device, such as NUL."""
    import ctypes

    mode = ctypes.c_ulong(0)
    if sys.platform == "win32":
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdout.fileno()))
        ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(mode))
    return mode.value


def _format_json_line(data: object) -> str:
    """Return `data` as one line of JSON: ASCII in a pipe, whose reader may use any code page."""
    if not (sys.stdout and sys.stdout.isatty()):
        return json.dumps(data)
    text = json.dumps(data, ensure_ascii=False)  # leaves some control characters unescaped
    return re.sub("[\x7f-\x9f\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text)
