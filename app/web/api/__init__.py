"""The merchants' API, under /v1."""

from app.web.api import cases, customers, disbursements, events, ledger, payments, refunds

BLUEPRINTS = (payments.api, refunds.api, customers.api, disbursements.api, ledger.api, cases.api, events.api)
