"""Convert response bodies to Markdown."""
