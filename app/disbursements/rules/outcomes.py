"""A disbursement's life.

Its money is in the wallet, in progress, or gone, and each status names one of the three. So every change of status
is one journal, from where the money was to where it is now. Only evidence or a person's word ends one that was sent.
"""

from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from app import money
from app.cases.kinds import CaseKind, Problem
from app.disbursements.rules.model import Record, Status
from app.errors import Conflict
from app.ledger.codes import HELD_FOR_DISBURSEMENTS, SUSPENSE
from app.operations import model as operations
from app.providers.facts import Failure, Transfer, failure

PAID, RETURNED = "disbursement", "disbursement_return"
Word = Literal["paid", "failed"]

_REVERSED = failure("reversed", "The transfer was reversed at the provider.")


def begin(record: Record) -> None:
    record.post("disbursement_hold", record.disbursement.account, HELD_FOR_DISBURSEMENTS, "Held for a disbursement.")
    record.change("pending")


def cancel(record: Record) -> None:
    if (status := record.disbursement.status) != "pending":
        raise Conflict("invalid_state", f"A disbursement that is {status} cannot be cancelled.")
    if was_sent(record):
        raise Conflict("invalid_state", "The provider may have this disbursement, so it cannot be cancelled.")
    _move(record, "cancelled", "The disbursement was cancelled.")


def was_sent(record: Record) -> bool:
    return record.operation.may_have_arrived if record.operation else record.disbursement.file_id is not None


def put_in_file(record: Record, file_id: str) -> None:
    record.change(status="in_transit", file_id=file_id)


def refused(record: Record, why: Failure) -> None:
    """It was certainly not made, and never will be."""
    if record.disbursement.status == "pending" or record.disbursement.vouched_for:
        _move(record, "failed", "The provider did not make the disbursement.", failure=why)


def transferred(record: Record, transfer: Transfer) -> None:
    """The provider's word, which repeats, and which corrects a person's."""
    ours, expected = record.disbursement, (None, record.destination.connected_account)
    fits = (transfer.amount, transfer.currency) == (ours.amount, ours.currency) and transfer.destination in expected
    if transfer.reference not in ours.movements:
        if fits and ours.provider_reference is None:
            _paid_at_provider(record, transfer.reference)
        else:
            _stray(record, transfer)

    is_ours = transfer.reference == record.disbursement.provider_reference
    for reference, amount in transfer.reversals.items():
        if reference not in record.disbursement.movements:
            _reversed(record, reference, (amount, transfer.currency), is_ours=is_ours)
    if is_ours and transfer.amount_reversed > record.disbursement.amount_returned:
        summary = f"More of {ours.id} was reversed than the reversals that the provider lists add up to."
        record.open_case(CaseKind.DISBURSEMENT_DIFFERS, summary, transfer=transfer.reference)


def left_the_bank(record: Record, at: datetime) -> None:
    """A statement shows it, or the batch that it is in. A return may have been heard first."""
    if record.disbursement.status != "returned":
        _paid(record, "A bank statement shows the disbursement.", at=at)


def left_again(record: Record, at: datetime) -> None:
    """A statement shows a debit after its return, as when a file that came back is uploaded once more."""
    _move(record, "paid", "A bank statement shows it again after its return.", at=at, failure=None, amount_returned=0)
    record.close_case(CaseKind.DISBURSEMENT_RETURNED, "The bank paid it again.")


def came_back(record: Record, at: datetime, reason: str | None) -> None:
    """A statement shows its return. That it had left follows from this."""
    ours = record.disbursement
    why = failure("returned", f"The bank returned the money{f', with the reason {reason}' if reason else ''}.", reason)
    if ours.status in ("pending", "in_transit"):
        _paid(record, "A bank statement shows its return, so it had left.", at=at)
    _move(record, "returned", "A bank statement shows its return.", at=at, failure=why, amount_returned=ours.amount)
    if record.place(ours.status) != ours.account:
        _report_return(record)
    if not ours.vouched_for:
        record.close_case(CaseKind.DISBURSEMENT_DIFFERS, "The money came back.")


def can_be_marked(record: Record, word: Word) -> bool:
    """A person may end one that was sent, correct a person's word, and report a return that no statement named."""
    ours = record.disbursement
    if ours.status in ("pending", "in_transit"):
        return was_sent(record)
    if ours.status == "paid":
        return word == "failed" and (ours.vouched_for or ours.bank_id is not None)
    return word == "paid" and ours.vouched_for


def to_mark_in_file(records: list[Record], word: Word) -> list[Record]:
    """Those in transit. If none is, a word on the file can only correct an earlier word on all of them."""
    in_transit = [each for each in records if each.disbursement.status == "in_transit"]
    all_wrong = all(each.disbursement.vouched_for and can_be_marked(each, word) for each in records)
    return in_transit or (records if all_wrong else [])


def mark(record: Record, word: Word, reason: str) -> None:
    ours = record.disbursement
    if not can_be_marked(record, word):
        advice = " It has not been sent, so it can be cancelled." if ours.status == "pending" else ""
        raise Conflict("invalid_state", f"{ours.id} is {ours.status}, and cannot be marked as {word}.{advice}")
    why = failure("resolved_by_operator", "An operator confirmed that the seller did not get it.")
    if word == "paid":
        _move(record, "paid", reason, vouched_for=True, failure=None, amount_returned=0)
    elif ours.status == "paid" and not ours.vouched_for:
        _move(record, "returned", reason, vouched_for=True, failure=why, amount_returned=ours.amount)
    else:
        _move(record, "failed", reason, vouched_for=True, failure=why)


def escalate(record: Record) -> None:
    """A file gets one case, however many disbursements it has."""
    ours = record.disbursement
    if ours.status == "in_transit":
        summary = f"No bank statement shows all of the file {ours.file_id}. Check that the bank has it, and only once."
        record.cases.append(Problem(CaseKind.DISBURSEMENT_UNRESOLVED, str(ours.file_id), summary))
    elif ours.status == "pending" and was_sent(record) and CaseKind.DISBURSEMENT_UNRESOLVED not in record.open_cases:
        summary = f"We cannot tell whether the transfer of {_shown(record)} for {ours.id} was made."
        record.open_case(CaseKind.DISBURSEMENT_UNRESOLVED, summary, transfer_group=ours.id)


def set_operation(record: Record, status: operations.Status) -> None:
    """A closed operation stays as it ended."""
    if record.operation and record.operation.is_open:
        why = record.disbursement.failure if status is operations.Status.FAILED else None
        record.operation = replace(record.operation, status=status, failure=why)


def _move(
    record: Record, to: Status, reason: str, *, movement: str | None = None, at: datetime | None = None, **fields: Any
) -> None:
    debited, credited = record.place(record.disbursement.status), record.place(to)
    if debited != credited:
        kind = PAID if credited == record.source else RETURNED if debited == record.source else "disbursement_release"
        record.post(kind, debited, credited, reason, movement=movement, at=at)
    record.change(**{"status": to, "vouched_for": False, **fields})
    record.close_case(CaseKind.DISBURSEMENT_UNRESOLVED, f"The disbursement is {to}.")
    if to != "paid":
        set_operation(record, operations.Status.FAILED)
    else:
        # After a person's word it is never sent again, and is still looked up, to learn the transfer's id.
        set_operation(record, operations.Status.SUCCEEDED if movement else operations.Status.WAITING)


def _paid(record: Record, reason: str, *, movement: str | None = None, at: datetime | None = None) -> None:
    ours = record.disbursement
    _move(record, "paid", reason, movement=movement, at=at, provider_reference=movement, failure=None)
    if ours.status in ("failed", "cancelled"):
        summary = f"{ours.id} was {ours.status} and then paid. {ours.account} is debited {_shown(record)} again."
        record.open_case(CaseKind.DISBURSEMENT_DIFFERS, summary)


def _paid_at_provider(record: Record, reference: str) -> None:
    reason = "The provider made the transfer."
    if record.disbursement.status == "paid":
        # Booked again under the provider's id, by which a report finds it.
        record.post(RETURNED, record.source, HELD_FOR_DISBURSEMENTS, f"The provider's id is {reference}.")
        record.post(PAID, HELD_FOR_DISBURSEMENTS, record.source, reason, movement=reference)
    _paid(record, reason, movement=reference)


def _stray(record: Record, transfer: Transfer) -> None:
    """A second transfer, or one that is not what we asked for. The money has moved, so it is booked, in suspense."""
    moved = transfer.amount, transfer.currency
    reason = "A transfer that its disbursement cannot account for."
    record.post(PAID, SUSPENSE, record.source, reason, money=moved, movement=transfer.reference)
    set_operation(record, operations.Status.WAITING)
    summary = (
        f"The provider made {transfer.reference}, of {money.display(*moved)}, "
        f"which is not the transfer that {record.disbursement.id} asked for. It is booked in suspense."
    )
    record.open_case(CaseKind.DISBURSEMENT_DIFFERS, summary, transfer=transfer.reference)


def _reversed(record: Record, reference: str, moved: tuple[int, str], *, is_ours: bool) -> None:
    ours = record.disbursement
    returned = ours.amount_returned + moved[0]
    is_the_sellers = is_ours and returned <= ours.amount
    credited = ours.account if is_the_sellers else SUSPENSE
    record.post(RETURNED, record.source, credited, _REVERSED["message"], money=moved, movement=reference)
    if not is_the_sellers:
        summary = f"{reference} brought back {money.display(*moved)} that {ours.id} had not paid. It is in suspense."
        return record.open_case(CaseKind.DISBURSEMENT_DIFFERS, summary, reversal=reference)
    if returned == ours.amount:
        record.change(status="returned", amount_returned=returned, failure=_REVERSED)
    else:
        record.change("partially_returned", amount_returned=returned)
    return _report_return(record)


def _report_return(record: Record) -> None:
    """Or the next run would send the money straight back."""
    ours = record.disbursement
    back = money.display(ours.amount_returned, ours.currency)
    summary = f"{back} of {ours.id} came back to {ours.account}. Runs skip its destination while this case is open."
    record.open_case(CaseKind.DISBURSEMENT_RETURNED, summary, destination=ours.destination_id, failure=ours.failure)


def _shown(record: Record) -> str:
    return money.display(record.disbursement.amount, record.disbursement.currency)
