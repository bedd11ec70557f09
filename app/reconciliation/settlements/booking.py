"""The posting rules for what only a report tells: fees, payouts, reserves, adjustments and exchanges.

They are sums over lines and depend on nothing else, so a line is booked as it is stored, and can be unbooked.
A payout has a journal of its own. The rest have one for each kind, day and currency.
"""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection, text

from app import db, ledger
from app.db import AnyRow
from app.ledger import Entry, Journal, credit, debit
from app.merchants.provider_accounts import ProviderAccount
from app.payments.rules.postings import SUSPENSE
from app.providers.lines import LineKind
from app.reconciliation import reports

FEES = "psp_fees"
EXCHANGE = "fx"

# The other side of the clearing account, the journal's kind, and its reason.
_OWN_LINES = {
    LineKind.FEE: (FEES, "provider_fees", "Fees that the provider charged to the account."),
    LineKind.PAYOUT: ("bank", "payout", "A payout from the provider."),
    LineKind.TOPUP: ("bank", "topup", "The balance at the provider was funded from the bank."),
    LineKind.LOAN: ("liability:financing:{name}", "financing", "Money that the provider lent or was repaid."),
    LineKind.PURCHASE: ("expense:purchases:{name}", "purchase", "Purchases and contributions out of the balance."),
    LineKind.RESERVE: ("asset:reserve:{name}", "reserve", "Money that the provider held back or released."),
    LineKind.CARRY: ("asset:carried_over:{name}", "carry", "A balance carried from one batch to the next."),
    LineKind.ADJUSTMENT: ("expense:adjustments:{name}", "adjustment", "The provider adjusted the balance."),
    LineKind.CONVERSION: (EXCHANGE, "exchange", "The provider converted one currency into another."),
    LineKind.UNKNOWN: (SUSPENSE, "unknown_line", "Report lines of a type that Payonce does not know."),
}

_SUMS = """
    SELECT kind, status = 'external' AS external, currency, settled_currency,
           provider_type = ANY(:elsewhere) AS elsewhere,
           CASE WHEN kind = 'payout' THEN coalesce(reference, key) END AS payout,
           least(max(occurred_at), now()) AS effective_at, sum(amount) AS amount, sum(gross) AS gross, sum(fee) AS fee
    FROM {lines} GROUP BY 1, 2, 3, 4, 5, 6, CAST(occurred_at AS date) ORDER BY effective_at
"""


def book(
    conn: Connection, account: ProviderAccount, lines: str, *, reference: str, actor: str, undo: bool = False
) -> None:
    """Post the journals for the lines in a temporary table, or with `undo` their opposites."""
    for sums in db.stream(conn, text(_SUMS.format(lines=lines)), elsewhere=list(reports.SETTLED_ELSEWHERE)):
        effective_at: datetime = sums.effective_at
        for kind, reason, entries in _postings(account, sums, sign=-1 if undo else 1):
            if any(entry.amount for entry in entries):
                journal = Journal(
                    kind=kind,
                    entries=entries,
                    reason=f"Taken back, since the lines were replaced: {reason}" if undo else reason,
                    reference=sums.payout or reference,
                    effective_at=effective_at,
                )
                ledger.post(conn, account.merchant_id, journal, actor=actor, is_fact=True)


def _postings(account: ProviderAccount, sums: AnyRow, sign: int) -> Iterator[tuple[str, str, tuple[Entry, ...]]]:
    def into_clearing(source: str, amount: int, currency: str) -> tuple[Entry, ...]:
        return debit(account.clearing_account, sign * amount, currency), credit(source, sign * amount, currency)

    amount, gross, fee, settled = int(sums.amount), int(sums.gross), int(sums.fee), sums.settled_currency
    if sums.external:
        reason = "Activity at the provider that did not go through Payonce."
        yield "external", reason, into_clearing(f"external:{account.name}", gross - fee, settled)
        return
    yield "provider_fees", f"The provider's fees on {sums.kind} lines.", into_clearing(FEES, -fee, settled)
    if sums.kind in _OWN_LINES:
        source, kind, reason = _OWN_LINES[sums.kind]
        yield kind, reason, into_clearing(source.format(name=account.name), gross, settled)
    elif sums.elsewhere:
        source = f"asset:settled_elsewhere:{account.name}"
        if sums.currency == settled:
            entries = into_clearing(source, gross - amount, settled)
        else:
            entries = into_clearing(source, -amount, sums.currency) + into_clearing(source, gross, settled)
        yield "settled_elsewhere", "Money that another acquirer pays or takes.", entries
    elif sums.currency != settled:
        # The payment was booked in its own currency. Each currency balances by itself through `fx`.
        entries = into_clearing(EXCHANGE, -amount, sums.currency) + into_clearing(EXCHANGE, gross, settled)
        yield "exchange", f"The provider settled {sums.currency} in {settled}.", entries
