"""An operation may let go of its request as it succeeds, and gets no other afterwards."""

from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.execute("""
        CREATE OR REPLACE TRIGGER requests_are_frozen BEFORE UPDATE OF request ON operations FOR EACH ROW
            WHEN (NEW.request IS DISTINCT FROM OLD.request AND (
                OLD.closed_at IS NOT NULL
                OR OLD.request IS NOT NULL AND NOT (NEW.request IS NULL AND NEW.status = 'succeeded')
            ))
            EXECUTE FUNCTION refuse_new_request();
    """)
