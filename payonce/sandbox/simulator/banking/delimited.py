"""A statement as online banking exports it: CSV, newest first, with a running balance."""

from itertools import accumulate

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.banking.model import Entry, Statement, decimal
from payonce.sandbox.simulator.records import Json

COLUMNS = ("Date", "Counterparty", "Description", "Reference", "Amount", "Currency", "Balance")


def write(statement: Statement) -> str:
    totals = accumulate(entry.amount for entry in statement.entries)
    rows = [
        _row(entry) | {"Currency": statement.currency, "Balance": decimal(statement.opening + total)}
        for entry, total in zip(statement.entries, totals, strict=True)
    ]
    return books.as_csv(COLUMNS, reversed(rows))


def _row(entry: Entry) -> Json:
    payment, row = entry.payments[0], {"Date": str(entry.day), "Amount": decimal(entry.amount)}
    if entry.is_batch:
        return row | {"Description": f"Batch of {len(entry.payments)} transfers", "Reference": payment.batch_id}
    text = f"Returned {payment.return_reason} {payment.text}" if payment.return_reason else payment.text
    return row | {"Counterparty": payment.name, "Description": text, "Reference": payment.end_to_end_id}
