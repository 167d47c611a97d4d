"""A stdio MCP server whose tool returns its PID, or hangs or floods as `fault` requests."""

import json
import os
import sys
import time

RESULTS = {
    "initialize": {"protocolVersion": "2025-11-25"},
    "tools/list": {"tools": [{"name": "search", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": f"pid {os.getpid()}"}]},
}

for message in map(json.loads, sys.stdin):
    fault = message.get("params", {}).get("arguments", {}).get("fault")
    if fault == "hang":
        time.sleep(120)
    if fault == "flood":
        for request_id in range(5_000_000):
            print(json.dumps({"jsonrpc": "2.0", "id": request_id, "method": "ping"}))
    if "id" in message:
        response = {"jsonrpc": "2.0", "id": message["id"], "result": RESULTS[message["method"]]}
        print(json.dumps(response), flush=True)
