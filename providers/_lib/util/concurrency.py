"""Run work on daemon threads, so that a stalled request cannot delay the process's exit."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")
IDLE_THREAD_TIMEOUT = 5.0

# Serializes short, bounded merging and formatting steps. Without it, a burst of them starves the
# threads that reserve and send requests, which costs an eighth of the throughput.
compute_lock = threading.Lock()
_idle_task_queues: list[SimpleQueue[Callable[[], object]]] = []


def receive_item(queue: SimpleQueue[T], timeout: float) -> T | None:
    """Return the next item of `queue`, or None after `timeout` seconds."""
    try:
        return queue.get(timeout=max(0, timeout))
    except Empty:
        return None


def start_thread(task: Callable[..., object], *arguments: object) -> threading.Thread:
    """Run `task` on a new daemon thread. Raises RuntimeError if no thread can be created."""
    thread = threading.Thread(target=task, args=arguments, daemon=True)
    thread.start()
    return thread


def submit_task(task: Callable[..., object], *arguments: object) -> None:
    """Start `task` on a pooled thread, or run it on this one if no thread can be created.

    Reusing idle threads saves a tenth of a search's CPU time.
    """
    try:
        task_queue = _idle_task_queues.pop()
    except IndexError:
        task_queue = SimpleQueue()
        try:
            start_thread(_run_tasks, task_queue)
        except RuntimeError:
            task(*arguments)
            return
    task_queue.put(partial(task, *arguments))


def _run_tasks(task_queue: SimpleQueue[Callable[[], object]]) -> None:
    while True:
        if task := receive_item(task_queue, IDLE_THREAD_TIMEOUT):
            task()
            del task  # it references a whole response
            _idle_task_queues.append(task_queue)
            continue
        with suppress(ValueError):  # `submit_task` has just taken the queue, so a task follows
            _idle_task_queues.remove(task_queue)
            return


def run_concurrently(tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Return the result of each task, in order. An exception is raised after all have ended."""
    results: dict[int, T] = {}
    errors: list[Exception] = []
    completed = threading.Semaphore(0)

    def run_task(index: int) -> None:
        try:
            results[index] = tasks[index]()
        except Exception as error:
            errors.append(error)
        finally:
            completed.release()

    for index in range(1, len(tasks)):
        submit_task(run_task, index)
    if tasks:
        run_task(0)
    for _ in tasks:
        completed.acquire()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(tasks))]


class PendingTasks:
    """Background work that the process waits for before it exits."""

    def __init__(self) -> None:
        self._deadlines: dict[threading.Event, float] = {}

    @contextmanager
    def track_task(self, timeout: float) -> Iterator[None]:
        """Make `wait_for_tasks` wait for the block, until `timeout` seconds after its start."""
        done = threading.Event()
        self._deadlines[done] = time.monotonic() + timeout
        try:
            yield
        finally:
            del self._deadlines[done]
            done.set()

    def wait_for_tasks(self, timeout: float) -> None:
        latest = time.monotonic() + timeout
        for done, deadline in self._deadlines.copy().items():
            done.wait(max(0, min(deadline, latest) - time.monotonic()))
