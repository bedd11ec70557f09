"""The settings of an Adyen account."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.execute("ALTER TABLE provider_accounts ADD merchant_account text, ADD report_host text")
