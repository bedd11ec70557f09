"""Every order in which one life's news can arrive, with any of it repeated or lost.

The search merges equal states. A fact may be given again at any time, which covers repeats, and the promises are
checked in every state, which covers any set of lost ones.
"""

from collections import Counter
from functools import cache
from typing import NamedTuple

from pydantic_core import to_json

from app.errors import Refusal
from app.ledger.codes import HELD_FOR_REFUNDS
from app.operations.planning import Call, Turn
from app.payments.states import ENDED, PAID, PENDING
from app.providers.contract import Kind, Refused, Unknown
from tests.rules.lives import Ask, Read, Send, Until, begin_call, end_call, ids_after, ids_for, play
from tests.rules.records import CLEARING, balances, open_cases, step

_NOT_READ = {"version": None, "created_at": None}


class Node(NamedTuple):
    record: int  # Its place in `Search.records`.
    stages_done: int = 0
    heard: frozenset = frozenset()
    calls: frozenset = frozenset()  # The stages whose call has no reply yet, each with whether one was lost already.


class Search:
    def __init__(self, kind, life, simulator):
        first, self.adapter, self.stages, self.moved = play(kind, life, simulator)
        self.life, self.name = life, f"{kind}, {life.name}"
        self.facts = [(number, fact) for number, stage in enumerate(self.stages) for fact in stage.facts]
        self.records, self.places, self.made, self.ends = [], {}, {}, {}
        self.paths = {Node(self._place(first)): ()}
        # A rule is a pure function, so nodes that differ only in what has been heard share its result.
        self._after_fact, self._after_reply = cache(self._after_fact), cache(self._after_reply)

    def run(self):
        """Returns the number of states, or raises with the order of events that broke a promise."""
        queue = list(self.paths)
        for node in queue:
            try:
                following = [*self._go_on(node), *self._reply(node), *self._hear(node)]
                self._check(node, [each for each, _ in following])
            except AssertionError as broken:
                raise AssertionError(f"{self.name}: {broken}\nafter {self.paths[node]}") from None
            for each, event in following:
                if each not in self.paths:
                    self.paths[each] = (*self.paths[node], event)
                    queue.append(each)
        assert self.ends
        return len(queue)

    def _check(self, node, following):
        record = self.records[node.record]
        state = record.payment.state
        if state in ENDED:
            assert all(self.records[each.record].payment.state is state for each in following), "a final state was left"
        if state in PAID:
            assert self.stages[node.stages_done - 1].has_captured, "it reads as paid before anything was taken"
        calls = [self.stages[number] for number, _ in node.calls]
        needs_a_reply = any(isinstance(each.step, Read) or _only_its_reply_tells(each) for each in calls)
        if needs_a_reply or (node.stages_done, len(node.heard)) != (len(self.stages), len(self.facts)):
            assert any(_progress(each) > _progress(node) for each in following), "some news waits for ever"
            return
        self.ends.setdefault(_outcome(record), self.paths[node])
        assert len(self.ends) == 1, f"the end depends on the order: {self.ends}"
        assert (state, balances(record).get(CLEARING, 0)) == (self.life.ends_as, self.moved), "the end is wrong"

    def _go_on(self, node):
        if (number := node.stages_done) == len(self.stages):
            return
        record, calls = self.records[node.record], node.calls
        match doing := self.stages[number].step:
            case Ask(request):
                try:
                    record = step(record, request, "api", ids_for(number)).after
                except Refusal:
                    return
            case Send() | Read() if begun := begin_call(record, doing, self.adapter):
                self.made[number, False] = begun.next.then
                record, calls = begun.after, calls | {(number, False)}
            case Send(kind) | Read(kind) if not doing.may_be_overtaken or _is_open(record, kind):
                return
            case Until() if not doing.is_reached(record):
                return
        yield Node(self._place(record), number + 1, node.heard, calls), doing

    def _reply(self, node):
        for number, was_lost in node.calls:
            others = node.calls - {(number, was_lost)}
            for is_lost in {False, not (was_lost or _only_its_reply_tells(self.stages[number]))}:
                record, tries_again = self._after_reply(node.record, number, was_lost, is_lost)
                calls = others | {(number, True)} if tries_again else others
                yield node._replace(record=record, calls=calls), f"reply {number} {'is lost' if is_lost else 'comes'}"

    def _after_reply(self, place, number, was_lost, is_lost):
        call, outcome = self.made[number, was_lost], Unknown("lost") if is_lost else self.stages[number].reply
        record = end_call(self.records[place], call, outcome, self.adapter).after
        if not is_lost:
            return self._place(record), False
        again = step(record, Turn(call.situation.operation.id, self.adapter, "here", may_call=True), "worker")
        if tries_again := isinstance(retry := again.next.then, Call):
            is_a_replay = (retry.request, retry.situation.key) == (call.request, call.situation.key)
            closes_a_page = retry.order.kind is Kind.CANCEL and retry.order.hosted
            assert retry.request is None or is_a_replay or closes_a_page, "it is sent again as something new"
            self.made[number, True] = retry
        return self._place(again.after), tries_again

    def _hear(self, node):
        for index, (number, fact) in enumerate(self.facts):
            if number < node.stages_done and (record := self._after_fact(node.record, index)) is not None:
                told = f"{type(fact).__name__} {getattr(fact, 'status', '')} of stage {number}"
                yield node._replace(record=record, heard=node.heard | {index}), told

    def _after_fact(self, place, index):
        """None if the fact has to wait."""
        number, fact = self.facts[index]
        decision = step(self.records[place], fact, new_id=ids_after(self.records[place], number))
        if decision.verdict == "early":
            assert decision.after == self.records[place], "a fact that waits changed something"
            return None
        return self._place(decision.after)

    def _place(self, record):
        if (key := _key(record)) not in self.places:
            check_promises(record)
            self.places[key] = len(self.records)
            self.records.append(record)
        return self.places[key]


def check_promises(record):
    """Several of these are constraints in the database, where a breach would be a crash."""
    payment, books, cases = record.payment, balances(record), open_cases(record)
    movements = [(each.kind, each.reference) for each in record.journals if each.provider_id]
    assert len(set(movements)) == len(movements), "a movement is booked twice"
    assert all(sum(entry.amount for entry in each.entries) == 0 for each in record.journals), "a journal is unbalanced"

    captured = balances(record, "capture")
    assert captured.get(CLEARING, 0) + captured.get("suspense", 0) == payment.amount_captured, "captured, by the books"
    # With no refund of its own, a refund's journal is that of a second payment, and comes out of suspense.
    refunded = balances(record, "refund")
    of_a_second_payment = 0 if record.refunds else refunded.get("suspense", 0)
    assert -refunded.get(CLEARING, 0) - of_a_second_payment == payment.amount_refunded, "refunded, by the books"
    reserved = [each for each in record.refunds if each.status == "pending" or each.reserved]
    assert sum(each.amount for each in reserved) == payment.amount_reserved, "reserved, by the refunds"
    assert -books.get(HELD_FOR_REFUNDS, 0) == sum(each.shares.get("seller:1", 0) for each in reserved), "held shares"
    assert (payment.state in PAID) == (payment.amount_captured > 0), "the state and the captured amount disagree"
    assert payment.amount_asked_back <= payment.amount_captured or payment.state == "failed", "too much is asked back"

    if payment.state in PENDING:
        assert any(each.is_open for each in record.operations) or cases, "nothing will ever decide it"
    assert ("suspense" in books) == ("money_in_suspense" in cases), "suspense and its case disagree"


def _only_its_reply_tells(stage):
    """A refusal that the provider neither stores nor announces. Losing it makes a case, so here it is never lost."""
    return stage.step == Send(Kind.CHARGE) and isinstance(stage.reply, Refused) and not stage.reply.definite


def _is_open(record, kind):
    return any(each.kind is kind and each.is_open for each in record.operations)


def _progress(node):
    return node.stages_done, len(node.heard), sum(was_lost - 2 for _, was_lost in node.calls)


def _outcome(record):
    payment = record.payment
    amounts = (payment.amount_captured, payment.amount_refunded, payment.amount_reserved, payment.amount_disputed)
    refunds = sorted((each.amount, each.status) for each in record.refunds if each.status != "failed" or each.reserved)
    disputes = sorted(each.status for each in record.disputes)
    return repr((payment.state.value, amounts, sorted(balances(record).items()), refunds, disputes))


def _key(record):
    """All that a rule can read, but for versions, the order of journals, and their ids."""
    rows = (record.payment, *record.refunds, *record.disputes)
    return (
        frozenset(to_json([*(vars(each) | _NOT_READ).values()]) for each in rows),
        tuple((each.kind, each.part_id, each.status, each.is_open and each.attempts) for each in record.operations),
        frozenset(Counter((each.kind, each.reference, each.entries) for each in record.journals).items()),
        record.open_cases,
    )
