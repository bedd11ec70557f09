"""Checks of the account and the stack. They come first, so that a broken set-up fails once and quickly."""

from sqlalchemy import text

from app.merchants.provider_accounts import Keyring
from payonce.certify.session import Failed, Session

# A worker takes a row within a second. This leaves room for one that is still starting.
_WORKER_SECONDS = 15
_RECEIVED = text("""
    SELECT count(*) FILTER (WHERE result IS NULL) AS waiting, count(*) AS received
    FROM inbox WHERE provider_id = :provider_id AND received_at >= :since
""")


def account(session: Session) -> str:
    if (reason := session.account.paused_reason) is not None:
        raise Failed(f"The account is paused ({reason}). Run: payonce providers resume {session.account.id}")
    return "The account is in test mode, and is not paused."


def credentials(session: Session) -> str:
    if problem := session.adapter.check_credentials():
        raise Failed(
            f"The provider did not take the key: {problem.rstrip('.')}. Check the account's address and options with "
            f"`payonce providers list --json`, or set the key with: {_update(session)}"
        )
    return "The provider takes the API key."


def webhook_secret(session: Session) -> str:
    if not Keyring(session.settings).webhook_secrets(session.account):
        raise Failed(
            f"The account has no webhook secret. Have the provider send webhooks to {session.account.webhook_path} at "
            f"Payonce's public address, then set the secret with: {_update(session)}"
        )
    return "The account has a webhook secret."


def api(session: Session) -> str:
    session.get("/v1/payments?limit=1")
    return f"Payonce answers at {session.options.url}."


def worker(session: Session) -> str:
    """It starts the payment that the checks `success` and `webhook` follow."""
    payment_id, seconds = session.pay("success"), min(_WORKER_SECONDS, session.options.step_seconds)
    for _ in session.tries("a worker", seconds):
        if session.timeline(payment_id, "attempt"):
            return "A worker called the provider."
    raise Failed(
        f"No worker took {payment_id} within {seconds:g} s. Start `payonce relay` and `payonce worker` with the same "
        "DATABASE_URL and REDIS_URL. If they are running, `payonce status` shows whether work is queued before it."
    )


def webhook(session: Session) -> str:
    """Only a webhook with a good signature is kept."""
    payment_id = session.payments["success"]
    for _ in session.tries("a webhook"):
        for item in session.timeline(payment_id, "webhook"):
            if item["result"] in ("applied", "no_change"):
                return f"A signed {item['event']} webhook arrived for {payment_id}, and was understood."
    with session.engine.connect() as conn:
        waiting, received = conn.execute(
            _RECEIVED, {"provider_id": session.account.id, "since": session.started_at}
        ).one()
    if waiting:
        raise Failed(f"{waiting} webhooks are stored and not applied. A worker must serve the `inbox` queue.")
    if received:
        raise Failed(f"Signed webhooks arrived, but none told of {payment_id}. {session.plan.webhook_advice}")
    raise Failed(
        f"No signed webhook arrived within {session.options.step_seconds:g} s. The provider must be able to reach "
        f"{session.account.webhook_path} at Payonce's public address. {session.plan.webhook_advice} If its delivery "
        f"log shows HTTP 400, the secret is wrong: {_update(session)}"
    )


def _update(session: Session) -> str:
    return f"payonce providers update {session.account.id} --prompt"
