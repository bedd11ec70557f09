"""The account's history: a row for each change of a balance. The search and the download both read it."""

import re

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.paypal import objects
from payonce.sandbox.simulator.paypal.money import UNITS
from payonce.sandbox.simulator.records import ControlError, Json, Movement, MovementKind, Payout

CODE = re.compile(r"T[0-9]{4}")


def add(account: Account, code: str, amount: int, currency: str, **fields: object) -> Json:
    """A `memo` row leaves the balance as it is. A `fee` is positive when it is charged."""
    row: Json = {"id": objects.new_id(), "code": code, "amount": amount, "currency": currency, "at": account.now()}
    row |= {"fee": 0, "status": "S", "memo": False, "reference": None, "invoice_id": None, "custom_id": None} | fields
    if not row["memo"]:
        books.add_to_balance(account, amount - row["fee"], currency)
    row["balance"] = books.balance(account).get(currency, 0)
    account.tables["activity"].append(row)
    return row


def add_for(account: Account, part: Json, code: str, amount: int, **fields: object) -> Json:
    """A row about a part of an order. It has the part's id unless it is given another."""
    named = {name: part[name] for name in ("id", "invoice_id", "custom_id")}
    return add(account, code, amount, part["currency"], **(named | fields))


def convert(account: Account, row: Json) -> Json | None:
    """If the account does not keep the row's currency, two more rows exchange what the row left in it."""
    net = row["amount"] - row["fee"]
    settled = UNITS.settle(account, net, row["currency"])
    if settled.rate is None or net == 0:
        return None
    named = {"reference": row["id"], "invoice_id": row["invoice_id"], "custom_id": row["custom_id"]}
    for amount, currency in sorted([(-net, row["currency"]), (settled.amount, settled.currency)]):
        add(account, "T0200", amount, currency, **named)
    return {"amount": settled.amount, "currency": settled.currency, "rate": f"{settled.rate:f}"}


def record(account: Account, kind: MovementKind, part: Json, amount: int) -> None:
    tag = objects.order_of(account, part)["custom_id"]
    metadata = {"payonce_payment": tag} if tag else {}
    account.record(Movement(kind, part["id"], part["order"], amount, part["currency"], metadata, account.now()))


def rows(account: Account, first: float | None, last: float | None) -> list[Json]:
    return [row for row in account.tables["activity"].rows.values() if books.within(row["at"], first, last)]


def payout(account: Account) -> dict[str, int]:
    """A withdrawal leaves the balance at once, although it is shown as pending."""
    paid = {currency: amount for currency, amount in books.balance(account).items() if amount > 0}
    for currency, amount in paid.items():
        row = add(account, "T0400", -amount, currency, status="P")
        account.pay_out(Payout(row["id"], amount, currency, "PayPal Europe", "PAYPAL WITHDRAWAL"))
    return paid


def account_fee(account: Account, amount: int, currency: str) -> None:
    books.check_amount(amount)
    add(account, "T0100", -amount, books.currency_code(currency))


def balance_line(account: Account, category: str, amount: int, currency: str) -> None:
    books.check_amount(amount, signed=True)
    if not CODE.fullmatch(category):
        raise ControlError(f"PayPal's categories are event codes such as T1500, not {category!r}")
    add(account, category, amount, books.currency_code(currency))
