"""The one place where money moves: a balance transaction for Stripe's side, and a movement for the tests."""

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.records import Json, Movement, MovementKind, Payout
from payonce.sandbox.simulator.stripe import objects
from payonce.sandbox.simulator.stripe.amounts import UNITS
from payonce.sandbox.simulator.stripe.form import Form

# A balance transaction's type and description, by its reporting category.
CLASSES = {
    "charge": ("charge", None),
    "charge_failure": ("payment_failure_refund", "REFUND FOR FAILED PAYMENT"),
    "partial_capture_reversal": ("refund", "REFUND FOR CHARGE"),
    "refund": ("refund", "REFUND FOR CHARGE"),
    "refund_failure": ("refund_failure", "REFUND FAILURE"),
    "dispute": ("adjustment", "Chargeback withdrawal for {charge}"),
    "dispute_reversal": ("adjustment", "Chargeback reversal for {charge}"),
    "transfer": ("transfer", None),
    "transfer_reversal": ("transfer_refund", "REFUND FOR TRANSFER"),
    "fee": ("stripe_fee", "Account fee"),
    "tax": ("tax_fee", None),
    "payout": ("payout", "STRIPE PAYOUT"),
    "payout_reversal": ("payout_failure", None),
    "risk_reserved_funds": ("reserved_funds", None),
    "other_adjustment": ("adjustment", None),
}
PAID_PAYOUT = {
    "automatic": True,
    "livemode": False,
    "method": "standard",
    "reconciliation_status": "completed",
    "source_type": "card",
    "status": "paid",
    "type": "bank_account",
}


def move(account: Account, kind: MovementKind, source: Json, amount: int) -> Json:
    """Book money for a charge, refund or dispute, and return the balance transaction."""
    transaction = book(account, kind, source, amount)
    record(account, kind, source, amount, transaction)
    return transaction


def book(account: Account, kind: MovementKind, source: Json, amount: int) -> Json:
    """Stripe's side alone, which can run ahead of the money."""
    currency = source["currency"]
    settled = UNITS.settle(account, amount, currency)
    category = "charge" if kind == "capture" else kind
    transaction = _book(account, category, settled.amount, settled.currency, UNITS.fee(kind, settled), source)
    if settled.rate is not None:
        between_minor_units = settled.rate.scaleb(UNITS.exponent(settled.currency) - UNITS.exponent(currency))
        objects.update(account, transaction, exchange_rate=float(between_minor_units))
    account.tables["customer_facing"].put(transaction["id"], {"amount": amount, "currency": currency})
    return transaction


def book_as_it_is(account: Account, category: str, source: Json, amount: int) -> Json:
    """In the source's own currency, with no fee."""
    return _book(account, category, amount, source["currency"], 0, source)


def record(account: Account, kind: MovementKind, source: Json, amount: int, transaction: Json) -> None:
    """The tests' side alone."""
    intent = objects.find(account, "payment_intent", source["payment_intent"])
    named_after = {"charge": intent, "refund": source, "dispute": transaction}[source["object"]]
    account.record(
        Movement(
            kind=kind,
            reference=named_after["id"],
            payment_reference=intent["id"],
            amount=amount,
            currency=source["currency"].upper(),
            metadata=intent["metadata"],
            created=account.now(),
        )
    )


def take_back(account: Account, category: str, source: Json, charge: Json) -> Json:
    """Undo as much of a charge's row, and of its fee, as was never captured."""
    booked = objects.find(account, "balance_transaction", charge["balance_transaction"])
    amount, fee = -booked["amount"], -booked["fee"]
    if charge["amount_captured"]:
        kept = UNITS.settle(account, charge["amount_captured"], charge["currency"])
        amount, fee = amount + kept.amount, fee + UNITS.fee("capture", kept)
    transaction = _book(account, category, amount, booked["currency"], fee, source)
    objects.update(account, transaction, exchange_rate=booked["exchange_rate"])
    facing = {"amount": charge["amount_captured"] - charge["amount"], "currency": charge["currency"]}
    account.tables["customer_facing"].put(transaction["id"], facing)
    return transaction


def adjust_dispute(account: Account, dispute: Json, amount: int) -> Json:
    """Move a further sum in the currency that the dispute settled in, with no conversion and no fee."""
    currency = dispute["balance_transactions"][0]["currency"]
    kind: MovementKind = "dispute_reversal" if amount > 0 else "dispute"
    transaction = _book(account, kind, amount, currency, 0, dispute)
    if currency == dispute["currency"]:
        account.tables["customer_facing"].put(transaction["id"], {"amount": amount, "currency": currency})
    record(account, kind, dispute | {"currency": currency}, amount, transaction)
    return transaction


def retrieve(account: Account, form: Form) -> Json:
    totals = account.tables["balance"].rows or {"usd": 0}
    return {
        "object": "balance",
        "available": [{"amount": amount, "currency": currency} for currency, amount in totals.items()],
        "pending": [{"amount": 0, "currency": currency} for currency in totals],
        "livemode": False,
    }


def payout(account: Account) -> dict[str, int]:
    paid = {currency: amount for currency, amount in books.balance(account).items() if amount > 0}
    payout_of = account.tables["payout_of"]
    for currency, amount in paid.items():
        fields = {"amount": amount, "currency": currency.lower(), "arrival_date": account.now()}
        sent = objects.new(account, "payout", **fields, **PAID_PAYOUT, metadata={})
        objects.update(account, sent, balance_transaction=_book(account, "payout", -amount, currency, 0, sent)["id"])
        for transaction in objects.every(account, "balance_transaction"):
            if transaction["currency"] == sent["currency"] and transaction["id"] not in payout_of.rows:
                payout_of.put(transaction["id"], sent["id"])
        # A bank shows the statement descriptor, and never the payout's id.
        account.pay_out(Payout(sent["id"], amount, currency, "Stripe Payments Europe", "STRIPE"))
        objects.announce(account, "payout.paid", sent)
    return paid


def account_fee(account: Account, amount: int, currency: str) -> None:
    books.check_amount(amount)
    balance_line(account, "fee", -amount, currency)


def balance_line(account: Account, category: str, amount: int, currency: str) -> None:
    books.check_amount(amount, signed=True)
    _book(account, category, amount, books.currency_code(currency), 0, {})


def _book(account: Account, category: str, amount: int, currency: str, fee: int, source: Json) -> Json:
    currency = currency.lower()
    transaction_type, description = CLASSES.get(category, (category, None))
    if category == "charge" and objects.is_debit(source):
        transaction_type = "payment"
    elif category == "refund" and source and source["id"].startswith("pyr_"):
        transaction_type = "payment_refund"
    books.add_to_balance(account, amount - fee, currency)
    return objects.new(
        account,
        "balance_transaction",
        amount=amount,
        available_on=account.now(),
        balance_type="payments",
        currency=currency,
        description=description.format(charge=source.get("charge")) if description else source.get("description"),
        exchange_rate=None,
        fee=fee,
        fee_details=[{"amount": fee, "currency": currency, "type": "stripe_fee"}] if fee else [],
        net=amount - fee,
        reporting_category=category,
        source=source.get("id"),
        status="available",
        type=transaction_type,
    )
