"""Resolving a case. A fix is itself a transition or a new journal, recorded with who made it and why."""

import re
from dataclasses import dataclass, replace
from typing import get_args

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection, Engine, text

from app import cases, db, money
from app.cases import Case, CaseKind
from app.db import Json
from app.disbursements import guard as disbursements
from app.disbursements import marking
from app.errors import Conflict, Invalid
from app.ids import new_id
from app.ledger import codes
from app.merchants import provider_accounts
from app.merchants.provider_accounts import Keyring
from app.payments import guard, loading
from app.payments.rules import postings, resolutions, turns
from app.payments.rules.deciding import decide
from app.payments.rules.draft import Draft
from app.payments.rules.inputs import Resolve
from app.payments.rules.model import Cause
from app.providers.contract import Answered, NotFound
from app.providers.facts import ProviderFact, RefundFact
from app.reconciliation import parked
from app.reconciliation.banks import reviewing as payouts
from app.reconciliation.settlements import differences, fixes, sql
from app.sensitive import has_card_number

ACTIONS = {
    "dismiss": "Close the case and change nothing. If Payonce meets the problem again, it opens another.",
    "retry": "Try again now.",
    "mark_failed": "The provider confirms that it did not happen and cannot. If it does after all, it is booked.",
    "mark_succeeded": "The provider confirms that it happened. Its later word corrects this, if they differ.",
    "release": "The provider confirms that it will not make this refund. Its amount can then be refunded again.",
    "accept": "Book what the provider reported. Anything above the payment's amount goes to suspense.",
    "reclassify": "Move what is in suspense, or a difference with the provider, to the account where it belongs.",
    "split": "Open a case for each type of line instead. If they all have one type, open a case for each line.",
}
_ABOUT_A_PAYOUT: dict[str, dict[str, str]] = {
    CaseKind.PAYOUT_MISSING: {
        "mark_succeeded": "It reached the bank. Nothing is booked, since the provider's report has booked it.",
        "dismiss": "Close the case for good. The payout stays in transit until a statement shows it.",
    },
    CaseKind.PAYOUT_UNCLEAR: {
        "mark_succeeded": "It is the entry that you name. Nothing is booked, not even a difference.",
        "dismiss": "It is none of these entries. If it does not arrive, it is reported as missing.",
    },
}

_FIXES: dict[str, tuple[str, ...]] = {
    CaseKind.UNKNOWN_OUTCOME: ("retry", "mark_succeeded", "mark_failed"),
    CaseKind.OVERDUE: ("retry", "mark_succeeded", "mark_failed"),
    CaseKind.UNEXPECTED_ANSWER: ("retry", "accept", "mark_succeeded", "mark_failed"),
    CaseKind.CANCEL_REFUSED: ("retry", "mark_failed"),
    CaseKind.MONEY_IN_SUSPENSE: ("reclassify",),
    CaseKind.PARKED: ("retry",),
    CaseKind.DISBURSEMENT_UNRESOLVED: ("mark_succeeded", "mark_failed"),
    CaseKind.MISSING_IN_LEDGER: ("accept", "reclassify", "split"),
    CaseKind.MISSING_AT_PROVIDER: ("reclassify",),
    CaseKind.AMOUNT_DIFFERS: ("reclassify",),
    CaseKind.UNKNOWN_LINE: ("reclassify", "split"),
    CaseKind.PAYOUT_MISSING: ("mark_succeeded",),
    CaseKind.PAYOUT_UNCLEAR: ("mark_succeeded",),
}
# While the provider may try again, these are the only ways out. After a final failure there is nothing to fix.
_WHILE_RETRYING: dict[str, tuple[str, ...]] = {
    CaseKind.CAPTURE_FAILED: ("mark_succeeded", "mark_failed"),
    CaseKind.REFUND_FAILED: ("mark_succeeded", "release"),
}
# Nothing would open these again, and their fix is the only way out for the money or the row.
_CANNOT_BE_DISMISSED = (CaseKind.MONEY_IN_SUSPENSE, CaseKind.PARKED)

_FACTS: dict[str, TypeAdapter[ProviderFact]] = {each.__name__: TypeAdapter(each) for each in get_args(ProviderFact)}
_OWNER_OF_REFERENCE = text("""
    SELECT p.id FROM payments p WHERE p.merchant_id = :merchant_id AND p.id IN (
        SELECT id FROM payments WHERE provider_reference = :reference
        UNION ALL SELECT payment_id FROM refunds WHERE merchant_id = :merchant_id AND provider_reference = :reference
        UNION ALL SELECT payment_id FROM disputes WHERE merchant_id = :merchant_id AND provider_reference = :reference
        UNION ALL SELECT payment_id FROM journals j WHERE reference = :reference AND provider_id IS NOT NULL
            AND NOT EXISTS (SELECT FROM journals WHERE reference = j.reference AND kind LIKE '%correction')
    )
""")


@dataclass(frozen=True)
class Resolution:
    action: str
    reason: str
    actor: str
    reference: str | None = None  # The provider's id, for `mark_succeeded`.
    account: str | None = None  # Where the money belongs, for `reclassify`.


def actions_of(kind: str) -> tuple[str, ...]:
    """All that a case of this kind can offer."""
    names = (*_FIXES.get(kind, ()), *_WHILE_RETRYING.get(kind, ()))
    return names if kind in _CANNOT_BE_DISMISSED else (*names, "dismiss")


def actions_for(case: Case) -> dict[str, str]:
    """What may be done about a case, each with a line on what it does."""
    names = actions_of(case.kind) if case.status == "open" else ()
    if names and case.kind in _WHILE_RETRYING:
        names = _WHILE_RETRYING[case.kind] if case.evidence.get("may_be_retried") else ("dismiss",)
    unfit = "accept" if differences.is_shared(case) else "split"
    meanings = ACTIONS | _ABOUT_A_PAYOUT.get(case.kind, {})
    return {name: meanings[name] for name in names if name != unfit}


def lines_of(conn: Connection, case: Case) -> list[differences.Difference]:
    """The report lines that share an open case."""
    if case.status != "open" or not differences.is_shared(case):
        return []
    db.lift_timeouts(conn)
    return list(differences.lines_of(conn, provider_accounts.get(conn, case.evidence["provider"]), case))


def obstacles(conn: Connection, case: Case) -> dict[str, str]:
    """Those of its actions that would be refused as things stand, whatever a person typed, and why."""
    found = {}
    for action in actions_for(case):
        try:
            _rehearse(conn, case, Resolve(action, case.kind, case.subject, account="revenue"))
        except Conflict as refusal:
            found[action] = refusal.detail
        except Invalid:
            continue
    return found


def wanted_reference(conn: Connection, case: Case) -> str | None:
    """Which of the provider's ids `mark_succeeded` needs, if it needs one."""
    if case.kind in payouts.KINDS and case.status == "open":
        return f"the id of the bank entry (bke_...), or {payouts.NO_ENTRY}"
    draft = _draft(conn, case) if "mark_succeeded" in actions_for(case) else None
    shape = draft and resolutions.wanted_id(draft, case.subject)
    return shape.description if shape else None


def check_at_provider(engine: Engine, keyring: Keyring, case_id: str, resolution: Resolution) -> None:
    """Look up a transfer, or the refund that a person named. If the provider cannot be asked, their word stands."""
    with engine.connect() as conn:
        case = cases.get_case(conn, case_id)
    if case.kind == CaseKind.DISBURSEMENT_UNRESOLVED:
        marking.ask_provider(engine, keyring, case.subject)
    with engine.connect() as conn:
        if resolution.action != "mark_succeeded" or not resolution.reference or not (draft := _draft(conn, case)):
            return
        account = provider_accounts.get(conn, draft.payment.provider_id)
        installation = provider_accounts.installation_id(conn)
    operation, shape = draft.operations.get(case.subject), resolutions.wanted_id(draft, case.subject)
    if not (operation and operation.part_id and shape and re.fullmatch(shape.pattern, resolution.reference)):
        return
    if not account.adapter_type.traits(operation.kind).can_look_up:
        return
    order = replace(turns.order_of(draft, operation, installation), refund_reference=resolution.reference)
    match keyring.adapter(account).look_up(order):
        case NotFound():
            raise Invalid("invalid_reference", f"The provider has no refund {resolution.reference}.")
        case Answered(fact=RefundFact() as found):
            is_anothers = found.tag is not None and found.tag.operation_id != operation.id
            asked = (order.payment_reference, order.amount, "succeeded")
            if is_anothers or (found.payment_reference, found.amount, found.status) != asked:
                amount = money.display(found.amount, found.currency)
                detail = f"That is not this refund, or it is not made: it is {found.status}, for {amount}"
                raise Invalid("invalid_reference", f"{detail} of {found.payment_reference}.")


def resolve(conn: Connection, case_id: str, resolution: Resolution) -> Case:
    case = cases.get_case(conn, case_id)
    if not resolution.reason.strip() or has_card_number(resolution.reason):
        raise Invalid("invalid_reason", "A reason is needed, and it must not hold a card number.")
    if resolution.reference is not None and not re.fullmatch(r"[!-~]{1,255}", resolution.reference):
        raise Invalid("invalid_reference", "The reference is the provider's id, which has no spaces.")
    if case.kind in differences.KINDS:
        sql.take_turn(conn, case.evidence["provider"])
    if case.kind in payouts.KINDS:
        payouts.take_turn(conn, str(case.merchant_id))
    if case.payment_id:
        loading.lock(conn, [case.payment_id])
    if case.kind == CaseKind.DISBURSEMENT_UNRESOLVED:
        disbursements.lock(conn, marking.named_by(conn, case.subject))
    wants_reference = wanted_reference(conn, case)
    closed = cases.close_case(conn, case.id, action=resolution.action, reason=resolution.reason, actor=resolution.actor)
    if closed is None:
        raise Conflict("invalid_state", "The case is closed already.")
    if resolution.action not in (allowed := actions_for(case)):
        raise Invalid("invalid_action", f"The action for a {case.kind} case is one of: {', '.join(allowed)}.")

    if resolution.action == "reclassify":
        _require_account(resolution.account)
    if resolution.action == "mark_succeeded" and resolution.reference and wants_reference:
        scope = {"merchant_id": case.merchant_id, "reference": resolution.reference}
        if owner := conn.scalar(_OWNER_OF_REFERENCE, scope):
            detail = f"That id is already on record for {owner}. The reference is {wants_reference}."
            raise Invalid("invalid_reference", detail)
    if resolution.action != "dismiss":
        _fix(conn, closed, resolution)
    return closed


def _fix(conn: Connection, case: Case, resolution: Resolution) -> None:
    cause = Cause("operator", case.id, resolution.actor, resolution.reason, _reported_by(case))
    word = Resolve(resolution.action, case.kind, case.subject, resolution.reference, resolution.account)
    if case.kind == CaseKind.PARKED:
        parked.retry(conn, case.evidence["row_id"], actor=resolution.actor)
    elif case.kind == CaseKind.DISBURSEMENT_UNRESOLVED:
        is_paid = resolution.action == "mark_succeeded"
        marking.mark(
            conn, case.subject, "paid" if is_paid else "failed", reason=resolution.reason, actor=resolution.actor
        )
    elif case.kind in payouts.KINDS:
        payouts.mark_arrived(conn, case, resolution.reference)
    elif resolution.action == "split":
        differences.split(conn, provider_accounts.get(conn, case.evidence["provider"]), case)
    elif case.kind in differences.KINDS and resolution.action == "reclassify":
        fixes.write_off(conn, case, str(resolution.account), reason=resolution.reason, actor=resolution.actor)
    else:
        guard.apply(conn, str(case.payment_id), _with_its_fact(conn, case, word), cause)
    if resolution.action == "accept" and case.kind in differences.KINDS:
        fixes.require_matched(conn, case)
    elif resolution.action == "accept":
        # Only the first answer was accepted. One that came later and still does not fit gets a case of its own.
        for later in case.evidence.get("later", ()):
            guard.apply(conn, str(case.payment_id), _fact_in(later["evidence"]), Cause("webhook", case.id))


def _rehearse(conn: Connection, case: Case, word: Resolve) -> None:
    others = (CaseKind.PARKED, CaseKind.DISBURSEMENT_UNRESOLVED, *differences.KINDS, *payouts.KINDS)
    is_for_the_rules = word.action == "accept" or case.kind not in others
    if word.action != "dismiss" and is_for_the_rules:
        word, payment_id = _with_its_fact(conn, case, word), str(case.payment_id)
        record = loading.read(conn, {payment_id: word.fact.references if word.fact else []})[payment_id]
        decide(record, word, Cause("operator", provider_id=_reported_by(case)), new_id)


def _reported_by(case: Case) -> str | None:
    return case.evidence.get("provider") if case.kind in differences.KINDS else None


def _with_its_fact(conn: Connection, case: Case, word: Resolve) -> Resolve:
    if word.action != "accept":
        return word
    fact = fixes.fact_to_accept(conn, case) if case.kind in differences.KINDS else _fact_in(case.evidence)
    return replace(word, fact=fact)


def _fact_in(evidence: Json) -> ProviderFact:
    try:
        return _FACTS[evidence["fact_type"]].validate_python(evidence["fact"])
    except (KeyError, ValidationError):
        raise Conflict("invalid_state", "The case holds no answer of the provider's that could be booked.") from None


def _draft(conn: Connection, case: Case) -> Draft | None:
    """Only to ask the rules what they would need. Nothing is written from it."""
    if case.payment_id is None:
        return None
    return Draft(loading.read_one(conn, case.payment_id), Cause("operator"), new_id)


def _require_account(account: str | None) -> None:
    if account is None or account.partition(":")[0] in (postings.SUSPENSE, "psp_clearing"):
        raise Invalid("invalid_account", "An account is needed, other than suspense or clearing.")
    codes.require_open_to_merchants(account)
