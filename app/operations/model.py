"""An operation and its attempts. Change them under their subject's lock."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, Literal, Self

from app.frozen import replace
from app.providers.contract import Kind
from app.providers.facts import Failure

CallKind = Literal["send", "look_up"]
Result = Literal["not_sent", "unknown", "key_spent", "refused", "answered", "unexpected", "not_found"]


class Status(StrEnum):
    QUEUED = auto()  # Nothing has reached the provider, as far as is recorded.
    UNKNOWN = auto()  # A send may have taken effect.
    WAITING = auto()  # The provider has answered and the result is still to come. It is never sent again.
    SUCCEEDED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Attempt:
    """One call. It commits first and has no result until its own is recorded, which covers a worker that died."""

    number: int
    kind: CallKind
    result: Result | None = None
    detail: str | None = None
    started_at: datetime = field(kw_only=True)

    @property
    def is_in_doubt(self) -> bool:
        return self.kind == "send" and self.result in (None, "unknown", "key_spent", "unexpected")


@dataclass(frozen=True, kw_only=True)
class Operation:
    id: str
    provider_id: str
    subject_id: str
    part_id: str | None = None  # The part of the subject that it is for, such as a refund.
    kind: Kind
    status: Status = Status.QUEUED
    amount: int
    details: dict[str, Any] | None = None
    internal: bool = False  # We started it ourselves, and the merchant is not shown it.
    actor: str
    request_id: str | None = None  # Joins the worker's log lines to the request's.
    failure: Failure | None = None
    created_at: datetime
    # These two are not loaded once it is closed.
    request: dict[str, Any] | None = None
    attempts: tuple[Attempt, ...] = ()

    @property
    def is_open(self) -> bool:
        return self.status not in (Status.SUCCEEDED, Status.FAILED)

    @property
    def may_have_arrived(self) -> bool:
        return any(result != "not_sent" for result in self._sends)

    @property
    def is_in_doubt(self) -> bool:
        return any(attempt.is_in_doubt for attempt in self.attempts)

    @property
    def was_refused(self) -> bool:
        return "refused" in self._sends

    @property
    def spent_keys(self) -> int:
        return self._sends.count("key_spent")

    @property
    def _sends(self) -> list[Result | None]:
        return [attempt.result for attempt in self.attempts if attempt.kind == "send"]

    def with_attempt(self, attempt: Attempt) -> Self:
        """With a new attempt, or with the result of one."""
        by_number = {each.number: each for each in (*self.attempts, attempt)}
        return replace(self, attempts=tuple(by_number.values()))
