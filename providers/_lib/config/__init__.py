"""The config schema, its validators and loader, credentials and API clients."""
