"""`setup`, and installation from a copy, a bundle or a wheel."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from polysearch import replace_file
from providers._lib.installer import snippets
from providers._lib.installer.host_config import ConcurrentWriteError
from providers._lib.installer.hosts import HOST_NAMES, LaunchCommand, get_known_hosts
from providers._lib.installer.install import Installer
from tests.support import ROOT, SCRIPT
from tests.support.clients import run_cli
from tests.support.services import KEY

SKILL = ROOT / "skills/polysearch/SKILL.md"
SHARED_SKILL = ".agents/skills/polysearch/SKILL.md"
HOME_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "QWEN_HOME",
    "XDG_CONFIG_HOME",
)
EDITABLE_HOSTS = [name for name in HOST_NAMES if name not in ("cherry-studio", "hermes")]
JSON_SAMPLE = '// mine\n{\n\t"theme": "暗", /* why */\n\t"n": 1.0 // last\n}\n'
TOML_SAMPLE = "# mine\nmodel = \"暗\" # why\n\n[mcp_servers.other]\ncommand = 'a'\n"
posix_only = pytest.mark.skipif(
    os.name == "nt", reason="needs file modes, symlinks or shebang scripts"
)


@pytest.fixture(autouse=True)
def _hide_installed_hosts(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


def copy_installation(directory):
    shutil.copytree(ROOT / "providers", directory / "providers")
    return sys.executable, shutil.copy(SCRIPT, directory)


def parse_launch_command(text):
    """Return the command in a JSON, TOML or YAML snippet."""
    if text.startswith("{"):
        entry = json.loads(text)
        while "command" not in entry:
            (entry,) = entry.values()
    else:
        entry = {
            name: json.loads(value)
            for name, value in re.findall(r"^\s*(command|args)(?: =|:) (.+)", text, re.M)
        }
    if isinstance(entry["command"], list):
        return entry["command"]
    return [entry["command"], *entry["args"]]


def assert_snippet_launches(env, command):
    """Assert that the printed command starts from another directory and fails over."""
    env.add_fake_provider("doubao", lambda request: (500, {}))
    env.add_fake_provider("deepseek")
    launch = parse_launch_command(
        run_cli("setup", "cursor", command=command, cwd=env.directory).stdout
    )
    client = env.start_stdio_server(launch, cwd=env.home)
    assert all(map(os.path.isabs, launch))
    assert str(SCRIPT) not in launch
    assert client.initialize()
    assert "5 results from deepseek" in client.search().text
    env.configure_provider("doubao", enabled=False)
    assert client.search().route == [("deepseek", "ok")]


def assert_skill_installs(env, command):
    assert run_cli("setup", "opencode", "--install", command=command).returncode == 0
    assert (env.directory / SHARED_SKILL).read_bytes() == SKILL.read_bytes()
    assert run_cli("setup", "opencode", "--remove", command=command).returncode == 0
    assert not (env.directory / SHARED_SKILL).exists()


def test_snippets_launch_from_unicode_path(env):
    command = copy_installation(env.directory / "my 工具 folder")
    for name in HOST_NAMES:
        launch_command = parse_launch_command(run_cli("setup", name, command=command).stdout)
        assert list(map(Path, launch_command)) == list(map(Path, command))
    assert_snippet_launches(env, command)
    assert {path.name for path in env.directory.iterdir()} == {"my 工具 folder", "home"}
    assert_skill_installs(env, command)


def test_packaged_claude_desktop_is_preferred(env, monkeypatch):
    package_directory = env.directory / "Local/Packages/Claude_abc/LocalCache/Roaming/Claude"
    package_directory.mkdir(parents=True)
    (env.directory / "Roaming/Claude").mkdir(parents=True)
    for name, value in {"LOCALAPPDATA": "Local", "APPDATA": "Roaming"}.items():
        monkeypatch.setenv(name, str(env.directory / value))
    expected_path = package_directory / "claude_desktop_config.json"
    assert str(expected_path) in run_cli("setup", "Claude_Desktop").stderr


def test_shell_variables_are_listed_by_name(monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", KEY)
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hunter22@127.0.0.1:1")
    result = run_cli("setup", "claude-desktop")
    text = result.stdout + result.stderr
    assert "BRAVE_API_KEY, HTTPS_PROXY" in text
    assert KEY not in text
    assert "hunter22" not in text


def test_codex_receives_no_proxy_only_with_a_proxy(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "intranet.org")
    assert "NO_PROXY" not in run_cli("setup", "codex").stdout
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    assert "NO_PROXY" in run_cli("setup", "codex").stdout


def test_bundle_can_bundle_itself(env):
    first = env.directory / "one 包.pyz"
    second = env.directory / "two.pyz"
    assert run_cli("bundle", first).returncode == 0
    assert run_cli("bundle", second, command=(sys.executable, first)).returncode == 0
    first.unlink()
    assert_snippet_launches(env, (sys.executable, second))
    assert_skill_installs(env, (sys.executable, second))


@posix_only
def test_launch_survives_cache_removal(env):
    cache = env.directory / "cache"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", cache / "env"], check=True)
    (cache / "CACHEDIR.TAG").touch()
    _, script = copy_installation(cache / "env/package")
    snippet = run_cli("setup", "cursor", command=(cache / "env/bin/python", script)).stdout
    shutil.rmtree(cache)
    assert env.start_stdio_server(parse_launch_command(snippet)).initialize()


@pytest.fixture
def wheel(env):
    pytest.importorskip("hatchling")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", env.directory],
        cwd=ROOT,
        check=True,
    )
    return next(env.directory.glob("polysearch_mcp-*.whl"))


@pytest.mark.parametrize(
    "runner", ["uv tool run --offline --python PYTHON --from", "pipx run --python PYTHON --spec"]
)
def test_uvx_and_pipx_run_the_wheel(env, wheel, monkeypatch, runner):
    pytest.importorskip(runner.split()[0])
    for name in ("UV_OFFLINE", "PIP_NO_INDEX"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.defpath]))
    argv = [sys.executable if word == "PYTHON" else word for word in runner.split()]
    assert_snippet_launches(env, [sys.executable, "-m", *argv, wheel, "polysearch"])


def test_pip_installs_working_command(env, wheel):
    venv = env.directory / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    scripts = Path(venv, "Scripts" if os.name == "nt" else "bin")
    subprocess.run(
        [scripts / "python", "-m", "pip", "install", "-q", "--no-index", wheel], check=True
    )
    assert not list(venv.glob("**/site-packages/providers"))
    assert (
        run_cli("bundle", env.directory / "p.pyz", command=[scripts / "polysearch"]).returncode == 0
    )
    assert_snippet_launches(env, [scripts / "polysearch"])
    assert_skill_installs(env, [scripts / "polysearch"])
    assert run_cli("search", "x", command=[scripts / "polysearch"]).returncode == 0
    assert run_cli("search", "x", command=[sys.executable, env.directory / "p.pyz"]).returncode == 0


def prepare_host_config(name, content=None):
    """Return the path of the host's config file, after writing `content` to it if given."""
    path = Path(get_known_hosts()[name].file)
    if content is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_file_snapshot(env):
    paths = [path for path in env.directory.rglob("*") if env.home not in path.parents]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths if path.is_file()}


def create_fake_cli(directory, name, body):
    """Create a host CLI that logs its arguments and runs `body`. Return a reader for the log."""
    directory.mkdir(exist_ok=True)
    log = directory / "calls"
    logging_code = (
        f"import json, sys\nopen({str(log)!r}, 'a').write(json.dumps(sys.argv[1:]) + '\\n')"
    )
    (directory / name).write_text(f"#!{sys.executable}\n{logging_code}\n{body}\n")
    (directory / name).chmod(0o755)
    return lambda: list(map(json.loads, log.read_text().splitlines())) if log.exists() else []


def test_packaged_skill_matches_published():
    """Compare the two copies: providers/ needs its own, and Windows clones lose symlinks."""
    assert (ROOT / "providers/_lib/installer/SKILL.md").read_bytes() == SKILL.read_bytes()


@pytest.mark.parametrize("name", EDITABLE_HOSTS)
def test_install_remove_round_trip(env, monkeypatch, name):
    monkeypatch.setenv("BRAVE_API_KEY", KEY)
    sample = (TOML_SAMPLE if name == "codex" else JSON_SAMPLE).encode()
    path = prepare_host_config(name, sample)
    assert run_cli("setup", name, "--install", "--allow").returncode == 0
    installed = read_file_snapshot(env)
    assert SCRIPT.as_posix().encode() in path.read_bytes()
    assert not [file for file, (content, _) in installed.items() if KEY.encode() in content]
    assert Path(f"{path}.polysearch-1.bak").read_bytes() == sample
    assert "already" in run_cli("setup", name, "--install", "--allow").stdout
    assert read_file_snapshot(env) == installed
    assert run_cli("setup", name, "--remove").returncode == 0
    assert path.read_bytes() == sample
    assert not list(env.directory.rglob("SKILL.md"))
    assert "not set up" in run_cli("setup", name, "--remove").stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(("name", "sample"), [("codex", TOML_SAMPLE), ("gemini", JSON_SAMPLE)])
def test_bom_encoding_and_crlf_are_preserved(name, sample, encoding):
    raw = ("\ufeff" + sample.replace("\n", "\r\n")).encode(encoding)
    path = prepare_host_config(name, raw)
    run_cli("setup", name, "--install")
    text = path.read_bytes().decode(encoding)
    assert text[0] == "\ufeff"
    assert "polysearch" in text
    assert text.count("\n") == text.count("\r\n")
    run_cli("setup", name, "--remove")
    assert path.read_bytes() == raw


def create_symlinked_config(env, mode):
    """Make Cursor's config a symlink to a file with `mode`. Return the symlink and its target."""
    target = env.directory / "dotfile"
    target.write_text("{}")
    target.chmod(mode)
    path = prepare_host_config("cursor")
    path.parent.mkdir()
    path.symlink_to(target)
    return path, target


@posix_only
def test_symlink_and_mode_are_preserved(env):
    path, target = create_symlinked_config(env, 0o640)
    assert run_cli("setup", "cursor", "--install").returncode == 0
    assert path.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert "polysearch" in json.loads(target.read_text())["mcpServers"]


@posix_only
def test_read_only_config_is_rejected(env):
    create_symlinked_config(env, 0o440)
    assert "read-only" in run_cli("setup", "cursor", "--install").stderr


def test_reinstall_preserves_user_settings():
    user_settings = {
        "timeout": 5,
        "env": {"MINE": "1"},
        "args": ["/old/polysearch.py", "--proxy", "direct"],
    }
    path = prepare_host_config(
        "gemini", json.dumps({"mcpServers": {"polysearch": {"command": "py", **user_settings}}})
    )
    assert "whole server" in run_cli("setup", "gemini", "--install", "--allow").stdout
    entry = json.loads(path.read_bytes())["mcpServers"]["polysearch"]
    assert entry["args"] == [SCRIPT.as_posix(), "--proxy", "direct"]
    assert (entry["timeout"], entry["env"]["MINE"], entry["trust"]) == (5, "1", True)


def test_approval_is_opt_in_and_reversible(env):
    path = env.directory / ".claude/settings.json"
    rules = '{"permissions": {"allow": ["Read"]}}'
    path.parent.mkdir()
    path.write_text(rules)
    run_cli("setup", "claude-code", "--install")
    assert path.read_text() == rules
    run_cli("setup", "claude-code", "--install", "--allow")
    assert json.loads(path.read_text())["permissions"]["allow"] == [
        "Read",
        *(f"mcp__polysearch__{tool}" for tool in ("web_search", "fetch_page", "search_status")),
    ]
    run_cli("setup", "claude-code", "--remove")
    assert path.read_text() == rules


INVALID_CONFIGS = {
    "line 1": ("cursor", '{"a": }'),
    "line 2": ("codex", "a = 1\nb = [1"),
    "nested": ("cursor", "[" * 200_000),
    "nesting exceeds": ("codex", "a = " + "[" * 200_000),
    "exceeds 1000000 bytes": ("codex", "#" * 1_000_001),
    "bare CR": ("codex", "# mine\ra = 1\r"),
    "UTF-8": ("cursor", b'{"a": "\xe9"}'),
    "duplicate key": ("cursor", '{"mcpServers": {}, "mcpServers": {}}'),
    "not a table": ("cursor", '{"mcpServers": []}'),
    "inline": ("codex", "mcp_servers = { a = { command = 'a' } }"),
    "not created by setup": (
        "cursor",
        '{"mcpServers": {"polysearch": {"url": "http://127.0.0.1/mcp"}}}',
    ),
    "comment": ("cursor", '{"mcpServers": {"polysearch": {"args": ["polysearch.py" /**/]}}}'),
    "cannot edit": ("hermes", "a: 1"),
}


@pytest.mark.parametrize("reason", INVALID_CONFIGS)
def test_rejected_config_is_unchanged(env, reason):
    name, content = INVALID_CONFIGS[reason]
    prepare_host_config(name, content)
    before = read_file_snapshot(env)
    result = run_cli("setup", name, "--install")
    assert result.returncode == 2
    assert reason in result.stderr
    assert read_file_snapshot(env) == before
    assert result.stdout == run_cli("setup", name).stdout


def test_invalid_permissions_file_blocks_install(env):
    (env.directory / ".claude").mkdir()
    (env.directory / ".claude/settings.json").write_text("{")
    assert run_cli("setup", "claude-code", "--install", "--allow").returncode == 2
    assert not prepare_host_config("claude-code").exists()


def test_home_variables_relocate_configs(env, monkeypatch):
    assert "No host" in run_cli("setup").stdout
    for name in HOME_VARIABLES:
        monkeypatch.setenv(name, str(env.directory / name))
    names = ["claude-code", "codex", "gemini", "qwen", "opencode"]
    for name in names:
        run_cli("setup", name, "--install")
    assert {path.relative_to(env.directory).as_posix() for path in read_file_snapshot(env)} >= {
        "CLAUDE_CONFIG_DIR/.claude.json",
        "CLAUDE_CONFIG_DIR/skills/polysearch/SKILL.md",
        "CODEX_HOME/config.toml",
        "GEMINI_CLI_HOME/.gemini/settings.json",
        f"GEMINI_CLI_HOME/{SHARED_SKILL}",
        "QWEN_HOME/settings.json",
        "XDG_CONFIG_HOME/opencode/opencode.json",
    }
    rows = json.loads(run_cli("setup", "--json").stdout)["found"]
    assert [row["host"] for row in rows if row["registered"]] == names


def test_shared_skill_is_kept_for_other_host(env):
    run_cli("setup", "codex", "--install")
    run_cli("setup", "qwen", "--install")
    assert "shared with qwen" in run_cli("setup", "codex", "--remove").stdout
    assert (env.directory / SHARED_SKILL).exists()


def test_edited_skill_is_preserved(env):
    run_cli("setup", "qwen", "--install")
    skill = env.directory / SHARED_SKILL
    skill.write_text("mine")
    for flag in ("--install", "--remove"):
        assert "edited" in run_cli("setup", "qwen", flag).stdout
        assert skill.read_text() == "mine"


@posix_only
def test_host_cli_entry_is_completed(env):
    path = prepare_host_config("codex", TOML_SAMPLE)
    entry = "[mcp_servers.polysearch]\ncommand = 'py'\nargs = ['polysearch.py']\n"
    get_calls = create_fake_cli(
        env.directory / "bin", "codex", f"open({str(path)!r}, 'a').write({entry!r})"
    )
    assert "with `codex mcp add`" in run_cli("setup", "codex", "--install").stdout
    run_cli("setup", "codex", "--install", "--allow")
    ((*start, _, _, separator, _, script),) = get_calls()
    assert (start, separator, script) == (["mcp", "add", "polysearch"], "--", str(SCRIPT))
    assert path.read_text().count("output_token_limit = 10000") == 2


@posix_only
@pytest.mark.parametrize(
    ("name", "sample"),
    [
        ("gemini", JSON_SAMPLE),
        ("codex", TOML_SAMPLE + "# inside\n"),
        ("codex", "# above\n\n[mcp_servers.other]\ncommand = 'a'\n"),
    ],
)
def test_host_cli_is_skipped_for_comments(env, name, sample):
    path = prepare_host_config(name, sample)
    get_calls = create_fake_cli(env.directory / "bin", name, f"open({str(path)!r}, 'w')")
    assert run_cli("setup", name, "--install").returncode == 0
    assert "polysearch" in path.read_text()
    assert get_calls() == []
    run_cli("setup", name, "--remove")
    assert path.read_text() == sample


@posix_only
@pytest.mark.parametrize("exit_code", [0, 1])
@pytest.mark.parametrize(
    ("name", "flag"),
    [
        *((name, "--install") for name in ("claude-code", "codex", "gemini", "qwen")),
        ("claude-code", "--remove"),
    ],
)
def test_write_during_host_cli_survives(env, name, flag, exit_code):
    original = 'model = "old"\n' if name == "codex" else '{"model": "old"}\n'
    path = prepare_host_config(name, original)
    if flag == "--remove":
        run_cli("setup", name, "--install")
    body = f"""
import pathlib
path = pathlib.Path({str(path)!r})
path.write_text(path.read_text().replace('"old"', '"concurrent"'))
path.chmod(0o600)
sys.exit({exit_code})"""
    create_fake_cli(env.directory / "bin", get_known_hosts()[name].cli_name, body)
    result = run_cli("setup", name, flag)
    assert result.returncode == 2 * exit_code
    assert '"concurrent"' in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600
    assert ("polysearch" in path.read_text()) == ((flag == "--install") == (exit_code == 0))
    assert ".bak" in result.stdout + result.stderr


@posix_only
def test_failing_host_cli_reports_backup(env):
    path = prepare_host_config("codex", TOML_SAMPLE)
    create_fake_cli(env.directory / "bin", "codex", f"open({str(path)!r}, 'w'); sys.exit(1)")
    backup = Path(f"{path}.polysearch-1.bak")
    assert f"previous version is in {backup}" in run_cli("setup", "codex", "--install").stderr
    assert backup.read_text() == TOML_SAMPLE


def create_installer(name, on_write=lambda path: None):
    """Return an installer that calls `on_write` during each of its slow, synced writes."""

    def replace(path, data):
        on_write(path)
        replace_file(path, data)

    return Installer(
        get_known_hosts()[name], LaunchCommand([sys.executable, str(SCRIPT)], {}), replace
    )


def add_setting(path, name):
    settings = json.loads(path.read_bytes()) if path.exists() else {}
    path.write_text(json.dumps({**settings, name: True}))


@pytest.mark.parametrize("operation", ["create", "install", "remove"])
@pytest.mark.parametrize("file_field", ["file", "permissions_file"])
def test_write_during_direct_edit_survives(operation, file_field):
    path = Path(getattr(get_known_hosts()["claude-code"], file_field))
    path.parent.mkdir(exist_ok=True)
    if operation != "create":
        add_setting(path, "original")
    if operation == "remove":
        create_installer("claude-code").install(allow=True)
    pending_names = ["first", "second"]

    def write_concurrently(temp_path):
        if path.name in temp_path and pending_names:
            add_setting(path, pending_names.pop())

    installer = create_installer("claude-code", write_concurrently)
    if operation == "remove":
        installer.remove()
    else:
        installer.install(allow=True)
    assert json.loads(path.read_bytes()).keys() >= {"first", "second"}
    assert ("polysearch" in path.read_text()) == (operation != "remove")


def test_constantly_changing_file_is_not_written():
    path = prepare_host_config("cursor", "{}")
    names = []

    def write_concurrently(temp_path):
        names.append(f"setting{len(names)}")
        add_setting(path, names[-1])

    with pytest.raises(ConcurrentWriteError):
        create_installer("cursor", write_concurrently).install(allow=False)
    assert list(json.loads(path.read_bytes())) == names
    assert not list(path.parent.glob("*.new"))


def test_skill_written_during_install_survives(env):
    skill = env.directory / SHARED_SKILL

    def write_concurrently(temp_path):
        if skill.name in temp_path:
            skill.write_text("mine")

    with pytest.raises(ConcurrentWriteError):
        create_installer("opencode", write_concurrently).install(allow=False)
    assert skill.read_text() == "mine"


@posix_only
def test_cli_in_working_directory_is_not_run(env, monkeypatch):
    get_calls = create_fake_cli(env.directory / "project", "codex", "")
    monkeypatch.setenv("PATH", ":.:../project")
    assert run_cli("setup", "codex", "--install", cwd=env.directory / "project").returncode == 0
    assert get_calls() == []


@pytest.mark.parametrize(
    "arguments", ["codex --allow", "codex --install --remove", "--install", "nonesuch --install"]
)
def test_bad_usage_edits_nothing(env, arguments):
    assert run_cli("setup", *arguments.split()).returncode == 2
    assert read_file_snapshot(env) == {}


def test_windows_command_quoting():
    argv = ["claude", "--", "C:/R&D/python.exe", "C:/my tools/p.py", "A=C:\\a b\\"]
    line = 'claude -- "C:/R&D/python.exe" "C:/my tools/p.py" "A=C:\\a b\\\\"'
    assert snippets.quote_for_windows(argv) == line
    assert snippets.quote_for_windows(["claude", "C:/%TEMP%/p.py"]) == ""
