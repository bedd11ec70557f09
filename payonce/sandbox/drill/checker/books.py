"""Checks of the ledger: against itself, the payments, the providers and the bank."""

from collections import Counter
from collections.abc import Iterable, Iterator

from payonce.sandbox.drill.checker.story import PAID, Found, Story, balances, group, tagged
from payonce.sandbox.drill.evidence import Entry, Journal, Json, Payment, ProviderRecord

CLEARING = "psp_clearing:"
# The accounts whose money is not yet anyone's.
OUTSIDE = (CLEARING, "suspense")
# The kinds of journal for the movements that a provider names otherwise.
KINDS = {"transfer": "disbursement", "transfer_reversal": "disbursement_return"}

# A kind, a reference, a payment, a currency and an amount.
Money = tuple[str, str | None, str | None, str, int]


def state_matches_ledger(story: Story) -> Found:
    for payment in story.books.payments:
        journals, captured, refunded = story.journals[payment.id], payment.amount_captured, payment.amount_refunded
        request = story.requests.get(payment.reference, {})
        booked = _accounted_for(journals, "capture"), -_accounted_for(journals, "refund")
        succeeded = sum(each.amount for each in story.refunds[payment.id] if each.status == "succeeded")
        states = [PAID[(refunded > 0) + (refunded >= captured)]] if captured else {payment.state} - set(PAID)
        if booked != (captured, refunded) or succeeded != refunded or payment.state not in states:
            yield "ledger_mismatches", f"{payment.id} is {payment.state} {captured, refunded}, and booked {booked}."
        elif captured:
            entries = (entry for each in journals if each.kind == "capture" for entry in each.entries)
            credits = (entry for entry in entries if not entry.account.startswith(OUTSIDE))
            credited = {entry.account.replace(":pending", ":available"): -entry.amount for entry in credits}
            if credited != _shares(request, captured):
                yield "ledger_mismatches", f"{payment.id} was not split as asked: {credited}."
        borne = sum(total for (account, _), total in balances(journals).items() if account == "disputes")
        disputed = -_accounted_for(journals, "dispute")
        # A win whose chargeback went unheard is not the recipients' to keep. P7 asks for that chargeback's case.
        if borne != (min(disputed, 0) if request.get("disputes_borne_by") == "recipients" else disputed):
            yield "ledger_mismatches", f"{payment.id} lost {disputed} to disputes, and the platform bore {borne}."
        yield from _is_where_it_belongs(story, payment, kept=captured - refunded - (disputed - borne))
    for transfer in (each for each in story.books.journals if each.kind == "transfer"):
        if asked := story.requests.get(transfer.reference):
            amount, currency = asked["amount"], asked["currency"]
            expected = [Entry(asked["from"], currency, amount), Entry(asked["to"], currency, -amount)]
            if sorted(transfer.entries) != sorted(expected):
                yield "ledger_mismatches", f"{transfer.id} is not the transfer that was asked for."


def _is_where_it_belongs(story: Story, payment: Payment, kept: int) -> Found:
    """Whatever came after the capture, each recipient has its part of what is kept. Each refund may round."""
    has = Counter[str]()
    for (account, _), total in balances(story.journals[payment.id]).items():
        if not account.startswith((CLEARING, "disputes")):
            has[account.replace(":pending", ":available")] -= total
    if (unexplained := has.pop("suspense", 0)) and payment.id not in story.in_a_case:
        yield "ledger_mismatches", f"{payment.id} has {unexplained} in suspense, with no case."
    refunds, captured = story.refunds[payment.id], payment.amount_captured
    if any(each.status == "pending" for each in refunds):
        return
    shares = _shares(story.requests.get(payment.reference, {}), captured)
    due = Counter({account: share * kept // captured for account, share in shares.items()})
    slack = len(refunds) if kept else 0
    if any(abs(has[account] - due[account]) > slack for account in has.keys() | due.keys()):
        yield "ledger_mismatches", f"{payment.id} keeps {kept}, and left it as {dict(has)}."


def journals_hold(story: Story) -> Found:
    now = {journal.id: journal for journal in story.books.journals}
    for journal in now.values():
        by_currency = group(journal.entries, lambda entry: entry.currency)
        if not by_currency or any(sum(entry.amount for entry in each) for each in by_currency.values()):
            yield "ledger_mismatches", f"{journal.id} does not balance."
    for id, earlier in story.evidence.seen_earlier.items():
        if now.get(id) != earlier:
            yield "ledger_mismatches", f"{id} has changed or gone."


def movements_are_booked(story: Story) -> Found:
    """In both directions. Clearing may then differ from the provider by exactly what the open cases are about."""
    totals = balances(story.books.journals)
    for name, record in story.evidence.providers.items():
        moved, booked = Counter(_moved(record)), Counter(_booked(story.books.journals, CLEARING + name))
        expected = Counter(record.balance)
        for sign, extra in ((-1, moved - booked), (1, _without_implied_tries(booked - moved, moved))):
            for kind, reference, payment_id, currency, amount in extra.elements():
                what = f"The {kind} {reference or amount} of {payment_id or 'a seller'}"
                if story.in_an_unprovoked_case & {payment_id, reference}:
                    expected[currency] += sign * amount
                elif sign < 0:
                    yield "lost", f"{what} is in neither the books nor a case."
                else:
                    yield "ledger_mismatches", f"{what} is booked, and never happened."
        for currency in {*expected, *(currency for account, currency in totals if account == CLEARING + name)}:
            if (left := totals[CLEARING + name, currency]) != expected[currency]:
                yield "ledger_mismatches", f"{CLEARING}{name} ends at {left} {currency}, not {expected[currency]}."


def payouts_arrive(story: Story) -> Found:
    """`bank` has a payout from when it is sent, and a payment to a seller from when a statement shows it."""
    bank, expected = story.evidence.bank, Counter[str]()
    for payout in (each for record in story.evidence.providers.values() for each in record.payouts):
        expected[payout.currency] += payout.amount
        # Adyen's has the batch and the account after it.
        is_matched = payout.id.split()[0] in story.books.payouts_arrived
        if bank and payout.id in bank.arrived and not is_matched:
            yield "unresolved", f"The payout {payout.id} is on a statement, and was not matched."
        elif bank and payout.id not in bank.arrived and (is_matched or payout.id not in story.in_a_case):
            yield "lost", f"The payout {payout.id} never reached the bank, and has no case."
    expected["EUR"] += sum(each.amount for each in bank.payments) if bank else 0
    banked = Counter({key[1]: total for key, total in balances(story.books.journals).items() if key[0] == "bank"})
    if banked != expected:
        yield "ledger_mismatches", f"The bank account has {dict(banked)}, and was paid out {dict(expected)} net."


def closed_month_stays(story: Story) -> Found:
    """That a journal keeps its date and its entries is P5."""
    if closing := story.evidence.closing:
        now = {each.id for each in story.books.journals if each.effective_at < closing.ends_at}
        for id in sorted(now ^ closing.journal_ids):
            yield "ledger_mismatches", f"{id} has {'entered' if id in now else 'left'} a month that was closed."


def _moved(record: ProviderRecord) -> Iterator[Money]:
    """A capture goes by its payment's reference. PayPal's disputes share no reference with their reports' lines."""
    for each in record.movements:
        if each.kind in KINDS:
            yield KINDS[each.kind], each.reference, None, each.currency, each.amount
        else:
            named = {"capture": each.payment_reference, "refund": each.reference}.get(each.kind.partition("_")[0])
            yield each.kind, named, tagged(each.metadata), each.currency, each.amount


def _booked(journals: Iterable[Journal], clearing: str) -> Iterator[Money]:
    """A second try's reference ends in `#2`."""
    for each in journals:
        for account, currency, amount in each.entries if each.payment_id or each.kind in KINDS.values() else ():
            if account == clearing:
                named = None if each.kind.startswith("dispute") else str(each.reference).partition("#")[0]
                yield each.kind, named, each.payment_id, currency, amount


def _without_implied_tries(extra: Counter[Money], moved: Counter[Money]) -> Counter[Money]:
    """A second try that is heard first implies a failed one under its reference, which is booked in and out."""
    for (kind, reference, payment_id, currency, amount), count in list(extra.items()):
        success = (kind.removesuffix("_failure"), reference, payment_id, currency, -amount)
        if kind.endswith("_failure") and moved[success] and extra[success] == count:
            del extra[success], extra[kind, reference, payment_id, currency, amount]
    return extra


def _shares(request: Json, captured: int) -> dict[str, int]:
    """The drill's splits are a fee, rounded half up, and one recipient for the rest."""
    fee = (captured * request.get("platform_fee", {}).get("basis_points", 0) + 5_000) // 10_000
    recipient = request["splits"][0]["account"] if "splits" in request else "revenue"
    return {account: share for account, share in {"revenue:fees": fee, recipient: captured - fee}.items() if share}


def _accounted_for(journals: Iterable[Journal], family: str) -> int:
    """What journals such as `refund` and `refund_failure` brought in, less what they left in suspense."""
    entries = (entry for journal in journals if journal.kind.startswith(family) for entry in journal.entries)
    return sum(entry.amount for entry in entries if entry.account.startswith(OUTSIDE))
