"""A locked ledger, a busy client or a shortage of threads does not hold up other calls."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import polysearch
from providers._lib.util import concurrency
from tests.support import services
from tests.support.clients import run_cli
from tests.support.environment import wait_until

CLIENT_TOKENS = {"first": "first-token-0123456789", "second": "second-token-0123456789"}


@pytest.fixture
def hold_lock(env, monkeypatch):
    """Return a function that takes the ledger's lock until the returned stack is closed.

    In this process the lock timeout is raised, so that only a call's deadline can end its wait.
    """
    monkeypatch.setattr(polysearch, "LOCK_TIMEOUT", 600)
    with ExitStack() as locks:

        def acquire_lock():
            locks.enter_context(polysearch.lock_file(str(env.home / "state.lock"), 5))
            return locks

        yield acquire_lock


def lock_during_request(hold_lock, handler, held_locks):
    def handle_request(request):
        if not held_locks:
            held_locks.append(hold_lock())
        return handler(request)

    return handle_request


def get_headers(client_name):
    return {"Authorization": f"Bearer {CLIENT_TOKENS[client_name]}"}


def test_locked_ledger_does_not_lose_result(env, hold_lock):
    held_locks = []
    env.add_fake_provider(
        "doubao", lock_during_request(hold_lock, services.make_handler("doubao"), held_locks)
    )
    assert env.create_client().search().route == [("doubao", "ok")]
    held_locks[0].close()
    wait_until(lambda: env.get_account("doubao")["latencies"])


def test_locked_ledger_does_not_prevent_failover(env, hold_lock):
    env.add_fake_provider("doubao", lock_during_request(hold_lock, lambda request: (400, {}), []))
    env.add_fake_provider("searxng")
    env.update_config(hedge=False, deadlineMs=3000)
    assert env.create_client().search().route == [("doubao", "bad-request"), ("searxng", "ok")]


def test_command_settles_before_exit(env, hold_lock):
    held_locks = []
    env.add_fake_provider(
        "doubao", lock_during_request(hold_lock, lambda request: (429, {}), held_locks)
    )
    with ThreadPoolExecutor(1) as executor:
        command = executor.submit(run_cli, "probe", "doubao")
        wait_until(lambda: held_locks)
        threading.Timer(0.6, held_locks[0].close).start()
        assert "rate-limited" in command.result().stdout
    assert env.get_account("doubao")["count"] == 0


def test_status_reports_lock_within_deadline(env, hold_lock):
    env.update_config(deadlineMs=500)
    hold_lock()
    assert "another process holds state.lock" in env.create_client().call_tool("search_status").text


def test_probe_reports_lock_within_deadline(env, hold_lock):
    env.add_fake_provider("doubao", toolPolicy={"allow": ["probe"]})
    env.update_config(deadlineMs=1000)
    hold_lock()
    assert "unrecorded" in env.create_client().call_tool("doubao_probe").text


def test_client_is_told_about_locked_ledger(env, hold_lock):
    env.add_fake_provider("searxng")
    clients = {"first": {"token": CLIENT_TOKENS["first"], "monthlyLimit": 5}}
    env.update_config(deadlineMs=1000, clients=clients)
    hold_lock()
    response = env.start_http_server().send("/search", {"query": "tides"}, get_headers("first"))
    assert response.status == 503
    assert "ledger is locked" in response.data["error"]


def test_one_client_cannot_take_every_slot(env):
    release = threading.Event()
    env.callback(release.set)

    def handle_request(request):
        if request.path != "/ready":
            release.wait(60)
        return 200, "High water.", {"Content-Type": "text/plain"}

    site = env.start_fake_server(handle_request)
    clients = {name: {"token": token} for name, token in CLIENT_TOKENS.items()}
    env.update_config(allowPrivateNetwork=True, clients=clients)
    server = env.start_http_server()
    with ThreadPoolExecutor(10) as executor:
        for batch in range(10):
            body = {"urls": [f"{site.url}/{batch}/{index}" for index in range(20)]}
            executor.submit(server.send, "/tavily/extract", body, get_headers("first"))
        wait_until(lambda: len(site.requests) >= 32)
        response = server.send("/fetch", {"url": f"{site.url}/ready"}, get_headers("second"))
        request_count = len(site.requests)
        release.set()
    assert response.status == 200
    assert request_count == 33


def test_pages_are_fetched_without_new_threads(env, monkeypatch):
    def refuse_thread(task, *arguments):
        raise RuntimeError("can't start new thread")

    site = env.start_fake_server(lambda request: f"<p>Page {request.path}</p>")
    env.update_config(allowPrivateNetwork=True)
    monkeypatch.setattr(concurrency, "_idle_task_queues", [])
    monkeypatch.setattr(concurrency, "start_thread", refuse_thread)
    response = env.create_client().fetch(f"{site.url}/0", urls=[f"{site.url}/1", f"{site.url}/2"])
    assert response.route == [("direct", "ok")] * 3
