"""Every kind of outbox row. Each kind of work has its own queue, so that none waits behind another."""

from outbox import Topic

OPERATION = Topic("operation", queue="provider")
CUSTOMER_OPERATION = Topic("customer_operation", queue="provider")
TRANSFER = Topic("transfer", queue="provider")
INBOX = Topic("inbox", queue="inbox")
ALERT = Topic("alert", queue="webhooks")
DELIVERY = Topic("delivery", queue="webhooks")
SWEEP = Topic("sweep", queue="maintenance")
FEED = Topic("feed", queue="maintenance")
SEAL = Topic("seal", queue="maintenance")
AUDIT_RECENT = Topic("audit_recent", queue="maintenance")
AUDIT_FULL = Topic("audit_full", queue="maintenance")
REPORT = Topic("report", queue="maintenance")
SETTLEMENT_PULL = Topic("settlement_pull", queue="maintenance")
SETTLEMENT_REVIEW = Topic("settlement_review", queue="maintenance")
PRUNE = Topic("prune", queue="maintenance")

QUEUES = ("provider", "inbox", "webhooks", "maintenance")
