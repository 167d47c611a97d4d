"""Fake vendors: one module for each provider, under the provider's name.

Each fake rejects the requests that the vendor documents as invalid, with the vendor's error format.
A module defines those of these functions that its provider needs:

- `handle_request(request, hits)` responds to a request to the REST API or the result page.
- `handle_mcp_request(request, hits)` responds to a request to the hosted keyless MCP server.
- `make_fetch_handler(...)` returns a `FakeServer` handler for the API of a site reader.

`tests.support.services.make_handler` finds the first two by the provider's name.
"""
