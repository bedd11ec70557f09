"""The accounts that a payment may be taken at, and the id of its hold where that has one of its own."""

from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.execute("ALTER TABLE payments ADD COLUMN routes jsonb, ADD COLUMN hold_reference text")
