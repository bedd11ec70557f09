"""Moving every stored secret to the present PAYONCE_SECRET_KEY."""

from sqlalchemy import Connection, text

from app import db
from app.crypto import Vault

# Each has an `encrypted_secrets` column. That of a payment or set-up holds card data until the provider has answered.
TABLES = ("payments", "setups", "provider_accounts", "webhook_endpoints", "operators")

# The lock waits for a secret that is being changed, and is weak enough to let payments refer to the row.
_LOCK = "SELECT id, encrypted_secrets FROM {table} WHERE encrypted_secrets IS NOT NULL ORDER BY id FOR NO KEY UPDATE"
_STORE = """
    UPDATE {table} stored SET encrypted_secrets = fresh.token
    FROM unnest(CAST(:ids AS text[]), CAST(:tokens AS text[])) fresh (id, token) WHERE stored.id = fresh.id
"""


def reencrypt(conn: Connection, vault: Vault) -> dict[str, int]:
    """Return the number of rows in each table. A row that no key opens raises, so all move or none does."""
    db.lift_timeouts(conn)
    counts = {}
    for table in TABLES:
        rows = conn.execute(text(_LOCK.format(table=table))).all()
        tokens = [vault.encrypt(vault.decrypt(row.encrypted_secrets)) for row in rows]
        conn.execute(text(_STORE.format(table=table)), {"ids": [row.id for row in rows], "tokens": tokens})
        counts[table] = len(rows)
    return counts
