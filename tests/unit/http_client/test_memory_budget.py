"""The memory budget for response bodies: incremental, bounded and free of deadlock."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from providers._kit import Request, Slow
from providers._lib.http_client import memory_budget
from providers._lib.http_client.memory_budget import MemoryPool, MemoryReservation
from providers._lib.http_client.response_body import MAX_BODY_BYTES, MAX_FILE_BYTES
from providers._lib.http_client.session import HttpSession, TransportConfig
from providers._lib.util.deadline import Deadline, DeadlineExceededError
from tests.support.environment import wait_until

MB = 1_000_000


@pytest.fixture(autouse=True)
def reset_pools(monkeypatch):
    monkeypatch.setattr(memory_budget, "medium_pool", MemoryPool(memory_budget.MEDIUM_POOL_BYTES))
    monkeypatch.setattr(memory_budget, "large_pool", MemoryPool(memory_budget.LARGE_POOL_BYTES))


class NonBlockingDeadline(Deadline):
    """Fails instead of waiting for memory."""

    def wait_for(self, try_acquire):
        raise DeadlineExceededError


def get_allocated_bytes():
    return memory_budget.medium_pool.allocated_bytes + memory_budget.large_pool.allocated_bytes


def start_body(declared_size=0, max_size=MAX_FILE_BYTES):
    reservation = MemoryReservation(NonBlockingDeadline(60))
    reservation.start_body(declared_size, declared_size or max_size)
    return reservation


def try_grow(reservation, size):
    try:
        reservation.grow_to(size)
    except DeadlineExceededError:
        return False
    return True


def download_body(url, deadline):
    def request_body():
        return (yield Request(url)).body

    return HttpSession(TransportConfig("test"), deadline).run(request_body())


def start_stalling_server(env, resume_event, initial_size, total_size):
    """Start a server that sends `initial_size` bytes, and the rest after `resume_event`."""

    def send_file(handler):
        headers = {"Content-Type": "application/pdf", "Content-Length": total_size}
        handler.send(200, bytes(initial_size), headers)
        resume_event.wait(60)
        handler.wfile.write(bytes(total_size - initial_size))

    env.callback(resume_event.set)
    return env.start_fake_server(lambda request: send_file)


@pytest.mark.parametrize("page_size", [1_300_000, 5 * MB])
def test_stalled_downloads_do_not_block_page(env, page_size):
    resume_event = threading.Event()
    file_server = start_stalling_server(env, resume_event, 300_000, 31 * MB)
    page_server = env.start_fake_server(lambda request: bytes(page_size))

    def download_file():
        return len(download_body(file_server.url, Deadline(60)))

    with ThreadPoolExecutor(3) as executor:
        downloads = [executor.submit(download_file) for _ in range(3)]
        try:
            wait_until(lambda: get_allocated_bytes() == 3 * 300_000)
            assert len(download_body(page_server.url, NonBlockingDeadline(60))) == page_size
        finally:
            resume_event.set()
    assert [download.result() for download in downloads] == [31 * MB] * 3
    assert get_allocated_bytes() == 0


def test_timed_out_download_releases_memory(env):
    server = start_stalling_server(env, threading.Event(), 2 * MB, 31 * MB)
    with pytest.raises(Slow):
        download_body(server.url, Deadline(0.3))
    assert get_allocated_bytes() == 0


@pytest.mark.parametrize("declared_size", [31 * MB, 0])
def test_full_large_pool_admits_medium_body(declared_size):
    leader, *followers = [start_body(declared_size) for _ in range(3)]
    leader.grow_to(30 * MB)
    for follower in followers:
        for size in range(MB // 2, 31 * MB, MB // 2):
            try_grow(follower, size)
    assert try_grow(start_body(max_size=MAX_BODY_BYTES), 1_300_000)


def test_growth_that_could_deadlock_waits():
    first = start_body(31 * MB)
    second = start_body(31 * MB)
    first.grow_to(10 * MB)
    assert not try_grow(second, 10 * MB)
    first.release()
    assert try_grow(second, 10 * MB)


def test_finished_body_frees_unused_maximum():
    first = start_body()
    second = start_body()
    first.grow_to(5 * MB)
    assert not try_grow(second, 5 * MB)
    first.finish_body()
    assert try_grow(second, 5 * MB)


def test_growth_does_not_restart_timeout():
    deadline = Deadline(60)
    deadline.expires_at = 123
    reservation = MemoryReservation(deadline)
    reservation.start_body(0, MAX_FILE_BYTES)
    reservation.grow_to(5 * MB)
    assert deadline.expires_at == 123


@pytest.mark.parametrize("seed", range(20))
def test_random_schedule_completes_within_budget(seed):
    generator = random.Random(seed)
    capacity = memory_budget.MEDIUM_POOL_BYTES + memory_budget.LARGE_POOL_BYTES
    pending_sizes = {}
    for _ in range(24):
        max_size = generator.choice([3 * MB, MAX_BODY_BYTES, MAX_FILE_BYTES])
        final_size = generator.randint(1, max_size)
        reservation = start_body(generator.choice([0, final_size]), max_size)
        pending_sizes[reservation] = [*range(MB // 2, final_size, MB // 2), final_size]
    received_sizes = {}
    while pending_sizes:
        schedule = generator.sample(list(pending_sizes), len(pending_sizes))
        reservation = next(
            (body for body in schedule if try_grow(body, pending_sizes[body][0])), None
        )
        assert reservation, "deadlock: no body can grow"
        received_sizes[reservation] = pending_sizes[reservation].pop(0)
        assert sum(size for size in received_sizes.values() if size > MB) <= capacity
        if not pending_sizes[reservation]:
            reservation.release()
            del pending_sizes[reservation], received_sizes[reservation]
    assert get_allocated_bytes() == 0
