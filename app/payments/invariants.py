"""Payments against their own history and against the ledger."""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection

from app.db import violations as checks
from app.db.violations import Violation

_RECENT = "p.id IN (SELECT payment_id FROM journals WHERE posted_at >= :since AND payment_id IS NOT NULL)"


def _booked(kinds: str, accounts: str, condition: str = "true") -> str:
    return f"""coalesce((
        SELECT sum(e.amount)
        FROM journals j JOIN entries e ON e.journal_id = j.id JOIN accounts a ON a.id = e.account_id
        WHERE j.payment_id = p.id AND j.kind IN ({kinds}) AND e.currency = p.currency
          AND split_part(a.code, ':', 1) IN ({accounts}) AND {condition}
    ), 0)"""


# What went to suspense cancels its share of clearing, since the payment does not count it as captured.
_CAPTURED = _booked("'capture', 'capture_failure', 'capture_correction'", "'psp_clearing', 'suspense'")
# The refund of a second payment at the provider has no row, and touches only clearing and suspense.
_IS_ITS_OWN = """(
    EXISTS (SELECT FROM refunds WHERE payment_id = p.id AND provider_reference = split_part(j.reference, '#', 1))
    OR EXISTS (SELECT FROM entries x JOIN accounts o ON o.id = x.account_id
               WHERE x.journal_id = j.id AND split_part(o.code, ':', 1) NOT IN ('psp_clearing', 'suspense'))
)"""
_REFUNDED = "-" + _booked("'refund', 'refund_failure', 'refund_correction'", "'psp_clearing'", _IS_ITS_OWN)

_QUERIES = {
    "capture_matches_ledger": f"""
        SELECT merchant_id, id, 'It shows ' || amount_captured || ' captured, and the ledger ' || booked || '.'
        FROM payments p, LATERAL (SELECT {_CAPTURED} AS booked OFFSET 0) ledger
        WHERE {{scope}} AND amount_captured <> booked
    """,
    "refunds_match_ledger": f"""
        SELECT merchant_id, id, 'It shows ' || amount_refunded || ' refunded, and the ledger ' || booked || '.'
        FROM payments p, LATERAL (SELECT {_REFUNDED} AS booked OFFSET 0) ledger
        WHERE {{scope}} AND amount_refunded <> booked
    """,
    "totals_match_refunds": """
        SELECT merchant_id, id, 'Its refunded or reserved total is not the sum of its refunds.'
        FROM payments p, LATERAL (
            SELECT coalesce(sum(amount) FILTER (WHERE status = 'succeeded'), 0) AS refunded,
                   coalesce(sum(amount) FILTER (WHERE status = 'pending' OR reserved), 0) AS reserved
            FROM refunds r WHERE r.payment_id = p.id AND r.currency = p.currency
        ) sums
        WHERE {scope} AND (amount_refunded, amount_reserved) <> (refunded, reserved)
    """,
    "held_shares_are_released": """
        SELECT p.merchant_id, p.id, 'Shares are still held for refund ' || r.id || ', which ' || r.status || '.'
        FROM payments p JOIN refunds r ON r.payment_id = p.id
        JOIN journals hold ON hold.payment_id = p.id AND hold.kind = 'refund_hold' AND hold.reference = r.id
        WHERE {scope} AND r.status <> 'pending' AND NOT r.reserved
          AND NOT EXISTS (SELECT FROM journals WHERE reverses = hold.id)
    """,
    "waiting_shares_match_ledger": """
        SELECT p.merchant_id, p.id, w.amount || ' should be waiting in ' || w.account || ', and ' || booked || ' is.'
        FROM payments p JOIN waiting_shares w ON w.payment_id = p.id, LATERAL (
            SELECT -coalesce(sum(e.amount), 0) AS booked
            FROM journals j JOIN entries e ON e.journal_id = j.id JOIN accounts a ON a.id = e.account_id
            WHERE j.payment_id = p.id AND a.code = w.account OFFSET 0
        ) ledger
        WHERE {scope} AND w.amount <> booked
    """,
    "state_matches_history": """
        SELECT merchant_id, id, 'It is ' || state || ', which is not where its transitions end.'
        FROM payments p
        WHERE {scope} AND state IS DISTINCT FROM (
            SELECT to_state FROM transitions t WHERE t.payment_id = p.id ORDER BY version DESC LIMIT 1
        )
    """,
    "undecided_payment_has_an_operation": """
        SELECT merchant_id, id, 'It is ' || state || ', and no operation is working on it.'
        FROM payments p
        WHERE {scope} AND state IN ('created', 'submitted', 'unknown', 'processing', 'requires_action')
          AND NOT EXISTS (SELECT FROM cases WHERE subject = p.id AND kind = 'capture_failed' AND status = 'open')
          AND NOT EXISTS (SELECT FROM operations o WHERE o.payment_id = p.id AND o.closed_at IS NULL)
    """,
}


def violations(conn: Connection, since: datetime | None = None) -> Iterator[Violation]:
    queries = {name: query.format(scope=_RECENT if since else "true") for name, query in _QUERIES.items()}
    return checks.find(conn, queries, since=since)
