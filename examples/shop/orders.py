"""The shop's own records, in SQLite. What happened to the money is Payonce's to remember."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass

from flask import current_app

TABLES = """
    CREATE TABLE IF NOT EXISTS orders (
        id TEXT PRIMARY KEY,
        shopper TEXT NOT NULL,
        product TEXT NOT NULL,
        amount_cents INTEGER NOT NULL,
        note TEXT NOT NULL,
        customer_id TEXT NOT NULL,
        payment_method_id TEXT,
        save_card INTEGER NOT NULL,
        payment_id TEXT,
        shipped INTEGER NOT NULL,
        provider TEXT
    );
    CREATE INDEX IF NOT EXISTS orders_by_shopper ON orders (shopper);
    CREATE TABLE IF NOT EXISTS parcels (id INTEGER PRIMARY KEY, order_id TEXT NOT NULL);
"""


@dataclass(frozen=True)
class Order:
    id: str
    shopper: str
    product: str
    amount_cents: int
    note: str
    customer_id: str
    payment_method_id: str | None  # None for the hosted page.
    save_card: bool
    payment_id: str | None = None  # None until Payonce has answered.
    shipped: bool = False
    provider: str | None = None  # None for Payonce's default account.


def create_tables() -> None:
    with _transaction() as db:
        db.executescript(TABLES)
        if not db.execute("SELECT 1 FROM pragma_table_info('orders') WHERE name = 'provider'").fetchone():
            db.execute("ALTER TABLE orders ADD COLUMN provider TEXT")  # The file is from an earlier release.


def add(order: Order) -> None:
    """If there is an order with this id, it stays as it is."""
    with _transaction() as db:
        db.execute(
            """INSERT INTO orders VALUES (:id, :shopper, :product, :amount_cents, :note, :customer_id,
               :payment_method_id, :save_card, :payment_id, :shipped, :provider) ON CONFLICT (id) DO NOTHING""",
            asdict(order),
        )


def find(order_id: str | None) -> Order | None:
    with _transaction() as db:
        row = db.execute("SELECT * FROM orders WHERE id = ?", [order_id]).fetchone()
    return Order(*row) if row else None


def latest(shopper: str) -> list[Order]:
    with _transaction() as db:
        rows = db.execute("SELECT * FROM orders WHERE shopper = ? ORDER BY rowid DESC LIMIT 20", [shopper])
        return [Order(*row) for row in rows]


def set_payment(order_id: str, payment_id: str) -> None:
    with _transaction() as db:
        db.execute("UPDATE orders SET payment_id = ? WHERE id = ? AND payment_id IS NULL", [payment_id, order_id])


def ship(order_id: str) -> None:
    """Only one caller can set the flag, and its parcel commits with it. So a repeat or a race ships nothing more."""
    with _transaction() as db:
        if db.execute("UPDATE orders SET shipped = 1 WHERE id = ? AND NOT shipped", [order_id]).rowcount:
            db.execute("INSERT INTO parcels (order_id) VALUES (?)", [order_id])


def parcels(order_id: str) -> list[int]:
    with _transaction() as db:
        return [number for (number,) in db.execute("SELECT id FROM parcels WHERE order_id = ?", [order_id])]


@contextmanager
def _transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(current_app.config["DATABASE"])) as db, db:
        yield db
