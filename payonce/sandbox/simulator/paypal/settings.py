"""What differs between PayPal accounts, and what PayPal's documents leave open."""

from payonce.sandbox.simulator.switches import Switches

DEFAULTS = {
    "invoice_check": True,  # an invoice_id is refused the second time
    "report_lag": True,  # Transaction Search is two to three hours behind
    "transaction_search": True,  # the app has that permission
    "refunds_from_bank": True,  # a refund may be larger than the balance
    "old_orders": True,  # a completed order stays readable after its hours are over
    "declines_remembered": False,  # a key that met a decline meets it again
    "reversals_in_orders": False,  # a chargeback is listed among its order's refunds
}

_SWITCHES = Switches(DEFAULTS)
configure, is_on = _SWITCHES.configure, _SWITCHES.is_on
