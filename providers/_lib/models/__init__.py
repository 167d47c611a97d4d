"""Shared types, errors and tool responses."""
