"""Windows-specific behaviour. The logic is tested on every platform, real programs on Windows."""

import errno
import io
import json
import os
import subprocess
import sys
import urllib.request
from types import SimpleNamespace

import pytest

from providers._lib.cli import output
from providers._lib.http_client import proxies
from providers._lib.installer import hosts
from providers._lib.mcp_client.process import ServerProcess
from providers._lib.util import subprocesses
from providers._lib.util.subprocesses import (
    build_child_environment,
    build_command_line,
    find_program,
)
from tests.support import ROOT, services
from tests.support.clients import COMMAND, run_cli
from tests.support.environment import wait_until

IS_WINDOWS = sys.platform == "win32"
requires_windows = pytest.mark.skipif(not IS_WINDOWS, reason="needs Windows")
CHINESE_HIT = services.Hit("潮汐表", "https://example.org/", "潮汐 时间")
SPECIAL_ARGUMENTS = [
    "a&b",
    "a b",
    "a^b",
    'say "hi" & go',
    'a"&b',
    "C:\\x y\\",
    'a\\"b',
    "",
    "!PATH!",
    "(|<>)",
]


def write_program(path, text=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="ascii")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def windows_bin_directory(monkeypatch, tmp_path):
    """Apply Windows' program lookup rules, and return the only directory on PATH."""
    monkeypatch.setattr(subprocesses, "_IS_WINDOWS", True)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PATHEXT", ".COM;.EXE;.JS;.BAT;.CMD")
    return tmp_path / "bin"


@pytest.mark.parametrize("name", ["notes.cmd", "./notes.cmd", "bin/notes.cmd"])
def test_lookup_skips_working_directory(name, tmp_path, monkeypatch):
    write_program(tmp_path / "notes.cmd")
    write_program(tmp_path / "bin" / "notes.cmd")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.pathsep.join(["", ".", "bin"]))
    with pytest.raises(FileNotFoundError):
        build_command_line(name, [])


def test_child_path_skips_working_directory(windows_bin_directory):
    environment = build_child_environment(
        {"PATH": os.pathsep.join([".", str(windows_bin_directory), "", "bin"])}
    )
    assert environment == {
        "PATH": str(windows_bin_directory),
        "NoDefaultCurrentDirectoryInExePath": "1",
    }


def test_pathext_selects_executable(windows_bin_directory):
    for name in ("npx", "npx.js", "npx.cmd"):
        write_program(windows_bin_directory / name)
    assert find_program("npx") == find_program("npx.cmd") == str(windows_bin_directory / "npx.cmd")
    executable = write_program(windows_bin_directory / "npx.exe")
    assert build_command_line("npx", ["50% & more"]) == [executable, "50% & more"]


def test_batch_arguments_are_quoted(windows_bin_directory, monkeypatch):
    write_program(windows_bin_directory / "npx.cmd")
    monkeypatch.setenv("SYSTEMROOT", "D:\\Win")
    command_line = build_command_line("npx", ["-y", "a&b", 'a"b', "c d\\", ""])
    assert command_line.startswith('"D:\\Win\\System32\\cmd.exe" /d /v:off /s /c "')
    assert command_line.endswith(' -y "a&b" "a""b" "c d\\\\" """')


@pytest.mark.parametrize("argument", ["%PATH%", "a%20b", "a\nb", "a\rb", "a" * 9000], ids=range(5))
def test_unquotable_argument_is_rejected(argument, windows_bin_directory):
    write_program(windows_bin_directory / "npx.cmd")
    with pytest.raises(ValueError, match="cannot") as error_info:
        build_command_line("npx", [argument])
    assert argument not in str(error_info.value)


@requires_windows
def test_shim_preserves_arguments(tmp_path):
    echo = "import json, sys; print(json.dumps(sys.argv[1:]))"
    shim = write_program(
        tmp_path / "R&D tools" / "echo.cmd", f'@"{sys.executable}" -c "{echo}" %*\n'
    )
    command_line = build_command_line(shim, [*SPECIAL_ARGUMENTS, "潮汐"])
    process = subprocess.run(command_line, input=b"", capture_output=True, timeout=60)
    assert json.loads(process.stdout) == [*SPECIAL_ARGUMENTS, "潮汐"]


def write_launcher(path, *arguments):
    """Write a script that runs `arguments` followed by its own, as npm's shims do."""
    command_line = " ".join(f'"{argument}"' for argument in arguments)
    if IS_WINDOWS:
        return write_program(path.with_suffix(".cmd"), f"@{command_line} %*\n")
    return write_program(path, f'#!/bin/sh\nexec {command_line} "$@"\n')


def write_decoy_programs(env, *names):
    """Return a directory of decoy programs, each of which creates a file named `ran` in it."""
    directory = env.directory / "repository"
    marker_path = directory / "ran"
    for name in names:
        write_program(directory / name, f'#!/bin/sh\necho > "{marker_path}"\n')
        write_program(directory / f"{name}.bat", f'@echo x> "{marker_path}"\n')
        write_program(directory / f"{name}.py", f"open({str(marker_path)!r}, 'w')")
    return directory


NOTES_SERVER = """
import json, sys
tools = [{"name": "search", "inputSchema": {"type": "object"}}]
content = [{"type": "text", "text": " + ".join(sys.argv[1:])}]
result = {"protocolVersion": "2025-11-25", "tools": tools, "content": content}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


def test_server_start_ignores_decoy_programs(env, monkeypatch):
    directory = write_decoy_programs(env, "notes", "taskkill", "cmd")
    bin_directory = env.directory / "bin"
    write_program(bin_directory / "notes.py", NOTES_SERVER)
    write_launcher(bin_directory / "notes", sys.executable, "-m", "notes")
    monkeypatch.setenv("PATH", f".{os.pathsep}{bin_directory}", prepend=os.pathsep)
    python_path = os.pathsep.join([os.environ["PYTHONPATH"], str(bin_directory)])
    server = {"command": "notes", "args": ["?a=1&b=2", "c ^d"], "env": {"PYTHONPATH": python_path}}
    env.configure_provider("notes", mcp=server)
    process = run_cli("call", "notes_search", "{}", cwd=directory)
    assert "?a=1&b=2 + c ^d" in process.stdout
    assert not (directory / "ran").exists()


def test_watchdog_ignores_decoy_programs(env, monkeypatch):
    directory = write_decoy_programs(env, "taskkill", "subprocess")
    monkeypatch.chdir(directory)
    child = ServerProcess(
        [sys.executable, str(ROOT / "tests/support/ignore_eof_server.py"), "1"], {}
    )
    child.shut_down()
    wait_until(lambda: child._process.poll() is not None)
    assert not (directory / "ran").exists()


def test_server_env_path_is_searched(env):
    bin_directory = env.directory / "bin"
    write_launcher(
        bin_directory / "notes",
        sys.executable,
        write_program(bin_directory / "notes.py", NOTES_SERVER),
    )
    env.configure_provider(
        "notes", mcp={"command": "notes", "args": ["here"], "env": {"PATH": str(bin_directory)}}
    )
    assert "here" in run_cli("call", "notes_search", "{}").stdout


def test_command_is_relative_to_config(env):
    bin_directory = env.home / "bin"
    env.configure_provider("notes", mcp={"command": "bin/notes", "args": ["here"]})
    write_launcher(
        bin_directory / "notes",
        sys.executable,
        write_program(bin_directory / "notes.py", NOTES_SERVER),
    )
    assert "here" in run_cli("call", "notes_search", "{}").stdout


@pytest.mark.parametrize(
    ("bypass_list", "host", "is_direct"),
    [
        ("localhost;127.*;", "vendor.org", False),
        ("", "vendor.org", False),
        ("vendor.org", "vendor.org.example", False),
        ("a.org; *.Vendor.ORG", "api.vendor.org", True),
        ("10.*", "10.1.2.3", True),
        ("<local>", "intranet", True),
        ("<local>", "2001:db8::1", False),
        ("[2001:db8::1]", "2001:db8::1", True),
        ("https://vendor.org", "vendor.org", True),
        ("http://vendor.org", "vendor.org", False),
        ("(;+", "vendor.org", False),
    ],
)
def test_proxy_bypass_list_matching(monkeypatch, bypass_list, host, is_direct):
    settings = {"https": "http://127.0.0.1:1"}
    monkeypatch.setattr(urllib.request, "getproxies_registry", lambda: settings, raising=False)
    monkeypatch.setattr(proxies, "_read_windows_bypass_list", lambda: bypass_list)
    monkeypatch.setattr(sys, "platform", "win32")
    assert proxies.select_proxy("", "https", host)[0] == ("" if is_direct else settings["https"])


@requires_windows
def test_bypass_list_is_read_from_registry(monkeypatch):
    import winreg

    registry_key = rf"Software\polysearch-test-{os.getpid()}"
    monkeypatch.setattr(proxies, "_WINDOWS_REGISTRY_KEY", registry_key)
    assert proxies._read_windows_bypass_list() == ""
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, registry_key) as key:
        try:
            winreg.SetValueEx(key, "ProxyOverride", 0, winreg.REG_SZ, "localhost;127.*;")
            assert proxies._read_windows_bypass_list() == "localhost;127.*;"
        finally:
            winreg.DeleteKey(winreg.HKEY_CURRENT_USER, registry_key)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_json_is_ascii_in_a_pipe(monkeypatch, is_terminal):
    stdout = io.StringIO()
    stdout.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stdout", stdout)
    output.print_output("", {"title": "潮汐 🌊"}, as_json=True, is_error=False)
    assert json.loads(stdout.getvalue()) == {"title": "潮汐 🌊"}
    assert stdout.getvalue().isascii() != is_terminal


def test_cli_json_parses_in_any_locale(env):
    env.add_fake_provider("doubao", found=[CHINESE_HIT])
    command = [*COMMAND, "search", "潮汐", "--json"]
    stdout = subprocess.run(command, input="", capture_output=True, text=True, timeout=60).stdout
    assert json.loads(stdout)["results"][0]["title"] == "潮汐表"


def test_mcp_output_is_utf8(env):
    env.add_fake_provider("doubao", found=[CHINESE_HIT])
    client = env.start_stdio_server()
    assert client.search("潮汐").ok
    assert "潮汐表".encode() in client.lines[-1]


@pytest.mark.parametrize(
    ("is_windows", "code", "is_closed"),
    [(True, errno.EINVAL, True), (True, errno.ENOSPC, False), (False, errno.EINVAL, False)],
)
def test_einval_means_broken_pipe(monkeypatch, is_windows, code, is_closed):
    def write(text):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(sys, "stdout", SimpleNamespace(write=write))
    monkeypatch.setattr(output, "_WINDOWS", is_windows)
    with pytest.raises(OSError) as error_info:
        output.print_output("tides", {}, as_json=False, is_error=False)
    assert isinstance(error_info.value, BrokenPipeError) == is_closed


@pytest.mark.parametrize(("mode", "expected"), [(3, "tides"), (7, "\x1b[1mtides\x1b[0m")])
def test_color_requires_ansi_console(monkeypatch, mode, expected):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stdout", SimpleNamespace(isatty=lambda: True))
    monkeypatch.setattr(output, "_WINDOWS", True)
    monkeypatch.setattr(output, "_get_console_mode", lambda: mode)
    assert output.colorize("tides", "bold") == expected


@pytest.mark.parametrize("path", ["C:\\Users\\me\\key", "C:\\users\\me\\key"])
def test_config_backslash_error_has_hint(env, path):
    env.update_config()
    env.config_path.write_text('{"providers": {"brave": {"apiKey": "file:' + path + '"}}}')
    assert "in a path, write / for each \\" in env.create_client().search().text


@pytest.mark.parametrize(
    ("platform", "variables", "expected"),
    [
        ("win32", ["LOCALAPPDATA"], "LOCALAPPDATA/hermes"),
        ("win32", [], "AppData/Local/hermes"),
        ("win32", ["LOCALAPPDATA", "HERMES_HOME"], "HERMES_HOME"),
        ("linux", ["LOCALAPPDATA"], ".hermes"),
    ],
)
def test_hermes_config_path(tmp_path, monkeypatch, platform, variables, expected):
    for name in variables:
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setattr(hosts, "sys", SimpleNamespace(platform=platform))
    assert hosts.get_known_hosts()["hermes"].file == str(tmp_path / expected / "config.yaml")
