"""What an operator can do about a difference. Neither a line's amounts nor a journal is ever edited."""

from collections import Counter
from itertools import islice

from sqlalchemy import Connection, text

from app import ledger
from app.cases import Case, CaseKind
from app.db import AnyRow
from app.errors import Conflict
from app.ledger import Entry, Journal, credit, debit
from app.merchants import provider_accounts
from app.merchants.provider_accounts import ProviderAccount
from app.payments.rules.postings import SUSPENSE
from app.providers.facts import ProviderFact
from app.reconciliation.settlements import differences, explaining, matching, sql

_LINE = text(f"""
    SELECT {explaining.WITH_REST} FROM settlement_lines l
    WHERE key = :key AND provider_id = :provider_id AND status = 'open'
""")
# Stripe keeps an event for 30 days. After that, no webhook can book the reversal again.
_IS_AN_UNNAMED_REVERSAL = text("""
    SELECT true FROM settlement_lines l JOIN disbursements d
        ON d.provider_id = l.provider_id AND (d.provider_reference = l.payment_reference OR d.id = l.tagged_payment_id)
    WHERE l.key = :key AND l.provider_id = :provider_id AND l.kind = 'disbursement_return' AND l.reference IS NULL
      AND l.occurred_at > now() - interval '30 days'
""")
_AS_BOOKED = text(sql.AS_BOOKED.format(key="CAST(:key AS text)"))
_TAKE_RESTATEMENT = text(f"""
    INSERT INTO settlement_lines (key, provider_id, import_id, kind, provider_type, occurred_at, status,
                                  amount, currency, gross, fee, settled_currency)
    VALUES (:key || '{sql.RESTATED}', :provider_id, :case_id, 'restatement', 'restatement', now(), 'booked',
            :amount, :currency, :gross, :fee, :settled_currency)
    ON CONFLICT (key, provider_id) DO UPDATE
    SET (import_id, amount, currency, gross, fee, settled_currency)
        = (:case_id, :amount, :currency, :gross, :fee, :settled_currency)
""")
_SET_LINE = text("""
    UPDATE settlement_lines SET status = :status, reference = coalesce(reference, :reference)
    WHERE key = :key AND provider_id = :provider_id
""")
_GAP = text(f"""
    SELECT gap.currency, gap.reported - gap.booked AS amount
    FROM (SELECT CAST(:kind AS text) AS kind, CAST(:reference AS text) AS reference, '' AS currency, 0 AS amount) l,
         LATERAL ({matching.GAP}) gap
""")
# The write-off counts as a line, so that the movement adds up, and so that a real line which comes later does not.
_ADD_CORRECTION = text("""
    INSERT INTO settlement_lines (key, provider_id, import_id, kind, provider_type, occurred_at, amount, currency,
                                  gross, fee, settled_currency, reference, payment_id, status)
    VALUES (:case_id || ':' || :currency, :provider_id, :case_id, :kind, 'write_off', now(), :amount, :currency,
            :amount, 0, :currency, :reference, :payment_id, 'matched')
""")
_CLOSE_LINES = text("""
    UPDATE settlement_lines SET status = 'matched'
    WHERE reference = :reference AND kind = :kind AND provider_id = :provider_id AND status = 'open'
""")

# The same for the lines of a shared case, this many at a time. The first and the third give what is to be moved.
_BATCH = 5000
_THESE = "key = ANY(:keys) AND provider_id = :provider_id"
_BOOK_EACH = text(f"UPDATE settlement_lines SET status = 'booked' WHERE {_THESE} RETURNING settled_currency, gross")
_NAME_EACH = text(f"""
    UPDATE settlement_lines SET reference = coalesce(CASE WHEN kind = 'capture' THEN charge_reference END, key)
    WHERE {_THESE} AND reference IS NULL
""")
_CORRECT_EACH = text(f"""
    INSERT INTO settlement_lines (key, provider_id, import_id, kind, provider_type, occurred_at, amount, currency,
                                  gross, fee, settled_currency, reference, status)
    SELECT :case_id || ':' || gap.currency || ':' || l.key, :provider_id, :case_id, l.kind, 'write_off', now(),
           booked - reported, gap.currency, booked - reported, 0, gap.currency, l.reference, 'matched'
    FROM (
        SELECT min(key) AS key, kind, reference, '' AS currency, 0 AS amount FROM settlement_lines
        WHERE {_THESE} GROUP BY kind, reference
    ) l, LATERAL ({matching.GAP}) gap
    RETURNING currency, -amount
""")
_CLOSE_EACH = text(f"""
    UPDATE settlement_lines SET status = 'matched' WHERE provider_id = :provider_id AND key = ANY(ARRAY(
        SELECT unnest(ARRAY(
            SELECT key FROM (SELECT * FROM settlement_lines WHERE reference = l.reference OFFSET 0) named
            WHERE kind = l.kind AND provider_id = :provider_id AND status = 'open'
        )) FROM settlement_lines l WHERE {_THESE}
    ))
""")


def fact_to_accept(conn: Connection, case: Case) -> ProviderFact:
    line = _open_line(conn, case)
    if line.payment_id is None or line.reference is None or not explaining.has_its_usual_sign(line):
        raise Conflict("invalid_state", "The line does not name a movement of a payment of ours. Reclassify it.")
    return explaining.fact_of(line)


def require_matched(conn: Connection, case: Case) -> None:
    """After a fact was accepted, its line must add up, or the case would only open again."""
    line = _open_line(conn, case)
    movement = sql.scope(provider_accounts.get(conn, line.provider_id)) | {
        "kind": line.kind,
        "reference": line.reference,
    }
    if conn.execute(_GAP, movement).first():
        raise Conflict("invalid_state", "Booking this line would not explain it. Reclassify it.")
    conn.execute(_CLOSE_LINES, movement)


def write_off(conn: Connection, case: Case, to_account: str, *, reason: str, actor: str) -> None:
    """Bring the clearing account into line with the provider, with the difference going to `to_account`."""
    account = provider_accounts.get(conn, case.evidence["provider"])
    scope = sql.scope(account) | {"key": case.evidence.get("line"), "reference": case.evidence.get("reference")}
    if case.kind == CaseKind.MISSING_AT_PROVIDER and case.evidence["reference"].startswith("dsb_"):
        advice = f"To take that back, mark the disbursement {scope['reference']} as failed."
        raise Conflict("invalid_state", f"Only a person's word says that this was paid. {advice}")
    if conn.scalar(_IS_AN_UNNAMED_REVERSAL, scope):
        advice = "Run `payonce settlements pull` for its day, or have the provider send its webhook again."
        raise Conflict("invalid_state", f"This reversal has no id yet, and would be booked again under it. {advice}")
    if differences.is_shared(case):
        source = SUSPENSE if case.kind == CaseKind.UNKNOWN_LINE else account.clearing_account
        gaps = _write_off_each(conn, account, case)
    elif case.kind == CaseKind.UNKNOWN_LINE:
        line = _open_line(conn, case)
        conn.execute(_SET_LINE, scope | {"status": "booked"})
        source, gaps = SUSPENSE, {line.settled_currency: line.gross}
    elif later := case.evidence.get("restated_as"):
        source, gaps = account.clearing_account, {later["settled_currency"]: later["gross"] - later["fee"]}
        booked = conn.execute(_AS_BOOKED, scope).one()
        gaps[booked.settled_currency] = gaps.get(booked.settled_currency, 0) - (booked.gross - booked.fee)
        conn.execute(_TAKE_RESTATEMENT, scope | later | {"case_id": case.id})
    else:
        if case.kind != CaseKind.MISSING_AT_PROVIDER:
            scope["reference"] = _open_line(conn, case).reference or scope["reference"]
            conn.execute(_SET_LINE, scope | {"status": "open"})
        movement = scope | {"kind": case.evidence["movement"], "case_id": case.id, "payment_id": case.payment_id}
        source, gaps = account.clearing_account, {row.currency: int(row.amount) for row in conn.execute(_GAP, movement)}
        for currency, amount in gaps.items():
            conn.execute(_ADD_CORRECTION, movement | {"currency": currency, "amount": -amount})
        conn.execute(_CLOSE_LINES, movement)

    entries: list[Entry] = []
    for currency, amount in gaps.items():
        entries += debit(source, amount, currency), credit(to_account, amount, currency)
    if any(gaps.values()):
        journal = Journal(
            kind="write_off", entries=tuple(entries), reason=reason, reference=case.id, payment_id=case.payment_id
        )
        ledger.post(conn, account.merchant_id, journal, actor=actor)


def _write_off_each(conn: Connection, account: ProviderAccount, case: Case) -> dict[str, int]:
    gaps, lines = Counter[str](), differences.lines_of(conn, account, case)
    while keys := [line.line for line in islice(lines, _BATCH)]:
        these = sql.scope(account) | {"keys": keys, "case_id": case.id}
        if case.kind == CaseKind.UNKNOWN_LINE:
            moved = conn.execute(_BOOK_EACH, these).all()
        else:
            conn.execute(_NAME_EACH, these)
            moved = conn.execute(_CORRECT_EACH, these).all()
            conn.execute(_CLOSE_EACH, these)
        for currency, amount in moved:
            gaps[currency] += amount
    return {currency: amount for currency, amount in gaps.items() if amount}


def _open_line(conn: Connection, case: Case) -> AnyRow:
    line = conn.execute(_LINE, {"key": case.evidence["line"], "provider_id": case.evidence["provider"]}).first()
    if line is None:
        raise Conflict("invalid_state", "This line is settled in the books. Dismiss the case, and post any correction.")
    return line
