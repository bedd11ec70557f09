"""What differs between PayPal accounts, and what PayPal's documents leave open."""

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.records import ControlError

DEFAULTS = {
    "invoice_check": True,  # an invoice_id is refused the second time
    "report_lag": True,  # Transaction Search is two to three hours behind
    "transaction_search": True,  # the app has that permission
    "refunds_from_bank": True,  # a refund may be larger than the balance
    "old_orders": True,  # a completed order stays readable after its hours are over
    "declines_remembered": False,  # a key that met a decline meets it again
    "reversals_in_orders": False,  # a chargeback is listed among its order's refunds
}


def configure(account: Account, **settings: object) -> None:
    for name, value in settings.items():
        if name not in DEFAULTS or not isinstance(value, bool):
            raise ControlError(f"the settings are {', '.join(DEFAULTS)}, and each is true or false")
    for name, value in settings.items():
        account.settings.put(name, value)


def is_on(account: Account, name: str) -> bool:
    return bool(account.settings.rows.get(name, DEFAULTS[name]))
