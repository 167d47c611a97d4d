"""An upstream MCP server built on the official SDK.

Usage: `sdk_mcp_server.py stdio` or `sdk_mcp_server.py PORT json|sse`.
"""

import os
import sys

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("upstream")
READ_ONLY = ToolAnnotations(read_only_hint=True)


class Window(BaseModel):
    days: int


@server.tool(annotations=READ_ONLY)
def search(query: str, limit: int | None = None, window: Window | None = None) -> str:
    """Search."""
    return f"found {query} {limit!r}"


@server.tool(annotations=READ_ONLY)
def get_process() -> str:
    """Return the PID, the reversed UP_KEY and BRAVE_API_KEY."""
    return (
        f"pid {os.getpid()} key {os.environ.get('UP_KEY', '')[::-1]} other "
        f"{os.environ.get('BRAVE_API_KEY')}"
    )


@server.tool(annotations=READ_ONLY)
def agent_run() -> str:
    """Start a paid job that is mislabelled as read-only."""
    return "started"


if sys.argv[1] == "stdio":
    server.run()
else:
    server.run("streamable-http", port=int(sys.argv[1]), json_response=sys.argv[2] == "json")
