"""The one function that writes to the ledger."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from sqlalchemy import Connection, text

from app import money
from app.db import Bulk, Json, tables
from app.errors import Invalid
from app.ledger import accounts, codes
from app.ledger.accounts import AccountKey
from app.ledger.balances import balances_of
from app.ledger.entries import Journal

INSERT_JOURNAL = Bulk(
    """
    WITH journal AS (
        INSERT INTO journals (id, merchant_id, kind, reason, actor, reference, provider_id, payment_id, reverses,
                              entry_count, effective_at, occurred_at)
        SELECT :id, :merchant_id, :kind, :reason, :actor, :reference, :provider_id, :payment_id, :reverses,
               :entry_count, coalesce(:effective_at, now()), :occurred_at
        FROM asked ON CONFLICT DO NOTHING RETURNING id, effective_at
    ), lines AS (
        INSERT INTO entries (journal_id, effective_at, account_id, amount, currency, line)
        SELECT journal.*, entry.*
        FROM asked JOIN journal ON id = :id, unnest(:account_ids, :amounts, :currencies) WITH ORDINALITY entry
    )
    SELECT asked.item FROM asked JOIN journal ON id = :id
    """,
    tables.journals,
    account_ids="bigint[]",
    amounts="bigint[]",
    currencies="text[]",
)
_OPEN_FROM = text("SELECT books_open_from(:merchant_id)")
_WAITING = text("""
    SELECT coalesce(sum(amount), 0) FROM waiting_shares
    WHERE merchant_id = :merchant_id AND account = :code AND currency = :currency
""")


@dataclass(frozen=True)
class Posting:
    merchant_id: str
    journal: Journal
    actor: str
    is_fact: bool = False


def post_each(conn: Connection, postings: Sequence[Posting]) -> list[bool]:
    """Post journals. False for one whose movement, or another reversal of whose original, is there already.

    A request may not overdraw a wallet. A fact may, since the money has moved whatever we think of it.
    No account row is updated, and only a debited wallet is locked, so the accounts that every payment
    touches make nobody wait.
    """
    postings = _in_open_months(conn, postings)
    wanted: dict[str, set[AccountKey]] = defaultdict(set)
    for each in postings:
        _require_balance(each.journal)
        wanted[each.merchant_id] |= {(entry.account, entry.currency) for entry in each.journal.entries if entry.amount}
    ids = {
        merchant_id: accounts.find_or_create(conn, merchant_id, wanted[merchant_id]) for merchant_id in sorted(wanted)
    }
    if wallets := [ids[each.merchant_id][key] for each in postings for key in _debited_wallets(each.journal)]:
        accounts.lock(conn, wallets)

    posted = [
        bool(rows) for rows in INSERT_JOURNAL.each(conn, [_row(each, ids[each.merchant_id]) for each in postings])
    ]
    for each, is_new in zip(postings, posted, strict=True):
        if is_new and not each.is_fact:
            _require_funds(conn, each)
    return posted


def post(conn: Connection, merchant_id: str, journal: Journal, *, actor: str, is_fact: bool = False) -> bool:
    return post_each(conn, [Posting(merchant_id, journal, actor, is_fact)])[0]


def overdrawn_by(conn: Connection, merchant_id: str, journal: Journal) -> dict[AccountKey, int]:
    """The wallets that a posted journal debited and that are now below zero, with their balances."""
    wallets = balances_of(conn, merchant_id, _debited_wallets(journal))
    return {(wallet.account, wallet.currency): wallet.balance for wallet in wallets if wallet.balance < 0}


def _in_open_months(conn: Connection, postings: Sequence[Posting]) -> list[Posting]:
    """A fact from a closed month is booked as the first open one begins. PostgreSQL would refuse it otherwise."""
    dated = sorted({each.merchant_id for each in postings if each.journal.effective_at})
    open_from = {merchant_id: conn.scalar(_OPEN_FROM, {"merchant_id": merchant_id}) for merchant_id in dated}
    return [_no_earlier_than(each, open_from.get(each.merchant_id)) for each in postings]


def _no_earlier_than(posting: Posting, open_from: datetime | None) -> Posting:
    at = posting.journal.effective_at
    if not (at and open_from and at < open_from):
        return posting
    if not posting.is_fact:
        detail = f"{at.astimezone(UTC):%Y-%m} is closed. The books are open from {open_from:%F}, in UTC."
        raise Invalid("month_closed", detail)
    return replace(posting, journal=replace(posting.journal, effective_at=open_from, occurred_at=at))


def _require_funds(conn: Connection, posting: Posting) -> None:
    """Waiting shares are read after the balance, so one that arrives in between cannot be spent."""
    for wallet in balances_of(conn, posting.merchant_id, _debited_wallets(posting.journal)):
        code, currency = wallet.account, wallet.currency
        which = {"merchant_id": posting.merchant_id, "code": code, "currency": currency}
        waiting = int(conn.execute(_WAITING, which).scalar_one()) if codes.is_pending(code) else 0
        if wallet.balance < waiting:
            detail = f"account {code} is {money.display(waiting - wallet.balance, currency)} short."
            why = " Shares that wait for their available_at cannot be spent." if waiting else ""
            raise Invalid("insufficient_funds", detail + why)


def _row(posting: Posting, ids: dict[AccountKey, int]) -> Json:
    entries = [entry for entry in posting.journal.entries if entry.amount]
    return vars(posting.journal) | {
        "merchant_id": posting.merchant_id,
        "actor": posting.actor,
        "entry_count": len(entries),
        "account_ids": [ids[entry.account, entry.currency] for entry in entries],
        "amounts": [entry.amount for entry in entries],
        "currencies": [entry.currency for entry in entries],
    }


def _debited_wallets(journal: Journal) -> list[AccountKey]:
    net: Counter[AccountKey] = Counter()
    for entry in journal.entries:
        net[entry.account, entry.currency] += entry.amount
    return [key for key in +net if codes.is_wallet(key[0])]


def _require_balance(journal: Journal) -> None:
    """PostgreSQL checks this again at commit. Checking here names the currency and the difference."""
    totals: Counter[str] = Counter()
    for entry in journal.entries:
        totals[entry.currency] += entry.amount
    for currency, total in totals.items():
        if total:
            heavier = "debits exceed credits" if total > 0 else "credits exceed debits"
            difference = money.display(abs(total), currency)
            raise Invalid("unbalanced_journal", f"The entries do not balance: {heavier} by {difference}.")
