"""Tool responses as text and as JSON."""
