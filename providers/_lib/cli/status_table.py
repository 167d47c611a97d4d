"""Format provider status as a table for a terminal."""

from __future__ import annotations

from ..formatting.diagnostics import format_table
from ..formatting.status import (
    format_details,
    format_notices,
    format_state,
    format_summary,
    format_usage,
    partition_providers,
)
from ..models.outcomes import Availability
from ..util.json_parsing import Json
from .output import colorize

_BAR_WIDTH = 10


def _format_usage_bar(row: Json) -> str:
    quota = row["allowance"] if row["limit"] is None else row["limit"]
    if quota is None:
        return ""
    filled = min(_BAR_WIDTH, -(-row["used"] * _BAR_WIDTH // quota)) if quota else _BAR_WIDTH
    return "█" * int(filled) + "░" * (_BAR_WIDTH - int(filled)) + " "


def format_status_table(status: Json) -> str:
    visible, idle = partition_providers(status)
    cells = [
        {
            "provider": name,
            "state": format_state(row),
            "mode": row["mode"],
            "this month": _format_usage_bar(row) + format_usage(row),
            "spend": f"${row['spendUsd']:.4f}" if row["spendUsd"] else "",
            "latency": "" if row["latencyMs"] is None else f"{row['latencyMs']} ms",
        }
        for name, row in visible.items()
    ]
    heading, *body = format_table(cells).split("\n")
    lines = [*format_notices(status), colorize(heading, "bold")]
    for line, row in zip(body, visible.values(), strict=True):
        lines.append(colorize(line, "green" if row["state"] == Availability.READY else "yellow"))
        lines += [colorize(f"  {detail}", "dim") for detail in format_details(row)]
    return "\n".join([*lines, "", *idle, *format_summary(status)]).strip()
