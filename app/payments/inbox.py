"""Working on a stored webhook: find its payment, read the provider's object if need be, and apply the fact."""

import gzip
from dataclasses import dataclass, replace
from typing import Literal, cast

from sqlalchemy import Connection, Engine, text

import outbox
from app import cases, topics
from app.cases import CaseKind, Problem
from app.customers import guard as customers
from app.db import Bulk, Json, by_key
from app.db.batches import Alone, Batches, Served
from app.disbursements import guard as disbursements
from app.merchants import provider_accounts
from app.merchants.provider_accounts import Keyring, ProviderAccount
from app.operations.dispatch import Throttle
from app.payments import guard, loading, owners
from app.payments.rules.inputs import Disown
from app.payments.rules.model import Cause
from app.payments.verifying import Verifier
from app.providers.contract import Answered, NotFound, NotSent, Outcome, Unknown
from app.providers.facts import MethodNews, PaymentFact, Prompt, ProviderFact, Remark, Reported, ReportReady, Transfer
from app.settings import Settings
from outbox import Lease

Result = Literal["applied", "no_change", "not_ours", "not_understood", "case"]
_RESULTS: dict[str, Result] = {"applied": "applied", "no_change": "no_change", "unexpected": "case"}
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class _Stored:
    id: str
    provider_id: str
    type: str
    body: bytes
    result: str | None
    age_seconds: float
    unverified: bool | None


@dataclass(frozen=True)
class _Read:
    """What the provider gave for a prompt."""

    outcome: Outcome | MethodNews | None


@dataclass
class _Work:
    """One stored webhook on its way through a batch. With no result at the end, it waits."""

    lease: Lease
    stored: _Stored
    account: ProviderAccount
    fact: ProviderFact | Remark | None = None
    prompt: Prompt | None = None  # To be read before anything is applied.
    payment_id: str | None = None
    result: Result | None = None
    waits_for: str = "news that should have come first"
    error: Exception | None = None

    @property
    def cause(self) -> Cause:
        return Cause("webhook", self.stored.id, actor=self.account.name, provider_id=self.account.id)


_LOAD = Bulk.select("""
    SELECT id, provider_id, type, body, result, date_part('epoch', now() - received_at), unverified
    FROM inbox WHERE id = :id
""")
_RECORD = Bulk(f"""
    UPDATE inbox SET payment_id = coalesce(:payment_id, payment_id), result = :result,
                     body = coalesce(decode(:packed, 'hex'), body),
                     processed_at = CASE WHEN :result IS NOT NULL THEN now() END
    FROM asked WHERE {by_key("id", "id")}
""")
_EARLIER = text("SELECT body FROM inbox WHERE payment_id = :payment_id AND type = :type AND result IS NOT NULL")


class Inbox:
    def __init__(self, engine: Engine, settings: Settings, keyring: Keyring, throttle: Throttle) -> None:
        self._settings, self._keyring, self._throttle = settings, keyring, throttle
        self.batches = Batches(engine, self._serve)
        self._verifier = Verifier(engine, settings, keyring)

    def process(self, lease: Lease) -> None:
        work = self.batches((lease, None))
        if work.stored.unverified:
            if not self._verifier.verify(lease, work.account, work.stored.body, work.stored.age_seconds):
                return
            work = self.batches((lease, None))
        if work.prompt:
            self.batches((lease, self._read(work.account, work.prompt)))

    def _read(self, account: ProviderAccount, prompt: Prompt) -> _Read:
        """Between transactions. Reading changes nothing at the provider, so it is no operation."""
        if self._throttle.permit(account):
            return _Read(NotSent("the rate limit"))
        return _Read(self._keyring.adapter(account).read_object(prompt))

    def _serve(self, conn: Connection, asks: list[tuple[Lease, _Read | None]], together: bool) -> list[Served[_Work]]:
        rows = [_Stored(*row) for row in _LOAD.first_of_each(conn, [{"id": lease.subject} for lease, _ in asks])]
        accounts = provider_accounts.get_each(conn, {row.provider_id for row in rows})
        works = [_Work(lease, row, accounts[row.provider_id]) for (lease, _), row in zip(asks, rows, strict=True)]
        for work, (_, read) in zip(works, asks, strict=True):
            if work.stored.result is None and not work.stored.unverified:
                self._understand(conn, work, read)
        _place(conn, [work for work in works if work.fact and not _is_for_a_setup(conn, work)], together)
        ready = [work for work in works if work.fact and not (work.prompt or work.result or work.error)]
        _apply(conn, self._keyring, ready, together)
        self._conclude(conn, [work for work in works if not (work.prompt or work.error or work.stored.unverified)])
        return [work.error or work for work in works]

    def _understand(self, conn: Connection, work: _Work, read: _Read | None) -> None:
        said = self._keyring.adapter(work.account).read_notice(work.stored.body)
        match said, read and read.outcome:
            case ReportReady(), _:
                outbox.enqueue(conn, topics.REPORT, work.stored.id, lane=f"report:{work.account.id}")
                work.result = "applied"
            case (MethodNews() as news, _) | (Prompt(), MethodNews() as news):
                work.result = "applied" if customers.hear_of_method(conn, work.account.id, news) else "not_ours"
            case Prompt(hint=hint) as prompt, _ if read is None:
                work.prompt, work.fact = prompt, hint if hint and hint.payment_reference else None
            case Prompt(), Answered(fact=fact):
                work.fact = fact
            case Prompt(), Transfer() as transfer:
                is_ours = disbursements.hear_of_transfer(conn, work.account, transfer, actor=work.account.name)
                work.result = "applied" if is_ours else "not_ours"
            case Prompt(hint=hint), NotFound() | NotSent(bad_credentials=True) if hint:
                work.fact = hint
            case Prompt(reference=reference), NotFound() | NotSent() | Unknown():
                work.waits_for = f"the provider to let us read {reference}"
            case Prompt(), _:
                work.result = "no_change"
            case None, _:
                work.result = "not_understood"
            case _ if not isinstance(said, Prompt | ReportReady | MethodNews):
                work.fact = said

    def _conclude(self, conn: Connection, works: list[_Work]) -> None:
        new = [work for work in works if work.stored.result is None]
        _RECORD.write(conn, [_outcome(work) for work in new])
        waited = [work.stored.id for work in new if work.result and work.lease.attempt > 1]
        cases.settle(conn, waited, "What it waited for has arrived.")
        for work in new:
            if work.result is None and work.stored.age_seconds > self._settings.escalate_after_seconds:
                whose = f" for {work.payment_id}" if work.payment_id else ""
                summary = f"A {work.stored.type} webhook{whose} still waits for {work.waits_for}."
                problem = Problem(CaseKind.EARLY_FACT, work.stored.id, summary, {"fact": work.fact})
                cases.open_case(conn, problem, merchant_id=work.account.merchant_id, payment_id=work.payment_id)

        outbox.finish_each(conn, [work.lease for work in works if work.result or work.stored.result])
        for work in new:
            if work.result is None:
                delay = outbox.backoff_seconds(work.lease.attempt, cap_seconds=self._settings.retry_cap_seconds)
                outbox.release(conn, work.lease, delay_seconds=delay)


def unpacked(body: bytes) -> bytes:
    """The body of a webhook that has been applied to its payment."""
    return gzip.decompress(body) if body.startswith(_GZIP) else body


def _outcome(work: _Work) -> Json:
    """Only now is the body packed, since the last release's workers could not read it."""
    packed = gzip.compress(work.stored.body, 1, mtime=0) if work.result and work.payment_id else None
    return {"id": work.stored.id, "payment_id": work.payment_id, "result": work.result, "packed": packed}


def announced_report(conn: Connection, keyring: Keyring, inbox_id: str) -> tuple[ProviderAccount, str] | None:
    """The account and the URL of the report that a stored webhook announced."""
    stored = _Stored(*_LOAD.first_of_each(conn, [{"id": inbox_id}])[0])
    account = provider_accounts.get(conn, stored.provider_id)
    notice = keyring.adapter(account).read_notice(stored.body)
    return (account, notice.url) if isinstance(notice, ReportReady) else None


def _is_for_a_setup(conn: Connection, work: _Work) -> bool:
    """If so, it is applied here, unless it is to be read first."""
    subject_id = work.fact.tag.payment_id if work.fact and work.fact.tag else None
    if not (subject_id and subject_id.startswith("set_")):
        return False
    if not work.prompt:
        fact = work.fact if isinstance(work.fact, PaymentFact) else None
        work.result = (
            "applied" if fact and customers.hear_of_setup(conn, work.account.id, subject_id, fact) else "not_ours"
        )
    return True


def _place(conn: Connection, works: list[_Work], together: bool) -> None:
    """Find each one's payment. What is not about one of ours ends here, and is not read."""
    found = owners.find_each(conn, [(work.account.id, work.fact) for work in works if work.fact])
    for work, owner in zip(works, found, strict=True):
        work.fact, work.payment_id = owner.fact, owner.payment_id
        if together and owner.payment_id and (owner.typed_for or _is_of_a_numbered_try(owner.fact)):
            # These wait for a payment's lock before the guard does.
            work.error = Alone()
        elif owner.typed_for:
            guard.apply(conn, owner.typed_for, Disown(str(owner.payment_id)), work.cause)
        if work.prompt and work.prompt.only_for_holds and not owner.was_held:
            work.prompt = None
        if isinstance(owner.fact, Remark):
            work.result = "not_understood" if owner.payment_id else "not_ours"
        elif owner.payment_id is None:
            work.prompt, work.result = None, "case" if owner.is_lost else "not_ours"
            if owner.is_lost:
                cases.open_case(conn, owners.lost(owner.fact, work.account.id), merchant_id=work.account.merchant_id)


def _apply(conn: Connection, keyring: Keyring, works: list[_Work], together: bool) -> None:
    asks = [(str(work.payment_id), _numbered(conn, keyring, work), work.cause) for work in works]
    for work, decision in zip(works, guard.apply_each(conn, asks, together=together), strict=True):
        if isinstance(decision, Exception):
            work.error = decision
        else:
            work.result = _RESULTS.get(decision.verdict)


def _is_of_a_numbered_try(fact: ProviderFact | Remark) -> bool:
    return isinstance(fact, PaymentFact) and (fact.status is Reported.CAPTURE_FAILED or fact.try_number > 1)


def _numbered(conn: Connection, keyring: Keyring, work: _Work) -> ProviderFact:
    """Repeats are never stored, so each further failure of a capture, or further new try, is about the next try."""
    fact = cast(ProviderFact, work.fact)
    if not (isinstance(fact, PaymentFact) and _is_of_a_numbered_try(fact)):
        return fact
    loading.lock(conn, [str(work.payment_id)])
    bodies = conn.scalars(_EARLIER, {"payment_id": work.payment_id, "type": work.stored.type})
    earlier = [keyring.adapter(work.account).read_notice(unpacked(body)) for body in bodies]
    # A second object at the provider has tries of its own. A body that was pruned counts as this one's.
    others = [
        each for each in earlier if isinstance(each, PaymentFact) and each.payment_reference != fact.payment_reference
    ]
    return replace(fact, try_number=fact.try_number + len(earlier) - len(others))
