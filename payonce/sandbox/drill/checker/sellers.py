"""Checks of other people's money: wallets, the shares that wait for them, and what is paid out of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile

from payonce.sandbox.drill.checker.story import Found, Story, balances, group
from payonce.sandbox.drill.evidence import Journal

WALLETS = ("user:", "seller:", "liability:")
IN_PROGRESS = "liability:disbursements_in_progress"
# PostgreSQL ends a transaction of the drill's that is idle for less than this.
IN_FLIGHT = timedelta(seconds=4)


def are_paid_once(story: Story) -> Found:
    """By Stripe's record and the bank's. A wallet is then down by what its seller has, or may yet get."""
    by_bank = group(story.evidence.bank.payments if story.evidence.bank else (), lambda each: each.disbursement_id)
    destinations = [each for each in story.evidence.told if each.path == "/v1/destinations" and each.accepted]
    ibans = {each.reply["id"]: (each.request or {}).get("iban") for each in destinations}
    transferred = {id for id in story.movements if story.moved(str(id), "transfer")}
    for id in sorted(map(str, (transferred | by_bank.keys()) - {each.id for each in story.books.disbursements})):
        yield "sellers_paid_twice", f"A seller was paid for {id}, which the database lacks."

    replies = (each.reply for each in story.evidence.told if each.accepted and "/disbursements" in each.path)
    shown_as_unpaid = {reply["id"] for reply in replies if reply["status"] in ("cancelled", "failed")}
    debited, in_progress = Counter[str](), 0
    for each in story.books.disbursements:
        moved = story.moved(each.id, "transfer", "transfer_reversal") + [paid.amount for paid in by_bank[each.id]]
        sent, is_open = [-amount for amount in moved if amount < 0], each.status in ("pending", "in_transit")
        asked = story.requests.get(each.reference, {}).get("amount") or each.amount
        if len(sent) > 1 or set(sent) - {asked}:
            yield "sellers_paid_twice", f"{each.id} of {asked} was paid as {sent}."
        elif any(paid.iban != ibans.get(each.destination_id) for paid in by_bank[each.id]):
            yield "wrong_answers", f"{each.id} was paid to another account than its destination's."
        elif is_open and each.id not in story.in_a_case:
            yield "unresolved", f"{each.id} is {each.status}, with no case."
        elif not is_open and moved != {"paid": [-asked], "returned": [-asked, asked]}.get(each.status, []):
            yield "wrong_answers", f"{each.id} is {each.status}, and the money moved as {moved}."
        elif sent and each.id in shown_as_unpaid:
            yield "wrong_answers", f"{each.id} was shown as not paid, and was paid."
        in_progress += each.amount if is_open else 0
        debited[each.account] += each.amount if is_open or each.status == "paid" else 0
    booked = balances(each for each in story.books.journals if each.kind.startswith("disbursement"))
    if (waiting := -sum(total for (account, _), total in booked.items() if account == IN_PROGRESS)) != in_progress:
        yield "ledger_mismatches", f"The books have {waiting} on its way to sellers, and {in_progress} is."
    for wallet, amount in debited.items():
        if (total := sum(total for (account, _), total in booked.items() if account == wallet)) != amount:
            yield "ledger_mismatches", f"{wallet} was debited {total} for disbursements of {amount}."
    for journal, overdraft in _overdrafts(story):
        if journal.kind.startswith("disbursement"):
            yield "sellers_paid_twice", f"{journal.id} paid more than the wallet held, and {overdraft}."


def shares_wait(story: Story) -> Found:
    for payment in story.books.payments:
        for split in story.requests.get(payment.reference, {}).get("splits", ()):
            if "available_at" in split:
                journals, available_at = story.journals[payment.id], datetime.fromisoformat(split["available_at"])
                early = (each for each in journals if each.posted_at < available_at)
                if any(entry.account == split["account"] for each in early for entry in each.entries):
                    yield "ledger_mismatches", f"The share of {payment.id} was in its wallet before its time."
                if any(total for (account, _), total in balances(journals).items() if account.endswith(":pending")):
                    yield "unresolved", f"The share of {payment.id} was never released."


def wallets_stay_positive(story: Story) -> Found:
    for journal, overdraft in _overdrafts(story):
        yield "ledger_mismatches", f"{journal.id} {overdraft}."


def _overdrafts(story: Story) -> Iterator[tuple[Journal, str]]:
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
                    yield journal, f"took {account} to {balance} {currency}"
