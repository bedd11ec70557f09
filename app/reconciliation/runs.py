"""When each periodic job last finished, and what it found."""

from dataclasses import dataclass
from datetime import datetime

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, text

from app.db import Json


@dataclass(frozen=True)
class Run:
    finished_at: datetime
    result: Json


_RECORD = text("""
    INSERT INTO job_runs (job, finished_at, result) VALUES (:job, now(), :result)
    ON CONFLICT (job) DO UPDATE SET finished_at = excluded.finished_at, result = excluded.result
""")


def record(conn: Connection, job: str, result: object) -> None:
    conn.execute(_RECORD, {"job": job, "result": to_jsonable_python(result)})


def latest(conn: Connection) -> dict[str, Run]:
    rows = conn.execute(text("SELECT job, finished_at, result FROM job_runs"))
    return {job: Run(finished_at, result) for job, finished_at, result in rows}
