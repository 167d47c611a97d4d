"""The errors that providers raise, and the error for invalid user input."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ..util.deadline import DeadlineExceededError
from .outcomes import Outcome


class UserError(Exception):
    """Invalid input or config. The message tells the user or the model how to fix it."""


class Failure(Exception):
    """The base class of provider errors. Routing acts on `outcome` alone.

    `message` is server-generated and may be stored. `detail` is untrusted and is never stored.
    `wait` is the seconds until a retry is useful. `billed` overrides the provider's `unbilled`.
    """

    outcome = Outcome.TRANSIENT

    def __init__(
        self,
        message: str,
        *,
        detail: str = "",
        wait: float | None = None,
        billed: bool | None = None,
    ) -> None:
        super().__init__(message)
        self.detail = detail
        self.wait = wait
        self.billed = billed


class Transient(Failure):
    """A temporary failure of the provider or the network."""


class Slow(Failure):
    """The request timed out."""

    outcome = Outcome.TIMED_OUT


class RateLimited(Failure):
    """The provider's rate limit was exceeded. The key enters a cooldown of `wait` seconds."""

    outcome = Outcome.RATE_LIMITED


class Quota(Failure):
    """The key's allowance or credit is exhausted, for `wait` seconds or until the next month."""

    outcome = Outcome.QUOTA_EXHAUSTED


class BadKey(Failure):
    """The provider rejected the key, which stays disabled until it is changed or reset."""

    outcome = Outcome.BAD_KEY


class BadRequest(Failure):
    """The provider rejected this request. The key and the provider remain usable."""

    outcome = Outcome.BAD_REQUEST


class Retired(Failure):
    """The vendor has removed the endpoint, so every request fails until polysearch is updated."""

    outcome = Outcome.RETIRED

    def __str__(self) -> str:
        return f"{super().__str__()}; the endpoint was removed, so polysearch needs an update"


class Blocked(Failure):
    """A bot challenge or an IP address ban, which further requests would prolong."""

    outcome = Outcome.BLOCKED


class Unreadable(Failure):
    """The response does not have the expected format."""

    outcome = Outcome.UNREADABLE


class Faulty(Failure):
    """The provider's code raised an exception before it sent a request."""

    outcome = Outcome.PROVIDER_BUG


class OffTopic(Failure):
    """The results are well-formed but unrelated to the query."""

    outcome = Outcome.OFF_TOPIC


class PageFailed(Failure):
    """The target site failed, not the provider. Another provider may read the page."""

    outcome = Outcome.PAGE_FAILED


class PageFinal(PageFailed):
    """The page does not exist or must not be read, so no other provider is queried."""


REFUSALS: frozenset[str] = frozenset(
    error_type.outcome for error_type in (RateLimited, Quota, BadKey, BadRequest, Retired, Blocked)
)
"""The outcomes of requests that are rejected before any billable work."""


@contextmanager
def convert_deadline_error() -> Iterator[None]:
    """Raise `Slow`, which providers can handle, in place of `DeadlineExceededError`."""
    try:
        yield
    except DeadlineExceededError:
        raise Slow("extraction timed out", billed=True) from None
