"""Server-generated notes about providers: failures, skipped providers, and hints for the user."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from ..models.outcomes import Availability, Outcome
from ..models.records import EXIT_FAILURE, EXIT_OK, Attempt, Denial, ToolResult
from ..urls.site_filters import mentions_any_site
from ..util.json_parsing import Json

if TYPE_CHECKING:  # the status command needs only the hints, and loads faster without these
    from ..models.responses import ProbeReport, ProbeResult

_HINTS: Mapping[str, str] = {
    Availability.BAD_KEY: "replace the key, or fix its account and run `polysearch reset`",
    Availability.QUOTA_EXHAUSTED: "the provider resumes after a quota reset or added credit",
    Availability.LIMIT_REACHED: (
        "set its monthlyLimit higher, or to null, to continue at the vendor's price"
    ),
    Availability.OVER_BUDGET: "raise monthlyBudgetUsd to continue, or set it to null",
    Availability.USAGE_LOST: "wait for the next month, or run `polysearch reset --usage`",
    Availability.RATE_LIMITED: (
        "retry after the cooldown; raise minIntervalMs to send requests less often"
    ),
    Availability.BLOCKED: (
        "the provider is in cooldown; a provider with an API key is more reliable"
    ),
    Outcome.TRANSIENT: "if this persists, check the network and the proxy setting",
    Outcome.TIMED_OUT: "if this persists, check the network and the proxy setting",
    Outcome.UNREADABLE: "the response format may have changed; update polysearch, or report this",
    Outcome.PROVIDER_BUG: "fix the provider's file and restart",
    Outcome.EMPTY: "the sample query should have results; report this",
}
# These states persist until the user acts, so every response includes their hint.
_ALWAYS_HINTED_STATES: tuple[str, ...] = (
    Availability.BAD_KEY,
    Availability.LIMIT_REACHED,
    Availability.OVER_BUDGET,
    Availability.USAGE_LOST,
)
USER_ACTION_STATES = (*_ALWAYS_HINTED_STATES, Availability.MISCONFIGURED, Availability.NO_KEY)
_COOLDOWN_STATES = (Availability.CIRCUIT_OPEN, Availability.BLOCKED, Availability.RATE_LIMITED)
_ROUTINE_STATES = (
    Availability.WAITING,
    Availability.PAID_FALLBACK_USED,
)  # reported only if the call failed
_MIN_OFFLINE_PROVIDERS = 3  # fewer connection failures may be provider outages


def format_hint(state: str, reason: str) -> str:
    """Return `reason`, followed by the hint for `state` if there is one."""
    return "; ".join(filter(None, (reason, _HINTS.get(state))))


def describe_attempts(
    attempts: Sequence[Attempt], denials: Mapping[str, Denial], has_failed: bool
) -> list[str]:
    """Describe failed and skipped providers, with one line for those that share a cause.

    `has_failed` means that no provider succeeded, in which case every hint is included.
    """
    last_attempts = {attempt.provider: attempt for attempt in attempts}
    reported_denials = {
        name: denial
        for name, denial in denials.items()
        if name not in last_attempts and (has_failed or denial.state not in _ROUTINE_STATES)
    }
    denial_lines = _describe_denials(reported_denials)
    is_unreachable = all(attempt.is_connection_failure for attempt in last_attempts.values())
    if is_unreachable and len(last_attempts) >= _MIN_OFFLINE_PROVIDERS:
        return [_describe_offline(list(last_attempts.values())), *denial_lines]
    failures = {
        name: _describe_failure(attempt, with_hint=has_failed)
        for name, attempt in last_attempts.items()
        if attempt.outcome != Outcome.OK
    }
    return [*group_by_message(failures), *denial_lines]


def group_by_message(messages: Mapping[str, str]) -> list[str]:
    """Return one line per distinct message, prefixed with the names that map to it."""
    return [
        ", ".join(name for name in messages if messages[name] == message) + message
        for message in dict.fromkeys(messages.values())
    ]


def _describe_offline(attempts: Sequence[Attempt]) -> str:
    causes = "; ".join(dict.fromkeys(attempt.error for attempt in attempts))
    return (
        f"There seems to be no network: none of {len(attempts)} providers was reached ({causes}). "
        "Check the network and the proxy setting."
    )


def _describe_failure(attempt: Attempt, with_hint: bool) -> str:
    if attempt.outcome == Outcome.EMPTY:
        return " found nothing."
    if attempt.outcome == Outcome.PAGE_FAILED:  # the site failed, not the provider
        return f": {attempt.error}."
    reason = attempt.error
    if with_hint or attempt.outcome in _ALWAYS_HINTED_STATES:
        reason = format_hint(attempt.outcome, reason)
    return f" failed: {attempt.outcome} ({reason})."


def _describe_denials(denials: Mapping[str, Denial]) -> list[str]:
    """Describe skipped providers. Those in the same state report their shortest cooldown."""
    messages = {}
    for name, denial in denials.items():
        delay = min(other.retry_after for other in denials.values() if other.state == denial.state)
        messages[name] = describe_denial("", denial._replace(retry_after=delay))
    return group_by_message(messages)


def describe_denial(name: str, denial: Denial) -> str:
    if denial.is_retired:
        return f"{name} skipped: {denial.reason}."
    if denial.state in _COOLDOWN_STATES:
        return f"{name} skipped: {denial.state} for {denial.retry_after:.0f} s more."
    return f"{name} skipped: {format_hint(denial.state, denial.reason)}."


def describe_cost(usd_by_provider: Mapping[str, float]) -> list[str]:
    """Return a line with a call's cost and the providers that charged it, unless it was free."""
    if not usd_by_provider:
        return []
    usd = f"{sum(usd_by_provider.values()):.5f}".rstrip("0").rstrip(".")
    return [f"This cost about ${usd} ({', '.join(usd_by_provider)})."]


def describe_blocked_mentions(text: str | None, blocked_sites: Collection[str]) -> list[str]:
    """Return a note if the output of a provider-specific tool mentions a blocked site."""
    from ..models.size_limit import MAX_SIZE_LIMIT

    if not text or not mentions_any_site(text[: MAX_SIZE_LIMIT.chars], blocked_sites):
        return []
    return [
        "This response names a site in blockSites, which cannot filter provider-specific tools."
    ]


def serialize_probe_result(probe: ProbeResult) -> Json:
    """Return the outcome, latency and hint columns of a row of `probe` or `--live`."""
    if not probe.attempts:
        denial = probe.denial or Denial(Availability.SKIPPED, "the deadline passed")
        hint = format_hint(denial.state, denial.reason)
        return {"outcome": denial.state, "ms": 0, "remedy": hint}
    attempt = probe.attempts[-1]
    outcome = attempt.outcome
    reason = attempt.error
    for field in ("title", "text"):  # a field that is empty in all results was renamed upstream
        if probe.results and not any(getattr(result, field) for result in probe.results):
            outcome = Outcome.UNREADABLE
            reason = f"every result has an empty {field}"
    return {"outcome": outcome, "ms": attempt.ms, "remedy": format_hint(outcome, reason)}


def serialize_probe_report(report: ProbeReport) -> list[Json]:
    """Return one row for each probed key."""
    return [
        {"key": probe.key or "keyless", **serialize_probe_result(probe)} for probe in report.results
    ]


def format_probe_report(report: ProbeReport) -> ToolResult:
    rows = serialize_probe_report(report)
    exit_code = (
        EXIT_OK
        if all(row["outcome"] in (Outcome.OK, Outcome.EMPTY) for row in rows)
        else EXIT_FAILURE
    )
    attempts = [attempt for probe in report.results for attempt in probe.attempts]
    return ToolResult("\n".join([format_table(rows), *report.notes]), exit_code, attempts)


def format_table(rows: Sequence[Json]) -> str:
    """Format `rows` as aligned columns, headed by the first row's keys."""
    header = [[name.upper() for name in row] for row in rows[:1]]
    cells = header + [list(map(str, row.values())) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
