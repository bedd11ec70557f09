"""Checks of the drill as a whole: that recovery cost little, and that it met something to check."""

from payonce.sandbox.drill.checker.story import Found, Story
from payonce.sandbox.drill.plan import UNREACHABLE

# Twice the aims, which are a minute and one payment in a thousand. A short drill is allowed a few cases anyway.
SLOW_SECONDS = 120
PAYMENTS_PER_PERSONS_CASE, SPARE_PERSONS_CASES = 500, 3
PAYMENTS_PER_CASE, SPARE_CASES = 20, 20
# A stored 500 rightly fails a good card, and a call that a fault left unanswered rightly rules out a fallback.
PAYMENTS_PER_FAILURE, SPARE_FAILURES = 100, 3
SPARE_STAYS = 3


def recovery_is_cheap(story: Story) -> Found:
    payments, seconds = len(story.books.payments), story.evidence.seconds_to_converge
    if seconds is not None and seconds > SLOW_SECONDS:
        yield "limits_exceeded", f"It took {seconds:g} s to converge, and {SLOW_SECONDS} is the most."
    waiting = sum(case.status == "open" for case in story.unprovoked)
    if waiting > (most := SPARE_PERSONS_CASES + payments // PAYMENTS_PER_PERSONS_CASE):
        yield "limits_exceeded", f"{waiting} cases need a person, and {most} is the most."
    if len(story.unprovoked) > (most := SPARE_CASES + payments // PAYMENTS_PER_CASE):
        yield "limits_exceeded", f"{len(story.unprovoked)} cases were opened unprovoked, and {most} is the most."

    asked = [(each, story.requests.get(each.reference, {})) for each in story.books.payments]
    good_cards = (each for each, request in asked if request.get("payment_method") == "pm_card_visa")
    failed = sum(each.state == "failed" and not story.movements[each.id] for each in good_cards)
    if failed > (most := SPARE_FAILURES + payments // PAYMENTS_PER_FAILURE):
        yield "limits_exceeded", f"{failed} payments with a good card failed, and {most} is the most."
    stays = [each.provider == UNREACHABLE for each, request in asked if request.get("provider") == UNREACHABLE]
    if sum(stays) > SPARE_STAYS + len(stays) // 4:
        yield "limits_exceeded", f"{sum(stays)} of {len(stays)} payments waited for an account that was down."


def there_was_something_to_check(story: Story) -> Found:
    for key, tries in story.tries.items():
        if all(each.in_doubt for each in tries):
            yield "unchecked", f"The request {key} never got an answer."
    providers = story.evidence.providers
    needed = {f"money moved at {name}": providers[name].movements for name in providers if name != UNREACHABLE}
    for what, present in {
        **needed,
        "reply was replayed": any(each.replayed for each in story.evidence.told),
        "journal was read during the drill": story.evidence.seen_earlier,
    }.items():
        if not present:
            yield "unchecked", f"No {what}."


def mix(story: Story) -> dict[str, int]:
    """What really happened, which can be less than was planned."""
    shown = {(view["id"], view.get("checkout")) for view in story.views if view["status"] == "requires_action"}
    first_accounts = {key: request.get("provider") for key, request in story.requests.items()}
    return {
        "challenges": sum(checkout is None for _, checkout in shown),
        "hosted_pages": sum(checkout is not None for _, checkout in shown),
        "disputes": sum(each.disputes for each in story.books.payments),
        "late_failures": sum(each.kind.endswith("_failure") for moved in story.movements.values() for each in moved),
        "fallbacks": sum(each.provider != first_accounts.get(each.reference) for each in story.books.payments),
        "disbursements": len(story.books.disbursements),
        "merchant_webhooks": len(story.evidence.heard),
    }
