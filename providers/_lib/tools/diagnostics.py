"""Decide what a response says about its requests, and what an API client may see of that."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from ..formatting.diagnostics import describe_attempts, describe_cost, describe_denial
from ..models.responses import Diagnostics
from ..routing.context import RequestContext
from ..routing.operation import OperationResult, merge_logs

T = TypeVar("T")


def build_diagnostics(
    context: RequestContext, results: Sequence[OperationResult[T]], call_notes: Sequence[str] = ()
) -> list[Diagnostics]:
    """Return the diagnostics of each result. The first also covers the call as a whole."""
    first, *others = (_describe_result(context, result) for result in results)
    cost_notes = describe_cost(merge_logs([result.log for result in results]).costs)
    notes = [*cost_notes, *first.notes, *_describe_setup_problems(context), *call_notes]
    return [Diagnostics(first.attempts, notes), *others]


def _describe_result(context: RequestContext, result: OperationResult[T]) -> Diagnostics:
    attempts = result.log.attempts
    notes = describe_attempts(attempts, result.log.denials, result.value is None)
    if context.caller.client:
        attempts = [attempt._replace(key="") for attempt in attempts]
    return Diagnostics(attempts, [*notes, *result.log.notes])


def _describe_setup_problems(context: RequestContext) -> list[str]:
    """These notes name the user's files, so an API client gets none."""
    if context.caller.client:
        return []
    registry = context.registry
    notes = [
        describe_denial(provider.name, provider.unavailability)
        for provider in registry.providers
        if provider.unavailability and provider.needs_attention
    ]
    notes += [f"In the config, {registry.redact(warning)}." for warning in registry.warnings]
    if ledger_error := context.app.ledger.error:
        notes.append(f"The ledger {ledger_error}.")
    return notes
