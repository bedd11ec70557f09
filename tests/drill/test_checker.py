"""Every check can fail: a true story passes, and each lie in it is found."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from payonce.sandbox.drill.checker import check
from payonce.sandbox.drill.evidence import (
    Books,
    Case,
    Entry,
    Evidence,
    Exchange,
    Journal,
    Payment,
    ProviderRecord,
    Refund,
)
from payonce.sandbox.simulator import Movement

CLEARING = "psp_clearing:main"


def at(seconds):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def told(path, key, request, reply, status=202, replayed=False, sent_at=0):
    return Exchange(path, key, request, status, json.dumps(reply).encode(), replayed, sent_at, sent_at + 1)


def shown(status, captured=0, refunded=0):
    view = {"id": "pay_1", "status": status, "amount_captured": captured, "amount_refunded": refunded}
    return told("/v1/payments/pay_1", None, None, view, status=200)


def journal(kind, reference, debited, credited, amount, payment_id="pay_1", seconds=0):
    entries = (Entry(debited, "USD", amount), Entry(credited, "USD", -amount))
    return Journal(f"jou_{reference}", kind, reference, payment_id, at(seconds), entries)


def moved(kind, reference, amount):
    return Movement(kind, reference, "pi_1", amount, "USD", {"payonce_payment": "pay_1"}, 0)


ORDER = told("/v1/payments", "order", {"amount": 1000, "splits": [{"account": "user:1"}]}, {"id": "pay_1"})
REPLAY = replace(ORDER, replayed=True, sent_at=5)
REFUND_REQUEST = told("/v1/payments/pay_1/refunds", "back", {"amount": 300}, {"id": "ref_1"})
PAYMENT = Payment("pay_1", "order", "partially_refunded", 1000, 300, 0)
REFUND = Refund("ref_1", "pay_1", "back", "succeeded", 300, "re_1", at(10), at(12))
CAPTURED = journal("capture", "pi_1", CLEARING, "user:1", 1000)
REFUNDED = journal("refund", "re_1", "user:1", CLEARING, 300, seconds=12)
PAID_OUT = journal("payout", "po_1", "bank", CLEARING, 700, payment_id=None)
TRUTH = {
    "told": [ORDER, REPLAY, REFUND_REQUEST, shown("captured", 1000)],
    "movements": [moved("capture", "pi_1", 1000), moved("refund", "re_1", -300)],
    "payments": [PAYMENT],
    "refunds": [REFUND],
    "journals": [CAPTURED, REFUNDED, PAID_OUT],
    "cases": [],
}
OPEN_CASE = Case("unknown_outcome", "op_1", "pay_1", "open")
UNBOOKED_REFUND = {
    "payments": [PAYMENT._replace(state="captured", amount_refunded=0, operations_open=1)],
    "refunds": [REFUND._replace(status="pending")],
    "journals": [CAPTURED, PAID_OUT],
}


def plus(**extra):
    return {name: [*TRUTH[name], item] for name, item in extra.items()}


def findings(changes):
    story = TRUTH | changes
    books = Books(story["payments"], story["refunds"], story["journals"], story["cases"])
    providers = {"main": ProviderRecord(story["movements"], paid_out={"USD": 700}, balance={"USD": 0})}
    return check(Evidence(story["told"], providers, books, seen_earlier={CAPTURED.id: CAPTURED}))


@pytest.mark.parametrize("changes", [{}, UNBOOKED_REFUND | {"cases": [OPEN_CASE]}], ids=["settled", "in a case"])
def test_a_true_story_passes(changes):
    assert findings(changes) == []


LIES = [
    ("P1", "was charged as [1000, 1000]", plus(movements=moved("capture", "pi_2", 1000), cases=OPEN_CASE)),
    ("P1", "nobody asked for", plus(movements=moved("refund", "re_2", -300))),
    ("P1", "made pay_1, pay_2", plus(payments=Payment("pay_2", "order", "failed", 0, 0, 0))),
    ("P1", "no request for it", plus(payments=Payment("pay_2", "other", "failed", 0, 0, 0))),
    ("P2", "the database lacks", plus(told=told("/v1/payments", "other", {}, {"id": "pay_2"}))),
    ("P2", "no case", UNBOOKED_REFUND | {"cases": [OPEN_CASE._replace(status="closed")]}),
    *(("P3", f"shown as {end}", plus(told=shown(end), cases=OPEN_CASE)) for end in ("failed", "cancelled", "expired")),
    ("P3", "never took", plus(told=shown("captured", 999))),
    ("P3", "never paid", plus(told=shown("refunded", 1000, 1000))),
    ("P3", "the provider paid it", {"refunds": [REFUND._replace(status="failed")]}),
    ("P4", "and booked", {"journals": [CAPTURED, PAID_OUT]}),
    ("P4", "is refunded (1000, 300)", {"payments": [PAYMENT._replace(state="refunded")]}),
    ("P4", "not split as asked", {"journals": [journal("capture", "pi_1", CLEARING, "revenue", 1000), REFUNDED]}),
    ("P5", "does not balance", plus(journals=PAID_OUT._replace(id="jou_half", entries=PAID_OUT.entries[:1]))),
    ("P5", "has changed", {"journals": [CAPTURED._replace(posted_at=at(1)), REFUNDED, PAID_OUT]}),
    ("P6", "Refunds of 1100", plus(refunds=Refund("ref_2", "pay_1", "more", "failed", 800, None, at(11), at(13)))),
    ("P7", "neither the books nor a case", UNBOOKED_REFUND),
    ("P7", "never happened", {"movements": TRUTH["movements"][:1]}),
    ("P7", "ends at -5", plus(journals=journal("fees", "x", "psp_fees", CLEARING, 5, None), cases=OPEN_CASE)),
    ("P7", "paid out", {"journals": [CAPTURED, REFUNDED]}),
    ("replies", "differ", plus(told=replace(REPLAY, body=REPLAY.body + b" "))),
    ("replies", "claims to be the first", plus(told=ORDER)),
    ("replies", "answered 500", plus(told=replace(REPLAY, status=500))),
    ("wallets", "user:1 to -300", {"journals": [REFUNDED, CAPTURED._replace(posted_at=at(60)), PAID_OUT]}),
    ("complete", "never got an answer", plus(told=replace(ORDER, key="other", status=None))),
    ("complete", "No reply was replayed", {"told": [ORDER, REFUND_REQUEST]}),
    ("complete", "No money moved", {"movements": []}),
]


@pytest.mark.parametrize(("name", "complaint", "changes"), LIES, ids=[f"{lie[0]} {lie[1]}" for lie in LIES])
def test_a_lie_is_found(name, complaint, changes):
    assert any(each.check == name and complaint in each.detail for each in findings(changes))
