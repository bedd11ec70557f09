"""An operation's next step, its key, and what a call's outcome counts as."""

from dataclasses import replace
from datetime import timedelta

import pytest

from app.operations.model import Attempt, Operation, Status
from app.operations.planning import Call, Situation, Turn, is_final, next_step, result_of
from app.providers import ADAPTERS
from app.providers.contract import (
    Accepted,
    Adapter,
    Answered,
    Credentials,
    Kind,
    NotFound,
    NotSent,
    Refused,
    Traits,
    Unknown,
)
from app.providers.facts import Puzzle, Rejection, Reported, failure
from tests.rules.records import NOW, accepted, fact, open_cases, step

DAY = timedelta(days=1)
TOO_OLD = DAY + timedelta(seconds=1)
NO = failure("invalid", "No.")
LOOKED, READ = "not_found", "read"
IN_FLIGHT = timedelta(minutes=3)
READS, HARMLESS = {"can_look_up": True}, {"harmless_to_repeat": True}


def situation(*results, status=Status.QUEUED, age=timedelta(0), is_named=True, apart=timedelta(0), **traits):
    """After calls with these results. `LOOKED` and `READ` are look-ups, and None a send whose worker died."""
    look_ups = {LOOKED: ("look_up", "not_found"), READ: ("look_up", "answered")}
    calls = enumerate((look_ups.get(each, ("send", each)) for each in results), 1)
    attempts = tuple(Attempt(n, *call, started_at=NOW - (len(results) - n) * apart) for n, call in calls)
    fixed = {"id": "op", "provider_id": "provider", "subject_id": "pay", "amount": 1000, "actor": "shop"}
    operation = Operation(**fixed, kind=Kind.CHARGE, status=status, attempts=attempts, created_at=NOW - age)
    return Situation(operation, Traits(key_lifetime=DAY, **traits), is_named, NOW, in_flight=IN_FLIGHT)


def send_after(*results, **given):
    attempt = Attempt(len(results) + 1, "send", started_at=NOW)
    return Call(situation(*results, **given), attempt, order=None, request=None)


@pytest.mark.parametrize(
    ("results", "given", "expected"),
    [
        # Nothing has arrived.
        ([], {}, "send"),
        ([], READS, "send"),
        (["not_sent"], READS, "send"),
        ([], {"age": DAY}, "send"),
        ([], {"age": TOO_OLD}, "too_late"),
        (["not_sent"], READS | {"age": TOO_OLD}, "too_late"),
        # In doubt: replays and look-ups take turns.
        (["unknown"], {}, "send"),
        (["unknown"], READS, "look_up"),
        ([None], READS, "look_up"),
        (["unexpected"], READS, "look_up"),
        (["unknown", "not_sent"], READS, "look_up"),
        (["unknown", LOOKED], READS, "send"),
        (["unknown"], READS | {"is_named": False}, "send"),
        # A key that is forgotten or spent is never sent again, and the operation is never given up.
        (["unknown"], {"age": TOO_OLD}, "wait"),
        ([None], {"age": TOO_OLD}, "wait"),
        (["unknown", LOOKED], READS | {"age": TOO_OLD}, "look_up"),
        (["unknown"], READS | {"age": TOO_OLD, "is_named": False}, "wait"),
        (["key_spent"], {}, "wait"),
        (["key_spent", LOOKED], READS, "look_up"),
        # Unless it moves no money.
        (["key_spent"], HARMLESS, "send"),
        (["key_spent", LOOKED], HARMLESS | READS, "send"),
        (["unknown"], HARMLESS | {"age": TOO_OLD}, "too_late"),
        # After a declined replay, the next waits for a read that comes when no doubtful send can still arrive.
        (["unknown", READ, "refused"], READS | {"apart": IN_FLIGHT}, "look_up"),
        (["unknown", READ, "refused", READ], READS | {"apart": IN_FLIGHT / 3}, "look_up"),
        (["unknown", READ, "refused", READ], READS | {"apart": IN_FLIGHT / 2}, "send"),
        (["unknown", READ, "refused", LOOKED], READS | {"apart": IN_FLIGHT / 2}, "look_up"),
        (["unknown", READ, "refused", READ, None, READ], READS | {"apart": IN_FLIGHT / 2}, "look_up"),
        (["unknown", READ, "refused", READ], READS | {"apart": IN_FLIGHT, "age": TOO_OLD}, "look_up"),
        # The provider has it.
        (["answered"], {"status": Status.WAITING}, "wait"),
        (["answered"], READS | {"status": Status.WAITING}, "look_up"),
        (["answered"], READS | {"status": Status.WAITING, "is_named": False}, "wait"),
        (["answered"], {"status": Status.WAITING, "age": TOO_OLD}, "wait"),
        # A look-up does its whole job, where there is one.
        ([], READS | {"only_reads": True}, "look_up"),
        ([], READS | {"only_reads": True, "age": TOO_OLD}, "look_up"),
        ([], {"only_reads": True}, "send"),
    ],
)
def test_the_next_step(results, given, expected):
    assert next_step(situation(*results, **given)) == expected


@pytest.mark.parametrize(
    ("results", "traits", "key"),
    [
        ([], {}, "op"),
        (["not_sent", "unknown", None], {}, "op"),
        (["key_spent"], {}, "op"),
        (["not_sent", "unknown", None], HARMLESS, "op"),
        (["key_spent"], HARMLESS, "op-1"),
        (["key_spent", "unknown"], HARMLESS, "op-1"),
        (["key_spent", LOOKED, "key_spent"], HARMLESS, "op-2"),
    ],
)
def test_only_an_operation_that_moves_no_money_gets_a_second_key(results, traits, key):
    assert situation(*results, **traits).key == key


@pytest.mark.parametrize(
    ("earlier", "traits", "outcome", "result"),
    [
        ([], {}, NotSent("429"), ("not_sent", "429")),
        (["unknown"], {}, NotSent("401", bad_credentials=True), ("not_sent", "401")),
        ([], {}, Unknown("timeout"), ("unknown", "timeout")),
        ([], HARMLESS, Unknown("timeout"), ("unknown", "timeout")),
        ([], {}, Unknown("500", key_spent=True), ("key_spent", "500")),
        ([], {}, Unknown("500", may_be_stored=True), ("unknown", "500")),
        ([], HARMLESS, Unknown("500", may_be_stored=True), ("key_spent", "500")),
        ([], {}, Refused(NO), ("refused", "invalid")),
        (["not_sent"], {}, Refused(NO), ("refused", "invalid")),
        (["unknown"], {}, Refused(NO, definite=True), ("refused", "invalid")),
        (["unknown"], HARMLESS, Refused(NO), ("refused", "invalid")),
        (["unknown"], {}, Refused(NO), ("key_spent", "invalid, which says nothing of the earlier attempt")),
        ([None], {}, Refused(NO), ("key_spent", "invalid, which says nothing of the earlier attempt")),
        ([], {}, Accepted("receipt"), ("answered", "received as receipt")),
        ([], {}, Answered(fact(Reported.PROCESSING)), ("answered", "processing")),
        ([], {}, Answered(Puzzle(payment_reference=None, detail="A new status.")), ("answered", None)),
        ([], {}, Answered(Rejection(payment_reference=None, of="capture", failure=NO)), ("answered", None)),
        (["unknown"], READS, NotFound(), ("not_found", None)),
    ],
)
def test_what_an_outcome_counts_as(earlier, traits, outcome, result):
    assert result_of(send_after(*earlier, **traits), outcome) == result


@pytest.mark.parametrize(
    ("earlier", "apart", "refusal", "expected"),
    [
        ([], IN_FLIGHT, {}, True),
        (["unknown"], IN_FLIGHT, {"definite": True}, True),
        (["unknown", READ], 2 * IN_FLIGHT, {"covers_arrived": True}, True),
        (["unknown", READ], 2 * IN_FLIGHT, {}, False),
        (["unknown", READ], IN_FLIGHT, {"covers_arrived": True}, False),
        (["unknown", LOOKED], 2 * IN_FLIGHT, {"covers_arrived": True}, False),
        (["unknown", READ, None], 2 * IN_FLIGHT, {"covers_arrived": True}, False),
    ],
)
def test_when_a_refusal_is_final(earlier, apart, refusal, expected):
    assert is_final(send_after(*earlier, apart=apart), Refused(NO, **refusal)) is expected


@pytest.mark.parametrize(
    ("outcome", "state", "status", "result", "then", "cases"),
    [
        (NotSent("429"), "submitted", "queued", "not_sent", "again", []),
        (Unknown("timeout"), "unknown", "unknown", "unknown", "again", []),
        (Refused(NO), "failed", "failed", "refused", "done", []),
        (Answered(fact(Reported.PROCESSING)), "processing", "waiting", "answered", "done", []),
        (Answered(fact(Reported.CAPTURED)), "captured", "succeeded", "answered", "done", []),
        *(
            (Answered(odd), "unknown", "unknown", "unexpected", "done", ["unexpected_answer"])
            for odd in (
                fact(Reported.CAPTURED, amount_captured=999),
                fact(Reported.CAPTURED, currency="EUR"),
                Puzzle(payment_reference="ours", detail="A new status."),
            )
        ),
    ],
)
def test_what_an_outcome_does_to_a_charge(outcome, state, status, result, then, cases):
    record = accepted("adyen")
    adapter = record.adapter(Credentials("key", "http://127.0.0.1", 1, merchant_account="Shop"))
    turn = Turn(record.operations[0].id, adapter, "here", may_call=True)
    sent = step(record, turn, "worker")

    decision = step(sent.after, replace(turn, answered=(sent.next.then, outcome)), "worker")

    [charge] = decision.after.operations
    assert (decision.payment.state, charge.status, charge.attempts[-1].result) == (state, status, result)
    assert (decision.next.then, open_cases(decision.after)) == (then, cases)
    assert len(decision.journals) == (state == "captured")


@pytest.mark.parametrize(
    ("kind", "traits"),
    [
        (Kind.PREPARE, Traits(DAY, harmless_to_repeat=True)),
        (Kind.CHARGE, Traits(DAY)),
        (Kind.REFRESH, Traits(DAY, only_reads=True)),
        (Kind.CAPTURE, Traits(DAY)),
        (Kind.CANCEL, Traits(timedelta.max, harmless_to_repeat=True)),
        (Kind.REFUND, Traits(DAY)),
    ],
)
def test_the_traits_of_an_adapter_that_describes_no_operation(kind, traits):
    class Plain(Adapter):
        key_lifetime = DAY

    class Reading(Plain):
        can_look_up = True

    assert (Plain.traits(kind), Reading.traits(kind)) == (traits, replace(traits, can_look_up=True))


@pytest.mark.parametrize(
    ("kind", "hours", "can_look_up"), [("stripe", 23, True), ("adyen", 6.5 * 24, False), ("paypal", 5.5, True)]
)
def test_a_providers_charge_is_as_the_manual_says(kind, hours, can_look_up):
    assert ADAPTERS[kind].traits(Kind.CHARGE) == Traits(timedelta(hours=hours), can_look_up=can_look_up)
