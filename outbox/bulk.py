"""Statements that serve many callers at once, and a way to run plain functions so that they share them.

Most of a small statement's cost is in sending it and setting it up, and not in its rows. `in_step` runs
several functions on one connection, pauses each at a `Bulk` statement, and sends the statement once for all
that reached it. The functions are written for one payment and cannot tell. Called from anywhere else, a
`Bulk` statement runs at once, for its one caller.
"""

from collections.abc import Callable, Hashable, Sequence
from contextvars import Context
from typing import Any, NamedTuple, Self

from greenlet import getcurrent, greenlet
from pydantic_core import to_json
from sqlalchemy import Connection

from outbox.prepared import PARAMETER, Prepared, Values


class Bulk:
    def __init__(self, sql: str, **types: str) -> None:
        """`sql` reads from `asked`, which has a row for each caller. `:name` is that caller's value.

        Values are text unless `types` says otherwise, and bytes arrive in hex. A result's first column
        must be `asked.caller`, which says whose row it is.
        """
        self._names = list(dict.fromkeys(PARAMETER.findall(sql)))
        asked = f"""
            asked (caller, {", ".join(f"_{name}" for name in self._names)}) AS (
                SELECT * FROM json_to_recordset(CAST(:callers AS json))
                AS (caller integer, {", ".join(f'"{name}" {types.get(name, "text")}' for name in self._names)})
            )
        """
        body = PARAMETER.sub(r"asked._\1", sql.strip())
        self.prepared = Prepared(f"WITH {asked}, {body[4:]}" if body.startswith("WITH") else f"WITH {asked} {body}")

    @classmethod
    def select(cls, sql: str, **types: str) -> Self:
        """From a query that is written for one caller."""
        return cls(f"SELECT asked.caller, found.* FROM asked, LATERAL ({sql} OFFSET 0) found", **types)

    def all(self, conn: Connection, values: Values) -> list[Any]:
        if (member := _member_on(conn)) is None:
            return self.for_each(conn, [values])[0]
        rows: list[Any] = member.step.switch((self, values))
        return rows

    def first(self, conn: Connection, values: Values) -> Any:
        return next(iter(self.all(conn, values)), None)

    def run(self, conn: Connection, values: Values) -> None:
        self.all(conn, values)

    def for_each(self, conn: Connection, callers: Sequence[Values]) -> list[list[Any]]:
        asked = [{name: values[name] for name in self._names} | {"caller": at} for at, values in enumerate(callers)]
        answers: list[list[Any]] = [[] for _ in callers]
        for row in self.prepared.all(conn, {"callers": to_json(asked, bytes_mode="hex").decode()}):
            answers[row[0]].append(row[1:])
        return answers


def by_key(column: str, name: str) -> str:
    """`column = :name` for an UPDATE, in a form that can only be planned as one index look-up for each caller.

    With a plain `=`, a plan made while the table was small may go on reading the whole index. This is for
    an index's first column, and the later ones need the plain form.
    """
    return f"{column} = ANY(ARRAY[:{name}])"


class Collision(Exception):
    """Two functions that run in step need the same lock."""


def claim(conn: Connection, lock: Hashable) -> None:
    """Call this with every lock. PostgreSQL does not keep apart those who share a transaction."""
    if (member := _member_on(conn)) is not None and member.holders.setdefault(lock, id(member)) != id(member):
        raise Collision


class Work(NamedTuple):
    run: Callable[[Connection], Any]
    context: Context | None


class _Member(greenlet):
    def __init__(self, work: Work, conn: Connection, holders: dict[Hashable, int]) -> None:
        super().__init__(work.run)
        self.gr_context = work.context
        self.conn, self.holders, self.step = conn, holders, getcurrent()
        self.result: Any = None


def _member_on(conn: Connection) -> _Member | None:
    current = getcurrent()
    return current if isinstance(current, _Member) and current.conn is conn else None


def in_step(conn: Connection, works: Sequence[Work]) -> list[Any]:
    """Run each function, and return the results. The first error ends them all."""
    # By id, since the collector cannot see a cycle through a dict that was given a running greenlet.
    holders: dict[Hashable, int] = {}
    members = [_Member(work, conn, holders) for work in works]
    paused: dict[Bulk, list[tuple[_Member, Values]]] = {}

    def advance(member: _Member, given: object) -> None:
        reached = member.switch(given)
        if member.dead:
            member.result = reached
        else:
            statement, values = reached
            paused.setdefault(statement, []).append((member, values))

    try:
        for member in members:
            advance(member, conn)
        while paused:
            # The most wanted goes first, so that those who are behind catch up with the rest.
            statement = max(paused, key=lambda each: len(paused[each]))
            callers = paused.pop(statement)
            answers = statement.for_each(conn, [values for _, values in callers])
            for (member, _), rows in zip(callers, answers, strict=True):
                advance(member, rows)
    finally:
        for member in members:
            if not member.dead:
                member.throw()
    return [member.result for member in members]
