"""What becomes of a set-up. It moves no money, so a success is believed even after it was given up."""

from dataclasses import replace
from typing import Any

from app.customers.rules import methods
from app.customers.rules.model import Record, Setup, SetupStatus
from app.operations.model import Operation, Status
from app.providers.contract import Kind
from app.providers.facts import Failure, PaymentFact, Reported, failure

EXPIRED = failure("expired", "The shopper did not finish in time.")

_DECLINED = failure("declined", "The provider declined the method.")
_NO_TOKEN = failure("no_token", "The provider approved the method and named no token. Check the account's settings.")
_ENDS_AS: dict[Reported, SetupStatus] = {
    Reported.DECLINED: "failed",
    Reported.FAILED: "failed",
    Reported.CANCELLED: "expired",
    Reported.EXPIRED: "expired",
}


def begin(record: Record, setup: Setup) -> None:
    record.setups[setup.id] = setup
    if setup.needs_customer(record.adapters[setup.provider_id]):
        record.add_operation(setup, Kind.CUSTOMER)
    else:
        record.add_operation(setup, _saving_kind(setup))


def customer_made(record: Record, setup: Setup, reference: str) -> Operation:
    """Returns the operation that follows."""
    _change(record, setup, customer=reference)
    methods.link(record, setup.provider_id, reference)
    return record.add_operation(setup, _saving_kind(setup), due=False)


def hear(record: Record, setup_id: str, fact: PaymentFact, *, is_reply: bool) -> None:
    setup = record.setups[setup_id]
    if fact.status in (Reported.AUTHORISED, Reported.APPROVED):
        if setup.status != "succeeded":
            _succeed(record, setup, fact, is_reply=is_reply)
        return
    if setup.checkout:
        # A try on the page decides nothing, and neither does a page whose creation we never heard of.
        is_ours = fact.page_reference is not None and (is_reply or fact.page_reference == setup.page_reference)
    else:
        is_ours = is_reply or setup.provider_reference in (None, fact.payment_reference)
    if not (setup.is_open and is_ours) or is_being_saved(record, setup):
        return
    if ending := _ENDS_AS.get(fact.status):
        end(record, setup, ending, EXPIRED if ending == "expired" else fact.failure or _DECLINED)
    elif fact.status is Reported.AGREED:
        record.add_operation(setup, Kind.SETUP)
        _change(record, setup, status="pending", next_action=None)
    elif is_reply:
        status = "requires_action" if fact.status is Reported.REQUIRES_ACTION else "pending"
        names = {"provider_reference": fact.payment_reference, "page_reference": fact.page_reference}
        named = {name: getattr(setup, name) or value for name, value in names.items()}
        _change(record, setup, status=status, next_action=fact.next_action, encrypted_secrets=None, **named)


def is_being_saved(record: Record, setup: Setup) -> bool:
    """The shopper has agreed on the page, so only the answer to our own call counts from now on."""
    return bool(setup.checkout) and any(each.kind is Kind.SETUP for each in record.open_operations(setup.id))


def refresh(record: Record, setup_id: str, details: dict[str, Any] | None) -> None:
    setup = record.setups[setup_id]
    can_ask = details or (setup.is_named and record.adapters[setup.provider_id].can_look_up)
    unsent = [each.details for each in record.open_operations(setup_id) if not each.attempts]
    if setup.is_open and can_ask and details not in unsent:
        record.add_operation(setup, Kind.REFRESH, details=details)


def expire(record: Record, setup_id: str) -> None:
    """Where it can be closed and read, that comes first, since the shopper may just have finished."""
    setup = record.setups[setup_id]
    if not setup.is_open or any(each.kind is Kind.CANCEL for each in record.open_operations(setup_id)):
        return
    adapter = record.adapters[setup.provider_id]
    if setup.is_named and adapter.can_look_up and adapter.can_cancel_unpaid:
        record.add_operation(setup, Kind.CANCEL)
    else:
        end(record, setup, "expired", EXPIRED)


def end(record: Record, setup: Setup, status: SetupStatus, why: Failure | None, **fields: Any) -> None:
    over = {"next_action": None, "personal": None, "encrypted_secrets": None}
    _change(record, setup, status=status, failure=why, **over, **fields)
    for operation in record.open_operations(setup.id):
        record.set_status(operation.id, Status.FAILED if why else Status.SUCCEEDED)


def _succeed(record: Record, setup: Setup, fact: PaymentFact, *, is_reply: bool) -> None:
    known: dict[str, Any] = setup.news_of_method(fact) | {"provider_reference": fact.payment_reference}
    if token := fact.saved_payment_method or setup.payment_method:
        method_id = methods.save_presented(record, replace(setup, **known), token)
        end(record, setup, "succeeded", None, payment_method_id=method_id, **known)
    elif setup.is_open and (is_reply or not _expects_reply(record, setup)):
        end(record, setup, "failed", _NO_TOKEN)


def _expects_reply(record: Record, setup: Setup) -> bool:
    """Which may name the token that a webhook left out."""
    is_asking = any(each.status is not Status.WAITING for each in record.open_operations(setup.id))
    return is_asking or setup.status == "requires_action"


def _saving_kind(setup: Setup) -> Kind:
    return Kind.PAGE if setup.checkout else Kind.SETUP


def _change(record: Record, setup: Setup, **fields: Any) -> None:
    if (changed := replace(setup, **fields)) != setup:
        changed = record.setups[setup.id] = replace(changed, version=setup.version + 1)
        if changed.status not in (setup.status, "pending"):
            record.events.append((f"setup.{changed.status}", changed))
