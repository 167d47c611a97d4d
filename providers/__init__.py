"""Providers, one per module. Modules with a leading underscore are support code."""
