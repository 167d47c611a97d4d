"""Parse the config's `clients`: named tokens for `serve`, each with its own monthly limit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from ..models.records import ApiClient
from ..util.json_parsing import Json
from .credentials import resolve_keys
from .schema import Fields, is_comment, parse_fields
from .validators import parse_integer, parse_text

MAX_CLIENTS = 100  # every outgoing text is searched for every token
_MAX_WORD_LENGTH = 11
_FIELDS: Fields = {"token": (parse_text, ""), "monthlyLimit": (parse_integer, None)}


def parse_clients(entries: Json, resolve_path: Callable[[str], str]) -> list[ApiClient]:
    """Parse `entries`. An invalid entry disables only that client."""
    names = [name for name in entries if not is_comment(name)]
    clients = [_parse_client(name, entries[name], resolve_path) for name in names[:MAX_CLIENTS]]
    if len(names) > MAX_CLIENTS:
        message = f"and all later clients are rejected: there can be at most {MAX_CLIENTS} clients"
        clients.append(ApiClient(names[MAX_CLIENTS], error=message))
    token_counts = Counter(client.token for client in clients)
    return [
        client._replace(error="has the same token as another client")
        if client.token and token_counts[client.token] > 1
        else client
        for client in clients
    ]


def get_secret_tokens(clients: Iterable[ApiClient]) -> list[str]:
    """Return the tokens to redact. Redacting a dictionary word would corrupt results."""
    tokens = (client.token for client in clients)
    return [token for token in tokens if len(token) > _MAX_WORD_LENGTH or not token.isalpha()]


def _parse_client(name: str, entry: Any, resolve_path: Callable[[str], str]) -> ApiClient:
    try:
        settings = parse_fields(entry, _FIELDS)
    except ValueError as error:
        return ApiClient(name, error=str(error))
    client = ApiClient(name, settings["token"], limit=settings["monthlyLimit"])
    tokens, errors = resolve_keys([client.reference], resolve_path, field_name="token")
    if not client.reference or len(tokens) > 1:
        return client._replace(error="needs one token")
    if errors:
        return client._replace(error=f"has no usable token: {errors[0]}")
    return client._replace(token=tokens[0])
