"""State lives in memory. With a state file, each changed row is also written to SQLite."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from payonce.sandbox.simulator.records import Json

SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS state (account, name, key, value, UNIQUE (account, name, key));
"""
# An upsert keeps the rowid, so tables load in the order their rows were first written.
UPSERT = """
    INSERT INTO state VALUES (?, ?, ?, ?)
    ON CONFLICT (account, name, key) DO UPDATE SET value = excluded.value
"""
DELETE = "DELETE FROM state WHERE account = ? AND name = ? AND key = ?"
LOAD = "SELECT account, name, key, value FROM state ORDER BY rowid"


class Table:
    """JSON values by key. A value edited in place must be `put` again to reach the state file."""

    def __init__(self) -> None:
        self.rows: Json = {}
        self._changed: dict[str, None] = {}

    def put(self, key: str, value: object) -> None:
        self.rows[key] = value
        self._changed[key] = None

    def append(self, value: object) -> None:
        self.put(str(len(self.rows)), value)

    def clear(self) -> None:
        self._changed.update(dict.fromkeys(self.rows))
        self.rows.clear()

    def take_changes(self) -> list[tuple[str, Any]]:
        """The rows changed since the last call, with None for a deleted one."""
        changed, self._changed = self._changed, {}
        return [(key, self.rows.get(key)) for key in changed]


class Store:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None

    def load(self) -> Iterator[tuple[str, str, str, Any]]:
        if self._path is not None:
            for account_id, name, key, value in self._connect(self._path).execute(LOAD):
                yield account_id, name, key, json.loads(value)

    def write(self, account_id: str, tables: Iterable[tuple[str, Table]]) -> None:
        """Commit one call's changes together, so that a kill never parts a charge from its key."""
        changes = [(name, key, value) for name, table in tables for key, value in table.take_changes()]
        if self._path is None or not changes:
            return
        with self._lock, self._connect(self._path) as db:
            for name, key, value in changes:
                if value is None:
                    db.execute(DELETE, (account_id, name, key))
                else:
                    db.execute(UPSERT, (account_id, name, key, json.dumps(value)))

    def close(self) -> None:
        with self._lock:
            if self._db is not None:
                self._db.close()
                self._db = None

    def _connect(self, path: Path) -> sqlite3.Connection:
        if self._db is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, check_same_thread=False)
            self._db.executescript(SCHEMA)
        return self._db
