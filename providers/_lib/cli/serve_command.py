"""The `serve` command, which starts and stops the HTTP server."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress

from ..http_server import routes
from ..http_server.auth import Authenticator
from ..http_server.server import HttpServer, is_loopback
from ..mcp import jsonrpc
from ..models.errors import UserError
from ..util.concurrency import submit_task
from . import output
from .command import CommandContext


def serve_http(command: CommandContext) -> None:
    """Serve HTTP until SIGINT or SIGTERM, or with --stdio until stdin is closed."""
    options = command.options
    context = command.tools.context
    if options.no_auth and not is_loopback(options.host):
        raise UserError(f"--no-auth requires a loopback --host, not {options.host}.")
    configured_token = os.environ.get("POLYSEARCH_HTTP_TOKEN", "").strip()
    token = "" if options.no_auth else configured_token or os.urandom(24).hex()

    def load_allowed_origins() -> Sequence[str]:
        with suppress(UserError):
            return list(context.config_loader.load().settings.allowed_origins)
        return ()

    authenticator = Authenticator(
        token, lambda: context.load_registry().clients, load_allowed_origins, options.allow_host
    )
    server = HttpServer(
        options.host, options.port, routes.build_endpoints(command.tools), authenticator
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        submit_task(server.serve_forever, 0.1)
        output.print_error(f"polysearch is listening on {server.url}/mcp")
        if token and not configured_token:
            output.print_error(f"Bearer token: {token}")
        if options.stdio:
            command.serve_stdio()
        else:
            while True:
                time.sleep(3600)
    server.stop(0 if options.stdio else jsonrpc.DRAIN_SECONDS)
