#!/usr/bin/env python3
"""polysearch: an MCP server for web search, with provider failover and an exact usage ledger.

Run it without arguments for MCP on stdio, or with --help for the commands. It needs only the
`providers` directory beside it. This script holds the ledger's lock and atomic write, provider
loading, and JSON-RPC over stdio. Python compiles it at every start, so the rest is in
`providers/_lib` and loads on the first tool call.
"""

from __future__ import annotations  # polysearch needs Python 3.10 or newer

import sys

# Older versions must be able to parse the whole file to reach this check: no `:=` or `match`.
if sys.version_info < (3, 10):  # noqa: UP036
    print("polysearch needs Python 3.10 or newer, not " + sys.version.split()[0], file=sys.stderr)
    sys.exit(2)

import gc
import importlib
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn
from zipimport import zipimporter

__version__ = "0.2.0"

SCRIPT_PATH = os.path.realpath(__file__)
# In a wheel, this file is polysearch/__init__.py, and `providers` is in the same directory.
sys.path.insert(0, os.path.dirname(SCRIPT_PATH))

try:
    from providers._lib.config.loader import ConfigLoader
    from providers._lib.mcp import jsonrpc
    from providers._lib.mcp.jsonrpc import RpcError
    from providers._lib.mcp.server import McpServer
    from providers._lib.models.records import EXIT_FAILURE, EXIT_OK, CallerContext
    from providers._lib.util.clock import Clock
    from providers._lib.util.concurrency import start_thread, submit_task
    from providers._lib.util.files import (
        overwrite_file,
        read_file,
        sync_to_disk,
        write_private_file,
    )
    from providers._lib.util.json_parsing import Json
    from providers._lib.util.names import normalize_name
    from providers._lib.util.retry import retry_until_timeout
    from providers._lib.util.runtime import BUNDLE_INDEX_NAME, GC_THRESHOLD, THREAD_SWITCH_SECONDS
except ModuleNotFoundError:
    print(f"Copy the whole providers directory beside {SCRIPT_PATH}", file=sys.stderr)
    sys.exit(2)

if TYPE_CHECKING:
    from providers._kit import Provider
    from providers._lib.accounting.state import Accounts
    from providers._lib.accounting.state_codec import LedgerSnapshot
    from providers._lib.routing.registry import LoadedClasses
    from providers._lib.tools.service import ToolService


# ==================================================================================================
# File locking and atomic replacement
# ==================================================================================================

RENAME_TIMEOUT = 1.0


def set_lock(descriptor: int, is_locked: bool) -> None:
    """Take or release a lock without blocking. Raises OSError if another process holds it."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if is_locked else msvcrt.LK_UNLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if is_locked else fcntl.LOCK_UN)


@contextmanager
def lock_file(path: str, timeout: float) -> Iterator[None]:
    """Hold an inter-process lock, which the system releases if this process is killed."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            retry_until_timeout(partial(set_lock, descriptor, True), timeout, OSError)
        except (BlockingIOError, PermissionError):
            raise TimeoutError(0, f"another process holds {os.path.basename(path)}") from None
        try:
            yield
        finally:
            set_lock(descriptor, False)
    finally:
        os.close(descriptor)


def replace_file(
    path: str,
    data: bytes,
    *,
    synced: bool = True,
    temp_path: str = "",
    timeout: float = RENAME_TIMEOUT,
) -> None:
    """Replace the file at `path` atomically. With `synced`, the data also survives a power loss."""
    temp_path = temp_path or f"{path}.{os.getpid()}.tmp"
    try:
        write_private_file(temp_path, data)
        if synced:
            sync_to_disk(temp_path)
        # On Windows, the rename fails while a reader or a virus scanner has the file open.
        retry_until_timeout(partial(os.replace, temp_path, path), timeout, PermissionError)
    except OSError:
        with suppress(OSError):
            os.remove(temp_path)
        raise
    if synced:
        with suppress(OSError):  # unsupported on some network drives
            sync_to_disk(os.path.dirname(path))


# ==================================================================================================
# The ledger: state.json, which all processes share
# ==================================================================================================

STATE_FILE_NAME = "state.json"
LOCK_FILE_NAME = "state.lock"
LOCK_TIMEOUT = 5.0
DEGRADED_LOCK_TIMEOUT = 0.25  # after a failed transaction
DEGRADED_RENAME_TIMEOUT = 0.02
BACKUP_SYNC_INTERVAL = 2.0


class LedgerBackup:
    """Two copies of state.json: one written at every change, and one synced to the disk."""

    def __init__(self, ledger_path: str, parse: Callable[[bytes], LedgerSnapshot]) -> None:
        self._ledger_path = ledger_path
        self._parse = parse
        self._latest_path = ledger_path + ".bak"
        self._synced_path = ledger_path + ".synced"
        self._needs_sync = False
        self._sync_lock = threading.Lock()
        self._sync_thread_lock = threading.Lock()  # held while the sync thread runs

    def exists(self) -> bool:
        return os.path.exists(self._latest_path) or os.path.exists(self._synced_path)

    def load_newest(self) -> LedgerSnapshot | None:
        """Return the newest copy that is valid and not empty."""
        for path in (self._latest_path, self._synced_path):
            with suppress(ValueError):
                snapshot = self._parse(read_file(path) or b"")
                if snapshot.accounts:
                    return snapshot
        return None

    def update(self, raw: bytes) -> None:
        """Write the latest copy, and sync in the background so that no request waits for it."""
        with suppress(OSError):
            overwrite_file(self._latest_path, raw)
        self._needs_sync = True
        if self._sync_thread_lock.acquire(blocking=False):
            try:
                start_thread(self._sync_while_changing)
            except RuntimeError:  # no thread is available; the next update or the exit syncs
                self._sync_thread_lock.release()

    def _sync_while_changing(self) -> None:
        while True:
            self.sync()
            time.sleep(BACKUP_SYNC_INTERVAL)
            self._sync_thread_lock.release()
            if not (self._needs_sync and self._sync_thread_lock.acquire(blocking=False)):
                return

    def sync(self) -> None:
        with self._sync_lock, suppress(OSError, ValueError):
            if not self._needs_sync:
                return
            self._needs_sync = False
            with lock_file(self._synced_path + ".lock", LOCK_TIMEOUT):
                raw = read_file(self._ledger_path) or b""
                if self._parse(raw).accounts:
                    sync_to_disk(self._latest_path)  # it is restored first, so it must not be older
                    replace_file(self._synced_path, raw, temp_path=self._synced_path + ".new")


class Ledger:
    """Implements `accounting.state.Ledger`, which documents the public methods."""

    def __init__(self, directory: str, clock: Clock) -> None:
        from providers._lib.accounting import state_codec

        self.error = ""
        self._codec = state_codec
        self._clock = clock
        self._directory = directory
        self._path = os.path.join(directory, STATE_FILE_NAME)
        self._damaged_path = self._path + ".damaged"
        self._snapshot = state_codec.LedgerSnapshot()
        self._snapshot_lock = threading.Lock()
        self._queue_lock = threading.Lock()  # so that only one thread polls the file lock
        self.backup = LedgerBackup(self._path, self._parse)

    def read_accounts(self) -> Accounts:
        try:
            return dict(self._load().accounts)
        except (OSError, ValueError):
            return dict(self._snapshot.accounts)

    @contextmanager
    def transaction(
        self, deadline: float, *, is_durable: bool = False, is_background: bool = False
    ) -> Iterator[Accounts]:
        timeout = deadline - self._clock.get_monotonic_time()
        if not is_background:  # half of the time remains for the providers that need no ledger
            timeout = min(timeout / 2, DEGRADED_LOCK_TIMEOUT if self.error else LOCK_TIMEOUT)
        with ExitStack() as locks:
            is_locked = False
            with self._handle_save_error(is_durable):
                self._acquire_locks(locks, max(0, timeout))
                self._reload()
                is_locked = True
            with self._snapshot_lock:
                accounts = dict(self._snapshot.accounts)
                yield accounts
                if is_locked:
                    with self._handle_save_error(is_durable):
                        self._save(accounts)
                if accounts != self._snapshot.accounts:  # retain them until the file changes
                    changed = self._codec.encode_ledger(accounts, self._snapshot)
                    self._snapshot = changed._replace(raw=self._snapshot.raw)

    def check_integrity(self, deadline: float) -> list[str]:
        from providers._lib.accounting.state import DATA_LOSS_KEY

        with self.transaction(deadline) as accounts:
            has_lost_data = DATA_LOSS_KEY in accounts
        notices = [self.error] if self.error else []
        if os.path.exists(self._damaged_path):
            result = "no valid backup existed" if has_lost_data else "it was restored from a backup"
            notices.append(
                f"The ledger was missing or damaged, and {result}; "
                f"its contents were moved to {self._damaged_path}"
            )
        return notices

    @contextmanager
    def _handle_save_error(self, is_durable: bool) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = f"{self._path} cannot be saved ({error.strerror or type(error).__name__})"
            if is_durable:
                raise

    def _acquire_locks(self, locks: ExitStack, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        if not self._queue_lock.acquire(timeout=timeout):
            raise TimeoutError(0, f"timed out waiting for {LOCK_FILE_NAME}")
        locks.callback(self._queue_lock.release)
        if self._snapshot.raw is None or self.error:
            os.makedirs(self._directory, 0o700, exist_ok=True)
        lock_path = os.path.join(self._directory, LOCK_FILE_NAME)
        locks.enter_context(lock_file(lock_path, deadline - time.monotonic()))

    def _parse(self, raw: bytes) -> LedgerSnapshot:
        return self._codec.decode_ledger(raw, self._snapshot)

    def _load(self) -> LedgerSnapshot:
        """Return the file's contents. Raises ValueError if it is damaged, emptied or deleted."""
        previous, raw = self._snapshot, read_file(self._path)
        if raw == previous.raw and previous.accounts:
            return previous
        snapshot = self._codec.LedgerSnapshot() if raw is None else self._parse(raw)
        if not snapshot.accounts and (previous.accounts or self.backup.exists()):
            raise ValueError("the ledger was emptied")
        return snapshot

    def _reload(self) -> None:
        with self._snapshot_lock:
            try:
                self._snapshot = self._load()
            except ValueError:
                self._restore()

    def _restore(self) -> None:
        from providers._lib.accounting.state import record_data_loss

        write_private_file(self._damaged_path, read_file(self._path) or b"")
        backup = self.backup.load_newest()
        if backup:
            self._write(self._codec.encode_ledger(backup.accounts, backup))
        else:  # the accounts in memory may lack other processes' requests
            accounts = record_data_loss(self._snapshot.accounts, self._clock.get_unix_time())
            self._write(self._codec.encode_ledger(accounts, self._snapshot))

    def _save(self, accounts: Accounts) -> None:
        if accounts and (self.error or accounts != self._snapshot.accounts):
            self._write(self._codec.encode_ledger(accounts, self._snapshot))
        self.error = ""

    def _write(self, snapshot: LedgerSnapshot) -> None:
        raw = snapshot.raw or b""
        timeout = DEGRADED_RENAME_TIMEOUT if self.error else RENAME_TIMEOUT
        # The lock permits a fixed temporary name, so killed processes leave no stray files.
        replace_file(self._path, raw, synced=False, temp_path=self._path + ".tmp", timeout=timeout)
        self._snapshot = snapshot
        self.backup.update(raw)


# ==================================================================================================
# Provider loading
# ==================================================================================================

CLASS_SUFFIX = "Provider"
MAX_LOAD_ERROR_LENGTH = 200


def load_classes(data_directory: str) -> LoadedClasses:
    """Import the built-in providers, and those in the `providers` subdirectory of the user's."""
    from providers._lib.routing.registry import LoadedClasses

    search_path = importlib.import_module("providers").__path__
    user_directory = os.path.join(data_directory, "providers")
    if user_directory not in search_path:
        search_path.insert(0, user_directory)
    # Makes new files visible. `invalidate_caches` would break the bundle's importer on 3.13.
    sys.path_importer_cache.pop(user_directory, None)
    names = dict.fromkeys(name for directory in search_path for name in list_modules(directory))
    classes: dict[str, type[Provider]] = {}
    errors = []
    for name in reversed(names):  # the user's come last, and so replace classes of the same name
        if name.startswith("_"):
            continue
        try:
            classes.update(import_provider_classes(f"providers.{name}"))
        except (Exception, SystemExit) as error:
            reason = f"{type(error).__name__}: {str(error)[:MAX_LOAD_ERROR_LENGTH]}"
            errors.append(f"providers/{name}.py was skipped: {reason}")
    return LoadedClasses(classes, errors)


def list_modules(directory: str) -> list[str]:
    """Return the module names in `directory`. `pkgutil` would spend 10 ms importing `inspect`."""
    if os.path.isfile(os.path.dirname(directory)):  # inside the bundle
        index = zipimporter(directory).get_data(os.path.join(directory, BUNDLE_INDEX_NAME))
        return index.decode().splitlines()
    try:
        entries = sorted(os.listdir(directory))
    except OSError:
        return []
    names = [
        entry.removesuffix(".py")
        for entry in entries
        if entry.endswith(".py") or os.path.isfile(os.path.join(directory, entry, "__init__.py"))
    ]
    return [name for name in names if "." not in name]


def import_provider_classes(module_name: str) -> dict[str, type[Provider]]:
    """Return the classes named `NameProvider` that the module defines, by normalized name."""
    from providers._kit.facts import validate_provider

    return {
        normalize_name(name.removesuffix(CLASS_SUFFIX)): validate_provider(value)
        for name, value in vars(importlib.import_module(module_name)).items()
        if name.endswith(CLASS_SUFFIX)
        and isinstance(value, type)
        and value.__module__ == module_name
    }


# ==================================================================================================
# The application
# ==================================================================================================

FINAL_SYNC_TIMEOUT = 0.15  # a stalled disk must not delay the exit


class Application:
    """Connects this script to its library, most of which loads on the first tool call."""

    def __init__(self, config_path: str = "", proxy: str = "", clock: Clock | None = None) -> None:
        directory = os.environ.get("POLYSEARCH_HOME") or "~/.polysearch"
        self._directory = os.path.abspath(os.path.expanduser(directory))
        self._clock = clock or Clock()
        has_run_before = all(
            os.path.exists(os.path.join(self._directory, name))
            for name in (STATE_FILE_NAME, LOCK_FILE_NAME)
        )
        path = os.path.expanduser(config_path) or os.path.join(self._directory, "config.json")
        must_exist = bool(config_path) or has_run_before
        self.config_loader = ConfigLoader(
            os.path.abspath(path), proxy, must_exist, lock_file, replace_file
        )
        self.on_tool_list_changed: Callable[[], None] | None = None
        self._ledger: Ledger | None = None
        self._tools: ToolService | None = None
        self._tools_lock = threading.Lock()

    def get_tools(self) -> ToolService:
        with self._tools_lock:
            if self._tools is None:
                self._tools = self._create_tools()
            return self._tools

    def _create_tools(self) -> ToolService:
        from providers._lib.routing.context import AppContext
        from providers._lib.tools.service import ToolService

        self._ledger = Ledger(self._directory, self._clock)
        context = AppContext(
            directory=self._directory,
            config_loader=self.config_loader,
            ledger=self._ledger,
            load_classes=load_classes,
            replace_file=replace_file,
            script_path=SCRIPT_PATH,
            version=__version__,
            clock=self._clock,
        )
        return ToolService(context, self._notify_tool_list_changed)

    def _notify_tool_list_changed(self) -> None:
        if self.on_tool_list_changed:
            self.on_tool_list_changed()

    def wait_for_settlements(self, timeout: float) -> None:
        if self._tools:
            self._tools.context.pending_tasks.wait_for_tasks(timeout)

    def sync_ledger(self) -> None:
        if self._ledger:
            with suppress(RuntimeError):  # no thread is available
                start_thread(self._ledger.backup.sync).join(FINAL_SYNC_TIMEOUT)


# ==================================================================================================
# JSON-RPC over stdio, one message per line
# ==================================================================================================

MAX_PENDING_REQUESTS = 512
DRAIN_POLL_INTERVAL = 0.005


class StdioTransport:
    def __init__(self, application: Application) -> None:
        self._application = application
        self._config_loader = application.config_loader
        self._server = McpServer(
            __version__, self._config_loader, application.get_tools, can_notify=True
        )
        self._protocol_version = ""  # as negotiated by `initialize`
        self._request_id_by_caller: dict[CallerContext, object] = {}
        self._subscription_ids: set[object] = set()
        self._write_lock = threading.Lock()
        # The protocol gets a private copy of stdout, and all other output goes to stderr.
        self._output = open(os.dup(1), "wb")  # noqa: SIM115
        with suppress(OSError):
            os.dup2(2, 1)
        sys.stdout = sys.stderr
        application.on_tool_list_changed = self._notify_tool_list_changed

    def serve(self) -> None:
        """Handle messages until stdin ends, and then finish the pending requests."""
        read_line = partial(sys.stdin.buffer.readline, jsonrpc.MAX_MESSAGE_BYTES + 1)
        with suppress(OSError, KeyboardInterrupt):
            for line in iter(read_line, b""):
                try:
                    self._handle_line(line)
                except RpcError as error:
                    self._send(error.to_response())
        # On a thread, because a host that has stopped reading would block the writes forever.
        with suppress(RuntimeError):
            start_thread(self._drain).join(jsonrpc.DRAIN_SECONDS)

    def _drain(self) -> None:
        for request_id in list(self._subscription_ids):
            meta = jsonrpc.build_subscription_meta(request_id)
            result = {"resultType": "complete", "_meta": meta}
            self._send({"jsonrpc": "2.0", "id": request_id, "result": result})
        while self._request_id_by_caller:
            time.sleep(DRAIN_POLL_INTERVAL)
        self._application.wait_for_settlements(jsonrpc.DRAIN_SECONDS)

    def _send(self, message: object) -> None:
        line = jsonrpc.encode_message(message) + b"\n"
        try:
            with self._write_lock:
                self._output.write(line)
                self._output.flush()
        except OSError:
            os._exit(EXIT_OK)  # the host has exited

    def _send_notification(self, method: str, params: Json) -> None:
        self._send({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params})

    def _handle_line(self, line: bytes) -> None:
        limit = jsonrpc.MAX_MESSAGE_BYTES
        if len(line) > limit:
            while line and not line.endswith(b"\n"):
                line = sys.stdin.buffer.readline(limit)
            raise RpcError(jsonrpc.INVALID_REQUEST, f"A message may be at most {limit} bytes")
        if not line.strip():
            return
        message = jsonrpc.decode_message(line)
        if isinstance(message, list):
            self._handle_batch(message)
        elif jsonrpc.needs_response(message):
            self._handle_request(message)
        else:
            self._handle_notification(message)

    def _handle_notification(self, message: Json) -> None:
        request_id = jsonrpc.parse_id(jsonrpc.get_object(message, "params").get("requestId"))
        if message.get("method") != "notifications/cancelled" or request_id is None:
            return
        self._subscription_ids.discard(request_id)
        for caller, pending_id in list(self._request_id_by_caller.items()):
            if pending_id == request_id:
                caller.cancel()

    def _handle_request(self, message: Any) -> None:
        method = None if jsonrpc.get_request_id(message) is None else message.get("method")
        is_subscription = method == "subscriptions/listen" and jsonrpc.is_stateless(message)
        lists_upstream_tools = method == "tools/list" and self._config_loader.has_provider_tools
        if is_subscription and self._config_loader.has_provider_tools:
            self._subscribe(message)
        elif method not in ("tools/call", "resources/read") and not lists_upstream_tools:
            response = self._server.respond(message, CallerContext())  # it does not block
            result = response.get("result", {})
            self._protocol_version = result.get("protocolVersion", self._protocol_version)
            self._send(response)
        elif len(self._request_id_by_caller) < MAX_PENDING_REQUESTS:
            submit_task(self._respond, message, self._register_caller(message))
        else:
            self._send(build_overload_error().to_response(message["id"]))

    def _handle_batch(self, batch: list[Any]) -> None:
        jsonrpc.validate_batch(batch, self._protocol_version)
        if len(self._request_id_by_caller) + len(batch) > MAX_PENDING_REQUESTS:
            raise build_overload_error()
        requests = [
            (message, self._register_caller(message))
            for message in batch
            if jsonrpc.needs_response(message)
        ]
        for message in itertools.filterfalse(jsonrpc.needs_response, batch):
            self._handle_notification(message)
        submit_task(self._respond_to_batch, requests)

    def _register_caller(self, message: Any) -> CallerContext:
        token = jsonrpc.parse_id(jsonrpc.get_meta(message).get("progressToken"))
        steps = itertools.count(1)

        def send_progress(text: str) -> None:
            params = {"progressToken": token, "progress": next(steps), "message": text}
            self._send_notification("progress", params)

        caller = CallerContext(None if token is None else send_progress)
        self._request_id_by_caller[caller] = jsonrpc.get_request_id(message)
        return caller

    def _respond(self, message: Any, caller: CallerContext) -> None:
        response = self._server.respond(message, caller)
        caller.disable_progress()
        if not caller.cancelled:
            self._send(response)
        del self._request_id_by_caller[caller]

    def _respond_to_batch(self, requests: Sequence[tuple[Any, CallerContext]]) -> None:
        responses = self._server.respond_to_all(requests)
        for _, caller in requests:
            caller.disable_progress()
        if responses:
            self._send(responses)
        for _, caller in requests:
            del self._request_id_by_caller[caller]

    def _subscribe(self, message: Json) -> None:
        try:
            jsonrpc.validate_request(message)
        except RpcError as error:
            self._send(error.to_response(message["id"]))
            return
        requested = jsonrpc.get_object(message["params"], "notifications")
        accepted = {"toolsListChanged": True} if requested.get("toolsListChanged") is True else {}
        meta = jsonrpc.build_subscription_meta(message["id"])
        self._send_notification(
            "subscriptions/acknowledged", {"notifications": accepted, "_meta": meta}
        )
        if accepted and len(self._subscription_ids) < MAX_PENDING_REQUESTS:
            self._subscription_ids.add(message["id"])

    def _notify_tool_list_changed(self) -> None:
        if self._protocol_version:
            self._send_notification("tools/list_changed", {})
        for request_id in list(self._subscription_ids):
            meta = jsonrpc.build_subscription_meta(request_id)
            self._send_notification("tools/list_changed", {"_meta": meta})


def build_overload_error() -> RpcError:
    message = f"Too many calls at once: the limit is {MAX_PENDING_REQUESTS}. Try again shortly"
    return RpcError(jsonrpc.INTERNAL_ERROR, message)


# ==================================================================================================
# Entry point
# ==================================================================================================

EXIT_INTERRUPTED = 130
COMMAND_EXIT_TIMEOUT = 6.0  # for pending settlements and half-open probes


def serve_stdio(application: Application) -> int:
    if sys.stdin.isatty():
        message = "polysearch is waiting for an MCP host on stdin. See --help; Ctrl+C stops it."
        print(message, file=sys.stderr)
    StdioTransport(application).serve()
    return EXIT_OK


def main(argv: Sequence[str]) -> int:
    gc.set_threshold(GC_THRESHOLD)
    options = None
    if argv:  # hosts usually pass no arguments, and then start without argparse
        from providers._lib.cli import parser

        options = parser.parse_command_line(argv, __version__)
    if not options or options.command != "fetch":  # switching would only slow a batch of pages
        sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    application = Application(options.config, options.proxy) if options else Application()
    try:
        if not options or not (options.command or options.live):
            return serve_stdio(application)
        from providers._lib.cli import commands

        exit_code = commands.run_command(
            options, application.get_tools(), partial(serve_stdio, application)
        )
        is_server = options.command == "serve"  # it has already used its shutdown time
        application.wait_for_settlements(FINAL_SYNC_TIMEOUT if is_server else COMMAND_EXIT_TIMEOUT)
        return exit_code
    finally:
        application.sync_ledger()


def run() -> NoReturn:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        reconfigure = getattr(stream, "reconfigure", None)  # a stream that the host closed is None
        if reconfigure:
            reconfigure(encoding="utf-8", errors="replace", newline="\n")
    try:
        exit_code = main(sys.argv[1:])
    except SystemExit as error:
        exit_code = int(error.code or 0)
    except KeyboardInterrupt:
        exit_code = EXIT_INTERRUPTED
    except BrokenPipeError:
        exit_code = EXIT_OK  # the reader has closed the pipe
    except OSError as error:
        exit_code = EXIT_FAILURE
        print(f"polysearch: {error}", file=sys.stderr)
    with suppress(OSError, AttributeError):
        sys.stdout.flush()
    os._exit(exit_code)  # a normal exit would wait for stalled requests


if __name__ == "__main__":
    run()
