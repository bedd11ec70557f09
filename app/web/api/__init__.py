"""The merchants' API, under /v1."""

from app.web.api import cases, customers, disbursements, events, ledger, months, payments, refunds

BLUEPRINTS = (
    *(payments.api, refunds.api, customers.api, disbursements.api),
    *(ledger.api, months.api, cases.api, events.api),
)
