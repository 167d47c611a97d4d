"""A small MCP host for a server on stdio, and runners for the other entrances."""

import itertools
import json
import queue
import re
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import suppress
from http.client import HTTPConnection

from . import SCRIPT

COMMAND = (sys.executable, str(SCRIPT))
META = "io.modelcontextprotocol/"
STATELESS_META = {META + "protocolVersion": "2026-07-28", META + "clientCapabilities": {}}
INITIALIZE_PARAMS = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


class ToolResponse(dict):
    """A tool result."""

    @property
    def text(self):
        return self["content"][0]["text"]

    @property
    def ok(self):
        return not self.get("isError")

    @property
    def route(self):
        return [
            (one["provider"], one["outcome"])
            for one in self["_meta"]["polysearch/route"]["attempts"]
        ]


class ToolClient:
    def call_tool(self, name, /, **arguments):
        reply = self.request("tools/call", {"name": name, "arguments": arguments})
        assert "result" in reply, reply
        return ToolResponse(reply["result"])

    def search(self, query="tide tables", **arguments):
        return self.call_tool("web_search", query=query, **arguments)

    def fetch(self, url, **arguments):
        return self.call_tool("fetch_page", url=url, **arguments)

    def list_tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["result"]["tools"]}

    def get_health(self):
        return json.loads(
            self.request("resources/read", {"uri": "polysearch://health"})["result"]["contents"][0][
                "text"
            ]
        )


class StdioClient(ToolClient):
    def __init__(self, command=COMMAND, recording=True, **options):
        options = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            **options,
        }
        self.process = subprocess.Popen(command, **options)
        self.ids, self.lock, self.lines, self.recording = (
            itertools.count(),
            threading.Lock(),
            [],
            recording,
        )
        self.inboxes = defaultdict(queue.SimpleQueue)  # by id; notifications are under their method
        self.ended = False
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self):
        for line in self.process.stdout:
            if not line.endswith(b"\n"):
                break
            if self.recording:
                self.lines.append(line)
            message = json.loads(line)
            self.inbox(
                "batch" if isinstance(message, list) else message.get("method") or message["id"]
            ).put(message)
        self.ended = True
        for inbox in list(self.inboxes.values()):
            inbox.put(None)

    def inbox(self, name):
        with self.lock:
            return self.inboxes[name]

    def write(self, message):
        self.process.stdin.write(
            message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"
        )
        self.process.stdin.flush()

    def start(self, method, params=None):
        request_id = next(self.ids)
        self.write({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params or {}})
        return request_id

    def wait(self, name, seconds=40):
        inbox = self.inbox(name)
        message = None if self.ended and inbox.empty() else inbox.get(timeout=seconds)
        if isinstance(name, int):
            del self.inboxes[name]
        if message is None:
            raise ConnectionError("the server ended")
        return message

    def request(self, method, params=None):
        return self.wait(self.start(method, params))

    def initialize(self, version=INITIALIZE_PARAMS["protocolVersion"]):
        reply = self.request("initialize", {**INITIALIZE_PARAMS, "protocolVersion": version})[
            "result"
        ]
        self.write({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return reply

    def close(self):
        """Ends input, and returns what the server wrote to stderr."""
        with suppress(OSError):
            self.process.stdin.close()
        try:
            self.process.wait(10)
        finally:
            self.process.kill()
        self.reader.join(5)
        self.process.stdout.close()
        if not self.process.stderr or self.process.stderr.closed:
            return b""
        with self.process.stderr as errors:
            return errors.read()


class HttpClient(ToolClient):
    """`polysearch serve` on a free port."""

    def __init__(self, *flags, command=COMMAND, token=None):
        self.process = subprocess.Popen(
            [*command, "serve", "--port", "0", *flags], stderr=subprocess.PIPE, text=True
        )
        self.url = re.search(r"http://\S+", self.process.stderr.readline())[0]
        self.port, self.local = int(re.search(r":(\d+)/", self.url)[1]), threading.local()
        self.token = token or (
            "" if "--no-auth" in flags else self.process.stderr.readline().split()[-1]
        )

    def send(self, path, body=None, headers=None, method="POST"):
        if not hasattr(self.local, "connection"):
            self.local.connection = HTTPConnection("127.0.0.1", self.port, timeout=40)
        fields = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            **(headers or {}),
        }
        self.local.connection.request(
            method, path, json.dumps(body) if isinstance(body, dict | list) else body, fields
        )
        reply = self.local.connection.getresponse()
        reply.data = json.loads(reply.read() or "null")
        return reply

    def request(self, method, params=None):
        return self.send(
            "/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
        ).data

    def close(self):
        self.process.terminate()
        self.process.wait(10)
        self.process.stderr.close()


def run_cli(*words, command=COMMAND, **options):
    options.setdefault("input", "")
    return subprocess.run(
        [*command, *map(str, words)], capture_output=True, encoding="utf-8", timeout=120, **options
    )
