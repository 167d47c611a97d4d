"""Run an MCP server as a child process that receives only its own key and exits with us."""

from __future__ import annotations

import json
import os
import queue
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

from ..http_client.response_body import MAX_BODY_BYTES
from ..mcp.jsonrpc import UNKNOWN_METHOD
from ..models.errors import Slow, Transient
from ..models.provider_types import Response
from ..util.concurrency import submit_task
from ..util.json_parsing import Json
from ..util.subprocesses import (
    build_child_environment,
    build_command_line,
    get_system_program_path,
    get_trusted_directory,
)

MAX_UNSOLICITED_LINES_PER_SECOND = (
    2000  # lines that are not responses; a faster child is terminated
)
_MAX_QUEUED_MESSAGES = 256
_MAX_REQUEST_BYTES = 4096
# The variables needed to start and to reach the network. No others are inherited.
_INHERITED_VARIABLES = """
    HOME LOGNAME PATH SHELL TERM USER LANG TMPDIR
    APPDATA LOCALAPPDATA USERPROFILE SYSTEMROOT SYSTEMDRIVE COMSPEC PATHEXT TEMP PROGRAMFILES
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE NODE_EXTRA_CA_CERTS
"""
# The watchdog's stdin closes when this process exits, even on SIGKILL. The watchdog then kills the
# server's process tree.
_WATCHDOG_SCRIPT = """
import os, sys
sys.stdin.read()
pid, taskkill = sys.argv[1:]
if os.name == "nt":
    import subprocess
    if not os.path.isfile(taskkill) or subprocess.call([taskkill, "/F", "/T", "/PID", pid]):
        os.kill(int(pid), 9)  # fall back to killing only the child
else:
    os.killpg(int(pid), 9)
"""


class ServerProcess:
    def __init__(self, command: list[str], env: Mapping[str, str]) -> None:
        self.session_state: Json = {}
        self.is_alive = True  # False once it accepts no new requests
        self._window_second = 0
        self._unsolicited_count = 0
        self._pending_requests: dict[object, queue.SimpleQueue[bytes]] = {}
        self._send_queue: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        names = _INHERITED_VARIABLES.split()
        inherited = {name: value for name, value in os.environ.items() if name.upper() in names}
        self._process = _spawn_process(command, {**inherited, **env})
        watchdog_arguments = [str(self._process.pid), get_system_program_path("taskkill.exe")]
        self._watchdog = _spawn_process(
            [sys.executable, "-I", "-S", "-c", _WATCHDOG_SCRIPT, *watchdog_arguments], inherited
        )
        submit_task(self._read_messages)
        submit_task(self._write_messages)

    def exchange(self, message: Json, deadline: float) -> Response:
        """Send `message` and return the response, or an empty 202 for a notification."""
        if "id" not in message:
            self._send_queue.put(message)
            return Response(202, {}, b"")
        response_queue = self._pending_requests[message["id"]] = queue.SimpleQueue()
        self._send_queue.put(message)
        try:
            line = (
                response_queue.get(timeout=max(0, deadline - time.monotonic()))
                if self.is_alive
                else b""
            )
        except queue.Empty:
            cancellation = {
                "method": "notifications/cancelled",
                "params": {"requestId": message["id"]},
            }
            self._send_queue.put({"jsonrpc": "2.0", **cancellation})
            self.is_alive = False  # it may be hung, so the next call starts a new process
            raise Slow("no response in time", billed=True) from None
        finally:
            del self._pending_requests[message["id"]]
            if not self.is_alive:
                self.shut_down()
        if not line:
            raise Transient("the MCP server process exited", billed=True)
        return Response(200, {}, line)

    def shut_down(self) -> None:
        """Reject new requests, and terminate the process once pending requests finish."""
        self.is_alive = False
        if not self._pending_requests:
            self._terminate()

    def _terminate(self) -> None:
        assert self._watchdog.stdin
        self._watchdog.stdin.close()

    def _write_messages(self) -> None:
        """Write queued messages on a thread, so that a full pipe cannot block the caller."""
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            while message := self._send_queue.get():
                pipe.write(json.dumps(message).encode() + b"\n")
                pipe.flush()

    def _read_messages(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while (line := pipe.readline(MAX_BODY_BYTES)).endswith(b"\n"):
                if not self._dispatch_line(line) and self._is_flooding():
                    break
        self.is_alive = False
        self._send_queue.put(None)
        for response_queue in list(self._pending_requests.values()):
            response_queue.put(b"")
        self._terminate()
        assert self._watchdog.stdout
        with self._watchdog.stdout:
            self._watchdog.wait()
        self._process.wait()

    def _is_flooding(self) -> bool:
        second = int(time.monotonic())
        if second != self._window_second:
            self._window_second = second
            self._unsolicited_count = 0
        self._unsolicited_count += 1
        return (
            self._unsolicited_count > MAX_UNSOLICITED_LINES_PER_SECOND
            or self._send_queue.qsize() > _MAX_QUEUED_MESSAGES
        )

    def _dispatch_line(self, line: bytes) -> bool:
        """Handle a line from the server. Return True if it is the response to a pending request."""
        message = Response(200, {}, line).json()
        if not isinstance(message, dict) or not isinstance(message.get("id"), int | str):
            return False  # a notification, or a log line
        if "method" not in message:
            response_queue = self._pending_requests.get(message["id"])
            if response_queue and response_queue.empty():
                response_queue.put(line)
                return True
        elif len(line) <= _MAX_REQUEST_BYTES:
            method_not_found = {"error": {"code": UNKNOWN_METHOD, "message": "Method not found"}}
            response = {"result": {}} if message["method"] == "ping" else method_not_found
            self._send_queue.put({"jsonrpc": "2.0", "id": message["id"], **response})
        return False


def _spawn_process(command: list[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            build_command_line(command[0], command[1:], env.get("PATH", "")),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # the server may log its API key
            env=build_child_environment(env),
            cwd=get_trusted_directory(),
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except (OSError, ValueError) as error:
        # Use only strerror: the full text of an OSError quotes the command.
        reason = error.strerror if isinstance(error, OSError) else error
        raise Transient(
            f"the MCP server command could not start ({reason})", billed=False
        ) from None
