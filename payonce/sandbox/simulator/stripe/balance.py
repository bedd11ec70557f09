"""The one place where money moves: a balance transaction for Stripe's side, and a movement for the tests."""

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.records import Json, Movement, MovementKind
from payonce.sandbox.simulator.stripe import objects
from payonce.sandbox.simulator.stripe.form import Form

# The balance transaction's type and its reporting category.
CLASSES: dict[MovementKind, tuple[str, str]] = {
    "capture": ("charge", "charge"),
    "refund": ("refund", "refund"),
    "refund_failure": ("refund_failure", "refund_failure"),
    "dispute": ("adjustment", "dispute"),
    "dispute_reversal": ("adjustment", "dispute_reversal"),
}


def move(account: Account, kind: MovementKind, source: Json, amount: int, fee: int = 0) -> Json:
    """Book money for a charge, refund or dispute, and return the balance transaction."""
    intent = objects.find(account, "payment_intent", source["payment_intent"])
    currency = intent["currency"]
    transaction_type, category = CLASSES[kind]
    transaction = objects.new(
        account,
        "balance_transaction",
        amount=amount,
        available_on=account.now(),
        currency=currency,
        exchange_rate=None,
        fee=fee,
        fee_details=[{"amount": fee, "currency": currency, "type": "stripe_fee"}] if fee else [],
        net=amount - fee,
        reporting_category=category,
        source=source["id"],
        status="available",
        type=transaction_type,
    )
    totals = account.tables["balance"]
    totals.put(currency, totals.rows.get(currency, 0) + transaction["net"])

    named_after = {"charge": intent, "refund": source, "dispute": transaction}[source["object"]]
    account.record(
        Movement(
            kind=kind,
            reference=named_after["id"],
            payment_reference=intent["id"],
            amount=amount,
            currency=currency.upper(),
            metadata=intent["metadata"],
            created=transaction["created"],
        )
    )
    return transaction


def retrieve(account: Account, form: Form) -> Json:
    totals = account.tables["balance"].rows or {"usd": 0}
    return {
        "object": "balance",
        "available": [{"amount": amount, "currency": currency} for currency, amount in totals.items()],
        "pending": [{"amount": 0, "currency": currency} for currency in totals],
        "livemode": False,
    }
