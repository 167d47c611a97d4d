"""Each tool through each entrance, at the usual size and at ten times it."""

import json
import os
import sys
from collections import defaultdict
from statistics import median

from measure import Corpus, as_pdf, in_flight, pdf_of, seconds, table

from tests.support import ROOT, read_shared_bytes, services
from tests.support.clients import COMMAND, ToolResponse, run_cli

TYPICAL_PAGE = "pages/magic-00f02be7.html.gz"
TOPICS = ("scholar", "code", "images")
TOPICAL = ("openalex", "crossref", "arxiv", "stackexchange", "github", "commons")


class CommandLine:
    def __init__(self, command):
        self.command = command

    def tool(self, name, **arguments):
        return ToolResponse(
            json.loads(
                run_cli("call", name, json.dumps(arguments), "--json", command=self.command).stdout
            )
        )


def timed(times, work, *arguments):
    return median(seconds(work, *arguments) for _ in range(times)) * 1000


def median_ms(entrance, name, arguments):
    def call():
        reply = entrance.call_tool(name, **arguments)
        assert reply.ok, reply.text

    return timed(5 if isinstance(entrance, CommandLine) else 15, call)


def calls_at(env, scale):
    """Each kind of call by its label, with the world set up for inputs of that scale."""
    corpus, page, pdf = Corpus(), read_shared_bytes(TYPICAL_PAGE) * scale, pdf_of(10 * scale)
    keys, count = [f"{services.KEY}-{n}" for n in range(2 * scale)], 10 * scale
    env.add_fake_provider("doubao", found=corpus.results(count), apiKey=keys, monthlyLimit=None)
    for name in TOPICAL:
        env.add_fake_provider(name, found=corpus.results(count), keyless=True, monthlyLimit=None)
    stubborn = [str(ROOT / "tests/support/ignore_eof_server.py"), str(2000 * scale)]
    env.configure_provider("up", mcp={"command": sys.executable, "args": stubborn})
    site = env.start_fake_server(
        lambda request: as_pdf(pdf) if request.path == "/pdf" else page
    ).url
    search = {"query": corpus.query(0), "count": count}
    return {
        "search, 10 results in": ("web_search", search),
        "five queries": ("web_search", {**search, "queries": [*map(corpus.query, range(1, 5))]}),
        **{f"topic {one}": ("web_search", {**search, "topic": one}) for one in TOPICS},
        "page, 43 kB": ("fetch_page", {"url": site}),
        "its passages": ("fetch_page", {"url": site, "query": "the time"}),
        "passages of a PDF, 10 pages": ("fetch_page", {"url": f"{site}/pdf", "query": "Tesla"}),
        "status, 2 keys": ("search_status", {}),
        "proxied tool, 2 kB": ("up_search", {}),
    }


def dialects_ms(env, served, scale):
    corpus, page = Corpus(300 * scale), read_shared_bytes(TYPICAL_PAGE)
    env.add_fake_provider("doubao", found=corpus.results(10 * scale), monthlyLimit=None)
    site = env.start_fake_server(lambda request: page).url
    requests = {
        "/searxng, 10 results in": ("/searxng?q=tides", None),
        "/tavily/search": ("/tavily/search", {"query": "tides", "max_results": 10 * scale}),
        "/tavily/extract, 2 pages": (
            "/tavily/extract",
            {"urls": [f"{site}/{n}" for n in range(2 * scale)]},
        ),
    }

    def send(path, body):
        assert served.send(path, body).data["results"]

    return {label: timed(15, send, *request) for label, request in requests.items()}


def setup_ms(env, command, scale):
    projects = {f"/home/me/project-{n}": {"history": ["a prompt"] * 50} for n in range(100 * scale)}

    def install():
        (env.directory / ".claude.json").write_text(json.dumps({"projects": projects}, indent=2))
        done = run_cli(
            "setup", "claude-code", "--install", "--allow", command=command, env=no_hosts
        )
        assert done.returncode == 0, done.stderr

    no_hosts = {**os.environ, "PATH": ""}
    return {"setup --install, 100 kB file": timed(5, install)}


def entrances(env):
    run_cli("bundle", env.directory / "p.pyz")
    bundle = (COMMAND[0], env.directory / "p.pyz")
    ways = {
        "stdio": env.start_stdio_server(),
        "HTTP": env.start_http_server(),
        "command": CommandLine(COMMAND),
    }
    ways |= {
        "bundle, stdio": env.start_stdio_server(bundle),
        "bundle, command": CommandLine(bundle),
    }
    env.update_config(allowPrivateNetwork=["127.0.0.1"], monthlyBudgetUsd=None)
    cells = defaultdict(lambda: {name: [] for name in ways})
    for scale in (1, 10):
        calls = calls_at(env, scale)
        for name, way in ways.items():
            times = {label: median_ms(way, *call) for label, call in calls.items()}
            if isinstance(way, CommandLine):
                times |= setup_ms(env, way.command, scale)
            for label, ms in times.items():
                cells[label][name].append(ms)
        for label, ms in dialects_ms(env, ways["HTTP"], scale).items():
            cells[label]["HTTP"].append(ms)
    rows = [
        (label, *(" / ".join(f"{ms:.{int(ms < 10)}f}" for ms in pair) for pair in row.values()))
        for label, row in cells.items()
    ]
    table(("Median ms: usual / ten times", *ways), rows)


def processes(env):
    corpus, rows = Corpus(), []
    env.add_fake_provider("doubao", found=corpus.results(), monthlyLimit=None)
    env.update_config(monthlyBudgetUsd=None)
    for count in (2, 20):
        hosts = [env.start_stdio_server() for _ in range(count)]
        assert all(host.search().ok for host in hosts)

        def search(number, hosts=hosts):
            reply = hosts[number % len(hosts)].search(corpus.query(number))
            assert reply.ok, reply.text

        rows.append((count, 2000 / seconds(in_flight, 20, search, range(2000))))
    table(("Processes on one ledger, 20 in flight", "searches a second"), rows)


SECTIONS = {work.__name__: work for work in (entrances, processes)}
