"""The simulator's own records of orders and what they lead to. `views` turns them into PayPal's JSON."""

import secrets
import string
from typing import Literal

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.paypal import settings
from payonce.sandbox.simulator.paypal.errors import Refused
from payonce.sandbox.simulator.records import Json

Kind = Literal["order", "authorization", "capture", "refund", "dispute", "setup_token", "payment_token"]


def new_id() -> str:
    return "".join(secrets.choice(string.ascii_uppercase + string.digits) for _ in range(17))


def new(account: Account, kind: Kind, **fields: object) -> Json:
    """Not kept until it is saved."""
    return {"kind": kind, "id": new_id(), "created": account.now(), **fields}


def save(account: Account, record: Json, **changes: object) -> Json:
    record.update(changes, updated=account.now())
    account.tables[f"paypal_{record['kind']}"].put(record["id"], record)
    return record


def get(account: Account, kind: Kind, record_id: str) -> Json | None:
    record: Json | None = account.tables[f"paypal_{kind}"].rows.get(record_id)
    return record


def find(account: Account, kind: Kind, record_id: str) -> Json:
    record = get(account, kind, record_id)
    if record is None:
        raise Refused("TOKEN_NOT_FOUND" if kind.endswith("token") else "INVALID_RESOURCE_ID", f"{kind}_id")
    return record


def every(account: Account, kind: Kind) -> list[Json]:
    return list(account.tables[f"paypal_{kind}"].rows.values())


def add_part(account: Account, order: Json, kind: Kind, **fields: object) -> Json:
    """A part has its order's amount, invoice id and custom id, unless it is given its own."""
    inherited = {name: order[name] for name in ("amount", "currency", "invoice_id", "custom_id")}
    given = {name: value for name, value in fields.items() if value is not None}
    part = save(account, new(account, kind, order=order["id"], **(inherited | given)))
    save(account, order, parts=[*order["parts"], [kind, part["id"]]])
    return part


def parts(account: Account, order: Json, kind: Kind) -> list[Json]:
    return [find(account, kind, part_id) for part_kind, part_id in order["parts"] if part_kind == kind]


def order_of(account: Account, part: Json) -> Json:
    return find(account, "order", part["order"])


def check_invoice(account: Account, kind: Kind, invoice_id: str | None) -> None:
    is_used = invoice_id is not None and f"{kind} {invoice_id}" in account.tables["invoices"].rows
    if is_used and settings.is_on(account, "invoice_check"):
        raise Refused("DUPLICATE_INVOICE_ID")


def use_invoice(account: Account, kind: Kind, invoice_id: str | None) -> None:
    if invoice_id is not None:
        account.tables["invoices"].put(f"{kind} {invoice_id}", True)
