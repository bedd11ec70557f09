"""What an entry that names our ids says about disbursements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from app.merchants.banks import Bank
from app.reconciliation.banks.statements.model import Claim


@dataclass(frozen=True)
class Named:
    """A disbursement, or a file of them."""

    merchant_id: str
    bank_id: str | None
    amount: int
    disbursement_ids: Sequence[str]


@dataclass(frozen=True)
class Reading:
    shown: Sequence[str] = ()  # The disbursements that left, or for a credit came back.
    differs: Sequence[str] = ()  # Ids that the entry does not fit.
    expected: int | None = None  # What those come to, unless they were not to be paid from this account.
    lost: Sequence[str] = ()  # Ids that the database lacks.


def read(claim: Claim, known: Mapping[str, Named], bank: Bank) -> Reading:
    is_debit = claim.amount < 0
    # Someone who pays us may use Payonce too, so a credit with a strange id is ours only if it is a return.
    lost = [name for name in claim.ids if name not in known and (is_debit or claim.return_reason)]
    ours = [name for name in claim.ids if name in known and known[name].merchant_id == bank.merchant_id]
    here = [name for name in ours if known[name].bank_id == bank.id]
    if is_debit and here != ours:
        return Reading(differs=ours, lost=lost)

    singles, files = ([name for name in here if name.startswith(prefix)] for prefix in ("dsb_", "dsf_"))
    lost_files = [name for name in lost if name.startswith("dsf_")]
    # A batch's text may have room for only the first few of its disbursements.
    for names in filter(None, (singles, files)):
        if sum(known[name].amount for name in names) == abs(claim.amount):
            # All the money is explained, so a strange id beside it is a mangled copy of one of these.
            return Reading(shown=[each for name in names for each in known[name].disbursement_ids], lost=lost_files)
    if not (names := singles or files):
        return Reading(lost=lost)
    return Reading(differs=names, expected=sum(known[name].amount for name in names), lost=lost)


Meaning = Literal["left", "came_back", "left_again", "debited_again", "copy_came_back", "credited_again"]


def meaning(amount: int, debits: int, credits: int) -> Meaning:
    """Of one more entry for a disbursement that has had so many. In any order, it is paid if the debits are more."""
    if amount < 0:
        if not debits:
            return "left"
        return "left_again" if debits == credits else "debited_again"
    if credits + 1 < debits:
        return "copy_came_back"
    return "came_back" if credits < max(debits, 1) else "credited_again"
