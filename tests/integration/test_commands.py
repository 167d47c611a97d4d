"""CLI commands: output, exit codes and terminal behaviour."""

import ast
import json
import os
import re
import select
import subprocess
import sys
from contextlib import suppress

import pytest

from providers._lib.cli.parser import COMMANDS
from tests.support import ROOT, SCRIPT, fake_proxy, fake_server, services
from tests.support.clients import COMMAND, run_cli
from tests.support.services import KEY, Hit


def test_version_format():
    assert re.fullmatch(r"polysearch \d+\.\d+\.\d+\n", run_cli("--version").stdout)


def test_help_includes_examples():
    for argv in ([], *([name] for name in COMMANDS)):
        assert "example" in run_cli(*argv, "--help").stdout


def test_search_json_on_success(env):
    env.add_fake_provider("doubao")
    flags = ["--count", 2, "--max-age-days", 9000, "--providers", "doubao", "--json"]
    result = run_cli("search", "tide", "tables", *flags)
    results = json.loads(result.stdout)["results"]
    expected_fields = {"title", "url", "excerpt", "published", "sources", "confidence", "flags"}
    assert result.returncode == 0
    assert len(results) == 2
    assert set(results[0]) == expected_fields


def test_search_json_on_provider_failure(env):
    env.add_fake_provider("doubao", lambda request: (400, {}))
    result = run_cli("--json", "search", "tides")
    body = json.loads(result.stdout)
    assert result.returncode == 1
    assert body["results"] == []
    assert set(body["attempts"][0]) == {"provider", "outcome", "ms"}


def test_search_json_on_blank_query(env):
    env.add_fake_provider("doubao")
    result = run_cli("search", " ", "--json")
    assert result.returncode == 2
    assert json.loads(result.stdout)["attempts"] == []


@pytest.mark.parametrize("arguments", ["unknown", "call unknown", "call web_search {"])
def test_usage_error_exits_with_2(env, arguments):
    env.add_fake_provider("doubao")
    assert run_cli(*arguments.split()).returncode == 2


@pytest.mark.parametrize("arguments", ["status", "search tides"])
def test_command_skips_unused_imports(env, arguments):
    env.add_fake_provider("doubao")
    result = run_cli(*arguments.split(), command=(sys.executable, "-X", "importtime", SCRIPT))
    assert result.returncode == 0
    modules = set(re.findall(r"_lib\.((?:cli|installer|http_server)\S*)", result.stderr))
    assert modules == {"cli", "cli.command", "cli.commands", "cli.output", "cli.parser"}


def test_tools_lists_common_tools(env):
    env.add_fake_provider("doubao")
    assert len(json.loads(run_cli("tools", "--json").stdout)["tools"]) == 3


def test_call_uses_proxy_flag(env):
    proxy = env.close_at_exit(fake_proxy.start_proxy())
    port = env.add_fake_provider("doubao").port
    env.configure_provider("doubao", baseUrl=f"http://vendor.org:{port}")
    result = run_cli("call", "web_search", '{"query": "x"}', "--proxy", proxy.url)
    assert "5 results" in result.stdout


def test_broken_pipe_prints_no_error(env):
    env.add_fake_provider("doubao")
    with subprocess.Popen(
        [*COMMAND, "search", "tides"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == 0


def run_in_terminal(*argv, prompt="", user_input=""):
    """Run the CLI on a pseudo-terminal, send `user_input` after `prompt`, and return the output."""
    leader, follower = pytest.importorskip("pty").openpty()
    process = subprocess.Popen(
        [*COMMAND, *argv], stdin=follower, stdout=follower, stderr=follower, start_new_session=True
    )
    os.close(follower)
    output = b""
    with suppress(OSError):
        while select.select([leader], [], [], 20)[0]:
            output += os.read(leader, 65536)
            if user_input and prompt.encode() in output:
                os.write(leader, user_input.encode())
                user_input = ""
    os.close(leader)
    process.wait(10)
    return output.decode()


def test_terminal_search_output(env, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    hits = [Hit("\x1b]0;owned\x07Tides", "https://example.org/\x1b[2J", "\x9b2J text")]
    slow_handler = fake_server.with_delay(1.2, services.make_handler("doubao", hits))
    env.add_fake_provider("doubao", slow_handler)
    output = run_in_terminal("search", "tides")
    assert "Querying doubao…" in output
    assert "\x1b[1m" in output
    assert not re.search("\x1b(?!\\[\\d+m)|[\x07\x9b]", output)


def test_terminal_status_honors_no_color(env, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1")
    env.add_fake_provider("doubao")
    run_cli("search", "tides")
    table = run_in_terminal("status")
    assert "█░░░░░░░░░ 1/500" in table
    assert "\x1b" not in table


def test_terminal_stdio_prints_hint():
    assert "waiting for an MCP host" in run_in_terminal(prompt="waiting", user_input="\x04")


def test_terminal_key_is_not_echoed(env):
    env.update_config()
    assert KEY not in run_in_terminal("key", "brave", prompt="not shown", user_input=KEY + "\n")
    assert json.loads(env.config_path.read_bytes())["providers"]["brave"] == {"apiKey": [KEY]}


@pytest.mark.parametrize("script", ["polysearch.py", "test_smoke.py"])
def test_live_reports_cost_and_outcomes(env, script):
    servers = [
        env.add_fake_provider("deepseek"),
        env.add_fake_provider("brave", lambda request: {"changed": 1}),
    ]
    env.configure_provider("direct", enabled=False)
    result = run_cli("--live", command=(sys.executable, str(ROOT / script)))
    table = [line.split()[:3] for line in result.stdout.splitlines()[4:]]
    assert table == [
        ["brave", "search", "unreadable"],
        ["brave", "images", "unreadable"],
        ["deepseek", "search", "ok"],
        ["deepseek", "fetch", "ok"],
    ]
    assert "4 real calls" in result.stdout
    assert "$0.0115" in result.stdout
    assert result.returncode == 1
    assert [len(server.requests) for server in servers] == [2, 2]
    for private_text in (KEY[-4:], str(env.directory), "127.0.0.1"):
        assert private_text not in result.stdout


@pytest.mark.parametrize("version", ["3.7", "3.8", "3.9"])
def test_old_python_gets_one_line_error(version):
    ast.parse(SCRIPT.read_bytes(), feature_version=(3, int(version[2:])))
    launcher = (
        f"import sys, runpy; sys.version_info = (3, {version[2:]}); runpy.run_path({str(SCRIPT)!r})"
    )
    result = run_cli(command=(sys.executable, "-c", launcher))
    assert result.returncode == 2
    assert result.stderr.count("\n") == 1
    assert "3.10 or newer" in result.stderr


@pytest.mark.parametrize("command", ["", "search", "fetch", "setup", "serve"])
def test_help_shows_each_flag_once(command):
    help_text = run_cli(*command.split(), "--help").stdout.partition("example")[0]
    flags = re.findall(
        r"^ +(?:-h, )?(--[\w-]+)|, (--(?!help)[\w-]+) |\[(--[\w-]+)", help_text, re.M
    )
    names = ["".join(flag).replace("-", "").lower() for flag in flags]
    assert "json" in names
    assert len(names) == len(set(names))


def test_flag_accepts_camel_case(env):
    server = env.add_fake_provider("doubao")
    assert run_cli("--json", "search", "tides", "--maxAgeDays", "7").returncode == 0
    assert server.requests[0].json["TimeRange"]
