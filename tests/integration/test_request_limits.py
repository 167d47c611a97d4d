"""Concurrency limits, shared rate limits and retired endpoints."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import services


class ConcurrencyRecorder:
    """Wraps a fake's handler with a delay, and records the most requests in flight at once."""

    def __init__(self, handler, delay):
        self.handler, self.delay = handler, delay
        self.lock = threading.Lock()
        self.in_flight = self.max_in_flight = 0

    def __call__(self, request):
        with self.lock:
            self.in_flight += 1
            self.max_in_flight = max(self.max_in_flight, self.in_flight)
        time.sleep(self.delay)
        with self.lock:
            self.in_flight -= 1
        return self.handler(request)


def respond_at_thirty_cents(request):
    body = services.make_handler("xai")(request)
    return {**body, "usage": {**body["usage"], "cost_in_usd_ticks": 3_000_000_000}}


def search_xai_concurrently(clients, request_count):
    def run_search(index):
        return clients[index % len(clients)].search(f"tides {index}", providers="xai")

    with ThreadPoolExecutor(request_count) as executor:
        return list(executor.map(run_search, range(request_count)))


def test_only_one_open_ended_request_passes_the_budget(env):
    env.add_fake_provider("xai", ConcurrencyRecorder(respond_at_thirty_cents, 0.02))
    search_xai_concurrently([env.start_stdio_server(), env.start_stdio_server()], 50)
    assert env.get_account("xai")["spend"] == pytest.approx(5.1)


def test_open_ended_requests_overlap_without_a_budget(env):
    barrier = threading.Barrier(3, timeout=20)

    def handle_request(request):
        barrier.wait()
        return respond_at_thirty_cents(request)

    env.add_fake_provider("xai", handle_request)
    env.update_config(monthlyBudgetUsd=None)
    assert all(response.ok for response in search_xai_concurrently([env.create_client()], 3))


def test_crossref_queries_run_one_at_a_time(env):
    recorder = ConcurrencyRecorder(services.make_handler("crossref"), 0.2)
    server = env.add_fake_provider("crossref", recorder, keyless=True)
    env.create_client().search(
        "tide tables", queries=["tide tables 2", "tide tables 3"], topic="scholar"
    )
    assert (len(server.requests), recorder.max_in_flight) == (3, 1)


def test_wikipedia_and_commons_share_one_interval(env):
    env.add_fake_provider("wikipedia", minIntervalMs=None)
    commons = env.add_fake_provider("commons", keyless=True, minIntervalMs=None)
    env.update_config(deadlineMs=3000)
    assert env.create_client().search().ok
    assert "commons skipped" in env.create_client().search(topic="images").text
    assert commons.requests == []


@pytest.mark.parametrize("name", ["brave", "tavily", "keenable", "searxng"])
def test_retired_endpoint_opens_the_circuit(env, name):
    server = env.add_fake_provider(name, lambda request: (410, {"error": "Gone"}))
    client = env.create_client()
    responses = [client.search(), client.search(), client.call_tool("search_status")]
    assert len(server.requests) == 1
    assert all("polysearch needs an update" in response.text for response in responses)
    assert client.get_health()["providers"][name]["state"] == "resting"
    assert env.get_account(name)["count"] == 0


def test_retired_endpoint_is_probed_after_cooldown(env, advance_clock):
    server = env.add_fake_provider("brave", lambda request: (410, {"error": "Gone"}))
    client = env.create_client()
    client.search()
    server.answer = services.make_handler("brave")
    advance_clock(301)
    assert client.search().ok
    assert client.get_health()["providers"]["brave"]["state"] == "ready"
