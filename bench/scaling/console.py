"""Every page of the console, and a range of searches, against a small database and a large one."""

import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import click
import psutil
from flask import Flask

from app.web import console as served
from bench import rig, tables
from bench.rig import Deployment
from bench.scaling import size

# A row for each variable in the console's routes.
_VALUES = {
    "payment_id": "SELECT max(payment_id) FROM refunds",
    "customer_id": "SELECT min(id) FROM customers",
    "case_id": "SELECT max(id) FROM cases",
    "journal_id": "SELECT max(id) FROM journals",
    "delivery_id": "SELECT max(id) FROM webhook_deliveries WHERE status = 'failed'",
    "endpoint_id": "SELECT max(id) FROM webhook_endpoints",
    "import_id": "SELECT max(id) FROM settlement_imports",
    "provider_id": "SELECT min(id) FROM provider_accounts",
    "merchant_id": "SELECT min(id) FROM merchants",
    "bank_id": "SELECT min(id) FROM banks",
    "destination_id": "SELECT max(id) FROM destinations",
    "disbursement_id": "SELECT max(id) FROM disbursements",
    "file_id": "SELECT max(id) FROM disbursement_files",
    "month_name": "SELECT to_char(now() - interval '35 days', 'YYYY-MM')",
    "word": "SELECT 'paid'",
    "action": "SELECT 'refund'",
    "code": "SELECT 'revenue'",
    "currency": "SELECT 'USD'",
}
_SOUGHT = {
    "reference": "SELECT reference FROM payments WHERE reference LIKE 'Order%' ORDER BY id LIMIT 1",
    "uuid": "SELECT left(reference, 8) FROM payments WHERE length(reference) = 36 ORDER BY id LIMIT 1",
    "email": "SELECT personal ->> 'receipt_email' FROM payments WHERE personal IS NOT NULL ORDER BY id LIMIT 1",
    "refund": "SELECT min(provider_reference) FROM refunds",
    "former": "SELECT id FROM provider_accounts WHERE name = 'former'",
    "day": "SELECT (min(created_at) + interval '5 days')::date FROM payments",
    "middle": "SELECT id FROM payments ORDER BY id OFFSET (SELECT count(*) / 2 FROM payments) LIMIT 1",
}
_QUERIES = {
    "/payments": [
        *("q={reference}", "q={uuid}", "q=order", "q=legacy", "q=104", "q=1042", "q=10422", "q=nothing-like-it", "q=7"),
        *("q={payment_id}", "q={refund}", "q={email}", "q=USER77@example.com", "q=smith", "q=lena müller", "q=0042"),
        *("amount=19.99", "amount=123.45", "amount=9999.99", "currency=USD", "currency=CHF", "currency=JPY"),
        *("provider={provider_id}", "provider={former}", "state=failed", "state=unknown", "state=disputed"),
        *("merchant={merchant_id}", "day={day}", "day={day}&amount=19.99&currency=EUR", "q=order&state=unknown"),
        *("q=order&currency=CHF&state=failed", "q=order&provider={former}", "q=smith&amount=123.45"),
        *("cursor={middle}", "q=order&cursor={middle}", "format=csv"),
    ],
    "/customers": ["q=smith", "q=user77@example.com", "q=nobody"],
    "/disputes": ["status=decided"],
    "/cases": ["status=closed"],
    "/webhooks": ["status=failed"],
    "/accounts": ["at={day}"],
    "/accounts/{merchant_id}/revenue/USD": ["from={day}&to={day}", "from={day}&to={day}&format=csv"],
    "/ledger": ["from={day}&to={day}&format=csv"],
}
_SEARCH_INDEXES = """
    SELECT indexname, indexdef, pg_relation_size(indexname::regclass) FROM pg_indexes WHERE indexname IN (
        'payments_by_terms', 'customers_by_terms', 'refunds_by_provider_reference',
        'disputes_by_provider_reference', 'disputes_by_deadline'
    )
"""
_REWRITE = "UPDATE payments SET created_at = created_at + interval '1 microsecond' WHERE id = ANY(%s)"
_REWRITTEN, _BATCH = 20_000, 8


@click.command()
@click.option("--small", type=click.IntRange(10_000, 10_000_000), default=100_000)
@click.option("--large", type=click.IntRange(10_000, 10_000_000), default=1_000_000)
@click.option("--repeats", type=click.IntRange(1, 1000), default=15)
def console(small: int, large: int, repeats: int) -> None:
    """Median times of the console's pages and searches by payments stored, and what the search's indexes cost."""
    pages = _pages()
    with rig.rig() as on, ExitStack() as resources:
        deployments = [resources.enter_context(rig.deploy(on)) for _ in (small, large)]
        for deployment, payments in zip(deployments, (small, large), strict=True):
            size.fill(deployment, payments, varied=True)
        few, many = (_probes(each, pages) for each in deployments)
        rows = []
        for name in few:
            try:
                rows.append(size.compare(name, few[name], many[name], repeats, warm_up=3))
            except size.NoPage as failure:
                rows.append([name, "", "", f"HTTP {failure.status}"])
        tables.show(["Page", f"ms at {small:,}", f"ms at {large:,}", "ratio"], rows)
        _show_costs(deployments[-1], large)


def _probes(deployment: Deployment, pages: list[str]) -> dict[str, Callable[[], object]]:
    values = {name: deployment.conn.execute(query).fetchall()[0][0] for name, query in (_VALUES | _SOUGHT).items()}
    load_page = size.log_in(deployment)
    return {page: partial(load_page, page.format(**values)) for page in pages}


def _pages() -> list[str]:
    app = Flask(__name__, static_folder=None)
    for section in served.SECTIONS:
        app.register_blueprint(section.blueprint, url_prefix="/")
    rules = [rule for rule in app.url_map.iter_rules() if "GET" in (rule.methods or ())]
    if missing := {name for rule in rules for name in rule.arguments} - _VALUES.keys():
        raise SystemExit(f"Add these variables of routes to _VALUES: {', '.join(sorted(missing))}")
    pages = sorted({re.sub(r"<(?:[^>]+:)?(\w+)>", r"{\1}", rule.rule) for rule in rules})
    return pages + [f"{path}?{query}" for path, queries in _QUERIES.items() for query in queries]


def _show_costs(deployment: Deployment, payments: int) -> None:
    """A payment enters the index by one update, so that update is timed with the index and without."""
    conn = deployment.conn
    indexes = conn.execute(_SEARCH_INDEXES).fetchall()
    newest = [row[0] for row in conn.execute("SELECT id FROM payments ORDER BY id DESC LIMIT %s", [2 * _REWRITTEN])]
    with_it = _cost_of_updating(deployment, newest[: len(newest) // 2])
    for name, _, _ in indexes:
        conn.execute(f"DROP INDEX {name}")
    without = _cost_of_updating(deployment, newest[len(newest) // 2 :])
    rows = []
    for name, definition, stored_bytes in indexes:
        started = time.monotonic()
        conn.execute(definition)
        rows.append([name, tables.number(stored_bytes / payments), tables.number(time.monotonic() - started)])
    tables.show(["Index", "bytes a payment", "seconds to build"], rows)
    costs = [["with the index", *map(tables.number, with_it)], ["without", *map(tables.number, without)]]
    tables.show(["An update of a payment", "CPU microseconds", "WAL bytes"], costs)


def _cost_of_updating(deployment: Deployment, ids: list[str]) -> tuple[float, float]:
    conn = deployment.conn
    server = psutil.Process(conn.info.backend_pid)

    def used() -> tuple[float, int]:
        return sum(server.cpu_times()[:2]), deployment.count("SELECT pg_current_wal_insert_lsn() - '0/0'")

    before = used()
    for start in range(0, len(ids), _BATCH):
        conn.execute(_REWRITE, [ids[start : start + _BATCH]])
    after = used()
    return 1e6 * (after[0] - before[0]) / len(ids), (after[1] - before[1]) / len(ids)
