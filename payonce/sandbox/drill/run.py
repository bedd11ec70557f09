"""One drill: orders under faults, then calm, convergence, settlement and the check."""

import json
import shutil
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import asdict
from pathlib import Path

import psycopg

from app.errors import UsageError
from payonce.sandbox.drill import checker
from payonce.sandbox.drill.checker import Finding
from payonce.sandbox.drill.clients import Callers
from payonce.sandbox.drill.evidence import Evidence, ProviderRecord, read_books
from payonce.sandbox.drill.nemesis import Nemesis, new_stack
from payonce.sandbox.drill.orders import Order
from payonce.sandbox.drill.plan import Plan
from payonce.sandbox.drill.report import Report
from payonce.sandbox.stack import ADYEN_PROVIDER, PROVIDER, Stack
from payonce.sandbox.supervisor import ProcessFailed

# Takes what is going on, and how many orders are done.
Progress = Callable[[str, int], None]

# The orders wait for the faults, so that the faults cannot fall behind and strike an idle system.
FAULTS_AT_ONCE = 4
POLL_SECONDS = 0.2

# An operation with a case may still be on its way. It is done with once a try in the calm has not helped.
_WORK_LEFT = """
    WITH open_cases AS (SELECT * FROM cases WHERE status = 'open')
    SELECT (SELECT count(*) FROM operations o WHERE closed_at IS NULL
               AND NOT EXISTS (SELECT FROM open_cases WHERE payment_id = o.payment_id))
         + (SELECT count(*) FROM outbox r WHERE state <> 'finished' AND state <> 'parked' AND tick IS NULL AND NOT (
               subject IN (SELECT subject FROM open_cases) AND (topic <> 'operation' OR EXISTS (
                   SELECT FROM attempts WHERE operation_id = r.subject AND answered_at IS NOT NULL
                      AND started_at > to_timestamp(%s) + interval '3 seconds'
               ))
           ))
         + (SELECT count(*) FROM open_cases WHERE kind = 'provider_stalled')
"""
_NOT_IMPORTED = "SELECT CAST(NOT EXISTS (SELECT FROM settlement_imports WHERE provider_id = %s) AS integer)"


def run(plan: Plan, progress: Progress = lambda *_: None) -> Report:
    """The stack's folder is removed if all is well, and otherwise kept with the evidence."""
    folder = Path(tempfile.mkdtemp(prefix="payonce-drill-"))
    progress("Starting the stack", 0)
    try:
        with new_stack(folder, plan) as stack:
            report = _drill(stack, plan, progress)
            for names in stack.processes.values():
                for name in names:
                    stack.supervisor.kill(name)
    except KeyboardInterrupt:
        shutil.rmtree(folder)
        raise
    except (ProcessFailed, UsageError, OSError, psycopg.Error) as error:
        finding = Finding("complete", "unchecked", f"The drill broke off: {error}")
        return Report(plan.seed, findings=[finding], folder=str(folder))
    if report.ok:
        shutil.rmtree(folder)
    return report


def _drill(stack: Stack, plan: Plan, progress: Progress) -> Report:
    callers = Callers(list(stack.urls.values()), stack.merchant.api_key)
    nemesis = Nemesis(stack, plan, callers.stopping)
    nemesis.wait_for_processes()
    started = time.time()
    nemesis.set_weather(calm=False)
    calm_since = _place_orders(stack, plan, callers, nemesis, progress)

    progress("Converging", plan.payments)
    findings = list(_wait_for_none(stack, plan, "to converge", _WORK_LEFT, calm_since))
    converge_seconds = None if findings else round(time.time() - calm_since, 1)
    nemesis.remember_journals()

    progress("Settling", plan.payments)
    paid_out = {name: account.control.payout() for name, account in stack.accounts.items()}
    # Stripe's report is pulled. Adyen announces its own by webhook.
    stack.call("settlements", "pull", "--provider", stack.accounts[PROVIDER].id, "--json")
    findings += _wait_for_none(stack, plan, "for Adyen's report", _NOT_IMPORTED, stack.accounts[ADYEN_PROVIDER].id)
    if not findings:
        findings += _wait_for_none(stack, plan, "to converge after settlement", _WORK_LEFT, calm_since)

    progress("Checking", plan.payments)
    with stack.connect() as conn:
        books = read_books(conn)
    controls = {name: account.control for name, account in stack.accounts.items()}
    providers = {
        name: ProviderRecord(each.movements(), paid_out[name], each.balance()) for name, each in controls.items()
    }
    evidence = Evidence(callers.told, providers, books, nemesis.journals_seen)
    findings += checker.check(evidence)
    findings += [Finding("P5", "ledger_mismatches", f"The audit found {each}") for each in _audit(stack)]
    stack.supervisor.check()
    if findings:
        _keep(stack.data_dir, evidence, nemesis)
    return Report(
        seed=plan.seed,
        findings=findings,
        folder=str(stack.data_dir) if findings else None,
        payments=len(books.payments),
        requests=len(callers.told),
        process_faults_by_kind=dict(sorted(Counter(fault for _, fault, _ in nemesis.struck).items())),
        provider_faults=sum(control.fault_count() for control in controls.values()),
        cases_opened=len(books.cases),
        cases_opened_by_kind=dict(Counter(case.kind for case in books.cases).most_common()),
        cases_needing_a_person=dict(Counter(case.kind for case in books.cases if case.status == "open")),
        seconds_under_faults=round(calm_since - started, 1),
        seconds_to_converge=converge_seconds,
    )


def _place_orders(stack: Stack, plan: Plan, callers: Callers, nemesis: Nemesis, progress: Progress) -> float:
    """Return when the faults stopped, which is before the last clients have their answers."""
    schedule = deque(plan.schedule())
    orders: set[Future[None]] = set()
    faults: set[Future[None]] = set()

    def wait_for_fewer(running: set[Future[None]], limit: int, placed: int) -> None:
        while len(running) >= limit:
            for future in wait(orders | faults, POLL_SECONDS, FIRST_COMPLETED).done:
                future.result()
                orders.discard(future)
                faults.discard(future)
            stack.supervisor.check()
            last = f", last: {nemesis.struck[-1][1]}" if nemesis.struck else ""
            progress(f"{len(nemesis.struck)} faults{last}", placed - len(orders))

    with ThreadPoolExecutor(plan.clients + FAULTS_AT_ONCE) as pool:
        try:
            for number, name in enumerate(plan.orders()):
                wait_for_fewer(orders, plan.clients, number)
                orders.add(pool.submit(getattr(Order(callers, plan, number), name)))
                while schedule and schedule[0].at_order <= number:
                    wait_for_fewer(faults, FAULTS_AT_ONCE, number + 1)
                    faults.add(pool.submit(nemesis.strike, schedule.popleft()))
            wait_for_fewer(faults, 1, plan.payments)
            nemesis.set_weather(calm=True)
            calm_since = time.time()
            wait_for_fewer(orders, 1, plan.payments)
        finally:
            callers.stopping.set()
    return calm_since


def _wait_for_none(stack: Stack, plan: Plan, what: str, count: str, value: str | float) -> Iterator[Finding]:
    deadline = time.monotonic() + plan.converge_seconds
    with stack.connect() as conn:
        while (left := conn.execute(count, [value]).fetchall()[0][0]) and time.monotonic() < deadline:
            stack.supervisor.check()
            time.sleep(POLL_SECONDS)
    if left:
        yield Finding(
            "complete", "unchecked", f"Gave up waiting {what} after {plan.converge_seconds:g} s: {left} left."
        )


def _audit(stack: Stack) -> list[object]:
    """Payonce's own word counts only against it. It covers the hash chain and the balances' cache."""
    return list(stack.call("audit", "--json")["violations"])


def _keep(folder: Path, evidence: Evidence, nemesis: Nemesis) -> None:
    records = {
        "told": [asdict(each) | {"body": each.body.decode(errors="replace")} for each in evidence.told],
        "moved": [asdict(each) for record in evidence.providers.values() for each in record.movements],
        "faults": [{"at": at, "fault": fault, "target": name} for at, fault, name in nemesis.struck],
    }
    for name, rows in records.items():
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
