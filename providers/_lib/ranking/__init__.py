"""Tokenizing, scoring, result merging and snippets."""
