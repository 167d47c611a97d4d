"""Config parsing, API keys, secret redaction and provider loading."""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from providers._lib.config.api_clients import parse_clients
from tests.support import ROOT, fake_proxy, services
from tests.support.clients import run_cli
from tests.support.fakes import deepseek
from tests.support.services import KEY, Hit

NODE_CONFIG = {
    "providers": {
        "doubao": {
            "enabled": True,
            "priority": 1,
            "apiKeyEnv": "POLYSEARCH_DOUBAO_KEY",
            "monthlyLimit": 500,
            "switchEarly": 480,
        },
        "deepseek": {"priority": 2, "apiKeyEnv": "POLYSEARCH_DEEPSEEK_KEY"},
    }
}


def get_provider_status(env, name):
    return env.create_client().get_health()["providers"][name]


def test_first_run_creates_empty_config(env):
    env.start_stdio_server().initialize()
    assert json.loads(env.config_path.read_bytes()) == {"providers": {}}


@pytest.mark.skipif(os.name == "nt", reason="checks POSIX permissions")
def test_first_run_creates_private_files(env):
    env.start_stdio_server().initialize()
    env.create_client().search()
    paths = (env.home, env.config_path, env.state_path)
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o700, 0o600, 0o600]


def test_node_config_is_compatible(env, monkeypatch):
    monkeypatch.setenv("POLYSEARCH_DOUBAO_KEY", KEY)
    monkeypatch.setenv("POLYSEARCH_DEEPSEEK_KEY", KEY)
    env.config = {}
    env.update_config(**NODE_CONFIG)
    primary, fallback, *_ = env.create_client().get_health()["providers"].items()
    assert (primary[0], primary[1]["state"], primary[1]["limit"]) == ("doubao", "ready", 500)
    assert (fallback[0], fallback[1]["state"], fallback[1]["limit"]) == ("deepseek", "ready", None)


def test_example_config_is_valid(env):
    env.home.mkdir()
    shutil.copy(ROOT / "config.example.json", env.config_path)
    health = env.create_client().get_health()
    assert not health["notices"]
    assert "misconfigured" not in {row["state"] for row in health["providers"].values()}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_encoding_and_name_case_are_tolerated(env, encoding):
    url = env.start_fake_server(services.make_handler("doubao")).url
    config = {
        "KEYLESS": "false",
        "_comment": "注释",
        "Providers": {"DouBao": {"api_key": KEY + "\n", "BASE_URL": url, "monthly-limit": "5"}},
    }
    env.update_config()
    env.config_path.write_bytes(
        json.dumps(config, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    )
    assert env.create_client().search().ok
    assert get_provider_status(env, "doubao")["limit"] == 5


@pytest.mark.parametrize(
    ("raw", "error_pattern"),
    [
        (b'{\n"providers": {},\n}', r"line [23], column \d"),
        (b"", "line 1"),
        ('{"_comment": "注释"}'.encode("gbk"), "not UTF-8"),
        (b"[]", "object"),
        (b'{"monthlyBudget": 5}', "did you mean monthlyBudgetUsd"),
        (b'{"monthlyBudgetUsd": NaN}', "must be a number"),
        (b'{"hedge": true, "Hedge": false}', "twice"),
        (b'{"proxy": "ftp://user:hunter22@a"}', "proxy must be"),
        (b"[" * 9999, "nested"),
        (b" " * 1_000_001, "larger"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_config_is_reported_until_fixed(env, raw, error_pattern):
    env.add_fake_provider("doubao")
    env.config_path.write_bytes(raw)
    client = env.start_stdio_server()
    assert client.initialize()["serverInfo"]
    assert len(client.list_tools()) == 3
    for response in (
        client.search(),
        client.fetch("example.org"),
        client.call_tool("search_status"),
    ):
        assert not response.ok
        assert re.search(error_pattern, response.text)
        assert str(env.config_path) in response.text
        assert "hunter22" not in response.text
    assert env.config_path.read_bytes() == raw
    env.update_config()
    assert client.search().ok


@pytest.mark.parametrize(
    "entry", [{"monthlyLimt": 5}, {"monthlyLimit": "lots"}, {"monthlyLimit": -1}, {"mcp": True}]
)
def test_invalid_field_disables_one_provider(env, entry):
    primary = env.add_fake_provider("doubao", **entry)
    env.add_fake_provider("deepseek")
    response = env.create_client().search()
    assert response.route == [("deepseek", "ok")]
    assert not primary.requests
    assert ("mcp" if "mcp" in entry else "monthlyLimit") in response.text


def test_misspelled_name_disables_provider(env, monkeypatch):
    monkeypatch.setenv("SERPER_API_KEY", KEY)
    env.configure_provider("serpr", monthlyLimit=5)
    assert get_provider_status(env, "serper")["state"] == "misconfigured"


@pytest.mark.parametrize(
    "key",
    [
        "${TAVILY_KEY}",
        "$KEY",
        "%KEY%",
        "<your key>",
        "YOUR_API_KEY",
        "replace-me",
        "密钥",
        "env:UNSET",
        "file:none",
    ],
)
def test_placeholder_key_sends_no_request(env, key):
    server = env.add_fake_provider("tavily", apiKey=key)
    assert not env.create_client().search().ok
    assert not server.requests
    assert get_provider_status(env, "tavily")["state"] == "no-key"
    assert get_provider_status(env, "tavily")["why"]


def test_key_references_are_reloaded(env, monkeypatch):
    monkeypatch.setenv("SECOND", "good-second-key\r\n")
    server = env.add_fake_provider(
        "doubao", apiKey=["file:key.txt", "env:SECOND"], apiKeyEnv="IGNORED"
    )
    client = env.create_client()
    (env.home / "key.txt").write_text("good-first-key\r\n", encoding="utf-16")
    client.search()
    client.search()
    (env.home / "key.txt").write_text("good-changed-key", encoding="utf-8-sig")
    os.utime(env.home / "key.txt", (1, 1))
    client.search()
    assert [request.key for request in server.requests] == [
        "good-first-key",
        "good-second-key",
        "good-changed-key",
    ]
    assert get_provider_status(env, "doubao")["keyFrom"] == [
        "the file key.txt",
        "the variable SECOND",
    ]


def test_only_search_keys_enable_implicitly(env, monkeypatch):
    for name in ("BRAVE_API_KEY", "DEEPSEEK_API_KEY", "XAI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    env.configure_provider("deepseek", priority=1)
    assert [get_provider_status(env, name)["state"] for name in ("brave", "deepseek", "xai")] == [
        "ready",
        "no-key",
        "no-key",
    ]
    env.configure_provider("deepseek", apiKeyEnv="DEEPSEEK_API_KEY")
    assert get_provider_status(env, "deepseek")["state"] == "ready"


def test_status_reports_states_without_requests(env):
    error_statuses = {"doubao": 401, "brave": 429, "tavily": 432}
    servers = [
        env.add_fake_provider(
            name, lambda request, status=status: (status, {}, {"Retry-After": "99"})
        )
        for name, status in error_statuses.items()
    ]
    env.add_fake_provider("duckduckgo")
    env.create_client().search()
    text = env.create_client().call_tool("search_status").text
    for line in (
        "doubao: bad-key",
        "brave: rate-limited until 20",
        "tavily: quota until 20",
        "duckduckgo: ready, keyless",
        "No key",
    ):
        assert line in text
    assert [len(server.requests) for server in servers] == [1, 1, 1]


def test_config_supplies_key_and_proxy(env):
    proxy = env.close_at_exit(fake_proxy.start_proxy())
    vendor_server = env.add_fake_provider("doubao")
    env.configure_provider("doubao", baseUrl=f"http://vendor.org:{vendor_server.port}")
    env.update_config(proxy=proxy.url)
    client = env.start_stdio_server(
        env={
            name: os.environ[name]
            for name in ("POLYSEARCH_HOME", "PYTHONPATH", "SYSTEMROOT")
            if name in os.environ
        }
    )
    assert client.search().ok
    assert proxy.requests == ["vendor.org"]
    assert "(from the config)" in client.call_tool("search_status").text


@pytest.mark.parametrize("status", [200, 400, 401, 500, 302])
def test_echoed_secrets_are_redacted(env, status):
    secrets = ("good-MARKER-key-0000", "MARKER-proxy-pass", "MARKER-url-pass")
    redirect_target = env.start_fake_server(lambda request: {})

    def echo_secrets(request):
        message = f"{' '.join(secrets)} {request.headers} {request.target if status != 200 else ''}"
        if status == 200:
            results = [Hit(message, f"https://example.org/{secrets[0]}", message)] * 3
            return deepseek.handle_request(request, results)
        return status, {"error": {"message": message}}, {"Location": redirect_target.url}

    def handle_prefixed_request(request):
        request.path = request.path.removeprefix("/MARKER-prefix")
        return echo_secrets(request)

    proxy = env.close_at_exit(fake_proxy.start_proxy(f"me:{secrets[1]}"))
    vendor_server = env.start_fake_server(handle_prefixed_request)
    env.configure_provider(
        "deepseek",
        apiKey=secrets[0],
        baseUrl=f"http://me:{secrets[2]}@vendor.org:{vendor_server.port}/MARKER-prefix",
    )
    env.configure_provider("direct", enabled=False)
    env.update_config(proxy=proxy.url.replace("//", f"//me:{secrets[1]}@"))
    client = env.start_stdio_server()
    client.search("a private query")
    client.call_tool("search_status")
    client.get_health()
    processes = [
        run_cli(*argv)
        for argv in (["--live"], ["status", "--json"], ["search", "x"], ["probe", "deepseek"])
    ]
    output = (b"".join(client.lines) + client.close()).decode() + "".join(
        process.stdout + process.stderr for process in processes
    )
    ledger = env.state_path.read_text()
    assert vendor_server.requests
    assert not redirect_target.requests
    assert "MARKER" not in output + ledger
    assert "private query" not in ledger


def test_plugins_load_despite_broken_module(env):
    plugin_directory = env.home / "providers"
    plugin_directory.mkdir(parents=True)
    source = (ROOT / "providers/bocha.py").read_text(encoding="utf-8")
    (plugin_directory / "mine.py").write_text(
        source.replace("BochaProvider", "MyRelayProvider") + "\nprint('noise')\n", encoding="utf-8"
    )
    (plugin_directory / "bocha.py").write_text(
        source.replace("priority = 74", "priority = 3"), encoding="utf-8"
    )
    (plugin_directory / "broken.py").write_text("def (")
    (plugin_directory / "_private.py").write_text("raise SystemExit")
    env.configure_provider(
        "my_relay", apiKey=KEY, baseUrl=env.start_fake_server(services.make_handler("bocha")).url
    )
    client = env.start_stdio_server()
    assert client.search().route == [("myrelay", "ok")]
    assert client.get_health()["providers"]["bocha"]["priority"] == 3
    assert [notice.split()[0] for notice in client.get_health()["notices"]] == [
        "providers/broken.py"
    ]


@pytest.mark.skipif(os.name == "nt", reason="makes symbolic links")
@pytest.mark.parametrize("scenario", ["mistyped", "config link", "home link", "moved"])
def test_missing_config_is_an_error(env, scenario):
    env.add_fake_provider("doubao")
    client = env.start_stdio_server()
    flags = []
    path = env.config_path
    assert client.search().ok
    if scenario == "mistyped":
        path = env.directory / "confg.json"
        flags = ["--config", path]
    else:
        missing_path = env.home if scenario == "home link" else path
        missing_path.rename(env.directory / "elsewhere")
        if "link" in scenario:
            missing_path.symlink_to(env.directory / "nowhere")
        assert str(path) in client.search("other words").text
    process = run_cli("search", "tides", *flags)
    assert process.returncode == 2
    assert str(path) in process.stderr
    assert not path.exists()


def test_key_command_creates_config(env):
    path = env.directory / "new/c.json"
    assert run_cli("key", "brave", "--config", path, input=KEY).returncode == 0
    assert KEY in path.read_text()


def test_concurrent_key_commands_lose_no_key(env):
    names = ("brave", "tavily", "exa", "bocha")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: run_cli("key", names[n % 4], input=f"{KEY}-{n}"), range(8)))
    assert all(len(get_provider_status(env, name)["keys"]) == 2 for name in names)


def test_full_disk_leaves_no_partial_config(env, monkeypatch):
    def raise_disk_full(descriptor, data):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", raise_disk_full)
        assert env.create_client().call_tool("search_status").ok
        assert not env.config_path.exists()
    assert env.create_client().call_tool("search_status").ok
    assert env.config_path.exists()


@pytest.mark.parametrize(
    "line", ["DB_PASSWORD=hunter22", "export A=b", "#TAVILY", "EMPTY_ONE=", "postgres://u:p@h/d"]
)
def test_dotenv_file_is_rejected_as_key_file(env, line):
    server = env.add_fake_provider("tavily", apiKey="file:.env")
    text = f"{KEY}\n\n{line}\n"
    (env.home / ".env").write_text(text)
    response = env.create_client().search()
    process = run_cli("key", "brave", input=text)
    assert "line 3" in response.text
    assert "line 3" in process.stderr
    assert not server.requests
    assert "hunter22" not in response.text + process.stderr
    assert "brave" not in env.config_path.read_text()


def test_client_token_error_names_token_field():
    [client] = parse_clients({"team": {"token": "replace-me"}}, os.path.abspath)
    assert client.error.startswith("has no usable token: token in the config ")


def test_base64_key_is_accepted(env):
    env.add_fake_provider("tavily", apiKey="goodYWJjZGVmZ2hpams==")
    assert env.create_client().search().ok


@pytest.mark.parametrize(
    ("variable", "password"), [("FTP_PROXY", "password1"), ("HTTPS_PROXY", "password")]
)
def test_common_word_is_not_redacted(env, monkeypatch, variable, password):
    monkeypatch.setenv(variable, f"http://me:{password}@proxy.org")
    env.add_fake_provider(
        "doubao",
        found=[Hit("Reset", f"https://example.org/reset-{password}", f"check({password})")],
    )
    assert f"/reset-{password}\ncheck({password})" in env.create_client().search().text


@pytest.mark.parametrize("name", ["ddg", "duckduckg"])
def test_unknown_provider_name_is_reported(env, name):
    env.add_fake_provider("doubao")
    env.configure_provider(name, enabled=False)
    env.update_config(keyless=True)
    assert f'unknown name, "{name}" (did you mean duckduckgo?)' in env.create_client().search().text
    assert get_provider_status(env, "duckduckgo")["state"] == "misconfigured"


def test_config_flag_selects_file(env):
    env.add_fake_provider("doubao")
    other_path = env.config_path.rename(env.directory / "other.json")
    assert run_cli("--config", other_path, "search", "tides").returncode == 0
    assert run_cli("search", "tides", "--config", other_path).returncode == 0
    assert not env.config_path.exists()
