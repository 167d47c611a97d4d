"""A minimal stdio MCP server that keeps running after EOF on stdin.

The first argument is the length of the tool result in characters.
"""

import json
import sys
import time

RESULTS = {
    "initialize": {"protocolVersion": "2025-11-25"},
    "tools/list": {"tools": [{"name": "search", "inputSchema": {"type": "object"}}]},
    "tools/call": {
        "content": [{"type": "text", "text": ("High water. " * 9999)[: int(sys.argv[1])]}]
    },
}

for message in map(json.loads, sys.stdin):
    if "id" in message:
        response = {"jsonrpc": "2.0", "id": message["id"], "result": RESULTS[message["method"]]}
        print(json.dumps(response), flush=True)
time.sleep(120)
