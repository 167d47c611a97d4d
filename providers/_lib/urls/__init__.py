"""URL parsing, site filters, secret detection and DOIs."""
