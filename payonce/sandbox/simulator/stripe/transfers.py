"""Connect transfers. One has no status: it is made or refused at once, and can then be reversed in parts."""

import re

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.records import ControlError, Json, Movement, MovementKind
from payonce.sandbox.simulator.stripe import amounts, balance, objects, paging
from payonce.sandbox.simulator.stripe.errors import ApiError, InvalidParameter
from payonce.sandbox.simulator.stripe.form import Form

CREATE_PARAMETERS = {"amount", "currency", "description", "destination", "metadata[]", "transfer_group"}
FILTERS = ("destination", "transfer_group")
STANDINGS = ("active", "restricted", "unknown")
CONNECTED_ACCOUNT = re.compile(r"acct_\w+")


def create(account: Account, form: Form) -> Json:
    form.require("amount", "currency", "destination")
    amount, currency = form.positive("amount") or 0, str(form.text("currency")).lower()
    if not books.is_currency(currency):
        raise InvalidParameter(f"Invalid currency: {currency}.", param="currency")
    amounts.check_step(amount, currency, "amount")
    given = {name: form.text(name) for name in ("description", "destination", "transfer_group")}
    return _make(account, amount, currency, given | {"metadata": form.metadata()})


def list_page(account: Account, form: Form) -> Json:
    wanted = {name: form.text(name) for name in FILTERS if name in form}
    found = [each for each in objects.every(account, "transfer") if wanted.items() <= each.items()]
    return paging.page(form, "transfer", found)


def list_reversals(account: Account, form: Form, transfer_id: str) -> Json:
    objects.find(account, "transfer", transfer_id)
    found = [each for each in objects.every(account, "transfer_reversal") if each["transfer"] == transfer_id]
    return paging.page(form, "transfer_reversal", found) | {"url": f"/v1/transfers/{transfer_id}/reversals"}


def connected_account(account: Account, account_id: str, standing: str) -> None:
    if standing not in STANDINGS:
        raise ControlError(f"unknown standing {standing!r}; choose from {', '.join(STANDINGS)}")
    account.tables["connected_accounts"].put(account_id, standing)


def reversals_name_transfers(account: Account, name: bool = True) -> None:
    account.settings.put("reversals_name_transfers", bool(name))


def dashboard_transfer(account: Account, destination: str, amount: int, currency: str) -> str:
    books.check_amount(amount)
    given: Json = {"description": None, "destination": str(destination), "transfer_group": None, "metadata": {}}
    return str(_make(account, amount, books.currency_code(currency).lower(), given)["id"])


def reverse_transfer(account: Account, transfer_id: str, amount: int | None = None) -> str:
    transfer = objects.find(account, "transfer", transfer_id)
    if not (left := transfer["amount"] - transfer["amount_reversed"]):
        raise ControlError(f"{transfer_id} is already fully reversed")
    books.check_amount(amount := left if amount is None else amount)
    if amount > left:
        raise ControlError(f"only {left} of {transfer_id} is left to reverse")

    reversal = objects.new(
        account,
        "transfer_reversal",
        amount=amount,
        currency=transfer["currency"],
        destination_payment_refund=objects.new_id("pyr"),
        metadata={},
        source_refund=None,
        transfer=transfer_id,
    )
    _move(account, "transfer_reversal", reversal, transfer, amount)
    objects.update(account, transfer, amount_reversed=transfer["amount_reversed"] + amount, reversed=amount == left)
    _announce(account, "transfer.reversed", transfer)
    return str(reversal["id"])


def _make(account: Account, amount: int, currency: str, given: Json) -> Json:
    destination = given["destination"]
    standing = account.tables["connected_accounts"].rows.get(destination, "active")
    if standing == "unknown" or not CONNECTED_ACCOUNT.fullmatch(destination):
        raise InvalidParameter(f"No such destination: '{destination}'", code="resource_missing", param="destination")
    if standing == "restricted":
        message = "The destination account does not have the transfers capability."
        raise ApiError(message, code="insufficient_capabilities_for_transfer")
    if books.balance(account).get(currency.upper(), 0) < amount:
        raise ApiError("Your available balance does not cover this transfer.", code="balance_insufficient")

    transfer = objects.new(
        account,
        "transfer",
        **given,
        amount=amount,
        amount_reversed=0,
        currency=currency,
        destination_payment=objects.new_id(objects.DEBIT_PREFIX),
        livemode=False,
        reversed=False,
        source_transaction=None,
        source_type="card",
    )
    _move(account, "transfer", transfer, transfer, -amount)
    _announce(account, "transfer.created", transfer)
    return transfer


def _move(account: Account, kind: MovementKind, item: Json, transfer: Json, amount: int) -> None:
    source = transfer if account.settings.rows.get("reversals_name_transfers") else item
    transaction = balance.book_as_it_is(account, kind, source, amount)
    objects.update(account, item, balance_transaction=transaction["id"])
    currency = transfer["currency"].upper()
    account.record(Movement(kind, item["id"], transfer["id"], amount, currency, transfer["metadata"], account.now()))


def _announce(account: Account, event_type: str, transfer: Json) -> None:
    """A transfer shows only the first page of its reversals, which is the latest ten."""
    objects.update(account, transfer, reversals=list_reversals(account, Form(""), transfer["id"]))
    objects.announce(account, event_type, transfer)
