"""A payment's fallbacks and the id of its hold. A charge that failed leaves room for another."""

from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE payments ADD COLUMN routes jsonb, ADD COLUMN hold_reference text;
        DROP INDEX operations_one_charge;
        CREATE UNIQUE INDEX operations_one_charge ON operations (payment_id)
            WHERE kind = 'charge' AND status <> 'failed';
    """)
