"""Breaks Payonce on purpose. With this folder on PYTHONPATH, every process that the drill starts imports it.

A payment's description is its kind of order. A defect that keeps to one kind can share a drill with the others.
"""

import os
import sys
import threading
import time
import uuid
from dataclasses import replace


def with_a_new_key(call):
    class Forgetful(type(call.situation)):
        key = f"{call.situation.operation.id}-{uuid.uuid4().hex[:8]}"

    return replace(call, situation=Forgetful(**vars(call.situation)))


def fresh_key_on_each_retry(command):
    if command == "worker":
        from app.payments.rules import turns

        begin = turns._begin

        def begin_afresh(draft, *args):
            call = begin(draft, *args)
            return with_a_new_key(call) if call and draft.payment.description == "buy" else call

        turns._begin = begin_afresh


def timeout_treated_as_failure(command):
    if command == "worker":
        from app.payments.rules import turns
        from app.providers.contract import Refused, Unknown
        from app.providers.facts import failure

        record = turns._record

        def record_hastily(draft, call, outcome):
            if isinstance(outcome, Unknown) and draft.payment.description == "refund":
                outcome = Refused(failure("timeout", "No reply."), definite=True)
            return record(draft, call, outcome)

        turns._record = record_hastily


def fallback_after_a_timeout(command):
    if command == "worker":
        from app.payments.rules import fallbacks, turns
        from app.providers.contract import Kind, Unknown

        take = turns.take

        def take_impatiently(draft, turn):
            return take(draft, replace(turn, is_unreachable=isinstance((turn.answered or [None])[-1], Unknown)))

        def can_move_on(draft, operation):
            has_another = draft.payment.routes and draft.payment.routes[-1]["provider_id"] != draft.payment.provider_id
            return has_another and operation.is_open and operation.kind is Kind.CHARGE

        turns.take, fallbacks.can_move_on = take_impatiently, can_move_on


def cancel_without_a_call(command, kind):
    if command == "web":
        from app.payments.rules import endings

        could_take_money = endings._could_take_money
        endings._could_take_money = lambda draft: draft.payment.description != kind and could_take_money(draft)


def cancel_that_leaves_the_page_open(command):
    cancel_without_a_call(command, "dawdle_past_cancel")


def cancel_that_leaves_the_hold(command):
    cancel_without_a_call(command, "cancel")


def failed_capture_treated_as_final(command):
    if command in ("web", "worker"):
        from app.providers.adyen import meanings

        meanings.may_be_retried = lambda reason: False


def disbursement_resent_under_a_new_key(command):
    """Without the look-up, which would find the first transfer."""
    if command == "worker":
        from app.disbursements.rules import turns

        begin, situation = turns._begin, turns.Situation
        turns.Situation = lambda operation, traits, is_named, now: situation(operation, traits, False, now)
        turns._begin = lambda *args: (call := begin(*args)) and with_a_new_key(call)


def row_finished_at_publish_with_no_sweep(command):
    """A row gets one message. Where the relay would publish it again, it counts as finished."""
    if command == "worker":
        from app.reconciliation import sweep

        sweep.sweep = lambda engine, settings: None
    if command == "relay":
        from workers import relay

        relay_once = relay.relay_once

        def forgetful(engine, *args, **options):
            with engine.begin() as conn:
                conn.exec_driver_sql("""
                    UPDATE outbox SET state = 'finished', finished_at = now(), held_until = NULL, token = NULL
                    WHERE topic = 'operation' AND held_until < now() + interval '0.5 seconds'
                """)
            return relay_once(engine, *args, **options)

        relay.relay_once = forgetful


def refund_limit_checked_without_the_lock(command):
    """The table's own CHECK would still refuse the second refund, so that goes too."""
    if command == "web":
        import psycopg

        from app.payments import intake, store
        from app.payments.rules.model import Payment

        refund, refundable, seen = intake.refund, Payment.amount_refundable.fget, threading.local()

        def after_a_look(conn, merchant_id, payment_id, *args):
            seen.left = refundable(store.get(conn, payment_id))
            time.sleep(0.3)  # For its rival to look too.
            try:
                return refund(conn, merchant_id, payment_id, *args)
            finally:
                del seen.left

        intake.refund = after_a_look
        Payment.amount_refundable = property(lambda payment: getattr(seen, "left", refundable(payment)))
        with psycopg.connect(os.environ["DATABASE_URL"]) as conn:
            conn.execute("ALTER TABLE payments DROP CONSTRAINT IF EXISTS refunds_within_capture")


if sys.orig_argv[1:3] == ["-m", "payonce"]:
    for defect in os.environ["DRILL_DEFECTS"].split():
        globals()[defect](sys.orig_argv[3])
