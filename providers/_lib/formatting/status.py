"""Formats provider status as JSON and as text."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..config.credentials import describe_key_origin, mask_key
from ..http_client import proxies
from ..models.outcomes import Availability
from ..models.records import ApiClient, Budget, Denial, ServiceStatus
from ..routing.provider import ConfiguredProvider
from ..urls.parser import parse_proxy_url
from ..util.json_parsing import Json
from ..util.names import counted
from .diagnostics import USER_ACTION_STATES, format_hint, group_by_message

_READY = Denial(Availability.READY)
_IDLE_LABELS = {
    Availability.READY: "Not used this month",
    Availability.NO_KEY: "No key (add one with `polysearch key NAME`)",
    Availability.NOT_CONFIGURED: "Off until added to the config",
}


class StatusReport(NamedTuple):
    version: str
    config_path: str
    proxy: str  # the configured value
    budget: Budget
    spend: float
    notices: Sequence[str]
    # Each provider with its status by service name. The primary service is first.
    providers: Sequence[tuple[ConfiguredProvider, Mapping[str, ServiceStatus]]]
    clients: Sequence[tuple[ApiClient, int]]  # each with this month's call count


def serialize_status(status: StatusReport) -> Json:
    return {
        "version": status.version,
        "config": status.config_path,
        "proxy": _describe_proxy(status.proxy),
        "spendUsd": status.spend,
        "budgetUsd": status.budget.usd,
        "budgetIsDefault": status.budget.is_default,
        "notices": status.notices,
        "providers": {
            provider.name: _serialize_provider(provider, services)
            for provider, services in status.providers
        },
        "clients": {
            client.name: {"used": used, "limit": client.limit, "problem": client.error or None}
            for client, used in status.clients
        },
    }


def format_client_status(status: StatusReport, client_name: str) -> str:
    """Format an API client's usage and each provider's state, without the owner's data."""
    data = serialize_status(status)
    states = {name: f": {row['state']}" for name, row in data["providers"].items() if row["can"]}
    usage = format_usage(data["clients"][client_name])
    return "\n".join([f"This token: {usage}", *group_by_message(states)])


def serialize_capabilities(status: StatusReport, tools: Sequence[Json]) -> Json:
    providers = {
        provider.name: {
            "can": provider.operations,
            "index": provider.index_name,
            "filters": sorted(provider.filters),
            "languages": list(provider.provider_class.languages),
            "ownTools": list(provider.provider_class.tools),
        }
        for provider, _ in status.providers
    }
    names = [tool["name"] for tool in tools]
    return {"name": "polysearch", "version": status.version, "tools": names, "providers": providers}


def _describe_proxy(setting: str) -> str | None:
    """Return the effective proxy URL, without credentials, and where it is configured."""
    url, origin = proxies.select_proxy(setting, "https", "example.org")
    if not url:
        return None
    try:
        description = parse_proxy_url(url)._replace(userinfo="").text
    except ValueError as error:
        description = f"invalid proxy URL: {error}"
    return f"{description} (from the {origin})"


def _serialize_provider(
    provider: ConfiguredProvider, services: Mapping[str, ServiceStatus]
) -> Json:
    (_, primary), *secondary_services = services.items()
    is_keyed = provider.keys or provider.key_references or not provider.provider_class.keyless
    denial = provider.unavailability or primary.quota_denial or primary.health_denial
    return {
        **_serialize_state(denial or _READY),
        "services": {
            name: _serialize_state(service.health_denial)
            for name, service in secondary_services
            if service.health_denial and service.health_denial != primary.health_denial
        },
        "mode": "keyed" if is_keyed else "keyless",
        "listed": provider.is_configured or bool(provider.key_references),
        "auto": provider.auto,
        "priority": provider.priority,
        "can": provider.operations,
        "topics": list(provider.provider_class.topics),
        "used": primary.used,
        "limit": primary.limit,
        "allowance": primary.allowance or None,
        "spendUsd": primary.spend,
        "latencyMs": None if primary.latency is None else round(primary.latency * 1000),
        "lastError": str(primary.error) if primary.error else None,
        "lastOutcome": primary.error.outcome if primary.error else None,
        "keyFrom": list(dict.fromkeys(map(describe_key_origin, provider.key_references))),
        "keyProblems": provider.key_errors,
        "keys": _serialize_keys(provider, primary) if provider.keys else [],
    }


def _serialize_keys(provider: ConfiguredProvider, service: ServiceStatus) -> list[Json]:
    return [
        {
            "key": mask_key(provider.key_by_fingerprint[fingerprint]),
            "used": used,
            **_serialize_state(denial or _READY),
        }
        for fingerprint, (used, denial) in service.keys.items()
    ]


def _serialize_state(denial: Denial) -> Json:
    until = None
    if denial.retry_after < math.inf:
        until = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + denial.retry_after))
    hint = format_hint(denial.state, denial.reason)
    return {"state": denial.state, "until": until, "why": hint or None}


def format_state(row: Json) -> str:
    return str(row["state"] + (f" until {row['until']}" if row["until"] else ""))


def format_usage(row: Json) -> str:
    if row["limit"] is not None:
        return f"{row['used']}/{row['limit']} calls"
    calls = counted(row["used"], "call")
    return f"{calls} ({row['allowance']} free)" if row.get("allowance") else calls


def _is_idle(row: Json) -> bool:
    """Return True if the provider is unconfigured and has nothing to report."""
    is_unused = row["state"] == Availability.READY and not (
        row["used"] or row["lastError"] or row["services"]
    )
    return (
        is_unused or row["state"] in (Availability.NO_KEY, Availability.NOT_CONFIGURED)
    ) and not row["listed"]


def _requires_user_action(row: Json) -> bool:
    states = (row["state"], *(key["state"] for key in row["keys"]))
    return bool(row["keyProblems"]) or any(state in USER_ACTION_STATES for state in states)


def format_details(row: Json) -> list[str]:
    """Return the lines on a provider's errors, secondary services and keys."""
    lines = [row["why"]] if row["why"] else []
    if row["lastError"] and row["lastError"] not in (row["why"] or ""):
        lines.append(_format_last_error(row))
    for name, service in row["services"].items():
        lines.append(f"{name}: {format_state(service)}: {service['why']}")
    if row["keys"]:
        lines += [f"keys from {', '.join(row['keyFrom'])}", *row["keyProblems"]]
    for key in row["keys"]:
        cause = f": {key['why']}" if key["why"] and key["why"] != row["why"] else ""
        lines.append(
            f"key {key['key']}: {format_state(key)}, {counted(key['used'], 'call')}{cause}"
        )
    return lines


def format_summary(status: Json) -> list[str]:
    budget = "" if status["budgetUsd"] is None else f" of ${status['budgetUsd']:g}"
    if status["budgetIsDefault"]:
        budget += " for providers with no monthlyLimit of their own"
    return [
        f"polysearch {status['version']}; config {status['config']}; "
        f"proxy {status['proxy'] or 'none'}",
        f"Estimated spend this month: ${status['spendUsd']:.4f}{budget}",
        *(f"Client {name}: {format_usage(row)}" for name, row in status["clients"].items()),
    ]


def format_notices(status: Json) -> list[str]:
    errors = {name: row["problem"] for name, row in status["clients"].items()}
    client_notices = [f"clients.{name} {error}" for name, error in errors.items() if error]
    return [f"{notice}." for notice in (*status["notices"], *client_notices)]


def _group_by_failure(rows: Json) -> dict[tuple[str, str], list[str]]:
    """Group the default providers that share a state and an error, as all do when offline."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name, row in rows.items():
        if row["state"] in (Availability.FAILING, Availability.CIRCUIT_OPEN) and not row["listed"]:
            groups.setdefault((row["state"], row["lastError"]), []).append(name)
    return {cause: names for cause, names in groups.items() if len(names) > 1}


def _format_last_error(row: Json) -> str:
    return f"last error: {format_hint(row['lastOutcome'], row['lastError'])}"


def partition_providers(status: Json) -> tuple[Json, list[str]]:
    """Return the rows to show in detail, and summary lines that name the other providers.

    Rows that require user action are first.
    """
    rows = status["providers"]
    active_names = [name for name, row in rows.items() if len(rows) == 1 or not _is_idle(row)]
    active_names.sort(key=lambda name: not _requires_user_action(rows[name]))
    detailed_rows = {name: rows[name] for name in active_names}
    summary_lines = []
    for (state, _), names in _group_by_failure(detailed_rows).items():
        detailed_rows = {name: row for name, row in detailed_rows.items() if name not in names}
        summary_lines.append(f"{', '.join(names)}: {state}; {_format_last_error(rows[names[0]])}")
    for state, label in _IDLE_LABELS.items():
        names = [
            name for name in rows if name not in detailed_rows and rows[name]["state"] == state
        ]
        if names:
            summary_lines.append(f"{label}: {', '.join(names)}")
    return detailed_rows, summary_lines


def format_status(status: Json) -> str:
    rows, summary_lines = partition_providers(status)
    urgent_entries: list[str] = []
    other_entries: list[str] = []
    for name, row in rows.items():
        entries = urgent_entries if _requires_user_action(row) else other_entries
        entries.append(_format_provider(name, row))
    return "\n".join(
        [
            *urgent_entries,
            *format_notices(status),
            *format_summary(status),
            *other_entries,
            *summary_lines,
        ]
    )


def _format_provider(name: str, row: Json) -> str:
    fields = [format_state(row)]
    if row["can"]:
        fields.append(f"{row['mode']} {' and '.join(row['can'])}")
    if row["topics"]:
        fields.append(f"for {' and '.join(row['topics'])}")
    if not row["auto"]:
        fields.append("by name only")
    fields.append(format_usage(row))
    if row["spendUsd"]:
        fields.append(f"${row['spendUsd']:.4f}")
    if row["latencyMs"] is not None:
        fields.append(f"usually {row['latencyMs']} ms")
    return "\n  ".join([f"{name}: {', '.join(fields)}", *format_details(row)])
