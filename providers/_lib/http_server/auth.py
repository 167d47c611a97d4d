"""Extract tokens from HTTP requests, and match them to the owner or an API client."""

from __future__ import annotations

import base64
import hmac
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from ..models.errors import UserError
from ..models.records import ApiClient


class Authenticator(NamedTuple):
    owner_token: str  # empty with --no-auth
    load_clients: Callable[[], Sequence[ApiClient]]  # raises UserError while the config is invalid
    load_allowed_origins: Callable[[], Sequence[str]]
    allowed_hosts: Sequence[str]

    def is_owner(self, tokens: Sequence[str]) -> bool:
        """Return True if `tokens` contains `owner_token` and no client is configured with it.

        A shared token identifies the client, so that the client's limit is enforced.
        """
        if not any(_compare_tokens(token, self.owner_token) for token in tokens):
            return False
        with suppress(UserError):  # the tools report an invalid config to the owner
            clients = self.load_clients()
            return not any(_compare_tokens(client.token, self.owner_token) for client in clients)
        return True

    def find_client(self, tokens: Sequence[str]) -> ApiClient | None:
        """Return the valid client that matches the earliest of `tokens`, or None."""
        if not tokens:
            return None
        valid_clients = [client for client in self.load_clients() if not client.error]
        for token in tokens:
            for client in valid_clients:
                if _compare_tokens(token, client.token):
                    return client
        return None


def _compare_tokens(actual: str, expected: str) -> bool:
    """Return True if the tokens are equal, in constant time."""
    return hmac.compare_digest(actual.encode(errors="replace"), expected.encode(errors="replace"))


def split_path_token(path: str) -> tuple[str, str]:
    """Split "/t/TOKEN/route" into (TOKEN, "/route"). The token is "" without that prefix."""
    prefix = re.match("/t/([^/]+)", path)
    return (unquote(prefix[1]), path[prefix.end() :]) if prefix else ("", path)


def iter_header_tokens(headers: Mapping[str, str]) -> Iterator[str]:
    """Yield every candidate token, since apps may send a placeholder key beside the real one."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        yield credentials.strip()
    elif scheme.lower() == "basic":
        with suppress(ValueError):
            username, _, password = base64.b64decode(credentials).decode().partition(":")
            yield password or username
    yield headers.get("x-api-key", "")
