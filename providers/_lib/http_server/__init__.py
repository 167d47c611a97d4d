"""The HTTP server: routes, authentication, and the SearXNG and Tavily APIs."""
