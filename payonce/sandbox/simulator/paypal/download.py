"""The Activity download of an account in English that puts the day first. It has names in place of event codes."""

import csv
import io
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.paypal import activity, money, views
from payonce.sandbox.simulator.records import ControlError, Json

COLUMNS = (
    *("Date", "Time", "TimeZone", "Name", "Type", "Status", "Currency", "Gross", "Fee", "Net"),
    *("From Email Address", "To Email Address", "Transaction ID", "Address Status", "Sales Tax", "Reference Txn ID"),
    *("Invoice Number", "Receipt ID", "Balance", "Contact Phone Number", "Subject", "Note"),
)
TYPES = {
    "T0001": "Mass Pay Payment",
    "T0003": "PreApproved Payment Bill User Payment",
    "T0006": "Express Checkout Payment",
    "T0100": "General Non-Payment Fee",
    "T0106": "Chargeback Fee",
    "T0200": "General Currency Conversion",
    "T0300": "Bank Deposit to PP Account",
    "T0400": "General Withdrawal",
    "T1101": "Reversal of ACH Withdrawal Transaction",
    "T1105": "Reversal of General Account Hold",
    "T1106": "Payment Reversal",
    "T1107": "Payment Refund",
    "T1108": "Fee Reversal",
    "T1110": "Hold on Balance for Dispute Investigation",
    "T1111": "Cancellation of Hold for Dispute Resolution",
    "T1201": "Chargeback",
    "T1202": "Chargeback Reversal",
    "T1500": "General Account Hold",
    "T1900": "General Account Correction",
    "T2101": "Payment Hold",
    "T2102": "Payment Release",
}
WITH_BUYER = ("T0003", "T0006", "T1107")


def report(account: Account, format: str = "balance", first: float | None = None, last: float | None = None) -> str:
    if format not in ("balance", "payout"):
        raise ControlError(f"PayPal has no {format!r} report; balance and payout both give the Activity download")
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writeheader()
    writer.writerows(_line(row) for row in activity.rows(account, first, last) if not row["memo"])
    return text.getvalue()


def _line(row: Json) -> Json:
    at, has_buyer = datetime.fromtimestamp(row["at"], ZoneInfo("America/Los_Angeles")), row["code"] in WITH_BUYER
    ours, theirs = views.PAYEE["email_address"], views.BUYER["email_address"] if has_buyer else ""
    amounts = {"Gross": row["amount"], "Fee": -row["fee"], "Net": row["amount"] - row["fee"], "Balance": row["balance"]}
    return {
        "Date": f"{at:%d/%m/%Y}",
        "Time": f"{at:%H:%M:%S}",
        "TimeZone": at.tzname(),
        "Name": "Sam Shopper" if has_buyer else "",
        "Type": TYPES.get(row["code"], "Other"),
        "Status": "Pending" if row["status"] == "P" else "Completed",
        "Currency": row["currency"],
        **{name: f"{Decimal(money.write(amount, row['currency'])['value']):,}" for name, amount in amounts.items()},
        "From Email Address": ours if row["amount"] < 0 else theirs,
        "To Email Address": theirs if row["amount"] < 0 else ours,
        "Transaction ID": row["id"],
        "Reference Txn ID": row["reference"],
        "Invoice Number": row["invoice_id"],
    }
