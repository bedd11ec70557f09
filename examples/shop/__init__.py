"""A small shop that takes its payments through Payonce. Start with README.md."""

import os

from flask import Flask

from payonce_client import Payonce, Retries

from . import orders, views


def create_app(payonce: Payonce | None = None) -> Flask:
    app = Flask(__name__)
    app.config.update(
        SECRET_KEY=os.environ["SHOP_SECRET_KEY"],
        WEBHOOK_SECRET=os.environ["SHOP_WEBHOOK_SECRET"],
        DATABASE=os.environ.get("SHOP_DATABASE", "shop.db"),
        PAYPAL_PROVIDER=os.environ.get("SHOP_PAYPAL_PROVIDER"),
        SESSION_COOKIE_NAME="shop",
        SESSION_COOKIE_SAMESITE="Lax",
        MAX_CONTENT_LENGTH=1_000_000,
    )
    # A shopper is waiting, so give up sooner than the client does by itself.
    app.extensions["payonce"] = payonce or Payonce(timeout=5, retries=Retries(give_up_after_seconds=5))
    app.register_blueprint(views.pages)
    app.register_blueprint(views.webhooks)
    with app.app_context():
        orders.create_tables()
    return app
