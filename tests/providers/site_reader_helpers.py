"""Helpers for the site reader tests.

The network guard's resolver maps the sites' host names to fake servers on loopback.
"""

import json

import pytest

from tests.support.clients import run_cli
from tests.support.fakes import arxiv, github, hackernews, stackexchange

PAGE_URLS = {
    "stackexchange": "stackoverflow.com/questions/1/a-tide",
    "github": "github.com/o/r/issues/1",
    "hackernews": "news.ycombinator.com/item?id=1",
    "arxiv": "arxiv.org/abs/1605.08386",
}
HANDLER_FACTORIES = {
    "stackexchange": stackexchange.make_fetch_handler,
    "github": github.make_fetch_handler,
    "hackernews": hackernews.make_fetch_handler,
    "arxiv": lambda: arxiv.make_fetch_handler({}),
}
BLOCKED_PAGE = (403, "<title>Just a moment...</title>")


@pytest.fixture
def start_site(env, monkeypatch):
    """Return a function that starts the fake API and the fake site of a reader.

    The function returns the API server, whose `page_url` is the URL to fetch from the site.
    """
    hosts = [url.partition("/")[0] for url in PAGE_URLS.values()]
    monkeypatch.setenv("TEST_DNS", ",".join(f"{host}=203.0.113.7" for host in hosts))

    def start_servers(name, handler=None, page=BLOCKED_PAGE, path=None):
        api = env.start_fake_server(handler or HANDLER_FACTORIES[name]())
        site = env.start_fake_server(lambda request: page)
        host, _, default_path = PAGE_URLS[name].partition("/")
        base_url = f"http://arxiv.org:{api.port}" if name == "arxiv" else api.url
        env.configure_provider(name, baseUrl=base_url, minIntervalMs=0)
        api.page_url = f"http://{host}:{site.port}/{path or default_path}"
        return api

    return start_servers


def fetch_json(api):
    process = run_cli("fetch", api.page_url, "--json")
    assert process.returncode == 0, process.stdout + process.stderr
    return json.loads(process.stdout)


def get_post_headings(page):
    return [line for line in page["markdown"].splitlines() if line[:3] == "## " and "·" in line]
