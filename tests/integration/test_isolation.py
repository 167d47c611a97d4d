"""A slow, large or failing call does not affect other calls."""

import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from providers._kit import Response, Slow, read_page
from providers._lib.models.records import CallerContext
from providers._lib.util.deadline import Deadline
from tests.integration.test_provider_tools import make_mcp_handler
from tests.support import ROOT, fake_server, services
from tests.support.environment import has_process_exited, wait_until
from tests.support.fakes._mcp import build_tool_result
from tests.support.services import KEY, Hit

PARAGRAPH = "<p>High water comes twice a day, and the tables say when.</p>"


def map_concurrently(count, function):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, range(count)))


def test_failure_closes_idle_connections(env):
    barrier = threading.Barrier(5)
    success_handler = services.make_handler("doubao")
    server = env.add_fake_provider("doubao", timeoutMs=1000)
    client = env.create_client()

    def respond_after_barrier(request):
        barrier.wait(9)
        return success_handler(request)

    server.answer = respond_after_barrier
    assert all(map_concurrently(5, lambda n: client.search(f"query {n}").ok))
    # The five pooled connections now stop responding.
    server.answer = lambda request: (
        fake_server.hang if server.connections == 5 else success_handler(request)
    )
    assert [client.search().ok for _ in range(3)] == [False, True, True]


@pytest.mark.parametrize("start_method", ["start_stdio_server", "start_http_server"])
def test_hung_fetches_do_not_block_search(env, start_method):
    release = threading.Event()

    def respond_when_released(request):
        release.wait(30)
        return PARAGRAPH

    site = env.start_fake_server(respond_when_released)
    env.add_fake_provider("doubao")
    env.update_config(allowPrivateNetwork=True)
    server = getattr(env, start_method)()
    with ThreadPoolExecutor(64) as pool:
        fetches = [pool.submit(server.fetch, f"{site.url}/{n}") for n in range(64)]
        wait_until(lambda: len(site.requests) == 64)
        assert server.search().ok
        assert not any(fetch.done() for fetch in fetches)
        release.set()


def test_extraction_stops_on_cancellation():
    attributes = " ".join(f"a{n}=1" for n in range(200))
    row = "<tr>" + f"<td {attributes} colspan=9>x</td>" * 4
    page = Response(200, {}, f"<table><tr><th>a<th>b{row * 500}</table>".encode())
    check_count = 0

    def is_active():
        nonlocal check_count
        check_count += 1
        return check_count < 3

    with Deadline(60, is_active=is_active).activate(), pytest.raises(Slow):
        read_page(page)
    assert check_count == 3


def test_small_page_skips_large_page_queue(env):
    from providers._lib.extractors import dispatch

    env.update_config(allowPrivateNetwork=True, deadlineMs=1000)
    site = env.start_fake_server(lambda request: PARAGRAPH * int(request.path[1:]))
    with dispatch._large_body_lock:
        assert env.create_client().fetch(f"{site.url}/5").ok
        assert not env.create_client().fetch(f"{site.url}/20000").ok


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_large_pages_use_bounded_memory(env):
    page = (f"<p>{'High water, 潮汐. ' * 230}</p>" * 1000).encode()
    site = env.start_fake_server(lambda request: page)
    client = env.start_stdio_server(recording=False)
    env.update_config(allowPrivateNetwork=True, deadlineMs=35_000)
    assert all(map_concurrently(64, lambda n: client.fetch(f"{site.url}/{n}").ok))
    status = Path(f"/proc/{client.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s+(\d+)", status)[1]) < 300_000


def test_proxied_tool_concurrency_limit(env):
    release = threading.Event()
    pending_requests = []

    def call(request):
        pending_requests.append(request)
        release.wait(30)
        return build_tool_result("fine")

    env.configure_provider(
        "up", mcp={"url": env.start_fake_server(make_mcp_handler(call=call)).url}
    )
    client = env.start_stdio_server()
    assert "up_search" in client.list_tools()
    request_ids = [
        client.start("tools/call", {"name": "up_search", "arguments": {"n": n}}) for n in range(150)
    ]
    wait_until(lambda: len(pending_requests) == 64)
    time.sleep(0.3)
    assert len(pending_requests) == 64
    release.set()
    assert not any(client.wait(call)["result"]["isError"] for call in request_ids)


def start_with_child_process(env, **settings):
    """Return a client of a server that proxies a child process, and the child's PID."""
    script = str(ROOT / "tests/support/faulty_mcp_server.py")
    env.configure_provider(
        "up",
        apiKey=KEY,
        mcp={"command": sys.executable, "args": [script], "keyEnv": "K"},
        **settings,
    )
    client = env.start_stdio_server()
    return client, get_child_pid(client)


def get_child_pid(client):
    return int(re.search(r"pid (\d+)", client.call_tool("up_search").text)[1])


@pytest.mark.parametrize("fault", ["hang", "flood"])
def test_faulty_child_is_replaced(env, fault):
    client, pid = start_with_child_process(env, timeoutMs=1500)
    assert not client.call_tool("up_search", fault=fault).ok
    assert get_child_pid(client) != pid
    wait_until(lambda: has_process_exited(pid))


@pytest.mark.parametrize("change", [None, {"enabled": False}, {"apiKey": KEY + "2"}])
def test_child_exits_on_config_change(env, change):
    client, pid = start_with_child_process(env)
    env.update_config(hedge=False)
    assert get_child_pid(client) == pid
    assert not has_process_exited(pid)
    if change:
        env.configure_provider("up", **change)
    else:
        env.update_config(providers={})
    client.call_tool("search_status")
    wait_until(lambda: has_process_exited(pid))


def test_need_content_shares_fetch_pipeline(env):
    site = env.start_fake_server(lambda request: PARAGRAPH * 5)
    client = env.create_client()
    env.add_fake_provider(
        "brave", found=[Hit("Tides", f"{site.url}/{n}#top", "short") for n in range(2)]
    )
    env.update_config(allowPrivateNetwork=True, cacheSeconds=300)
    assert client.fetch(f"{site.url}/0").ok
    assert client.search(needContent=True).text.count("twice a day") >= 2
    assert client.fetch(f"{site.url}/1").ok
    assert [request.path for request in site.requests] == ["/0", "/1"]
    env.configure_provider("direct", auto=False)
    assert "2 of 2 results have only an excerpt" in client.search(needContent=True).text
    assert len(site.requests) == 2


def test_child_calls_inherit_context(env):
    client = env.create_client()
    caller = CallerContext()
    call = client.service.context.create_request(caller)
    assert call.map_concurrently(
        lambda child, n: (n, child.deadline, child.is_active), [1, 2], 99
    ) == [(1, call.deadline, True), (2, call.deadline, True)]
    caller.cancel()
    assert call.map_concurrently(lambda child, n: child.is_active, [1, 2]) == [False, False]
