"""The steps of "Upgrading" in docs/deploying.md, on a throwaway stack that is taking payments."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from payonce.sandbox.client import Json
from payonce.sandbox.stack import IMPORT_ROOT, QUICK_RECOVERY, Stack
from payonce.sandbox.upgrade import verdict
from payonce.sandbox.upgrade.traffic import Shop

# So that each release inherits calls whose outcome the other never learned.
_PROVIDER_FAULTS = {"lost_request": 0.02, "lost_reply": 0.05, "502_after": 0.02, "429": 0.02}
_BOOKED = """
    SELECT j.payment_id, j.kind, e.amount FROM journals j
    JOIN entries e ON e.journal_id = j.id JOIN accounts a ON a.id = e.account_id
    WHERE j.payment_id IS NOT NULL AND a.code LIKE 'psp_clearing:%'
"""
_WORK_LEFT = "SELECT count(*) FROM outbox WHERE state <> 'finished' AND tick IS NULL"


def run(folder: Path, released: Path, sales_per_step: int) -> Json:
    with Stack(folder, settings=QUICK_RECOVERY, copies=2, root=released) as stack:
        shop, sales_by_step = Shop(stack), dict[str, int]()
        for account in stack.accounts.values():
            account.control.fault_rates(1, _PROVIDER_FAULTS)
        with shop.listening():
            with shop.selling():
                for step in _steps(stack):
                    _wait_for_sales(stack, shop, sales_per_step, step)
                    sales_by_step[step] = len(shop.sales) - sum(sales_by_step.values())
            stack.supervisor.wait_until(lambda: not _value(stack, _WORK_LEFT), "the last webhooks")
        logs = map(stack.supervisor.log_path, stack.processes["web"])
        replies = Counter(status for log in logs for status in verdict.statuses_in(log))
        findings = list(_findings(stack, shop, replies))
        return {
            "ok": not findings,
            "findings": findings,
            "payments": len(shop.sales),
            "refunds": sum(sale.refunded > 0 for sale in shop.sales),
            "sales_by_step": sales_by_step,
            "replies_by_status": dict(replies.most_common()),
            "requests_unanswered": shop.statuses.count(None),
            "provider_faults": sum(account.control.fault_count() for account in stack.accounts.values()),
            "provider_webhooks": _value(stack, "SELECT count(*) FROM inbox"),
            "merchant_webhooks": len(shop.events),
        }


def _steps(stack: Stack) -> Iterator[str]:
    """Take each step, and then name it."""
    revision = "SELECT version_num FROM alembic_version"
    before = _value(stack, revision)
    yield f"the release, on schema {before}"
    stack.root = IMPORT_ROOT
    stack.call("migrate")
    yield f"the release, on schema {_value(stack, revision)}"
    for name, other in zip(stack.processes["web"], reversed(stack.processes["web"]), strict=True):
        # As a load balancer would.
        for account in stack.accounts.values():
            account.control.webhooks(stack.urls[other] + account.webhook_path, account.webhook_secret)
        stack.supervisor.stop(name)
        yield _start(stack, "web", name)
    for kind in ("relay", "beat"):
        for name in stack.processes[kind]:
            stack.supervisor.stop(name)
            yield _start(stack, kind, name)
    stack.supervisor.stop(*stack.processes["worker"])
    for name in stack.processes["worker"]:
        yield _start(stack, "worker", name)


def _start(stack: Stack, kind: str, name: str) -> str:
    log_offset = stack.supervisor.log_path(name).stat().st_size
    stack.supervisor.start(name, stack.process_command(kind, name))
    stack.supervisor.wait_until(lambda: stack.is_ready(kind, name, log_offset), f"the new {name} to start")
    return f"new {name}"


def _wait_for_sales(stack: Stack, shop: Shop, more: int, step: str) -> None:
    wanted = len(shop.sales) + more
    stack.supervisor.wait_until(lambda: len(shop.sales) >= wanted, f"sales with {step}", timeout_seconds=60 + more)


def _findings(stack: Stack, shop: Shop, replies: Counter[int]) -> Iterator[str]:
    movements = (each for account in stack.accounts.values() for each in account.control.movements())
    moved = ((each.metadata.get("payonce_payment", ""), each.kind, each.amount) for each in movements)
    yield from verdict.differences(shop.sales, moved, "at the provider")
    with stack.connect() as conn:
        yield from verdict.differences(shop.sales, conn.execute(_BOOKED).fetchall(), "in the ledger")
        for kind, subject in conn.execute("SELECT kind, subject FROM cases WHERE status = 'open'"):
            yield f"A case is open: {kind}, about {subject}."
    if (payments := _value(stack, "SELECT count(*) FROM payments")) != len(shop.sales):
        yield f"{len(shop.sales)} sales made {payments} payments."
    yield from verdict.misannounced(shop.sales, shop.events)
    yield from (f"The audit found {each}" for each in stack.call("audit", "--json")["violations"])
    if crashes := max(replies[500], shop.statuses.count(500)):
        yield f"{crashes} requests got a 500."
    stack.supervisor.check()


def _value(stack: Stack, query: str) -> object:
    with stack.connect() as conn:
        return conn.execute(query).fetchall()[0][0]
