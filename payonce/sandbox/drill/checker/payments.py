"""Checks of requests against the money and the holds at the providers."""

from collections import Counter

from payonce.sandbox.drill.checker.story import PAID, UNPAID, Found, Story, group

# The requests that make something.
MAKING = ("/payments", "/refunds", "/transfers", "/journals", "/disbursements")


def moves_money_once(story: Story) -> Found:
    """A provider's own second try, and a click in its dashboard, count as asked for."""
    for key, ids in story.made.items():
        if len(ids) > 1:
            yield "double_charges", f"The request {key} made {', '.join(ids)}."
        elif not any(each.accepted or each.in_doubt for each in story.tries.get(key, [])):
            yield "double_charges", f"{ids[0]} exists, though no request for it was accepted."
    ours = {payment.id for payment in story.books.payments}
    for id, movements in story.movements.items():
        for each in movements if id not in ours else ():
            if each.kind in ("capture", "refund"):
                yield "double_charges", f"The {each.kind} {each.reference} belongs to no payment in the database."
    first_tries = (tries[0] for tries in story.tries.values())
    captures = group((each for each in first_tries if each.path.endswith("/capture")), lambda e: e.path.split("/")[3])
    for payment in story.books.payments:
        request, charges = story.requests.get(payment.reference, {}), story.moved(payment.id, "capture")
        asked = [request]
        if request.get("capture") == "manual":
            asked = [request | (each.request or {}) for each in captures[payment.id]]
            asked += [request for _ in story.staged(payment.id, "dashboard_capture")]
        tries = 1 + len(story.staged(payment.id, "recapture"))
        if len(charges) > tries or not set(charges) <= {each.get("amount") for each in asked}:
            yield "double_charges", f"{payment.id} of {request.get('amount')} was charged as {charges}."
        currencies = {each.currency for each in story.movements[payment.id] if each.kind == "capture"}
        if others := currencies - {request.get("currency")}:
            yield "double_charges", f"{payment.id} in {request.get('currency')} was charged in {', '.join(others)}."
        paid_back: Counter[int | None] = Counter(-amount for amount in story.moved(payment.id, "refund"))
        paid_back -= Counter(story.staged(payment.id, "dashboard_refund", "repair_refund"))
        if extra := paid_back - Counter(each.amount for each in story.refunds[payment.id] if each.accepted_at):
            yield "double_charges", f"{payment.id} had refunds that nobody asked for: {list(extra.elements())}."


def accepted_requests_end(story: Story) -> Found:
    for key, tries in story.tries.items():
        ids = {each.reply["id"] for each in tries if each.accepted}
        if tries[0].path.endswith(MAKING) and ids - set(story.made.get(key, ())):
            yield "lost", f"The request {key} was accepted as {', '.join(ids)}, which the database lacks."
    for payment in story.books.payments:
        refunding = any(each.status == "pending" for each in story.refunds[payment.id])
        undecided = payment.state not in (*PAID, *UNPAID, "authorised")
        if (undecided or refunding or payment.operations_open) and payment.id not in story.in_a_case:
            yield "unresolved", f"{payment.id} is {payment.state}, with work left and no case."
    # A hold that has ended is no proof, since the provider's dashboard may have come first.
    held = {payment.id for payment in story.books.payments if payment.state == "authorised"} - story.in_a_case
    for each in story.evidence.told:
        if each.accepted and each.path.endswith(("/capture", "/cancel")):
            id, asked = each.path.split("/")[3:]
            if id in held and any(hold.is_open for hold in story.holds.get(id, ())):
                yield "lost", f"The {asked} of {id} was accepted, and never made."


def refunds_fit(story: Story) -> Found:
    """Judged as each refund is accepted, since the provider's own refusal would hide an excess later."""
    for payment_id, refunds in story.refunds.items():
        captured = max(story.moved(str(payment_id), "capture"), default=0)
        for moment in (each.accepted_at for each in refunds if each.accepted_at):
            accepted = [each for each in refunds if each.accepted_at and each.accepted_at <= moment]
            freed = [each for each in accepted if each.status == "failed" and each.ended_at and each.ended_at <= moment]
            if (asked := sum(each.amount for each in accepted if each not in freed)) > captured:
                yield "wrong_answers", f"Refunds of {asked} were accepted for {payment_id}, which took {captured}."


def holds_are_known(story: Story) -> Found:
    states = {payment.id: payment.state for payment in story.books.payments}
    for id, placed in story.holds.items():
        if len(placed) > 1:
            yield "double_charges", f"{id} was held {len(placed)} times."
        state = states.get(str(id), "not in the database")
        if any(each.is_open for each in placed) and state != "authorised" and id not in story.in_a_case:
            yield "unresolved", f"{id} is {state}, and its hold was left behind with no case."
    shown = {view["id"] for view in story.views if view["status"] == "authorised"}
    for id in sorted((shown | {id for id, state in states.items() if state == "authorised"}) - story.holds.keys()):
        yield "wrong_answers", f"{id} was shown as authorised, and no provider held it."
