"""Start-up, memory, throughput and CPU, beside the peers."""

import itertools
import os
import ssl
import subprocess
import time
from statistics import median
from urllib.parse import quote

import trustme
from measure import VENV, Corpus, cpu_seconds, in_flight, megabytes, seconds, table

from tests.support import fake_server, services
from tests.support.clients import COMMAND, StdioClient, run_cli

NODE = VENV / "node_modules/.bin"


def start(env):
    run_cli("bundle", env.directory / "p.pyz")
    commands = {
        "polysearch": COMMAND,
        "polysearch, bundle": (COMMAND[0], env.directory / "p.pyz"),
        "duckduckgo-mcp-server": [VENV / "bin/duckduckgo-mcp-server"],
        "tavily-mcp": [NODE / "tavily-mcp"],
    }
    readings = {name: [] for name in commands}
    for _ in range(15):
        for name, command in commands.items():
            began, host = time.perf_counter(), StdioClient(command, stderr=subprocess.DEVNULL)
            host.initialize(), host.list_tools()
            readings[name].append(((time.perf_counter() - began) * 1000, megabytes(host.process)))
            host.process.kill(), host.close()
    medians = {
        name: [median(column) for column in zip(*rows, strict=True)]
        for name, rows in readings.items()
    }
    peer_ms, peer_mb = medians["duckduckgo-mcp-server"]
    rows = [(name, ms, peer_ms / ms, mb, mb / peer_mb) for name, (ms, mb) in medians.items()]
    table(("Server", "ms to tools/list", "times quicker", "MB", "share of the memory"), rows)


def contenders(env, delay):
    """Each server with a function that searches through it. All ask one fake SearXNG."""
    corpus = Corpus()
    vendor = env.add_fake_provider(
        "searxng",
        fake_server.with_delay(delay, services.make_handler("searxng", corpus.results())),
        monthlyLimit=10**9,
    )
    vendor.recording = False
    env.update_config(cacheSeconds=300)
    ours, over_http = env.start_stdio_server(recording=False), env.start_http_server()
    peer_variables = {**os.environ, "SEARXNG_URL": vendor.url}
    peer = env.start_stdio_server(
        [NODE / "mcp-searxng"], recording=False, env=peer_variables, stderr=subprocess.DEVNULL
    )
    ours.initialize(), peer.initialize()

    def through(host, tool):
        def search(number):
            reply = host.call_tool(tool, query=corpus.query(number))
            assert reply.ok and "/wiki/" in reply.text, reply

        return host.process, search

    def as_searxng(number):
        reply = served.send(f"/searxng?q={quote(corpus.query(number))}", method="GET")
        assert len(reply.data["results"]) == 10

    def as_tavily(number):
        reply = served.send("/tavily/search", {"query": corpus.query(number), "max_results": 10})
        assert len(reply.data["results"]) == 10

    env.update_config(clients={"app": {"token": "app-token-0123456789", "monthlyLimit": 10**9}})
    served = env.start_http_server()
    served.token = "app-token-0123456789"
    return {
        "polysearch, stdio": through(ours, "web_search"),
        "polysearch, HTTP": through(over_http, "web_search"),
        "polysearch, /searxng": (served.process, as_searxng),
        "polysearch, /tavily": (served.process, as_tavily),
        "mcp-searxng": through(peer, "searxng_web_search"),
    }


def cpu(env):
    servers = contenders(env, 0)
    spent = dict.fromkeys(servers, 0)
    numbers = itertools.count()  # the dialects share a process, and so a cache
    for batch in range(11):  # the first warms up
        for name, (process, search) in servers.items():
            before = cpu_seconds(process)
            in_flight(1, search, itertools.islice(numbers, 100))
            spent[name] += cpu_seconds(process) - before if batch else 0
    rows = [
        (name, spent[name], spent[name] / spent["mcp-searxng"], megabytes(process))
        for name, (process, _) in servers.items()
    ]
    table(("Server", "CPU ms a search", "times mcp-searxng's", "MB after 1,100 searches"), rows)


def memory(env):
    (process, search), rows, done = contenders(env, 0)["polysearch, stdio"], [], 0
    for mark in (1000, 5000, 10000, 20000):
        in_flight(8, search, range(done, mark))
        rows.append((done := mark, megabytes(process)))
    table(("Searches, 8 in flight", "MB"), rows)


def throughput(env):
    servers = contenders(env, 0.2)
    rates, numbers = {name: [] for name in servers}, itertools.count()
    for _ in range(3):
        for name, (_, search) in servers.items():
            rates[name].append(
                1600 / seconds(in_flight, 32, search, itertools.islice(numbers, 1600))
            )
    table(
        ("32 in flight on a 200 ms provider", "a second", "% of 160"),
        [(name, median(rate), median(rate) / 1.6) for name, rate in rates.items()],
    )


def handshakes(env):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(env.directory / "ca.pem")
    vendor = env.start_fake_server(services.make_handler("doubao"), tls=context)
    env.configure_provider("doubao", apiKey=services.KEY, baseUrl=vendor.url)
    env.update_config(caFile=str(env.directory / "ca.pem"))
    host = env.start_stdio_server()
    table(
        ("Searches over TLS", "handshakes"),
        [(sum(host.search(f"q{n}").ok for n in range(100)), vendor.connections)],
    )


SECTIONS = {work.__name__: work for work in (start, cpu, memory, throughput, handshakes)}
