"""A file that waits between its dry run and its import, where every web process can reach it.

It is encrypted, since the columns that no reader looks at may hold anything about a customer.
"""

import zlib
from base64 import b64decode, b64encode
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from typing import IO

from sqlalchemy import Connection, text

from app.crypto import Vault
from app.db import Json, columns
from app.ids import new_id

KEPT_FOR = timedelta(hours=1)
KEPT_PER_OPERATOR = 3
_PART_BYTES = 1024**2


@dataclass(frozen=True)
class Upload:
    operator: str
    provider_id: str
    name: str
    options: Json


_ADD = text(f"""
    INSERT INTO settlement_uploads (id, {columns(Upload)}) VALUES (:id, :operator, :provider_id, :name, :options)
""")
_ADD_PART = text("INSERT INTO settlement_upload_parts (upload_id, number, encrypted) VALUES (:id, :number, :encrypted)")
_TAKE_PART = text("DELETE FROM settlement_upload_parts WHERE upload_id = :id AND number = :number RETURNING encrypted")
_FIND = text(f"""
    SELECT {columns(Upload)} FROM settlement_uploads
    WHERE id = :id AND operator = :operator AND created_at > now() - :kept_for FOR KEY SHARE
""")
# One that is being imported is locked, and is left for the next time.
_DISCARD = text("""
    DELETE FROM settlement_uploads WHERE id IN (
        SELECT id FROM settlement_uploads old
        WHERE created_at <= now() - :kept_for
           OR (SELECT count(*) FROM settlement_uploads WHERE operator = old.operator AND created_at > old.created_at)
              >= :most
        FOR UPDATE SKIP LOCKED
    )
""")


def keep(conn: Connection, vault: Vault, upload: Upload, file: IO[bytes]) -> str:
    upload_id = new_id("upl")
    conn.execute(_ADD, vars(upload) | {"id": upload_id})
    file.seek(0)
    for number, part in enumerate(iter(lambda: file.read(_PART_BYTES), b"")):
        encrypted = vault.encrypt({"part": b64encode(zlib.compress(part, level=1)).decode()})
        conn.execute(_ADD_PART, {"id": upload_id, "number": number, "encrypted": encrypted})
    discard_old(conn)
    return upload_id


def find(conn: Connection, upload_id: str, operator: str) -> Upload | None:
    """It is not discarded while this transaction lasts."""
    row = conn.execute(_FIND, {"id": upload_id, "operator": operator, "kept_for": KEPT_FOR}).first()
    return Upload(*row) if row else None


def move_into(conn: Connection, vault: Vault, upload_id: str, file: IO[bytes]) -> None:
    """The upload is still found afterwards, so that a second click can learn what became of it."""
    for number in count():
        if (encrypted := conn.scalar(_TAKE_PART, {"id": upload_id, "number": number})) is None:
            break
        file.write(zlib.decompress(b64decode(vault.decrypt(encrypted)["part"])))
    file.seek(0)


def discard_old(conn: Connection) -> None:
    conn.execute(_DISCARD, {"kept_for": KEPT_FOR, "most": KEPT_PER_OPERATOR})
