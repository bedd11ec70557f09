"""Balances, derived from entries."""

from sqlalchemy import Connection, text

from app.ledger.accounts import type_of

_BALANCE = text("""
    SELECT coalesce(sum(e.amount), 0) FROM accounts a JOIN entries e ON e.account_id = a.id
    WHERE a.merchant_id = :merchant_id AND a.code = :code AND a.currency = :currency
""")


def balance(conn: Connection, merchant_id: str, code: str, currency: str) -> int:
    """Positive on the account's normal side, and 0 for an account that was never used."""
    account_type = type_of(code)
    total = conn.execute(
        _BALANCE, {"merchant_id": merchant_id, "code": code, "currency": currency}
    ).scalar_one()
    return account_type.balance_of(int(total))
