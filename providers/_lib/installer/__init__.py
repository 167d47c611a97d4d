"""Register polysearch and its skill with MCP hosts."""
