"""Moving a payment to its next provider account, and hearing of it at one that it is not at."""

from itertools import pairwise

from app.cases.kinds import CaseKind
from app.operations.model import Operation, Status
from app.payments.rules import asking, charges, endings, postings, refunds
from app.payments.rules.draft import Draft, Mark
from app.payments.rules.inputs import Close
from app.payments.rules.model import CHARGING
from app.payments.states import State
from app.providers.facts import DisputeFact, PaymentFact, ProviderFact, RefundFact, Reported, failure

MOVED_ON = "provider_unreachable"

_TAKEN_ELSEWHERE = failure(
    "taken_elsewhere", "Another of its provider accounts has, or may get, the money.", advice="do_not_retry"
)
_MONEY = (Reported.PROCESSING, Reported.AUTHORISED, Reported.APPROVED, Reported.CAPTURED)


def can_move_on(draft: Draft, operation: Operation) -> bool:
    """Only if nothing that can move money was ever sent to its account, nor a page shown."""
    payment = draft.payment
    return (
        payment.routes is not None
        and payment.routes[-1]["provider_id"] != payment.provider_id
        and operation.is_open
        and operation.kind in CHARGING
        and payment.state in (State.CREATED, State.SUBMITTED)
        and not (payment.closing_as or payment.page_reference or payment.has_expired(draft.record.now))
        and not endings.charge_may_have_arrived(draft)
    )


def move_on(draft: Draft, operation: Operation) -> None:
    """The old operation ends as the new one begins, so a worker that still holds it can send nothing."""
    steps = pairwise(draft.payment.routes or ())
    old, new = next((old, new) for old, new in steps if old["provider_id"] == draft.payment.provider_id)
    why = f"{old['name']} could not be reached and had not been asked for money, so the payment moved to {new['name']}."
    draft.set_status(operation.id, Status.FAILED, failure(MOVED_ON, why))
    draft.change(
        provider_id=new["provider_id"],
        payment_method=new["payment_method"],
        payment_method_id=new["payment_method_id"],
        customer=new["customer"],
        method=new["method"],
        provider_reference=None,
        confirmation_token=None,
        encrypted_secrets=None,
    )
    draft.add_operation(asking.first_kind(draft.payment, draft.record.adapters[new["kind"]]))


def is_echo(draft: Draft, fact: ProviderFact) -> bool:
    """Two of our accounts can be one at the provider, and then each also hears what was done through the other."""
    payment, speaker = draft.payment, draft.cause.provider_id
    if not (payment.routes and speaker):
        return False
    if tagged := draft.operations.get(fact.tag.operation_id or "") if fact.tag else None:
        return tagged.provider_id != speaker
    is_the_present_one = payment.provider_reference and payment.provider_reference == fact.payment_reference
    return bool(draft.elsewhere and is_the_present_one)


def heard_elsewhere(draft: Draft, fact: ProviderFact) -> Mark | None:
    """As after a restore from backup. Whatever moved there goes to suspense."""
    match fact:
        case PaymentFact(payment_reference=str()):
            return charges.reported(draft, fact)
        case RefundFact():
            refunds.of_another_payment(draft, fact)
        case DisputeFact(unnamed=False):
            for moved in fact.movements:
                postings.dispute(draft, moved, fact.currency, borne_by=postings.SUSPENSE)
        case _ if fact.may_mean_money:
            summary = f"There is news of {draft.payment.id} at a provider account that it is not at."
            subject = f"{draft.payment.id}:{fact.payment_reference}"
            draft.open_case(CaseKind.STRAY_HOLD, subject, summary, fact=fact, provider=draft.cause.provider_id)
    return None


def stop_sending(draft: Draft, fact: ProviderFact) -> None:
    """A charge that may have arrived is only asked about from now on. Otherwise the payment ends."""
    if not (isinstance(fact, PaymentFact) and fact.status in _MONEY and draft.open_operations(CHARGING)):
        return
    if endings.charge_may_have_arrived(draft):
        for operation in draft.open_operations(CHARGING):
            draft.set_status(operation.id, Status.WAITING)
    else:
        endings.close(draft, Close(State.FAILED, _TAKEN_ELSEWHERE))
