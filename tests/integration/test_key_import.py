"""`key` and `import`: the only commands that change the config."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from tests.support.clients import run_cli

KELIVO_SERVICES = [
    {
        "type": "tavily",
        "apiKey": "demo-key-1",
        "apiKeys": [" demo-key-2 ", "", "demo-key-1"],
        "url": "",
    },
    {"type": "tavily", "apiKey": "demo-key-3", "url": "https://api.tavily.com/search"},
    {"type": "tavily", "apiKey": "relay-key-1", "url": "https://relay.example/search"},
    {
        "type": "grok",
        "apiKey": "relay-key-2",
        "model": "grok-4.3",
        "customUrl": "https://relay.example/x/v1/responses",
    },
    {"type": "searxng", "url": "http://127.0.0.1:8888", "username": "me", "password": "p@ss-word"},
    {"type": "metaso", "apiKey": "demo-key-4"},
]
EXPECTED_KELIVO_PROVIDERS = {
    "tavily": {"apiKey": ["demo-key-1", "demo-key-2", "demo-key-3"]},
    "xai": {"model": "grok-4.3", "apiKey": ["relay-key-2"], "baseUrl": "https://relay.example/x"},
    "searxng": {"baseUrl": "http://me:p%40ss-word@127.0.0.1:8888"},
}


def read_providers(env):
    return json.loads(env.config_path.read_bytes())["providers"]


def create_database(env):
    """Create Kelivo's database and leave it open, so that the rows are only in the WAL."""
    path = env.directory / ".local/share/com.psyche.kelivo/kelivo.db"
    path.parent.mkdir(parents=True)
    connection = env.enter_context(closing(sqlite3.connect(path, isolation_level=None)))
    connection.executescript(
        "PRAGMA journal_mode=WAL; CREATE TABLE search_service_rows (id, sort_order, payload)"
    )
    rows = [(index, json.dumps(service)) for index, service in enumerate(KELIVO_SERVICES)]
    connection.executemany("INSERT INTO search_service_rows VALUES ('', ?, ?)", reversed(rows))
    return path


def create_backup_archive(env):
    with zipfile.ZipFile(env.directory / "backup.zip", "w") as archive:
        archive.writestr(
            "settings.json", json.dumps({"search_services_v1": json.dumps(KELIVO_SERVICES)})
        )
    return env.directory / "backup.zip"


def create_preferences(env):
    path = env.directory / "shared_preferences.json"
    path.write_text(
        json.dumps({"flutter.search_services_v1": json.dumps(KELIVO_SERVICES)}), encoding="utf-16"
    )
    return path


def import_kelivo(source):
    """Run `import kelivo`. The database is found at its default path, without an argument."""
    path_arguments = [] if source.name == "kelivo.db" else [source]
    return run_cli("import", "kelivo", *path_arguments)


@pytest.mark.parametrize(
    "create_source", [create_database, create_backup_archive, create_preferences]
)
def test_kelivo_import_merges_keys(env, create_source):
    env.update_config(hedge=False)
    report = import_kelivo(create_source(env)).stdout
    assert read_providers(env) == EXPECTED_KELIVO_PROVIDERS
    assert json.loads(env.config_path.read_bytes())["hedge"] is False
    assert "skipped metaso" in report
    assert "skipped tavily" in report
    assert "-key-" not in report
    assert "ss-word" not in report
    assert env.create_client().get_health()["providers"]["xai"]["state"] == "ready"


@pytest.mark.parametrize(
    "create_source", [create_database, create_backup_archive, create_preferences]
)
def test_kelivo_import_is_idempotent(env, create_source):
    env.update_config()
    source = create_source(env)
    original_source = source.read_bytes()
    original_config = env.config_path.read_bytes()
    import_kelivo(source)
    imported_config = env.config_path.read_bytes()
    assert import_kelivo(source).returncode == 0
    assert env.config_path.read_bytes() == imported_config
    assert [path.read_bytes() for path in env.home.glob("config.json.bak*")] == [original_config]
    assert source.read_bytes() == original_source


def test_toolkit_import_reads_both_versions(env):
    source = env.directory / ".config/search-toolkit/providers.json"
    source.parent.mkdir(parents=True)
    stdio = {
        "kind": "stdio_mcp",
        "command": "npx",
        "args": ["-y", "firecrawl-mcp@3.24.0", "--token=secret-value"],
    }
    entries = {
        "doubao": {"enabled": True, "automatic": True, "manualOnly": True, "keys": ["demo-key-1"]},
        "firecrawl": {
            "enabled": True,
            "auto": ["fetch"],
            "keys": ["env:DEMO_KEY", "file:my.key", {"key": "demo-key-2"}],
            "integration": stdio,
        },
        "brave": {"auto": ["search"], "keys": ["demo-key-3", "replace-me"]},
        "exa": {
            "enabled": True,
            "keys": ["relay-key"],
            "integration": {"kind": "remote_mcp", "url": "https://relay.example/mcp"},
        },
        "octen": {"enabled": True, "keys": ["demo-key-4"]},
    }
    source.write_text(json.dumps({"version": 2, "providers": entries}), encoding="utf-8-sig")
    report = run_cli("import", "search-toolkit").stdout
    assert read_providers(env) == {
        "doubao": {"auto": False, "apiKey": ["demo-key-1"]},
        "firecrawl": {"apiKey": ["env:DEMO_KEY", f"file:{source.parent / 'my.key'}", "demo-key-2"]},
        "brave": {"enabled": False, "apiKey": ["demo-key-3"]},
    }
    assert all(
        text in report for text in ("skipped exa", "skipped octen", "npx -y firecrawl-mcp@3.24.0")
    )
    assert "secret-value" not in report


@pytest.mark.parametrize("program", ["kelivo", "search-toolkit"])
@pytest.mark.parametrize(
    "content",
    [None, b"{", b"[]", b"PK\x03\x04", b"SQLite format 3\x00" + b"x" * 200, b"[" * 99999],
    ids=range(6),
)
def test_invalid_source_changes_nothing(env, program, content):
    env.update_config()
    source = env.directory / "file"
    original_config = env.config_path.read_bytes()
    if content:
        source.write_bytes(content)
    result = run_cli("import", program, source)
    assert result.returncode == 2
    assert "Nothing was imported" in result.stderr
    assert env.config_path.read_bytes() == original_config


def test_key_preserves_config_spelling(env, monkeypatch):
    monkeypatch.setenv("MINE", "demo-key-1")
    env.configure_provider("DouBao", api_key_env="MINE", monthlyLimit=None)
    for key in ("demo-key-2\r\n", "demo-key-2", "demo-key-1"):
        assert "demo-key" not in run_cli("key", "doubao", input=key).stdout
    expected = {"api_key_env": "MINE", "monthlyLimit": None, "apiKey": ["env:MINE", "demo-key-2"]}
    assert read_providers(env) == {"DouBao": expected}


def test_key_rejects_empty_input():
    assert run_cli("key", "doubao", input="").returncode == 2


def test_key_rejects_keyless_provider():
    assert run_cli("key", "bing", input="demo-key").returncode == 2


def test_invalid_config_is_not_overwritten(env):
    env.update_config()
    env.config_path.write_text('{"providers": {},}')
    assert run_cli("key", "brave", input="demo-key-1").returncode == 2
    assert env.config_path.read_text() == '{"providers": {},}'
