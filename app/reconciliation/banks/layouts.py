"""Each bank's CSV layout, which is given once and kept."""

from sqlalchemy import Connection, select
from sqlalchemy.dialects.postgresql import insert

from app.db.tables import bank_layouts
from app.reconciliation.banks.statements import Layout


def get(conn: Connection, bank_id: str) -> Layout:
    return Layout(**conn.scalar(select(bank_layouts.c.layout).where(bank_layouts.c.bank_id == bank_id)) or {})


def changed(kept: Layout, given: Layout) -> Layout:
    """Columns are replaced all together, so that none stays behind from a layout that the bank has dropped."""
    return Layout(**{name: value or getattr(kept, name) for name, value in vars(given).items()})


def keep(conn: Connection, bank_id: str, layout: Layout) -> None:
    statement = insert(bank_layouts).values(bank_id=bank_id, layout=vars(layout))
    conn.execute(statement.on_conflict_do_update(index_elements=["bank_id"], set_={"layout": vars(layout)}))
