"""What Stripe's words for a balance transaction mean to us. Both sets are open, so the rest are unknown."""

from app.providers.lines import LineKind

_KINDS = {
    "charge": LineKind.CAPTURE,
    "charge_failure": LineKind.CAPTURE_FAILURE,
    "refund": LineKind.REFUND,
    "partial_capture_reversal": LineKind.REFUND,
    "refund_failure": LineKind.REFUND_FAILURE,
    "dispute": LineKind.DISPUTE,
    "dispute_reversal": LineKind.DISPUTE_REVERSAL,
    "fee": LineKind.FEE,
    "network_cost": LineKind.FEE,
    "tax": LineKind.FEE,
    "payout": LineKind.PAYOUT,
    "payout_reversal": LineKind.PAYOUT,
    "risk_reserved_funds": LineKind.RESERVE,
    "connect_reserved_funds": LineKind.RESERVE,
    "other_adjustment": LineKind.ADJUSTMENT,
}

# The types that are not named as their category is.
_CATEGORIES = {
    "payment": "charge",
    "payment_failure_refund": "charge_failure",
    "payment_refund": "refund",
    "adjustment": "other_adjustment",
    "stripe_fee": "fee",
    "stripe_fx_fee": "fee",
    "tax_fee": "tax",
    "payout_cancel": "payout_reversal",
    "payout_failure": "payout_reversal",
    "reserved_funds": "risk_reserved_funds",
    "reserve_transaction": "connect_reserved_funds",
}


def line_kind(reporting_category: str) -> LineKind:
    return _KINDS.get(reporting_category, LineKind.UNKNOWN)


def category_of_type(transaction_type: str, source: str, gross: int) -> str:
    """The reporting category, for an export that has only the type."""
    if transaction_type == "adjustment" and source.startswith(("dp_", "du_")):
        return "dispute_reversal" if gross > 0 else "dispute"
    return _CATEGORIES.get(transaction_type, transaction_type)
