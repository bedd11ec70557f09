"""What Stripe's words for a balance transaction mean to us. Both sets are open, so the rest are unknown."""

from app.providers.lines import LineKind

_KINDS = {
    "charge": LineKind.CAPTURE,
    "charge_failure": LineKind.CAPTURE_FAILURE,
    "refund": LineKind.REFUND,
    "partial_capture_reversal": LineKind.CAPTURE,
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
    "payout_minimum_balance_hold": LineKind.RESERVE,
    "payout_minimum_balance_release": LineKind.RESERVE,
    "payment_network_reserve_hold": LineKind.RESERVE,
    "payment_network_reserve_release": LineKind.RESERVE,
    "reserve_hold": LineKind.RESERVE,
    "reserve_release": LineKind.RESERVE,
    # An instant payout moves funds between dates, with a pair of lines that cancel out.
    "advance": LineKind.RESERVE,
    "advance_funding": LineKind.RESERVE,
    "topup": LineKind.TOPUP,
    "topup_reversal": LineKind.TOPUP,
    "financing_payout": LineKind.LOAN,
    "financing_payout_reversal": LineKind.LOAN,
    "financing_paydown": LineKind.LOAN,
    "financing_paydown_reversal": LineKind.LOAN,
    "anticipation_repayment": LineKind.LOAN,
    "contribution": LineKind.PURCHASE,
    "climate_order_purchase": LineKind.PURCHASE,
    "climate_order_refund": LineKind.PURCHASE,
    "other_adjustment": LineKind.ADJUSTMENT,
    # Only a person can find out whose money this is.
    "unreconciled_customer_funds": LineKind.UNKNOWN,
    "transfer": LineKind.DISBURSEMENT,
    "transfer_reversal": LineKind.DISBURSEMENT_RETURN,
    "platform_earning": LineKind.EXTERNAL,
    "platform_earning_refund": LineKind.EXTERNAL,
}

# The types that are not named as their category is.
_CATEGORIES = {
    "payment": "charge",
    "payment_failure_refund": "charge_failure",
    "payment_refund": "refund",
    "adjustment": "other_adjustment",
    "obligation_outbound": "other_adjustment",
    "obligation_reversal_inbound": "other_adjustment",
    "application_fee": "platform_earning",
    "application_fee_refund": "platform_earning_refund",
    "transfer_cancel": "transfer_reversal",
    "transfer_failure": "transfer_reversal",
    "transfer_refund": "transfer_reversal",
    "stripe_fee": "fee",
    "stripe_fx_fee": "fee",
    "tax_fee": "tax",
    "payout_cancel": "payout_reversal",
    "payout_failure": "payout_reversal",
    "reserved_funds": "risk_reserved_funds",
    "reserve_transaction": "connect_reserved_funds",
}


def line_kind(reporting_category: str) -> LineKind:
    of_another_product = reporting_category.startswith(("connect_", "issuing_"))
    return _KINDS.get(reporting_category, LineKind.EXTERNAL if of_another_product else LineKind.UNKNOWN)


def category_of_type(transaction_type: str, source: str, gross: int) -> str:
    """The reporting category, for an export that has only the type."""
    # An adjustment of a payment's money has its journal already, so booking it from the report would count it twice.
    if transaction_type == "adjustment" and source.startswith(("re_", "pyr_")):
        return "refund_failure" if gross > 0 else "refund"
    if transaction_type == "adjustment" and source.startswith(("dp_", "du_", "ch_", "py_")):
        return "dispute_reversal" if gross > 0 else "dispute"
    return _CATEGORIES.get(transaction_type, transaction_type)
