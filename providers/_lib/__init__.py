"""The private library of polysearch.py. docs/architecture.md gives the import order."""
