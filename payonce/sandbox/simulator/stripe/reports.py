"""Stripe's CSV files. Amounts are in major units and times in UTC."""

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.records import ControlError, Json
from payonce.sandbox.simulator.stripe import objects
from payonce.sandbox.simulator.stripe.amounts import UNITS

ITEMIZED = (
    "balance_transaction_id",
    "created",
    "available_on",
    "currency",
    "gross",
    "fee",
    "net",
    "reporting_category",
    "description",
    "source_id",
    "charge_id",
    "payment_intent_id",
    "customer_facing_amount",
    "customer_facing_currency",
    "payment_metadata[payonce_payment]",
    "payment_metadata[payonce_installation]",
    "refund_metadata[payonce_operation]",
    "transfer_metadata[payonce_payment]",
    "transfer_metadata[payonce_installation]",
)
BY_PAYOUT = ("automatic_payout_id", "automatic_payout_effective_at", *ITEMIZED)
DASHBOARD = (
    "id",
    "Type",
    "Source",
    "Amount",
    "Fee",
    "Destination Platform Fee",
    "Destination Platform Fee Currency",
    "Net",
    "Currency",
    "Created (UTC)",
    "Available On (UTC)",
    "Description",
    "Customer Facing Amount",
    "Customer Facing Currency",
    "Transfer",
    "Transfer Date (UTC)",
    "Transfer Group",
)


def report(account: Account, format: str = "balance", first: float | None = None, last: float | None = None) -> str:
    every = objects.every(account, "balance_transaction")
    in_period = [each for each in every if books.within(each["created"], first, last)]
    match format:
        case "balance":
            return books.as_csv(ITEMIZED, (_itemized(account, each) for each in in_period))
        case "dashboard":
            return books.as_csv(DASHBOARD, (_dashboard(account, each) for each in reversed(in_period)))
        case "payout":
            # The period chooses payouts, and each comes with all that it paid, however old.
            rows = (
                _itemized(account, each)
                | {"automatic_payout_id": sent["id"], "automatic_payout_effective_at": books.timestamp(sent["created"])}
                for each in every
                if (sent := _payout(account, each)) and books.within(sent["created"], first, last)
            )
            return books.as_csv(BY_PAYOUT, rows)
    raise ControlError(f"unknown format {format!r}; choose from balance, payout, dashboard")


def _itemized(account: Account, transaction: Json) -> Json:
    source = account.objects.rows.get(transaction["source"], {})
    intent = account.objects.rows.get(source.get("payment_intent", ""), {})
    facing = account.tables["customer_facing"].rows.get(transaction["id"])
    of_payment = intent.get("metadata", {})
    of_refund = source["metadata"] if source.get("object") == "refund" else {}
    of_transfer = _transfer(account, transaction).get("metadata", {})
    currency = transaction["currency"]
    return {
        "balance_transaction_id": transaction["id"],
        "created": books.timestamp(transaction["created"]),
        "available_on": books.timestamp(transaction["available_on"]),
        "currency": currency,
        "gross": UNITS.major(transaction["amount"], currency),
        "fee": UNITS.major(transaction["fee"], currency),
        "net": UNITS.major(transaction["net"], currency),
        "reporting_category": transaction["reporting_category"],
        "description": transaction.get("description"),
        "source_id": transaction["source"],
        "charge_id": intent.get("latest_charge"),
        "payment_intent_id": intent.get("id"),
        "customer_facing_amount": facing and UNITS.major(facing["amount"], facing["currency"]),
        "customer_facing_currency": facing and facing["currency"],
        "payment_metadata[payonce_payment]": of_payment.get("payonce_payment"),
        "payment_metadata[payonce_installation]": of_payment.get("payonce_installation"),
        "refund_metadata[payonce_operation]": of_refund.get("payonce_operation"),
        "transfer_metadata[payonce_payment]": of_transfer.get("payonce_payment"),
        "transfer_metadata[payonce_installation]": of_transfer.get("payonce_installation"),
    }


def _dashboard(account: Account, transaction: Json) -> Json:
    row, sent = _itemized(account, transaction), _payout(account, transaction)
    return {
        "id": transaction["id"],
        "Type": transaction["type"],
        "Source": row["source_id"],
        "Amount": row["gross"],
        "Fee": row["fee"],
        "Net": row["net"],
        "Currency": row["currency"],
        "Created (UTC)": _to_the_minute(transaction["created"]),
        "Available On (UTC)": _to_the_minute(transaction["available_on"]),
        "Description": row["description"],
        "Customer Facing Amount": row["customer_facing_amount"],
        "Customer Facing Currency": row["customer_facing_currency"],
        "Transfer": sent and sent["id"],
        "Transfer Date (UTC)": sent and _to_the_minute(sent["created"]),
        "Transfer Group": _transfer(account, transaction).get("transfer_group"),
    }


def _transfer(account: Account, transaction: Json) -> Json:
    """The Connect transfer that a row is about, if any. The dashboard's `Transfer` column is the payout."""
    source: Json = account.objects.rows.get(transaction["source"], {})
    if source.get("object") == "transfer_reversal":
        return objects.find(account, "transfer", source["transfer"])
    return source if source.get("object") == "transfer" else {}


def _payout(account: Account, transaction: Json) -> Json | None:
    return account.objects.rows.get(account.tables["payout_of"].rows.get(transaction["id"], ""))


def _to_the_minute(seconds: int) -> str:
    return books.timestamp(seconds).rpartition(":")[0]
