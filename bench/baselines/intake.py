"""The Flask intake that both baselines share."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from flask import Flask, abort, request
from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.ids import new_id
from bench.baselines import talking
from bench.baselines.connections import sessions
from bench.baselines.models import ApiKey, IdempotencyKey, InboxRow, Payment


class Order(BaseModel):
    amount: int = Field(gt=0)
    currency: str = Field(pattern="^[A-Z]{3}$")
    payment_method: str


def create_app(enqueue: Callable[[Session, Payment], None], enqueue_webhook: Callable[[Session, str], None]) -> Flask:
    """Both run in the request's transaction, so that nothing which was accepted is lost."""
    app = Flask(__name__)

    @app.post("/webhooks/<_provider_id>")
    def receive(_provider_id: str) -> str:
        event = talking.verified_event()
        # A repeat breaks the primary key.
        with suppress(IntegrityError), sessions.begin() as session:
            session.add(InboxRow(id=event["id"], body=event))
            enqueue_webhook(session, event["id"])
        return "ok"

    @app.post("/v1/payments")
    def create_payment() -> tuple[dict[str, Any], int]:
        key, fingerprint = request.headers["Idempotency-Key"], hashlib.sha256(request.data).digest()
        try:
            order = Order.model_validate_json(request.data)
        except ValidationError:
            abort(422)
        with sessions() as session:
            merchant_id = _authenticate(session)
            response = {"id": new_id("pay"), "state": "created", **order.model_dump()}
            payment = Payment(merchant_id=merchant_id, **response)
            session.add(IdempotencyKey(merchant_id=merchant_id, key=key, fingerprint=fingerprint, response=response))
            session.add(payment)
            try:
                enqueue(session, payment)
                session.commit()
            except IntegrityError:
                session.rollback()
                first = session.get_one(IdempotencyKey, (merchant_id, key))
                return (first.response, 202) if first.fingerprint == fingerprint else abort(422)
        return response, 202

    return app


def _authenticate(session: Session) -> str:
    digest = hashlib.sha256(request.headers.get("Authorization", "").removeprefix("Bearer ").encode()).digest()
    owner = select(ApiKey.merchant_id).where(ApiKey.digest == digest, ApiKey.revoked_at.is_(None))
    return session.scalar(owner) or abort(401)
