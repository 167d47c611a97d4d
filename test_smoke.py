"""A quick end-to-end check of a copy: `python3 test_smoke.py`, or under pytest.

It stays on loopback, in a scratch home. `python3 test_smoke.py --live` instead makes real calls
with your own config, as `polysearch.py --live` does.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

HERE = Path(__file__).resolve().parent


class Vendors(BaseHTTPRequestHandler):
    """Doubao is down; DeepSeek answers."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        results = [
            {"title": f"潮汐 {n}", "url": f"https://example.org/{n}", "summary": "High water."}
            for n in range(3)
        ]
        self.send_response(200 if self.path == "/v1/tools/search" else 500)
        self.end_headers()
        self.wfile.write(json.dumps({"results": results}).encode())

    def log_message(self, *args):
        pass


def search_through_a_copy(folder, url):
    shutil.copy(HERE / "polysearch.py", folder)
    shutil.copytree(HERE / "providers", folder / "providers")
    providers = {
        name: {"apiKey": "smoke-test-key", "baseUrl": url} for name in ("doubao", "deepseek")
    }
    (folder / "config.json").write_text(json.dumps({"keyless": False, "providers": providers}))
    # Keys in the environment would switch real providers on.
    env = {name: value for name, value in os.environ.items() if not name.upper().endswith("_KEY")}
    command = [sys.executable, str(folder / "polysearch.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env={**env, "POLYSEARCH_HOME": str(folder)}, **pipes) as server:
        for method, params in (
            ("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}}),
            ("tools/call", {"name": "web_search", "arguments": {"query": "tides"}}),
        ):
            server.stdin.write(
                json.dumps(
                    {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
                ).encode()
                + b"\n"
            )
            server.stdin.flush()
            result = json.loads(server.stdout.readline())["result"]
    return result


def test_a_copy_answers_when_its_first_provider_is_down():
    with HTTPServer(("127.0.0.1", 0), Vendors) as vendors, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=vendors.serve_forever, daemon=True).start()
        result = search_through_a_copy(Path(folder), f"http://127.0.0.1:{vendors.server_port}")
        vendors.shutdown()
        ledger = json.loads(Path(folder, "state.json").read_bytes())
    assert "3 results from deepseek" in result["content"][0]["text"]
    assert "潮汐 2" in result["content"][0]["text"]
    assert ledger["accounts"]["deepseek"]["count"] == 1


if __name__ == "__main__":
    if "--live" in sys.argv:
        sys.exit(subprocess.call([sys.executable, str(HERE / "polysearch.py"), *sys.argv[1:]]))
    test_a_copy_answers_when_its_first_provider_is_down()
    print("This copy works: it failed over between two fake providers and counted the call.")
