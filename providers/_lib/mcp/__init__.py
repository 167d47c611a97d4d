"""JSON-RPC messages, tool definitions and argument parsing."""
