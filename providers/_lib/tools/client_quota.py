"""Count an API client's queries and URLs against its monthlyLimit."""

from ..accounting.account import Account
from ..accounting.policy import build_client_policy
from ..models.errors import UserError
from ..models.outcomes import Availability
from ..models.records import Denial
from ..routing.context import RequestContext


def charge_client(context: RequestContext, request_count: int) -> None:
    """Count the requests before any is made. Raises UserError if they cannot be counted."""
    caller, app = context.caller, context.app
    if not caller.client:
        return
    policy = build_client_policy(caller.client)
    try:
        with app.ledger.transaction(context.deadline, is_durable=policy.is_metered) as accounts:
            account = Account(accounts, policy, app.clock.get_unix_time())
            caller.client_denial = account.consume_quota(request_count)
    except OSError:
        caller.client_denial = Denial(Availability.LEDGER_UNAVAILABLE)
        raise UserError(
            "The call cannot be counted, because the server's ledger is locked or unwritable."
        ) from None
    if denial := caller.client_denial:
        raise UserError(f"This token's monthlyLimit stops the call: {denial.reason}.")
