"""Every check can fail: a true story passes, and each lie in it is found."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from payonce.sandbox.drill.checker import CHECKS, check, limits
from payonce.sandbox.drill.checker.story import Story
from payonce.sandbox.drill.evidence import (
    BankPayment,
    BankRecord,
    Books,
    Case,
    Closing,
    Deed,
    Disbursement,
    Entry,
    Evidence,
    Exchange,
    Journal,
    Payment,
    ProviderRecord,
    Refund,
)
from payonce.sandbox.simulator import Hold, Movement, Payout

CLEARING = "psp_clearing:main"


def at(seconds):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def told(path, key, request, reply, status=202, replayed=False, sent_at=0):
    return Exchange(path, key, request, status, json.dumps(reply).encode(), replayed, sent_at, sent_at + 1)


def shown(status, captured=0, refunded=0):
    view = {"id": "pay_1", "status": status, "amount_captured": captured, "amount_refunded": refunded}
    return told("/v1/payments/pay_1", None, None, view, status=200)


def journal(kind, reference, debited, credited, amount, payment_id="pay_1", seconds=0):
    entries = (Entry(debited, "EUR", amount), Entry(credited, "EUR", -amount))
    return Journal(f"jou_{kind}_{reference}", kind, reference, payment_id, at(seconds), at(seconds), entries)


def moved(kind, reference, amount, subject="pay_1"):
    return Movement(kind, reference, "pi_1", amount, "EUR", {"payonce_payment": subject}, 0)


def event(id, type, version):
    return {"id": id, "type": f"payment.{type}", "data": shown("pending").reply | {"version": version}}


def held(is_open):
    return Hold("pi_1", {"payonce_payment": "installation:pay_1:op_1"}, is_open)


WALLET, PENDING, IN_PROGRESS = "user:1:available", "user:1:pending", "liability:disbursements_in_progress"
SPLIT = {"account": WALLET, "available_at": at(5).isoformat()}
TERMS = {"amount": 1000, "currency": "EUR", "provider": "main", "splits": [SPLIT]}
ORDER = told("/v1/payments", "order", TERMS, {"id": "pay_1"})
REPLAY = replace(ORDER, replayed=True, sent_at=5)
REFUND_REQUEST = told("/v1/payments/pay_1/refunds", "back", {"amount": 300}, {"id": "ref_1"})
PAYMENT = Payment("pay_1", "order", "partially_refunded", 1000, 300, 0, "main")
REFUND = Refund("ref_1", "pay_1", "back", "succeeded", 300, "re_1", at(10), at(12))
BY_CONNECT = Disbursement("dsb_1", None, "dst_1", WALLET, "paid", 100)
BY_BANK = Disbursement("dsb_2", None, "dst_2", WALLET, "paid", 200)
TRANSFERRED, WIRED = moved("transfer", "tr_1", -100, "dsb_1"), BankPayment("dsb_2", "NL91", -200)
CAPTURED = journal("capture", "pi_1", CLEARING, PENDING, 1000)
RELEASED = journal("share_release", "pay_1", PENDING, WALLET, 1000, seconds=6)
REFUNDED = journal("refund", "re_1", WALLET, CLEARING, 300, seconds=12)
HELD = journal("disbursement_hold", "both", WALLET, IN_PROGRESS, 300, None, seconds=20)
WIRED_OUT = journal("disbursement", "dsb_2", IN_PROGRESS, "bank", 200, None, seconds=22)
PAID_OUT = journal("payout", "po_1", "bank", CLEARING, 600, None, seconds=30)
FULFILLED = event("evt_1", "captured", 3)
TRUTH = {
    "told": [
        ORDER,
        REPLAY,
        REFUND_REQUEST,
        shown("captured", 1000),
        told("/v1/destinations", "seller", {"iban": "NL91"}, {"id": "dst_2"}, status=201),
    ],
    "movements": [moved("capture", "pi_1", 1000), moved("refund", "re_1", -300), TRANSFERRED],
    "holds": [],
    "payments": [PAYMENT],
    "refunds": [REFUND],
    "disbursements": [BY_CONNECT, BY_BANK],
    "journals": [
        CAPTURED,
        RELEASED,
        REFUNDED,
        HELD,
        journal("disbursement", "tr_1", IN_PROGRESS, CLEARING, 100, None, seconds=21),
        WIRED_OUT,
        PAID_OUT,
    ],
    "cases": [],
    "deeds": [],
    "heard": [FULFILLED, FULFILLED],
    "wired": [WIRED],
    "arrived": ["po_1"],
    "matched": ["po_1"],
    "seconds": 30,
}


def plus(**extra):
    return {name: [*TRUTH[name], *(item if type(item) is list else [item])] for name, item in extra.items()}


def swap(name, old, *new):
    return {name: [item for each in TRUTH[name] for item in (new if each == old else [each])]}


def others(count, state, provider="main", **terms):
    """More payments, for which no money moved."""
    return plus(
        payments=[Payment(f"pay_x{n}", f"x{n}", state, 0, 0, 0, provider) for n in range(count)],
        told=[told("/v1/payments", f"x{n}", terms | {"provider": provider}, {"id": f"pay_x{n}"}) for n in range(count)],
    )


def asked_of_a_hold(what, *, is_open):
    story = others(1, "authorised")
    return story | {
        "told": [*story["told"], told(f"/v1/payments/pay_x0/{what}", what, {}, {"id": "pay_x0"})],
        "holds": [Hold("pi_x", {"payonce_payment": "pay_x0"}, is_open)],
    }


OPEN_CASE = Case("unknown_outcome", "op_1", "pay_1", "open")
UNBOOKED_REFUND = swap("journals", REFUNDED) | {
    "payments": [PAYMENT._replace(state="captured", amount_refunded=0, operations_open=1)],
    "refunds": [REFUND._replace(status="pending")],
}
SECOND_TRY = plus(
    movements=[moved("capture_failure", "pi_1", -1000), moved("capture", "pi_1", 1000)],
    journals=[
        journal("capture", "pi_1#2", CLEARING, WALLET, 1000, seconds=40),
        journal("capture_failure", "pi_1", WALLET, CLEARING, 1000, seconds=40),
    ],
    deeds=[Deed("fail_capture", "pay_1"), Deed("recapture", "pay_1")],
    heard=[event("evt_3", "captured", 5), event("evt_2", "capture_failed", 4)],
    cases=Case("capture_failed", "pay_1", "pay_1", "open"),
)
WON_UNHEARD = swap("told", ORDER, replace(ORDER, request=TERMS | {"disputes_borne_by": "recipients"})) | plus(
    movements=[moved("dispute", "dp_1", -5), moved("dispute_reversal", "dp_1", 5)],
    journals=journal("dispute_reversal", "dp_1", CLEARING, "disputes", 5, seconds=40),
)
LOST_PAYOUT = {"arrived": [], "matched": [], "cases": [Case("payout_missing", "payout:x", None, "open", "po_1")]}


def story_of(changes):
    story = TRUTH | changes
    books = Books(*(story[name] for name in ("payments", "refunds", "journals", "cases", "disbursements", "matched")))
    record = ProviderRecord(story["movements"], [Payout("po_1", 600, "EUR", "", "")], {"EUR": 0}, story["holds"])
    evidence = Evidence(
        story["told"],
        {"main": record},
        books,
        seen_earlier={CAPTURED.id: CAPTURED},
        deeds=story["deeds"],
        heard=story["heard"],
        bank=BankRecord(story["arrived"], story["wired"]),
        closing=Closing(at(1), frozenset({CAPTURED.id})),
        seconds_to_converge=story["seconds"],
    )
    return Story(evidence)


TRUE_STORIES = {
    "settled": {},
    "in a case": UNBOOKED_REFUND | {"cases": [OPEN_CASE]},
    "a second try": SECOND_TRY,
    "a second try heard first": plus(
        journals=[
            journal("refund", "re_1#2", "suspense", CLEARING, 300, seconds=40),
            journal("refund_failure", "re_1", CLEARING, "suspense", 300, seconds=40),
        ]
    ),
    "a dispute that was won, and whose chargeback is in a case": WON_UNHEARD | {"cases": [OPEN_CASE]},
    "a payout in a case": LOST_PAYOUT,
    "a hold that was taken": plus(holds=held(False), told=shown("authorised")),
    "a hold that the dashboard ended first": asked_of_a_hold("capture", is_open=False),
    "a few good cards that failed": others(3, "failed", payment_method="pm_card_visa"),
}


@pytest.mark.parametrize("name", TRUE_STORIES)
def test_a_true_story_passes(name):
    assert check(story_of(TRUE_STORIES[name])) == []


def test_the_mix_is_counted_from_what_happened():
    waiting = shown("requires_action").reply
    on_a_page = told("/v1/payments/pay_2", None, None, waiting | {"id": "pay_2", "checkout": "hosted"})
    changes = plus(told=[shown("requires_action"), shown("requires_action"), on_a_page])

    story = story_of(SECOND_TRY | changes | {"payments": [PAYMENT._replace(provider="other", disputes=1)]})

    once = dict.fromkeys(["challenges", "hosted_pages", "disputes", "late_failures", "fallbacks"], 1)
    assert limits.mix(story) == once | {"disbursements": 2, "merchant_webhooks": 4}
    assert (story.provoked, story.unprovoked) == (SECOND_TRY["cases"], [])


LIES = [
    ("P1", "was charged as [1000, 1000]", plus(movements=moved("capture", "pi_2", 1000), cases=OPEN_CASE)),
    ("P1", "nobody asked for", plus(movements=moved("refund", "re_2", -300))),
    ("P1", "made pay_1, pay_2", plus(payments=Payment("pay_2", "order", "failed", 0, 0, 0, "main"))),
    ("P1", "no request for it", plus(payments=Payment("pay_2", "other", "failed", 0, 0, 0, "main"))),
    ("P1", "was charged as [1000, 1000]", SECOND_TRY | {"deeds": []}),
    ("P1", "belongs to no payment", plus(movements=moved("capture", "pi_2", 1000, "pay_ghost"), cases=OPEN_CASE)),
    ("P1", "belongs to no payment", plus(movements=moved("refund", "re_2", -5, "untagged"))),
    ("P1", "in JPY was charged in EUR", swap("told", ORDER, replace(ORDER, request=TERMS | {"currency": "JPY"}))),
    *(
        ("P2", f"The {what} of pay_x0 was accepted", asked_of_a_hold(what, is_open=True))
        for what in ("capture", "cancel")
    ),
    ("P2", "the database lacks", plus(told=told("/v1/payments", "other", {}, {"id": "pay_2"}))),
    ("P2", "no case", UNBOOKED_REFUND | {"cases": [OPEN_CASE._replace(status="closed")]}),
    *(("P3", f"shown as {end}", plus(told=shown(end), cases=OPEN_CASE)) for end in ("failed", "cancelled", "expired")),
    ("P3", "never took", plus(told=shown("captured", 999))),
    ("P3", "never paid", plus(told=shown("refunded", 1000, 1000))),
    ("P3", "the provider paid it", {"refunds": [REFUND._replace(status="failed")]}),
    ("P4", "and booked", swap("journals", REFUNDED)),
    ("P4", "is refunded (1000, 300)", {"payments": [PAYMENT._replace(state="refunded")]}),
    ("P4", "not split as asked", swap("journals", CAPTURED, journal("capture", "pi_1", CLEARING, "revenue", 1000))),
    ("P4", "and booked (1000, 0)", swap("journals", REFUNDED, journal("refund", "re_1", "suspense", CLEARING, 300))),
    ("P4", "the platform bore 0", plus(journals=journal("dispute", "dp_1", WALLET, CLEARING, 5))),
    ("P4", "keeps 700", swap("journals", REFUNDED, journal("refund", "re_1", "revenue", CLEARING, 300))),
    ("P4", "keeps 700", plus(journals=journal("share_release", "again", "revenue", WALLET, 1000, seconds=7))),
    ("P4", "keeps 700", plus(journals=journal("share_release", "astray", WALLET, "user:2:available", 400, seconds=7))),
    ("P4", "in suspense, with no case", plus(journals=journal("dispute", "dp_1", "suspense", CLEARING, 5))),
    ("P5", "does not balance", plus(journals=PAID_OUT._replace(id="jou_half", entries=PAID_OUT.entries[:1]))),
    ("P5", "has changed", swap("journals", CAPTURED, CAPTURED._replace(posted_at=at(1)))),
    ("P6", "Refunds of 1100", plus(refunds=Refund("ref_2", "pay_1", "more", "failed", 800, None, at(11), at(13)))),
    ("P7", "neither the books nor a case", UNBOOKED_REFUND),
    ("P7", "The dispute -5 of pay_1 is in neither", WON_UNHEARD),
    ("P7", "never happened", {"movements": TRUTH["movements"][:1]}),
    ("P7", "ends at -5", plus(journals=journal("fees", "x", "psp_fees", CLEARING, 5, None), cases=OPEN_CASE)),
    ("P7", "The capture pi_1 of pay_1 is in neither", SECOND_TRY | plus(journals=SECOND_TRY["journals"][-1])),
    ("P7", "tr_2 of a seller", plus(movements=replace(TRANSFERRED, reference="tr_2"))),
    ("P8", "was paid as [100, 100]", plus(movements=replace(TRANSFERRED, reference="tr_2"))),
    ("P8", "was paid as [200, 200]", plus(wired=WIRED)),
    ("P8", "was paid as [201]", {"wired": [WIRED._replace(amount=-201)]}),
    ("P8", "dsb_3, which the database lacks", plus(wired=WIRED._replace(disbursement_id="dsb_3"))),
    ("P8", "another account", {"wired": [WIRED._replace(iban="DE89")]}),
    ("P8", "is paid, and the money moved as []", {"wired": []}),
    ("P8", "is paid, and the money moved as [-200, 200]", plus(wired=WIRED._replace(amount=200))),
    ("P8", "is failed, and the money", swap("disbursements", BY_CONNECT, BY_CONNECT._replace(status="failed"))),
    ("P8", "is in_transit, with no case", swap("disbursements", BY_BANK, BY_BANK._replace(status="in_transit"))),
    ("P8", "was debited 0 for disbursements of 300", swap("journals", HELD)),
    ("P8", "more than the wallet held", swap("journals", RELEASED)),
    (
        "P8",
        "have 200 on its way",
        swap("journals", WIRED_OUT, journal("disbursement", "dsb_2", "revenue", "bank", 200, None)),
    ),
    (
        "P8",
        "shown as not paid",
        plus(told=told("/v1/disbursements/dsb_1/cancel", "c", {}, {"id": "dsb_1", "status": "cancelled"})),
    ),
    ("P9", "was not matched", {"matched": []}),
    ("P9", "never reached the bank", LOST_PAYOUT | {"cases": []}),
    ("P9", "never reached the bank", LOST_PAYOUT | {"matched": ["po_1"]}),
    ("P9", "was paid out", swap("journals", PAID_OUT)),
    ("P10", "has entered", swap("journals", PAID_OUT, PAID_OUT._replace(effective_at=at(0)))),
    ("P10", "has left", swap("journals", CAPTURED, CAPTURED._replace(effective_at=at(1)))),
    ("holds", "held 2 times", plus(holds=[held(False), held(False)], cases=OPEN_CASE)),
    ("holds", "left behind", plus(holds=held(True))),
    ("holds", "no provider held it", plus(told=shown("authorised"))),
    ("shares", "before its time", swap("journals", RELEASED, RELEASED._replace(posted_at=at(4)))),
    ("shares", "never released", swap("journals", RELEASED)),
    ("shop", "twice", plus(heard=event("evt_2", "captured", 5))),
    ("shop", "never fulfilled", {"heard": [], "cases": [OPEN_CASE]}),
    ("shop", "never fulfilled", plus(heard=event("evt_2", "capture_failed", 4))),
    ("shop", "which is not paid", plus(movements=moved("capture_failure", "pi_1", -1000))),
    ("shop", "differ", plus(heard=event("evt_1", "captured", 4))),
    ("recovery", "121 s to converge", {"seconds": 121}),
    ("recovery", "4 cases need a person", {"cases": [OPEN_CASE] * 4}),
    ("recovery", "21 cases were opened", {"cases": [OPEN_CASE._replace(status="closed")] * 21}),
    ("recovery", "4 payments with a good card", others(4, "failed", payment_method="pm_card_visa")),
    ("recovery", "5 of 5 payments waited", others(5, "cancelled", "unreachable")),
    ("replies", "answered 422", plus(told=told("/v1/payments", "bad", {}, {"code": "invalid_request"}, 422))),
    ("replies", "differ", plus(told=replace(REPLAY, body=REPLAY.body + b" "))),
    ("replies", "claims to be the first", plus(told=ORDER)),
    ("replies", "answered 500", plus(told=replace(REPLAY, status=500))),
    ("wallets", "user:1:available to -300", {"journals": [CAPTURED, REFUNDED, RELEASED._replace(posted_at=at(60))]}),
    ("complete", "never got an answer", plus(told=replace(ORDER, key="other", status=None))),
    ("complete", "No reply was replayed", {"told": [ORDER, REFUND_REQUEST]}),
    ("complete", "No money moved", {"movements": []}),
]


@pytest.mark.parametrize(("name", "complaint", "changes"), LIES, ids=[f"{lie[0]} {lie[1]}" for lie in LIES])
def test_a_lie_is_found(name, complaint, changes):
    assert any(each.check == name and complaint in each.detail for each in check(story_of(changes)))


def test_every_check_has_a_lie():
    assert {name for name, _, _ in LIES} == CHECKS.keys()
