"""Test data and request validators that several fakes use."""

import time
from typing import NamedTuple

KEY = "good-key-0123456789"
PAGE = "# Tide tables\n\nHigh water at noon, low water at six."
DATE_PATTERN = r"\d{4}-\d\d-\d\d"


class Hit(NamedTuple):
    title: str
    url: str
    text: str
    content: str = "The whole page about tides."


def make_hits(count=5, site="example.org", text="High water at noon; tide tables list it."):
    return [Hit(f"Tide tables {index}", f"https://{site}/{index}", text) for index in range(count)]


class RequestRejectedError(Exception):
    """Carry the HTTP status and body with which a fake rejects a request."""


def require(condition, status, body):
    """Reject the request with `status` and `body` unless `condition` is true."""
    if not condition:
        raise RequestRejectedError(status, body)


def has_valid_key(request):
    return request.key.startswith("good")


def has_only_fields(fields, allowed_fields):
    """Return True if all of `fields` are in the space-separated `allowed_fields`."""
    return set(fields) <= set(allowed_fields.split())


def is_int_in_range(value, minimum, maximum):
    return type(value) is int and minimum <= value <= maximum


def build_coded_error(code, **fields):
    return {"error": {"code": code, "message": "no", "details": [], **fields}}


def parse_filters(request):
    """Return the comma-separated expressions of the `filter` query parameter."""
    return list(filter(None, request.params.get("filter", "").split(",")))


def get_today():
    return time.strftime("%Y-%m-%d", time.gmtime(time.time()))
