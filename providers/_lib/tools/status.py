"""Report and reset the providers' state. Neither makes a request."""

from __future__ import annotations

from collections.abc import Sequence

from ..accounting.account import Account
from ..accounting.policy import FETCH, MCP, SEARCH, build_client_policy
from ..accounting.state import DATA_LOSS_KEY, compute_total_spend
from ..formatting.status import StatusReport
from ..models.errors import UserError
from ..models.records import ServiceStatus
from ..routing.context import RequestContext
from ..routing.provider import ConfiguredProvider


def build_status_report(
    context: RequestContext, provider_name: str, listing_errors: Sequence[str]
) -> StatusReport:
    app, registry, config = context.app, context.registry, context.config
    providers = registry.select_providers(provider_name)
    ledger_notices = app.ledger.check_integrity(context.deadline)
    notices = [*ledger_notices, *registry.warnings, *registry.notices, *listing_errors]
    accounts, now = app.ledger.read_accounts(), app.clock.get_unix_time()
    return StatusReport(
        app.version,
        config.path,
        config.settings.proxy,
        config.budget,
        compute_total_spend(accounts, now),
        [registry.redact(notice) for notice in notices],
        [(provider, _get_operation_statuses(context, provider)) for provider in providers],
        [
            (client, Account(accounts, build_client_policy(client), now).usage.request_count)
            for client in registry.clients
        ],
    )


def _get_operation_statuses(
    context: RequestContext, provider: ConfiguredProvider
) -> dict[str, ServiceStatus]:
    """Return the status of each operation that `provider` supports, with the main one first."""
    operations = list(filter(provider.supports_operation, (SEARCH, FETCH, MCP))) or [SEARCH]
    return {
        operation.name: context.get_account(provider, operation).get_status()
        for operation in operations
    }


def reset_accounts(context: RequestContext, name: str, includes_usage: bool) -> list[str]:
    """Reset the provider or client called `name`, or all of them, and return their names."""
    registry, app = context.registry, context.app
    clients = [
        client for client in registry.clients if name.casefold() in ("", client.name.casefold())
    ]
    is_only_client = name and clients and not registry.has_provider(name)
    providers = [] if is_only_client else registry.select_providers(name)
    fallbacks = [provider.keyless_fallback for provider in providers if provider.has_implicit_key]
    policies = [provider.quota_policy for provider in (*providers, *fallbacks)]
    policies += map(build_client_policy, clients)
    try:
        with app.ledger.transaction(context.deadline, is_durable=includes_usage) as accounts:
            resets_unused = includes_usage and DATA_LOSS_KEY in accounts
            for policy in policies:
                if resets_unused or policy.account_name in accounts:
                    Account(accounts, policy, app.clock.get_unix_time()).reset(includes_usage)
    except OSError:
        raise UserError(f"The ledger {app.ledger.error}.") from None
    return [provider.name for provider in providers] + [client.name for client in clients]
