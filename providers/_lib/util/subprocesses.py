"""Find and start other programs.

The MCP host chooses the working directory, which may be an untrusted repository, so programs are
never resolved from it. Windows searches it first, and so does `shutil.which`.
"""

from __future__ import annotations

import errno
import ntpath
import os
import sys
from collections.abc import Mapping, Sequence

_IS_WINDOWS = sys.platform == "win32"
_BATCH_EXTENSIONS = (".bat", ".cmd")
_EXECUTABLE_EXTENSIONS = (".com", ".exe", *_BATCH_EXTENSIONS)
_MAX_BATCH_COMMAND_LENGTH = 8000  # cmd.exe accepts 8,191 characters
# cmd.exe expands %NAME% even inside quotes, and ends the command at a line break.
_UNQUOTABLE_CHARS = "%\r\n\0"


def build_command_line(
    name: str, arguments: Sequence[str], extra_path: str = ""
) -> list[str] | str:
    """Return `subprocess` arguments that pass each of `arguments` unchanged, without a shell.

    Raises FileNotFoundError if the program is not found, and ValueError if an argument cannot be
    passed to a batch file.
    """
    program = find_program(name, extra_path)
    if _IS_WINDOWS and program.lower().endswith(_BATCH_EXTENSIONS):
        return _build_batch_command(program, arguments)
    return [program, *arguments]


def find_program(name: str, extra_path: str = "") -> str:
    """Return the absolute path of the program `name`, an absolute path or a bare name.

    A bare name is searched for on PATH, then on `extra_path`, which has the same format.
    """
    if os.path.basename(name) == name:
        directories = _split_search_path(os.environ.get("PATH")) + _split_search_path(extra_path)
        candidates = [os.path.join(directory, name) for directory in directories]
    elif _is_absolute(name):
        candidates = [name]
    else:
        raise FileNotFoundError(
            errno.ENOENT, "the command must be an absolute path or a bare name", name
        )
    for candidate in candidates:
        for path in (candidate + extension for extension in _get_extensions(name)):
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return path
    raise FileNotFoundError(errno.ENOENT, "program not found", name)


def build_child_environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Return a copy of `variables` with which a child never searches the working directory.

    For example, npm's shims run `node` by its bare name.
    """
    environment = dict(variables)
    if "PATH" in environment:
        # An empty PATH would mean the working directory.
        environment["PATH"] = os.pathsep.join(
            _split_search_path(environment["PATH"]) or _split_search_path(None)
        )
    if _IS_WINDOWS:
        environment["NoDefaultCurrentDirectoryInExePath"] = "1"
    return environment


def get_trusted_directory() -> str:
    """Return a safe working directory for a child: `npx` and `python -m` run code from it."""
    home = os.path.expanduser("~")
    return home if _is_absolute(home) and os.path.isdir(home) else os.path.dirname(sys.executable)


def get_system_program_path(file_name: str) -> str:
    """Return the absolute path of `file_name` in the Windows system directory."""
    return ntpath.join(os.environ.get("SYSTEMROOT") or "C:\\Windows", "System32", file_name)


def _split_search_path(search_path: str | None) -> list[str]:
    """Return the absolute directories in `search_path`, or in the default path if it is None."""
    entries = (os.defpath if search_path is None else search_path).split(os.pathsep)
    return list(
        filter(_is_absolute, (entry.strip('"') if _IS_WINDOWS else entry for entry in entries))
    )


def _is_absolute(path: str) -> bool:
    # On Windows, \tools is relative to the drive of the working directory.
    return os.path.isabs(path) and (os.name != "nt" or bool(os.path.splitdrive(path)[0]))


def _get_extensions(name: str) -> list[str]:
    """Return the file extensions to try for the program `name`."""
    if not _IS_WINDOWS or name.lower().endswith(_EXECUTABLE_EXTENSIONS):
        return [""]
    # Exclude the bare name: npm installs `npx`, a Unix script, next to npx.cmd.
    configured_extensions = os.environ.get("PATHEXT", "").lower().split(";")
    return [
        extension for extension in configured_extensions if extension in _EXECUTABLE_EXTENSIONS
    ] or list(_EXECUTABLE_EXTENSIONS)


def _build_batch_command(script: str, arguments: Sequence[str]) -> str:
    """Build a cmd.exe command line, whose quoting rules differ from those of `subprocess`."""
    quoted_command = " ".join(map(_quote_batch_argument, (script, *arguments)))
    line = f'"{get_system_program_path("cmd.exe")}" /d /v:off /s /c "{quoted_command}"'
    if len(line) > _MAX_BATCH_COMMAND_LENGTH:
        raise ValueError(
            f"a batch command line cannot exceed {_MAX_BATCH_COMMAND_LENGTH:,} characters"
        )
    return line


def _quote_batch_argument(argument: str) -> str:
    # The argument may contain an API key, so the error omits it.
    if any(char in argument for char in _UNQUOTABLE_CHARS):
        raise ValueError(
            "an argument of a .cmd or .bat file cannot contain % or a line break; "
            "set the command to the program that the file runs"
        )
    if argument and all(char.isalnum() or char in "-_./:@\\" for char in argument):
        return argument
    # A doubled quote keeps cmd.exe in quoted mode, where & | < > ^ are literal. The program that
    # the batch file runs halves the backslashes before a quote, so they are doubled.
    segments = (segment + segment[len(segment.rstrip("\\")) :] for segment in argument.split('"'))
    return '"' + '""'.join(segments) + '"'
