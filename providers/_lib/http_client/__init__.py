"""The outbound HTTP client: connections, TLS, proxies and the SSRF guard."""
