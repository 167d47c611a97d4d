"""A scratch home with its config, fakes and processes, all closed together."""

import json
import os
import re
import time
from contextlib import ExitStack
from pathlib import Path

from providers._lib.mcp import jsonrpc
from providers._lib.mcp.server import McpServer
from providers._lib.models.records import CallerContext

from . import NETWORK_GUARD_DIRECTORY, services
from .clients import HttpClient, StdioClient, ToolClient
from .fake_server import FakeServer

KEYLESS_PROVIDERS = ("duckduckgo", "bing", "baidu", "sogou", "wikipedia", "searxng")


def isolate_environment(folder, setenv, delenv):
    """Leave no way to the real home, keys, proxies or network, for this process's children too."""
    for name in list(os.environ):
        if re.search(
            r"(?i)_KEY$|_PROXY$|^POLYSEARCH|^XDG_|APPDATA$|^SEARCH_TOOLKIT|^NO_COLOR$"
            r"|^CLAUDE_CONFIG_DIR$|^(CODEX|GEMINI_CLI|QWEN|HERMES)_HOME$",
            name,
        ):
            delenv(name)
    for name, value in {
        "HOME": folder,
        "USERPROFILE": folder,
        "POLYSEARCH_HOME": Path(folder, "home"),
        "PYTHONPATH": NETWORK_GUARD_DIRECTORY,
        "NODE_OPTIONS": f'--require "{NETWORK_GUARD_DIRECTORY.as_posix()}/network_guard.cjs"',
        "TEST_BREACH": Path(folder, "breach"),
    }.items():
        setenv(name, str(value))


class InProcessClient(ToolClient):
    """The server's own code without a child process, for tests that do not concern a transport."""

    def __init__(self):
        import polysearch

        application = polysearch.Application()
        self.service = application.get_tools()
        self.home = self.service.context
        self.server = McpServer(
            polysearch.__version__, application.config_loader, application.get_tools
        )

    def request(self, method, params=None):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return json.loads(jsonrpc.encode_message(self.server.respond(message, CallerContext())))


class TestEnvironment(ExitStack):
    __test__ = False  # not a test class, despite its name

    def __init__(self, folder):
        super().__init__()
        self.directory, self.home = Path(folder), Path(folder, "home")
        self.config_path, self.state_path = self.home / "config.json", self.home / "state.json"
        self.config = {"keyless": False, "cacheSeconds": 0, "providers": {}}

    def update_config(self, **settings):
        self.config.update(settings)
        self.home.mkdir(exist_ok=True)
        self.config_path.write_text(json.dumps(self.config), encoding="utf-8")

    def configure_provider(self, name, **settings):
        entry = {**self.config["providers"].get(name, {}), **settings}
        self.update_config(providers={**self.config["providers"], name: entry})

    def close_at_exit(self, thing):
        self.callback(thing.close)
        return thing

    def start_fake_server(self, answer, **options):
        return self.close_at_exit(FakeServer(answer, **options))

    def add_fake_provider(self, name, answer=None, *, found=None, keyless=False, **settings):
        """A fake of that vendor, listed in the config."""
        server = self.start_fake_server(answer or services.make_handler(name, found))
        access = (
            {"minIntervalMs": 0}
            if name in KEYLESS_PROVIDERS or keyless
            else {"apiKey": services.KEY}
        )
        self.configure_provider(name, **{"baseUrl": server.url, **access, **settings})
        return server

    def create_client(self):
        return InProcessClient()

    def start_stdio_server(self, *args, **options):
        return self.close_at_exit(StdioClient(*args, **options))

    def start_http_server(self, *flags, **options):
        return self.close_at_exit(HttpClient(*flags, **options))

    def get_account(self, name):
        return json.loads(self.state_path.read_bytes())["accounts"][name]


def wait_until(condition, seconds=15):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "it never came true"
        time.sleep(0.01)


def has_process_exited(pid):
    if os.name != "nt":
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True
        return False
    import _winapi  # there, os.kill has no signal that only asks

    try:
        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
    except OSError:
        return True
    try:
        return _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_OBJECT_0
    finally:
        _winapi.CloseHandle(handle)
