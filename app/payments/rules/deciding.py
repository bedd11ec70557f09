"""Decide: from a record and one input to a decision."""

from collections.abc import Callable

from app.operations.planning import Turn
from app.payments.requests import CaptureRequest, RefundRequest
from app.payments.rules import asking, disputes, endings, history, resolutions, steps, turns
from app.payments.rules.draft import Decision, Draft
from app.payments.rules.inputs import (
    Begin,
    Cancel,
    Close,
    Disown,
    Escalate,
    Expire,
    Input,
    Move,
    NoEffect,
    Redact,
    Refresh,
    Release,
    Resolve,
    Warn,
)
from app.payments.rules.model import Cause, Record
from app.providers.facts import PastPayment


def decide(record: Record, given: Input, cause: Cause, new_id: Callable[[str], str]) -> Decision:
    draft = Draft(record, cause, new_id)
    match given:
        case Turn():
            return draft.decision("applied", turns.take(draft, given))
        case Begin():
            verdict = steps.apply(draft, asking.begin, given)
        case CaptureRequest():
            verdict = steps.apply(draft, asking.capture, given)
        case Cancel():
            verdict = steps.apply(draft, asking.cancel, given)
        case Refresh():
            verdict = steps.apply(draft, asking.refresh, given)
        case RefundRequest():
            verdict = steps.apply(draft, asking.refund, given)
        case Redact():
            verdict = steps.apply(draft, asking.redact, given)
        case Expire():
            verdict = steps.apply(draft, endings.expire, given)
        case Release():
            verdict = steps.apply(draft, lambda *_: None, given)  # Every step releases what is due.
        case Warn():
            verdict = steps.apply(draft, disputes.warn, given)
        case Move():
            verdict = steps.apply(draft, endings.moved, given)
        case Close():
            verdict = steps.apply(draft, endings.close, given)
        case NoEffect():
            verdict = steps.apply(draft, endings.had_no_effect, given)
        case Escalate():
            verdict = turns.escalate(draft, given.operation_id)
        case PastPayment():
            verdict = history.adopt(draft, given)
        case Disown():
            verdict = steps.apply(draft, resolutions.disown, given)
        case Resolve():
            verdict = resolutions.resolve(draft, given)
        case _:
            verdict = steps.hear(draft, given)
    return draft.decision(verdict)
