"""The checker: what clients and the shop were told, what the providers and the bank moved, and the books must agree.

It knows the API's documents and the tables' columns, and none of Payonce's code.
"""

from collections.abc import Callable
from dataclasses import dataclass

from payonce.sandbox.drill.checker import answers, books, limits, payments, sellers
from payonce.sandbox.drill.checker.story import Found, Story, Tally


@dataclass(frozen=True)
class Finding:
    check: str
    tally: Tally
    detail: str


CHECKS: dict[str, tuple[str, Callable[[Story], Found]]] = {
    "P1": ("One request moves money at most once", payments.moves_money_once),
    "P2": ("An accepted request ends in a final state or an open case", payments.accepted_requests_end),
    "P3": ("Nothing is shown as failed or paid that was not", answers.are_true),
    "P4": ("State and ledger agree", books.state_matches_ledger),
    "P5": ("Journals balance and never change", books.journals_hold),
    "P6": ("No refund is accepted beyond the capture", payments.refunds_fit),
    "P7": ("Every movement is in the books or a case, and clearing ends at zero", books.movements_are_booked),
    "P8": ("A seller is paid at most once, and only what the wallet holds", sellers.are_paid_once),
    "P9": ("Every payout reached the bank, or is a case", books.payouts_arrive),
    "P10": ("A closed month never changes", books.closed_month_stays),
    "holds": ("No hold is placed twice or left behind", payments.holds_are_known),
    "shares": ("A share waits until its time, and is then released", sellers.shares_wait),
    "wallets": ("No wallet ever goes below zero", sellers.wallets_stay_positive),
    "replies": ("Replays are byte-identical, and no reply is a surprise", answers.replays_are_identical),
    "shop": ("A shop that only listens to webhooks fulfils each paid order once", answers.shop_fulfils_once),
    "recovery": ("Recovery is quick, and cases do not pile up", limits.recovery_is_cheap),
    "complete": ("Nothing went unchecked", limits.there_was_something_to_check),
}


def check(story: Story) -> list[Finding]:
    return [Finding(name, tally, detail) for name, (_, run) in CHECKS.items() for tally, detail in run(story)]
