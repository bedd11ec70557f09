"""The kinds of case. Each has an entry in the runbook, and a comment here on what its subject is."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from app import money


class CaseKind(StrEnum):
    # An operation.
    UNKNOWN_OUTCOME = auto()
    OVERDUE = auto()
    # The operation that was answered, or the payment if none was open.
    UNEXPECTED_ANSWER = auto()
    # A payment.
    CANCEL_REFUSED = auto()
    CAPTURE_FAILED = auto()
    MONEY_IN_SUSPENSE = auto()
    PAID_BACK_TWICE = auto()
    # A payment and the provider's reference for a hold.
    STRAY_HOLD = auto()
    # A refund.
    REFUND_FAILED = auto()
    UNEXPECTED_REFUND = auto()
    # A disbursement, or a file of them.
    DISBURSEMENT_UNRESOLVED = auto()
    # A disbursement.
    DISBURSEMENT_RETURNED = auto()
    DISBURSEMENT_DIFFERS = auto()
    # Our id for a disbursement or a file, which the provider or the bank has and we do not.
    UNKNOWN_DISBURSEMENT = auto()
    # A merchant, an account and a currency.
    OVERDRAWN = auto()
    # An inbox row.
    EARLY_FACT = auto()
    # The provider's reference.
    UNKNOWN_PAYMENT = auto()
    # A provider account.
    CREDENTIALS_REFUSED = auto()
    PROVIDER_STALLED = auto()
    TOO_MANY_DIFFERENCES = auto()
    # A provider account, or the webhook that announced the report.
    SETTLEMENT_FAILED = auto()
    # A provider account and a movement or line.
    MISSING_AT_PROVIDER = auto()
    MISSING_IN_LEDGER = auto()
    AMOUNT_DIFFERS = auto()
    UNKNOWN_LINE = auto()
    # A provider account and a payout's line.
    PAYOUT_MISSING = auto()
    PAYOUT_UNCLEAR = auto()
    # A file of disbursements, as statements show it.
    DEBITED_TWICE = auto()
    # An entry of a bank statement.
    ENTRY_DIFFERS = auto()
    # An outbox row.
    PARKED = auto()
    # A merchant and an invariant.
    BROKEN_INVARIANT = auto()
    # A periodic job.
    JOB_FAILED = auto()


@dataclass(frozen=True)
class Problem:
    """What a case is opened for."""

    kind: CaseKind
    subject: str
    summary: str
    evidence: dict[str, Any] = field(default_factory=dict)


def overdrawn(merchant_id: str, code: str, currency: str, balance: int, cause: str, journal_id: str) -> Problem:
    summary = f"{cause} left {code} at {money.display(balance, currency)}."
    evidence = {"account": code, "currency": currency, "journal": journal_id}
    return Problem(CaseKind.OVERDRAWN, f"{merchant_id}:{code}:{currency}", summary, evidence)
