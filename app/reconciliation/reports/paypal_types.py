"""The event codes behind the names that PayPal's English downloads give a type of row."""

from functools import lru_cache

from app.reconciliation.reports import words
from app.reconciliation.reports.table import fold

# Where a name could be one of several codes, they all have the same kind.
_NAMES = {
    "T0000": ("General Payment", "Payment Received", "Payment Sent"),
    "T0001": ("Mass Pay Payment", "Mass Payment"),
    "T0002": ("Subscription Payment", "Recurring Payment Received"),
    "T0003": ("PreApproved Payment Bill User Payment",),
    "T0004": ("eBay Auction Payment",),
    "T0005": ("Direct Credit Card Payment", "Direct Payment"),
    "T0006": ("Express Checkout Payment",),
    "T0007": ("Website Payment", "Shopping Cart Payment Received"),
    "T0008": ("Postage Payment",),
    "T0011": ("Mobile Payment",),
    "T0012": ("Virtual Terminal Payment", "Virtual Terminal Transaction"),
    "T0013": ("Donation Payment", "Donation Received"),
    "T0018": ("PayPal Here Payment",),
    "T0100": ("General Non-Payment Fee",),
    "T0104": ("Mass Payment Batch Fee",),
    "T0106": ("Chargeback Fee",),
    "T0107": ("Payment Fee",),
    "T0113": ("Partner Fee",),
    "T0114": ("Dispute Fee",),
    "T0200": ("General Currency Conversion", "Currency Conversion"),
    "T0201": ("User Initiated Currency Conversion",),
    "T0202": ("Conversion to Cover Negative Balance",),
    "T0300": ("Bank Deposit to PP Account", "Bank Deposit to PayPal Account", "Add Funds from a Bank Account"),
    "T0400": ("General Withdrawal", "General Withdrawal - Bank Account", "Withdraw Funds to Bank Account"),
    "T0401": ("Auto-sweep",),
    "T0403": ("User Initiated Withdrawal",),
    "T0500": ("General PayPal Debit Card Transaction",),
    "T0600": ("General Credit Card Withdrawal", "General Card Withdrawal"),
    "T0700": ("General Credit Card Deposit", "General Card Deposit"),
    "T0800": ("General Bonus",),
    "T0801": ("Debit Card Cash Back Bonus",),
    "T1101": ("Reversal of ACH Withdrawal Transaction",),
    "T1104": ("Reversal of ACH Deposit",),
    "T1105": ("Reversal of General Account Hold",),
    "T1106": ("Payment Reversal",),
    "T1107": ("Payment Refund",),
    "T1108": ("Fee Reversal",),
    "T1109": ("Fee Refund",),
    "T1110": ("Hold on Balance for Dispute Investigation",),
    "T1111": ("Cancellation of Hold for Dispute Resolution",),
    "T1114": ("Mass Pay Reversal",),
    "T1115": ("Mass Pay Refund",),
    "T1116": ("Instant Payment Review (IPR) Reversal",),
    "T1200": ("General Account Adjustment",),
    "T1201": ("Chargeback",),
    "T1202": ("Chargeback Reversal",),
    "T1205": ("Reimbursement of Chargeback",),
    "T1300": ("General Authorization", "General Authorisation"),
    "T1301": ("Reauthorization", "Reauthorisation"),
    "T1302": ("Void of Authorization", "Void of Authorisation"),
    "T1500": ("General Account Hold",),
    "T1501": ("Account Hold for Open Authorization", "Account Hold for Open Authorisation"),
    "T1502": ("Account Hold for ACH Deposit",),
    "T1503": ("Hold on Available Balance",),
    "T1900": ("General Account Correction",),
    "T2101": ("General Hold",),
    "T2102": ("General Hold Release",),
    "T2103": ("Reserve Hold",),
    "T2104": ("Reserve Release",),
    "T2105": ("Payment Review Hold",),
    "T2106": ("Payment Review Release",),
    "T2107": ("Payment Hold",),
    "T2108": ("Payment Release",),
    "T9800": ("Shopping Cart Item", "Order", "Invoice Sent", "Invoice Received", "Request Sent", "Request Received"),
}
_CODES = {fold(name): code for code, names in _NAMES.items() for name in names}


@lru_cache(maxsize=256)
def code_of(name: str) -> str:
    """A name that we do not know stands for itself."""
    return _CODES.get(fold(name)) or words.provider_type("type", name)
