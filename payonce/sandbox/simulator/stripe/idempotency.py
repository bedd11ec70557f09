"""Stripe's memory of a key: the first result, whatever it was, for 24 hours."""

import hashlib
import json

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.stripe.errors import InvalidParameter
from payonce.sandbox.simulator.stripe.form import Form
from payonce.sandbox.simulator.wire import JSON, Reply, Request

WINDOW_SECONDS = 24 * 3600
MAX_KEY_LENGTH = 255


def recall(account: Account, request: Request, form: Form) -> Reply | None:
    """The stored result of this request, as it was then, not as the object is now."""
    key = request.idempotency_key
    if key is None:
        return None
    if len(key) > MAX_KEY_LENGTH:
        raise InvalidParameter(f"An idempotency key has at most {MAX_KEY_LENGTH} characters.")
    stored = account.keys.rows.get(key)
    if stored is None or account.now() >= stored["at"] + WINDOW_SECONDS:
        return None
    if stored["fingerprint"] != _fingerprint(request, form):
        raise InvalidParameter(f"The key '{key}' was first used for another request.", type="idempotency_error")
    headers = JSON | {"Idempotent-Replayed": "true"}
    if stored["status"] == 500:
        headers["Stripe-Should-Retry"] = "false"
    return Reply(stored["status"], stored["body"], headers)


def remember(account: Account, request: Request, form: Form, reply: Reply) -> None:
    if request.idempotency_key is not None:
        stored = {"at": account.now(), "fingerprint": _fingerprint(request, form)}
        account.keys.put(request.idempotency_key, stored | {"status": reply.status, "body": reply.body})


def _fingerprint(request: Request, form: Form) -> str:
    return hashlib.sha256(json.dumps([request.path, sorted(form.pairs)]).encode()).hexdigest()
