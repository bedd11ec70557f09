"""Telling a person about a new case."""

import json
from html import escape
from urllib.parse import unquote

import structlog
import urllib3
from sqlalchemy import Engine

import outbox
from app import outbound
from app.cases.store import Case, get_case
from app.settings import Settings

log = structlog.get_logger()

# About a day at the longest wait. The case itself stays open and listed.
_MAX_ATTEMPTS = 300
_RETRY_CAP_SECONDS = 600


def deliver(engine: Engine, settings: Settings, lease: outbox.Lease) -> None:
    with engine.connect() as conn:
        case = get_case(conn, lease.subject)
    # Here and not where the case is opened, since that transaction may yet roll back.
    log.warning("case_opened", case_id=case.id, kind=case.kind, payment_id=case.payment_id, summary=case.summary)
    done = settings.alert_url is None or _post(settings.alert_url, case, settings.provider_timeout_seconds)
    with engine.begin() as conn:
        if done or lease.attempt >= _MAX_ATTEMPTS:
            outbox.finish(conn, lease)
        else:
            delay = outbox.backoff_seconds(lease.attempt, cap_seconds=_RETRY_CAP_SECONDS)
            outbox.release(conn, lease, delay_seconds=delay)


def _post(url: str, case: Case, timeout_seconds: float) -> bool:
    since = "" if case.status == "open" else " It has been closed since."
    message = f"Payonce opened a case, {case.kind}: {case.summary}{since}\nSee: payonce cases show {case.id}"
    # Slack reads angle brackets as links and mentions.
    body, headers = json.dumps({"text": escape(message, quote=False)}), {"Content-Type": "application/json"}
    if login := urllib3.util.parse_url(url).auth:
        headers |= urllib3.make_headers(basic_auth=unquote(login))
    try:
        reply = outbound.client_for(url).notify(url, headers, body.encode(), seconds=timeout_seconds)
        if 200 <= reply.status_code < 300:
            return True
        trouble = f"HTTP {reply.status_code}"
    except outbound.NoReply as error:
        # Only its name, because the message quotes the URL, which is a secret.
        trouble = type(error).__name__
    log.error("alert_not_delivered", case_id=case.id, trouble=trouble)
    return False
