"""The search, fetch, status, probe and provider-specific tools."""
