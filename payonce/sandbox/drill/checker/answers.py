"""Checks of what the merchant was told, by replies and by webhooks."""

from payonce.sandbox.drill.checker.story import PAID, UNPAID, Found, Story, group
from payonce.sandbox.drill.evidence import Exchange

# What a client may rightly be refused, given that the drill's requests race.
REFUSALS = ("invalid_state", "operation_in_progress", "amount_exceeds_refundable", "insufficient_funds", "month_closed")


def are_true(story: Story) -> Found:
    """No case excuses a false answer. A capture that failed for good makes both `captured` and `failed` true."""
    views = story.views + [event["data"] for event in story.evidence.heard]
    shown = {(view["id"], view["status"], view["amount_captured"], view["amount_refunded"]) for view in views}
    shown |= {(each.id, each.state, each.amount_captured, each.amount_refunded) for each in story.books.payments}
    for id, status, captured, refunded in sorted(shown):
        if status in UNPAID and story.taken(id):
            yield "wrong_answers", f"{id} was shown as {status}, and the provider took {story.taken(id)}."
        if status in PAID and captured not in story.moved(id, "capture"):
            yield "wrong_answers", f"{id} was shown as paid {captured}, which the provider never took."
        if refunded > -sum(story.moved(id, "refund")):
            yield "wrong_answers", f"{id} was shown as refunded {refunded}, which the provider never paid."
    for id, refunds in story.refunds.items():
        paid_back = -sum(story.moved(str(id), "refund", "refund_failure"))
        paid_back -= sum(filter(None, story.staged(str(id), "dashboard_refund")))
        failed = [each.id for each in refunds if each.status == "failed"]
        if failed and paid_back > sum(each.amount for each in refunds if each.accepted_at and each.status != "failed"):
            yield "wrong_answers", f"{', '.join(failed)} of {id} was shown as failed, and the provider paid it."


def replays_are_identical(story: Story) -> Found:
    for key, tries in story.tries.items():
        if accepted := [each for each in tries if each.accepted]:
            first_ended = min(each.ended_at for each in accepted)
            later = [each for each in tries if each.sent_at > first_ended and not each.in_doubt]
            if len({(each.status, each.body) for each in accepted + later}) > 1:
                yield "wrong_answers", f"The replies to {key} differ."
            if sum(not each.replayed for each in accepted) > 1:
                yield "wrong_answers", f"More than one reply to {key} claims to be the first."
    for each in story.evidence.told:
        if each.status == 500 or not (each.accepted or each.in_doubt or _is_rightly_refused(each)):
            yield "wrong_answers", f"{each.path} answered {each.status}: {each.body!r}"


def shop_fulfils_once(story: Story) -> Found:
    """The shop drops an event's id that it has seen, fulfils on `payment.captured`, and calls back on a failure."""
    distinct = {event["id"]: event for event in story.evidence.heard}
    for id in {event["id"] for event in story.evidence.heard if event != distinct[event["id"]]}:
        yield "wrong_answers", f"The deliveries of {id} differ."
    heard = group(distinct.values(), lambda event: event["data"]["id"])
    for payment in story.books.payments:
        fulfilled = 0
        for event in sorted(heard[payment.id], key=lambda event: event["data"]["version"]):
            if fulfilled and event["type"] == "payment.captured":
                yield "wrong_answers", f"The shop fulfilled {payment.id} twice."
            fulfilled = int(event["type"] == "payment.captured")
        is_paid = story.taken(payment.id) > 0
        # Only a payment that is still undecided may leave the shop waiting.
        is_excused = payment.state not in (*PAID, *UNPAID) and payment.id in story.in_an_unprovoked_case
        if is_paid and not (fulfilled or is_excused):
            yield "lost", f"{payment.id} is paid, and the shop never fulfilled it."
        if fulfilled and not is_paid:
            yield "wrong_answers", f"The shop fulfilled {payment.id}, which is not paid."


def _is_rightly_refused(exchange: Exchange) -> bool:
    """A page's short life can be over before its request gets through."""
    is_late = "expires_at" in (exchange.request or {}) and b"expires_at is in the past" in exchange.body
    return is_late or exchange.reply["code"] in REFUSALS
