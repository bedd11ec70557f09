"""The posting rules: which accounts each movement of a payment's money debits and credits.

Money that really moved is always booked. The part that the payment cannot account for goes to suspense.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from app import money
from app.ledger.codes import HELD_FOR_REFUNDS, is_wallet
from app.ledger.codes import SUSPENSE as SUSPENSE
from app.ledger.entries import Entry, Journal, credit, debit
from app.payments.rules import waiting
from app.payments.rules.draft import Draft
from app.payments.rules.model import Refund
from app.payments.rules.splits import Shares
from app.providers.facts import DisputeMovement, movement_name

DISPUTES = "disputes"

_CAPTURE_KINDS = ("capture", "capture_failure", "capture_correction")
_MADE = {"capture": "The provider captured the payment.", "refund": "The provider made the refund."}
_FAILED = {
    "capture": "The capture failed after the provider had accepted it.",
    "refund": "The refund failed and its money came back.",
}


@dataclass(frozen=True)
class Tries:
    """The journals of one capture or refund at the provider: for each try, its success and maybe its failure."""

    draft: Draft
    kind: Literal["capture", "refund"]
    reference: str

    @property
    def count(self) -> int:
        count = 0
        while self._success(count + 1):
            count += 1
        return count

    @property
    def last_amount(self) -> tuple[int, str] | None:
        made = self._success(self.count)
        return (abs(made.entries[0].amount), made.entries[0].currency) if made else None

    def has_failed(self, number: int) -> bool:
        return movement(self.draft, f"{self.kind}_failure", self._name(number)) is not None

    def make(self, number: int, amount: int, currency: str, shares: Mapping[str, int]) -> Journal:
        sign = 1 if self.kind == "capture" else -1
        entries = [
            debit(self.draft.clearing_account, sign * amount, currency),
            *(credit(account, sign * share, currency) for account, share in _where_they_are(self.draft, shares)),
            credit(SUSPENSE, sign * (amount - sum(shares.values())), currency),
        ]
        return _post_movement(self.draft, self.kind, self._name(number), entries, _MADE[self.kind])

    def undo(self, count: int, amount: int, currency: str) -> None:
        """The first `count` tries failed. One whose success we never heard is booked in and out."""
        for number in range(1, count + 1):
            if not self.has_failed(number):
                made = self._success(number) or self.make(number, amount, currency, {})
                _reverse(self.draft, made, f"{self.kind}_failure", _FAILED[self.kind])

    def undo_in_suspense(self, kind: str, amount: int) -> None:
        """For a capture that refunds were made from, which leaves no whole sale to reverse."""
        draft, currency = self.draft, self.draft.payment.currency
        entries = [debit(SUSPENSE, amount, currency), credit(draft.clearing_account, amount, currency)]
        _post_movement(draft, kind, self._name(self.count), entries, "The capture failed after a refund.")

    def correct(self, reason: str) -> None:
        """The last try was booked on a person's wrong word."""
        if (made := self._success(self.count)) and not self.has_failed(self.count):
            _reverse(self.draft, made, f"{self.kind}_correction", reason)

    def _success(self, number: int) -> Journal | None:
        return movement(self.draft, self.kind, self._name(number))

    def _name(self, number: int) -> str:
        name = movement_name(self.reference, number)
        # A corrected journal has used up its name, and the money may yet move.
        while (
            name in self.draft.record.corrected_elsewhere
            or movement(self.draft, f"{self.kind}_correction", name)
            or movement(self.draft, self.kind, f"{name}#again")
        ):
            name += "#again"
        return name


def dispute(draft: Draft, moved: DisputeMovement, currency: str, *, borne_by: str = DISPUTES) -> None:
    if movement(draft, moved.kind, moved.reference):
        return
    withdrawn, currency = moved.kind == "dispute", moved.currency or currency
    amount = moved.amount if withdrawn else -moved.amount
    entries = [debit(borne_by, amount, currency), credit(draft.clearing_account, amount, currency)]
    reason = "The provider withdrew disputed funds." if withdrawn else "The provider returned disputed funds."
    _post_movement(draft, moved.kind, moved.reference, entries, reason)


def review_reservation(draft: Draft, refund: Refund) -> None:
    """The wallets' shares of a refund are set aside for as long as it may be made, so that they cannot be spent."""
    if not refund.may_be_made:
        _reverse_open(draft, "refund_hold", refund.id, "refund_release", "The refund is no longer in progress.")
    elif not _standing(draft, "refund_hold", refund.id):
        held = {account: share for account, share in refund.shares.items() if is_wallet(account)}
        _charge(draft, "refund_hold", refund.id, held, HELD_FOR_REFUNDS, "Held for a refund in progress.")


def cover(draft: Draft, refund: Refund, shares: Shares) -> None:
    reason = "An earlier refund failed, so this one is no longer more than was captured."
    _charge(draft, "refund_cover", refund.id, shares, SUSPENSE, reason)


def uncover(draft: Draft, refund: Refund) -> None:
    _reverse_open(draft, "refund_cover", refund.id, "refund_uncover", _FAILED["refund"])


def take_shares_back(draft: Draft, reason: str) -> None:
    """Whatever the recipients still have of a capture that was undone in suspense."""
    _charge(draft, "capture_correction", draft.payment.id, captured_shares(draft), SUSPENSE, reason)


def reclassify(draft: Draft, account: str) -> None:
    for currency, amount in in_suspense(draft).items():
        entries = [debit(SUSPENSE, amount, currency), credit(account, amount, currency)]
        _post(draft, "reclassification", str(draft.cause.reference), entries, str(draft.cause.reason))


def movement(draft: Draft, kind: str, name: str) -> Journal | None:
    return next((each for each in draft.journals if (each.reference, each.kind) == (name, kind)), None)


def release(draft: Draft) -> None:
    """Move to its wallet whatever should not be waiting: all of a share that is due, and anything beyond a share."""
    payment, moved = draft.payment, []
    for share, left in waiting.left_of(payment, draft.operations.values(), draft.journals).items():
        is_due = share.available_at <= draft.record.now and waiting.may_be_released(payment)
        stays = 0 if is_due else max(min(left, captured_shares(draft).get(share.wallet, 0)), 0)
        moved += [debit(share.account, left - stays, payment.currency)]
        moved += [credit(share.wallet, left - stays, payment.currency)]
    if any(entry.amount for entry in moved):
        _post(draft, "share_release", payment.id, moved, "Moved between a pending account and its wallet.")


def pass_on_disputes(draft: Draft) -> None:
    """Bring what each recipient has borne into line with what disputes have taken. The platform bears any excess."""
    payment, captured = draft.payment, captured_shares(draft)
    taken: Counter[str] = Counter()
    for journal in draft.journals:
        for entry in journal.entries if journal.kind in ("dispute", "dispute_reversal") else ():
            taken[entry.currency] += entry.amount if entry.account == DISPUTES else 0
    # We know no rate for money taken in another currency, so the disputes' own amounts stand for it.
    at_stake = payment.amount_disputed if (+taken).keys() - {payment.currency} else max(taken[payment.currency], 0)
    owed = Counter(money.allocate(min(at_stake, sum(captured.values())), captured))
    owed.update(_received(draft, ("dispute_share",), but=(DISPUTES,)))
    changes = {account: share for account, share in owed.items() if share and not account.startswith(DISPUTES)}
    _charge(draft, "dispute_share", payment.id, changes, DISPUTES, "The payment's recipients bear its disputes.")


def captured_shares(draft: Draft) -> Shares:
    """What each recipient has of the capture, refunds aside."""
    return dict(+_received(draft, _CAPTURE_KINDS, but=(SUSPENSE, "psp_clearing")))


def in_suspense(draft: Draft) -> dict[str, int]:
    """What the payment's journals have left in suspense, by currency, with money received positive."""
    totals: Counter[str] = Counter()
    for journal in draft.journals:
        for entry in journal.entries:
            if entry.account == SUSPENSE:
                totals[entry.currency] -= entry.amount
    return {currency: total for currency, total in totals.items() if total}


def touches_suspense(journal: Journal) -> bool:
    return any(entry.account == SUSPENSE for entry in journal.entries)


def _received(draft: Draft, kinds: Collection[str], *, but: Collection[str]) -> Counter[str]:
    """By recipient, whether or not it had to wait. `but` has the types of account on the other side."""
    wallets = {each.account: each.wallet for each in waiting.shares_of(draft.payment, draft.operations.values())}
    shares: Counter[str] = Counter()
    for journal in draft.journals:
        for entry in journal.entries if journal.kind in kinds else ():
            if entry.account.partition(":")[0] not in but:
                shares[wallets.get(entry.account, entry.account)] -= entry.amount
    return shares


def _where_they_are(draft: Draft, shares: Mapping[str, int]) -> list[tuple[str, int]]:
    held = waiting.shares_of(draft.payment, draft.operations.values())
    places = {each.wallet: each.account for each in held if draft.record.now < each.available_at}
    return sorted((places.get(account, account), share) for account, share in shares.items())


def _charge(draft: Draft, kind: str, reference: str, shares: Shares, into: str, reason: str) -> None:
    if shares:
        currency = draft.payment.currency
        entries = [debit(account, share, currency) for account, share in _where_they_are(draft, shares)]
        _post(draft, kind, reference, [*entries, credit(into, sum(shares.values()), currency)], reason)


def _standing(draft: Draft, kind: str, reference: str) -> list[Journal]:
    undone = {journal.reverses for journal in draft.journals}
    return [
        each for each in draft.journals if (each.kind, each.reference) == (kind, reference) and each.id not in undone
    ]


def _reverse_open(draft: Draft, kind: str, reference: str, as_kind: str, reason: str) -> None:
    for journal in _standing(draft, kind, reference):
        _reverse(draft, journal, as_kind, reason)


def _reverse(draft: Draft, journal: Journal, kind: str, reason: str) -> None:
    draft.journals.append(journal.reversal(kind=kind, reason=reason, id=draft.new_id("jnl")))


def _post_movement(draft: Draft, kind: str, name: str, entries: Iterable[Entry], reason: str) -> Journal:
    provider_id = draft.elsewhere["provider_id"] if draft.elsewhere else draft.payment.provider_id
    return _post(draft, kind, name, entries, reason, provider_id)


def _post(
    draft: Draft, kind: str, reference: str, entries: Iterable[Entry], reason: str, provider_id: str | None = None
) -> Journal:
    journal = Journal(
        id=draft.new_id("jnl"),
        kind=kind,
        entries=tuple(sorted((entry for entry in entries if entry.amount), key=lambda entry: entry.amount < 0)),
        reason=reason,
        reference=reference,
        provider_id=provider_id,
        payment_id=draft.payment.id,
    )
    draft.journals.append(journal)
    return journal
