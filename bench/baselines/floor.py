"""The floor: a payment's five HTTP exchanges and nothing else. With no database or queue, a crash loses everything."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from flask import Flask, request

from app.ids import new_id
from bench.baselines import talking


def web() -> Flask:
    app, threads, handled = Flask(__name__), ThreadPoolExecutor(int(os.environ["CONCURRENCY"])), set[str]()

    @app.post("/v1/payments")
    def create_payment() -> tuple[dict[str, Any], int]:
        payment = {"id": new_id("pay"), **request.get_json()}
        threads.submit(charge, payment)
        return payment, 202

    @app.post("/webhooks/<_provider_id>")
    def receive(_provider_id: str) -> str:
        handled.add(talking.verified_event()["id"])
        return "ok"

    app.add_url_rule("/handled", "handled", lambda: str(len(handled)))
    return app


def charge(payment: dict[str, Any]) -> None:
    intent_id = talking.create_intent(payment["id"], payment["amount"], payment["currency"], payment["payment_method"])
    if talking.confirm_intent(payment["id"], intent_id):
        talking.tell_shop(new_id("evt"), payment)


if __name__ == "__main__":
    talking.serve(web)
