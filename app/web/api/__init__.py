"""The merchants' API, under /v1."""

from app.web.api import cases, events, ledger, payments, refunds

BLUEPRINTS = (payments.api, refunds.api, ledger.api, cases.api, events.api)
