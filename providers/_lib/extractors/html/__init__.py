"""Extract the main content of an HTML page."""
