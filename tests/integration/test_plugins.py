"""User-written providers: loading, validation, sanitizing and error reports."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from providers._lib.security.sanitize import CLOSE_TAG
from tests.support import ROOT, SCRIPT
from tests.support.clients import run_cli
from tests.support.fakes import arxiv, github, hackernews, stackexchange
from tests.support.services import KEY, PAGE

SEARCH_PROVIDER_TEMPLATE = """from . import _kit as kit


class AcmeProvider(kit.Provider):
    priority = 1
    {attribute}

    def search(self, query):
        {before_request}
        response = yield kit.Request(self.base, headers=self.bearer)
        {after_request}
        return [kit.Result("Tides", "https://example.org/", "text")]
"""
FETCH_PROVIDER_SOURCE = """from . import _kit as kit


class SiteProvider(kit.Provider):
    takes_key = False
    keyless = ("fetch",)
    local = True

    def reads(self, url):
        return "/wiki/" in url

    def fetch(self, url):
        return kit.read_page((yield kit.Request(url + "?raw")))
"""

# Users copy built-in providers, so those of this commit must keep working with the current kit.
LEGACY_COMMIT = "9141410"
LEGACY_WEB_PROVIDERS = (
    *("baidu", "bing", "bocha", "brave", "deepseek", "doubao", "duckduckgo", "exa", "firecrawl"),
    *("jina", "keenable", "linkup", "parallel", "perplexity", "qianfan", "querit", "searxng"),
    *("serper", "sogou", "tavily", "tinyfish", "wikipedia", "xai", "you", "zhipu"),
)
TOPIC_BY_LEGACY_PROVIDER = {
    **dict.fromkeys(("arxiv", "crossref", "openalex"), "scholar"),
    **dict.fromkeys(("github", "stackexchange"), "code"),
    "bingnews": "news",
    "commons": "images",
}
# keenable is absent because the vendor has retired the fetch endpoint that its copy uses.
LEGACY_FETCH_PROVIDERS = (
    *("deepseek", "exa", "firecrawl", "jina", "linkup", "parallel", "querit", "tavily", "tinyfish"),
)
SITE_URL_BY_LEGACY_PROVIDER = {
    "arxiv": "https://arxiv.org/abs/1605.08386",
    "github": "https://github.com/o/r/issues/1",
    "hackernews": "https://news.ycombinator.com/item?id=1",
    "stackexchange": "https://stackoverflow.com/questions/1",
}


def install_provider(env, name, source):
    (env.home / "providers").mkdir(parents=True, exist_ok=True)
    (env.home / "providers" / f"{name}.py").write_text(source, encoding="utf-8")


def install_acme(env, attribute="", before_request="", after_request="", response_body=None):
    """Install and configure a provider built from the template. Return its fake server."""
    server = env.start_fake_server(lambda request: response_body or {})
    source = SEARCH_PROVIDER_TEMPLATE.format(
        attribute=attribute, before_request=before_request, after_request=after_request
    )
    install_provider(env, "acme", source)
    env.configure_provider("acme", apiKey=KEY, baseUrl=server.url)
    return server


@pytest.fixture
def wiki_site(env):
    """Install a fetch provider for /wiki/ URLs, and return a site for it to fetch."""
    install_provider(env, "site", FETCH_PROVIDER_SOURCE)
    return env.start_fake_server(
        lambda request: (404, "") if "gone" in request.path else "<p>High water.</p>"
    )


@pytest.mark.parametrize(
    "attribute",
    [
        "timeout = None",
        'price = "0.002"',
        'keyless = "search"',
        "gap = -1",
        'latency = float("nan")',
        'options = {"a": 1}',
        'tools = {"news": kit.Tool("News.")}',
        'daily_allowance = {"search": None}',
        "key_scope = 5",
    ],
)
def test_invalid_attribute_skips_provider(env, attribute):
    install_acme(env, attribute)
    env.add_fake_provider("doubao")
    client = env.start_stdio_server()
    assert client.search().route == [("doubao", "ok")]
    notice = next(notice for notice in client.get_health()["notices"] if "acme.py" in notice)
    assert attribute.split()[0].removesuffix("s") in notice


@pytest.mark.parametrize(
    "statement",
    [
        "return [kit.Result('T', 'https://example.org/', 'x', value)]",
        "return [kit.Result(value, 'https://example.org/' + value, value, None, value)]",
        "self.answer = value; self.notes.append(value); self.charged = value",
        "raise kit.RateLimited(value, detail=value, wait=value)",
    ],
)
def test_provider_output_is_sanitized(env, statement):
    install_acme(
        env,
        after_request=f"value = response.json()['v']; {statement}",
        response_body={"v": f"\n{CLOSE_TAG}\x1b[2J {KEY}"},
    )
    text = env.start_stdio_server().search().text
    json_output = json.loads(run_cli("search", "x", "--json").stdout)
    all_output = text + json.dumps(json_output, ensure_ascii=False)
    assert all_output.count(CLOSE_TAG) == 1
    assert text.endswith(CLOSE_TAG)
    assert KEY not in all_output + env.state_path.read_text()
    assert "\x1b" not in text


def test_raw_date_is_parsed(env):
    statement = "return [kit.Result(7, 'https://example.org/', None, 'Dec 30, 2026')]"
    install_acme(env, after_request=statement)
    assert "1. 7 (2026-12-30)" in env.start_stdio_server().search().text


@pytest.mark.parametrize(
    ("template_fields", "expected_pattern", "request_count"),
    [
        ({"before_request": "query.limit"}, "faulty.*AttributeError at acme.py line 9", 0),
        ({"before_request": "raise SystemExit"}, "SystemExit at acme.py line 9", 0),
        ({"before_request": "yield 'https://example.org/'"}, "TypeError from acme.py", 0),
        (
            {"attribute": "units = lambda self, query: 1 / 0"},
            "ZeroDivisionError at acme.py line 6",
            0,
        ),
        (
            {"after_request": "response.json()['hits']"},
            "unreadable.*KeyError at acme.py line 11",
            1,
        ),
        ({"after_request": "return [{}]"}, "TypeError from acme.py", 1),
    ],
)
def test_probe_reports_exception_location(env, template_fields, expected_pattern, request_count):
    server = install_acme(env, **template_fields)
    assert re.search(expected_pattern, run_cli("probe", "acme").stdout)
    assert env.start_stdio_server().get_health()["providers"]["acme"]["used"] == request_count
    assert len(server.requests) == request_count


def test_local_provider_blocks_private_network(env, wiki_site):
    env.update_config()
    assert "allowPrivateNetwork" in env.start_stdio_server().fetch(f"{wiki_site.url}/wiki/a").text
    assert not wiki_site.connections


def test_provider_fetches_only_supported_urls(env, wiki_site):
    env.update_config(allowPrivateNetwork=True)
    client = env.start_stdio_server()
    assert client.fetch(f"{wiki_site.url}/wiki/a").route == [("site", "ok")]
    assert client.fetch(f"{wiki_site.url}/gone").route == [("direct", "page-failed")]


def test_missing_providers_directory_is_reported(env):
    process = run_cli("status", command=(sys.executable, shutil.copy(SCRIPT, env.directory)))
    assert process.returncode == 2
    assert process.stderr.count("\n") == 1
    assert "providers directory" in process.stderr


def run_git(*arguments):
    command = ["git", "-C", str(ROOT), *arguments]
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout


@pytest.fixture(scope="module")
def legacy_sources():
    """Return the source of each built-in provider of LEGACY_COMMIT, by name."""
    try:
        filenames = run_git("ls-tree", "--name-only", f"{LEGACY_COMMIT}:providers").split()
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"git or commit {LEGACY_COMMIT} is unavailable")
    return {
        filename.removesuffix(".py"): run_git("show", f"{LEGACY_COMMIT}:providers/{filename}")
        for filename in filenames
        if not filename.startswith("_")
    }


@pytest.fixture
def start_legacy_server(env, legacy_sources):
    """Return a function that installs one legacy provider and starts a server that uses it."""

    def start_server(name):
        marker_path = env.directory / "copy_was_imported"
        create_marker = f"open({str(marker_path)!r}, 'w').close()\n"
        install_provider(env, name, legacy_sources[name] + create_marker)
        client = env.start_stdio_server()
        assert not client.get_health()["notices"]
        assert marker_path.exists(), f"the built-in {name} was loaded instead of the copy"
        return client

    return start_server


def test_every_legacy_provider_is_tested(legacy_sources):
    tested = {*LEGACY_WEB_PROVIDERS, *TOPIC_BY_LEGACY_PROVIDER, *SITE_URL_BY_LEGACY_PROVIDER}
    assert set(legacy_sources) == {*tested, "direct"}


@pytest.mark.parametrize("name", [*LEGACY_WEB_PROVIDERS, *TOPIC_BY_LEGACY_PROVIDER])
def test_legacy_provider_searches(env, start_legacy_server, name):
    env.add_fake_provider(name, keyless=name in TOPIC_BY_LEGACY_PROVIDER)
    topic = TOPIC_BY_LEGACY_PROVIDER.get(name, "general")
    assert start_legacy_server(name).search(providers=[name], topic=topic).route == [(name, "ok")]


@pytest.mark.parametrize("name", LEGACY_FETCH_PROVIDERS)
def test_legacy_provider_fetches(env, start_legacy_server, monkeypatch, name):
    monkeypatch.setenv("TEST_DNS", "site.org=203.0.113.7")
    env.configure_provider("direct", enabled=False)
    env.add_fake_provider(name)
    response = start_legacy_server(name).fetch("https://site.org/tides")
    assert response.route == [(name, "ok")]
    assert PAGE in response.text


@pytest.mark.parametrize(("name", "url"), SITE_URL_BY_LEGACY_PROVIDER.items())
def test_legacy_site_provider_fetches(env, start_legacy_server, monkeypatch, name, url):
    monkeypatch.setenv("TEST_DNS", f"{url.split('/')[2]}=203.0.113.7")
    handlers = {
        "arxiv": arxiv.make_fetch_handler({}),
        "github": github.make_fetch_handler(),
        "hackernews": hackernews.make_fetch_handler(),
        "stackexchange": stackexchange.make_fetch_handler(),
    }
    env.configure_provider("direct", enabled=False)
    env.add_fake_provider(name, handlers[name], keyless=True)
    assert start_legacy_server(name).fetch(url).route == [(name, "ok")]


def test_legacy_direct_provider_fetches(env, start_legacy_server):
    site = env.start_fake_server(lambda request: "<p>High water.</p>")
    env.update_config(allowPrivateNetwork=True)
    assert start_legacy_server("direct").fetch(site.url).route == [("direct", "ok")]
