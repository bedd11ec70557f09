"""The provider's own record of a run's payments, beside our books."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import text

from app.payments.inbox import unpacked
from app.providers.contract import Answered, Kind, Order, ProviderUnavailable
from app.providers.facts import DisputeFact, PaymentFact, RefundFact, Reported, Tag
from app.providers.lines import MOVEMENT_KINDS
from app.reconciliation.settlements import pulling
from payonce.certify.flows import ACTOR, CAPTURES, DISPUTES, REFUNDS
from payonce.certify.session import Failed, Session, Skipped
from payonce.sandbox.client import Json

# The provider's clock and ours may differ.
_CLOCK_MARGIN = timedelta(minutes=5)
_WEBHOOKS = text("SELECT body FROM inbox WHERE payment_id = :payment_id ORDER BY received_at")
_ENDED = {Reported.FAILED, Reported.CANCELLED, Reported.EXPIRED, Reported.CAPTURE_FAILED}
_STANDINGS = {
    **dict.fromkeys(("captured", "partially_refunded", "refunded"), "paid"),
    **dict.fromkeys(("failed", "cancelled", "expired"), "ended"),
    "authorised": "held",
}


@dataclass(frozen=True)
class Record:
    """One side's account of a payment. Amounts are signed, and positive is money in."""

    standing: str
    captures: int = 0
    refunds: int = 0
    disputes: int = 0


def provider_record(session: Session) -> str:
    source = "look-ups" if session.adapter.can_look_up else "signed webhooks"
    _until_agreed(session, f"the provider's {source}", lambda ids: {each: _difference(session, each) for each in ids})
    return f"The provider's {source} agree with the books on {len(session.payments)} payments."


def settlement(session: Session) -> str:
    """A dry run: a test account has other people's lines too, and those would open cases."""
    if not session.adapter.can_pull:
        raise Skipped(
            "This provider has no API to pull from. Try its report with: payonce settlements import --dry-run"
        )
    first = session.started_at - _CLOCK_MARGIN

    def differences(payment_ids: Sequence[str]) -> dict[str, str | None]:
        lines = [line for line in session.adapter.settled_lines(first, None) if line.kind in MOVEMENT_KINDS]
        found = {}
        for payment_id in payment_ids:
            reference = session.payment(payment_id)["provider_reference"]
            its = [
                each
                for each in lines
                if each.payment_id == payment_id or (reference and each.payment_reference == reference)
            ]
            session.transcript.note("settlement lines", payment=payment_id, lines=[each._asdict() for each in its])
            theirs, ours = sum(each.amount for each in its), session.booked(payment_id, *CAPTURES, *REFUNDS, *DISPUTES)
            differs = f"its lines come to {session.display(theirs)}, and its journals to {session.display(ours)}"
            found[payment_id] = None if theirs == ours else differs
        return found

    try:
        if not session.plan.report_is_late:
            _until_agreed(session, "the provider's settlement lines", differences)
        summary = pulling.pull(session.engine, session.settings, session.account.id, first, actor=ACTOR, dry_run=True)
    except ProviderUnavailable as error:
        raise Failed(f"{error} Check that the API key may read the balance and its transactions.") from None
    if ours := [each.summary for each in summary.mismatches if each.payment_id in session.payments.values()]:
        raise Failed(f"{' '.join(ours)} Report a bug and attach the transcript.")
    if session.plan.report_is_late:
        return f"A dry run of the pull read {summary.lines} lines. This run's own can take hours to appear."
    return f"A dry run of the pull read {summary.lines} lines, and has every movement of this run as it was booked."


def record_of(facts: Sequence[object], *, manual_capture: bool) -> Record:
    """What the provider's facts add up to, in any order. It shares no rule with the guard, which it checks."""
    payments = [fact for fact in facts if isinstance(fact, PaymentFact)]
    statuses = {fact.status for fact in payments}
    taken = [fact.amount_captured for fact in payments if fact.status is Reported.CAPTURED]
    if not manual_capture:
        taken += [fact.amount or 0 for fact in payments if fact.status is Reported.APPROVED]
    captured = 0 if Reported.CAPTURE_FAILED in statuses else max(taken, default=0)
    if captured:
        standing = "paid"
    elif statuses & _ENDED:
        standing = "ended"
    else:
        standing = "held" if statuses & {Reported.AUTHORISED, Reported.APPROVED} else "undecided"

    refunds = [fact for fact in facts if isinstance(fact, RefundFact)]
    failed = {fact.reference for fact in refunds if fact.status == "failed"}
    refunded = {fact.reference: fact.amount for fact in refunds if fact.status == "succeeded"}
    moved = {each for fact in facts if isinstance(fact, DisputeFact) for each in fact.movements}
    return Record(
        standing,
        captures=captured,
        refunds=-sum(amount for reference, amount in refunded.items() if reference not in failed),
        disputes=sum(-each.amount if each.kind == "dispute" else each.amount for each in moved),
    )


def _until_agreed(session: Session, what: str, compare: Callable[[Sequence[str]], dict[str, str | None]]) -> None:
    """Either side can be a moment behind the other."""
    differing = dict.fromkeys(session.payments.values(), "")
    for _ in session.tries(f"{what} to agree with the books"):
        differing = {payment_id: how for payment_id, how in compare(list(differing)).items() if how}
        if not differing:
            return
    listed = " ".join(f"{payment_id}: {how}." for payment_id, how in differing.items())
    raise Failed(
        f"The books differ from {what}. {listed} "
        "If the provider is only slow, give a longer --step-timeout. If not, report a bug and attach the transcript."
    )


def _difference(session: Session, payment_id: str) -> str | None:
    payment = session.payment(payment_id)
    facts = _looked_up(session, payment) if session.adapter.can_look_up else _heard(session, payment_id)
    session.transcript.note("provider's record", payment=payment_id, facts=facts)
    theirs = record_of(facts, manual_capture=payment["capture"] == "manual")
    ours = Record(
        _STANDINGS.get(payment["state"], "undecided"),
        captures=session.booked(payment_id, *CAPTURES),
        refunds=session.booked(payment_id, *REFUNDS),
        # A look-up does not show disputes. The settlement lines do.
        disputes=0 if session.adapter.can_look_up else session.booked(payment_id, *DISPUTES),
    )
    # A request that the provider refused outright leaves nothing there.
    if theirs == ours or (ours == Record("ended") and payment["provider_reference"] is None and not facts):
        return None
    # Where nothing unpaid can be cancelled, it ends on our side alone.
    is_unpaid = facts and all(isinstance(each, PaymentFact) and each.status is Reported.PREPARED for each in facts)
    if is_unpaid and ours == Record("ended") and not session.adapter.can_cancel_unpaid:
        return None
    if not facts:
        return "the provider has said nothing of it"
    return f"the provider has it {_words(session, theirs)}, and we have it {_words(session, ours)}"


def _words(session: Session, record: Record) -> str:
    amounts = [
        f"{name} {session.display(value)}" for name, value in vars(record).items() if name != "standing" and value
    ]
    return f"{record.standing} ({', '.join(amounts) or 'no money moved'})"


def _heard(session: Session, payment_id: str) -> list[object]:
    with session.engine.connect() as conn:
        bodies = conn.scalars(_WEBHOOKS, {"payment_id": payment_id}).all()
    return [session.adapter.read_notice(unpacked(body)) for body in bodies]


def _looked_up(session: Session, payment: Json) -> list[object]:
    if payment["provider_reference"] is None:
        return []
    refunds = [each["provider_reference"] for each in session.items(f"/v1/refunds?payment_id={payment['id']}")]
    outcomes = [session.adapter.look_up(_order(payment, each)) for each in (None, *filter(None, refunds))]
    return [outcome.fact if isinstance(outcome, Answered) else outcome for outcome in outcomes]


def _order(payment: Json, refund_reference: str | None) -> Order:
    same = ("amount", "currency", "payment_method", "customer", "save_payment_method", "off_session", "return_url")
    return Order(
        **{name: payment[name] for name in same},
        kind=Kind.REFUND if refund_reference else Kind.REFRESH,
        tag=Tag(None, payment["id"], None),
        manual_capture=payment["capture"] == "manual",
        description=None,
        payment_reference=payment["provider_reference"],
        refund_reference=refund_reference,
        details=None,
    )
