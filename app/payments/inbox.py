"""Webhooks in: verify, store and acknowledge at once; then work from the stored row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import structlog
from sqlalchemy import Connection, Engine

import outbox
from app import cases, topics
from app.cases import CaseKind, Problem
from app.db import Prepared, transact
from app.ids import new_id
from app.merchants import provider_accounts
from app.merchants.provider_accounts import Keyring, ProviderAccount
from app.payments import guard
from app.payments.store import Cause
from app.providers.contract import BadWebhook
from app.providers.facts import PaymentFact, ProviderFact, Rejection, Remark, Reported, ReportReady
from app.settings import Settings

_RESULTS = {"applied": "applied", "no_change": "no_change", "unexpected": "case"}
_NO_MONEY = (Reported.PREPARED, Reported.DECLINED, Reported.FAILED, Reported.CANCELLED, Reported.EXPIRED)


@dataclass(frozen=True)
class _Stored:
    id: str
    provider_id: str
    type: str
    body: bytes
    result: str | None
    age_seconds: float


_STORE = Prepared("""
    INSERT INTO inbox (id, provider_id, event_key, type, body) VALUES (:id, :provider_id, :key, :type, :body)
    ON CONFLICT (provider_id, event_key) DO NOTHING
""")
_LOAD = Prepared("""
    SELECT id, provider_id, type, body, result, date_part('epoch', now() - received_at) AS age_seconds
    FROM inbox WHERE id = :id
""")
_RECORD = Prepared("""
    UPDATE inbox SET payment_id = coalesce(:payment_id, payment_id), result = CAST(:result AS text),
                     processed_at = CASE WHEN CAST(:result AS text) IS NOT NULL THEN now() END
    WHERE id = :id
""")
_BY_TAG = Prepared("""
    SELECT id, provider_id FROM payments
    WHERE id = coalesce(:payment_id, (SELECT payment_id FROM operations WHERE id = :operation_id))
""")
_BY_REFERENCE = Prepared("SELECT id FROM payments WHERE provider_reference = :reference AND provider_id = :provider_id")


def receive(conn: Connection, keyring: Keyring, provider_id: str, body: bytes, headers: Mapping[str, str]) -> None:
    account = provider_accounts.get(conn, provider_id)
    if not (secrets := keyring.webhook_secrets(account)):
        raise BadWebhook("no_webhook_secret", "This provider account has no webhook secret yet.")
    for notice in keyring.adapter(account).verify_webhook(body, headers, secrets):
        inbox_id = new_id("inb")
        if _STORE.run(conn, {"id": inbox_id, "provider_id": account.id, **vars(notice)}):
            outbox.enqueue(conn, topics.INBOX, inbox_id, lane=f"inbox:{account.id}")


def process(engine: Engine, settings: Settings, keyring: Keyring, lease: outbox.Lease) -> None:
    def work(conn: Connection) -> None:
        stored = _Stored(*_LOAD.first(conn, {"id": lease.subject}))
        if stored.result or _apply(conn, settings, keyring, stored):
            outbox.finish(conn, lease)
        else:
            delay = outbox.backoff_seconds(lease.attempt, cap_seconds=settings.retry_cap_seconds)
            outbox.release(conn, lease, delay_seconds=delay)

    transact(engine, work)


def announced_report(conn: Connection, keyring: Keyring, inbox_id: str) -> tuple[ProviderAccount, str] | None:
    """The account and the URL of the report that a stored webhook announced."""
    stored = _Stored(*_LOAD.first(conn, {"id": inbox_id}))
    account = provider_accounts.get(conn, stored.provider_id)
    notice = keyring.adapter(account).read_notice(stored.body)
    return (account, notice.url) if isinstance(notice, ReportReady) else None


def _apply(conn: Connection, settings: Settings, keyring: Keyring, stored: _Stored) -> bool:
    """Return False if the notice has to wait."""

    def record(result: str | None, payment_id: str | None = None) -> bool:
        _RECORD.run(conn, {"id": stored.id, "payment_id": payment_id, "result": result})
        return result is not None

    account = provider_accounts.get(conn, stored.provider_id)
    if (fact := keyring.adapter(account).read_notice(stored.body)) is None:
        return record("not_understood")
    if isinstance(fact, ReportReady):
        outbox.enqueue(conn, topics.REPORT, stored.id)
        return record("applied")
    if fact.tag and fact.tag.installation not in (None, provider_accounts.installation_id(conn)):
        fact = replace(fact, tag=None)
    payment_id = _find_payment(conn, account, fact)
    if isinstance(fact, Remark):
        return record("not_understood" if payment_id else "not_ours", payment_id)
    if payment_id is None:
        return record("case" if _report_stranger(conn, account, fact) else "not_ours")

    structlog.contextvars.bind_contextvars(payment_id=payment_id)
    verdict = guard.apply(conn, payment_id, fact, Cause("webhook", stored.id, actor=account.name)).verdict
    if verdict != "early":
        cases.settle(conn, [stored.id], "What it waited for has arrived.")
        return record(_RESULTS[verdict], payment_id)
    if stored.age_seconds > settings.escalate_after_seconds:
        summary = f"A {stored.type} webhook for {payment_id} still waits for news that should have come first."
        problem = Problem(CaseKind.EARLY_FACT, stored.id, summary, {"fact": fact})
        cases.open_case(conn, problem, merchant_id=account.merchant_id, payment_id=payment_id)
    return record(None, payment_id)


def _find_payment(conn: Connection, account: ProviderAccount, fact: ProviderFact | Remark) -> str | None:
    """A webhook can beat the reply that brings the provider's reference, and then only our tag finds the payment.

    A reference that we hold outranks the tag, which can be edited or copied at the provider.
    """
    if found := _BY_REFERENCE.first(conn, {"provider_id": account.id, "reference": fact.payment_reference}):
        return str(found[0])
    payment_id, provider_id = (fact.tag and _BY_TAG.first(conn, vars(fact.tag))) or (None, None)
    return str(payment_id) if provider_id == account.id else None


def _report_stranger(conn: Connection, account: ProviderAccount, fact: ProviderFact) -> bool:
    """Our own tag on a payment that we do not know means that we have lost data."""
    if fact.tag is None or isinstance(fact, Rejection) or (isinstance(fact, PaymentFact) and fact.status in _NO_MONEY):
        return False
    # Two provider accounts can be one account at the provider, and then each hears of the other's payments.
    if _BY_TAG.first(conn, vars(fact.tag)):
        return False
    our_name = str(fact.tag.payment_id or fact.tag.operation_id)
    reference = fact.payment_reference or our_name
    summary = f"The provider has {reference}, which we made as {our_name} and have no record of."
    problem = Problem(CaseKind.UNKNOWN_PAYMENT, reference, summary, {"fact": fact, "provider": account.id})
    cases.open_case(conn, problem, merchant_id=account.merchant_id)
    return True
