"""The checker: what clients were told, what the providers moved, and the books must be one story.

It knows the API's documents and the tables' columns, and none of Payonce's code.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile
from typing import Literal, TypeVar

from payonce.sandbox.drill.evidence import Entry, Evidence, Exchange, Journal, Json

T = TypeVar("T")
Tally = Literal["double_charges", "lost", "unresolved", "ledger_mismatches", "wrong_answers", "unchecked"]

PAID = ("captured", "partially_refunded", "refunded")
UNPAID = ("failed", "cancelled", "expired")
WALLETS = ("user:", "seller:", "liability:")
CLEARING = "psp_clearing:"
# PostgreSQL ends a transaction of the drill's that is idle for less than this.
IN_FLIGHT = timedelta(seconds=4)
# What a client may rightly be refused, given that the drill's requests race.
REFUSALS = ("invalid_state", "operation_in_progress", "amount_exceeds_refundable", "insufficient_funds")


@dataclass(frozen=True)
class Finding:
    check: str
    tally: Tally
    detail: str


def check(evidence: Evidence) -> list[Finding]:
    story = Story(evidence)
    return [Finding(name, tally, detail) for name, (_, run) in CHECKS.items() for tally, detail in run(story)]


Found = Iterator[tuple[Tally, str]]


class Story:
    """The evidence, indexed. A payment's reference, a refund's reason and a transfer's reference are its key."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.books = evidence, evidence.books
        self.tries = _group((each for each in evidence.told if each.key), lambda each: each.key)
        self.requests = {key: tries[0].request or {} for key, tries in self.tries.items()}
        self.captures_asked = _group((t[0] for t in self.tries.values() if t[0].path.endswith("/capture")), _payment_of)
        movements = [each for record in evidence.providers.values() for each in record.movements]
        self.movements = _group(movements, lambda each: each.metadata.get("payonce_payment"))
        self.refunds = _group(self.books.refunds, lambda each: each.payment_id)
        self.journals = _group(self.books.journals, lambda each: each.payment_id)
        self.transfers = [each for each in self.books.journals if each.kind == "transfer"]
        made = [(each.reference, each.id) for each in self.books.payments]
        made += [(each.reason or "", each.id) for each in self.books.refunds]
        made += [(each.reference or "", each.id) for each in self.transfers]
        self.made = {key: [id for _, id in pairs] for key, pairs in _group(made, lambda pair: pair[0]).items()}
        open_cases = [case for case in self.books.cases if case.status == "open"]
        self.in_a_case = {
            name for case in open_cases for name in (case.payment_id, case.subject.split(":")[-1]) if name
        }

    def moved(self, payment_id: str, *kinds: str) -> list[int]:
        return [each.amount for each in self.movements[payment_id] if each.kind in kinds]

    def taken(self, payment_id: str) -> int:
        return sum(self.moved(payment_id, "capture", "capture_failure"))


def _moves_money_once(story: Story) -> Found:
    for key, ids in story.made.items():
        tries = story.tries.get(key, [])
        if len(ids) > 1:
            yield "double_charges", f"The request {key} made {', '.join(ids)}."
        elif not any(each.accepted or each.in_doubt for each in tries):
            yield "double_charges", f"{ids[0]} exists, though no request for it was accepted."
    for payment in story.books.payments:
        request, charges = story.requests.get(payment.reference, {}), story.moved(payment.id, "capture")
        asked = [request]
        if request.get("capture") == "manual":
            asked = [request | (each.request or {}) for each in story.captures_asked[payment.id]]
        if len(charges) > 1 or not set(charges) <= {each.get("amount") for each in asked}:
            yield "double_charges", f"{payment.id} of {request.get('amount')} was charged as {charges}."
        paid_back = Counter(-amount for amount in story.moved(payment.id, "refund"))
        if extra := paid_back - Counter(each.amount for each in story.refunds[payment.id] if each.accepted_at):
            yield "double_charges", f"{payment.id} had refunds that nobody asked for: {list(extra.elements())}."


def _accepted_requests_end(story: Story) -> Found:
    for key, tries in story.tries.items():
        ids = {each.reply["id"] for each in tries if each.accepted}
        if not tries[0].path.endswith(("/capture", "/cancel")) and ids - set(story.made.get(key, ())):
            yield "lost", f"The request {key} was accepted as {', '.join(ids)}, which the database lacks."
    for payment in story.books.payments:
        refunding = any(each.status == "pending" for each in story.refunds[payment.id])
        undecided = payment.state not in (*PAID, *UNPAID, "authorised")
        if (undecided or refunding or payment.operations_open) and payment.id not in story.in_a_case:
            yield "unresolved", f"{payment.id} is {payment.state}, with work left and no case."


def _answers_are_true(story: Story) -> Found:
    """No case excuses a false answer. A capture that failed late makes both `captured` and `failed` true."""
    views = [each.reply for each in story.evidence.told if each.accepted and "amount_captured" in each.reply]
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
        failed = [each.id for each in refunds if each.status == "failed"]
        if failed and paid_back > sum(each.amount for each in refunds if each.accepted_at and each.status != "failed"):
            yield "wrong_answers", f"{', '.join(failed)} was shown as failed, and the provider paid it."


def _state_matches_ledger(story: Story) -> Found:
    for payment in story.books.payments:
        journals, captured, refunded = story.journals[payment.id], payment.amount_captured, payment.amount_refunded
        sales = [each for each in journals if all(entry.account != "suspense" for entry in each.entries)]
        booked = _cleared(sales, "capture", "capture_failure"), -_cleared(sales, "refund", "refund_failure")
        succeeded = sum(each.amount for each in story.refunds[payment.id] if each.status == "succeeded")
        states = [PAID[(refunded > 0) + (refunded >= captured)]] if captured else {payment.state} - set(PAID)
        if booked != (captured, refunded) or succeeded != refunded or payment.state not in states:
            yield "ledger_mismatches", f"{payment.id} is {payment.state} {captured, refunded}, and booked {booked}."
        elif captured:
            credited = {e.account: -e.amount for j in sales if j.kind == "capture" for e in j.entries if e.amount < 0}
            if credited != _shares(story.requests.get(payment.reference, {}), captured):
                yield "ledger_mismatches", f"{payment.id} was not split as asked: {credited}."
            if payment.state == "refunded" and any(_balances(sales).values()):
                yield "ledger_mismatches", f"{payment.id} is refunded, and left {_balances(sales)}."
    for transfer in story.transfers:
        if asked := story.requests.get(transfer.reference):
            amount, currency = asked["amount"], asked["currency"]
            expected = [Entry(asked["from"], currency, amount), Entry(asked["to"], currency, -amount)]
            if sorted(transfer.entries) != sorted(expected):
                yield "ledger_mismatches", f"{transfer.id} is not the transfer that was asked for."


def _journals_hold(story: Story) -> Found:
    now = {journal.id: journal for journal in story.books.journals}
    for journal in now.values():
        by_currency = _group(journal.entries, lambda entry: entry.currency)
        if not by_currency or any(sum(entry.amount for entry in each) for each in by_currency.values()):
            yield "ledger_mismatches", f"{journal.id} does not balance."
    for id, earlier in story.evidence.seen_earlier.items():
        if now.get(id) != earlier:
            yield "ledger_mismatches", f"{id} has changed or gone."


def _refunds_fit(story: Story) -> Found:
    """Judged as each refund is accepted, since the provider's own refusal would hide an excess later."""
    for payment_id, refunds in story.refunds.items():
        captured = sum(story.moved(str(payment_id), "capture"))
        for moment in (each.accepted_at for each in refunds if each.accepted_at):
            accepted = [each for each in refunds if each.accepted_at and each.accepted_at <= moment]
            freed = [each for each in accepted if each.status == "failed" and each.ended_at and each.ended_at <= moment]
            if (asked := sum(each.amount for each in accepted if each not in freed)) > captured:
                yield "wrong_answers", f"Refunds of {asked} were accepted for {payment_id}, which took {captured}."


def _movements_are_booked(story: Story) -> Found:
    """In both directions. Clearing may then differ from the provider by exactly what the open cases are about."""
    balances = _balances(story.books.journals)
    for name, record in story.evidence.providers.items():
        moved = Counter(
            (str(each.kind), each.reference, each.metadata.get("payonce_payment"), each.currency, each.amount)
            for each in record.movements
        )
        booked: Counter[tuple[str, str, str | None, str, int]] = Counter(
            (journal.kind, str(journal.reference), journal.payment_id, entry.currency, entry.amount)
            for journal in story.books.journals
            for entry in journal.entries
            if journal.payment_id and entry.account == CLEARING + name
        )
        expected = Counter(record.balance)
        for sign, extra in ((-1, moved - booked), (1, booked - moved)):
            for kind, reference, payment_id, currency, amount in extra.elements():
                if story.in_a_case & {payment_id, reference}:
                    expected[currency] += sign * amount
                elif sign < 0:
                    yield "lost", f"The {kind} {reference} of {payment_id} is in neither the books nor a case."
                else:
                    yield "ledger_mismatches", f"The {kind} {reference} of {payment_id} is booked, and never happened."
        for currency in {*expected, *(currency for account, currency in balances if account == CLEARING + name)}:
            if (left := balances[CLEARING + name, currency]) != expected[currency]:
                yield "ledger_mismatches", f"{CLEARING}{name} ends at {left} {currency}, not {expected[currency]}."
    paid_out = sum((Counter(record.paid_out) for record in story.evidence.providers.values()), Counter[str]())
    if (
        banked := {currency: total for (account, currency), total in balances.items() if account == "bank"}
    ) != paid_out:
        yield "ledger_mismatches", f"The bank account has {banked}, and the providers paid out {dict(paid_out)}."


def _replays_are_identical(story: Story) -> Found:
    for key, tries in story.tries.items():
        if accepted := [each for each in tries if each.accepted]:
            first_ended = min(each.ended_at for each in accepted)
            later = [each for each in tries if each.sent_at > first_ended and not each.in_doubt]
            if len({(each.status, each.body) for each in accepted + later}) > 1:
                yield "wrong_answers", f"The replies to {key} differ."
            if sum(not each.replayed for each in accepted) > 1:
                yield "wrong_answers", f"More than one reply to {key} claims to be the first."
    for each in story.evidence.told:
        if each.status == 500 or not (each.accepted or each.in_doubt or each.reply["code"] in REFUSALS):
            yield "wrong_answers", f"{each.path} answered {each.status}: {each.body!r}"


def _wallets_stay_positive(story: Story) -> Found:
    """A debit is stamped before it reads the balance, so a credit stamped just after it may have paid for it."""
    histories = defaultdict(list)
    for journal in story.books.journals:
        for account, currency, amount in journal.entries:
            if account.startswith(WALLETS):
                histories[account, currency].append((journal, -amount))
    for (account, currency), history in histories.items():
        balance = 0
        for index, (journal, change) in enumerate(history):
            balance += change
            if change < 0 and balance < 0:
                credits = takewhile(lambda later: later[1] > 0, history[index + 1 :])
                in_time = sum(amount for later, amount in credits if later.posted_at - journal.posted_at < IN_FLIGHT)
                if balance + in_time < 0:
                    yield "ledger_mismatches", f"{journal.id} took {account} to {balance} {currency}."


def _there_was_something_to_check(story: Story) -> Found:
    for key, tries in story.tries.items():
        if all(each.in_doubt for each in tries):
            yield "unchecked", f"The request {key} never got an answer."
    needed = {f"money moved at {name}": record.movements for name, record in story.evidence.providers.items()}
    for what, present in {
        **needed,
        "reply was replayed": any(each.replayed for each in story.evidence.told),
        "journal was read during the drill": story.evidence.seen_earlier,
    }.items():
        if not present:
            yield "unchecked", f"No {what}."


CHECKS: dict[str, tuple[str, Callable[[Story], Found]]] = {
    "P1": ("One request moves money at most once", _moves_money_once),
    "P2": ("An accepted request ends in a final state or an open case", _accepted_requests_end),
    "P3": ("Nothing is shown as failed or paid that was not", _answers_are_true),
    "P4": ("State and ledger agree", _state_matches_ledger),
    "P5": ("Journals balance and never change", _journals_hold),
    "P6": ("No refund is accepted beyond the capture", _refunds_fit),
    "P7": ("Every movement is in the books or a case, and clearing ends at zero", _movements_are_booked),
    "replies": ("Replays are byte-identical, and no reply is a surprise", _replays_are_identical),
    "wallets": ("No wallet ever goes below zero", _wallets_stay_positive),
    "complete": ("Nothing went unchecked", _there_was_something_to_check),
}


def _shares(request: Json, captured: int) -> dict[str, int]:
    """The drill's splits are a fee, rounded half up, and one recipient for the rest."""
    fee = (captured * request.get("platform_fee", {}).get("basis_points", 0) + 5_000) // 10_000
    recipient = request["splits"][0]["account"] if "splits" in request else "revenue"
    return {account: share for account, share in {"revenue:fees": fee, recipient: captured - fee}.items() if share}


def _cleared(journals: Iterable[Journal], *kinds: str) -> int:
    entries = (entry for journal in journals if journal.kind in kinds for entry in journal.entries)
    return sum(entry.amount for entry in entries if entry.account.startswith(CLEARING))


def _balances(journals: Iterable[Journal]) -> Counter[tuple[str, str]]:
    totals: Counter[tuple[str, str]] = Counter()
    for journal in journals:
        for account, currency, amount in journal.entries:
            totals[account, currency] += amount
    return totals


def _payment_of(exchange: Exchange) -> str:
    return exchange.path.split("/")[3]


def _group(items: Iterable[T], key: Callable[[T], str | None]) -> defaultdict[str | None, list[T]]:
    groups: defaultdict[str | None, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
