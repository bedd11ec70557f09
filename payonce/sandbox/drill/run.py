"""One drill: orders under faults, then calm, convergence, settlement, the bank and the check."""

import json
import shutil
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import psycopg

from app.errors import UsageError
from payonce.sandbox.drill import checker
from payonce.sandbox.drill.checker import Finding, limits
from payonce.sandbox.drill.checker.story import PROVOKES, Story
from payonce.sandbox.drill.clients import Callers
from payonce.sandbox.drill.evidence import Case, Evidence, Json, ProviderRecord, read_books
from payonce.sandbox.drill.nemesis import Nemesis, new_stack
from payonce.sandbox.drill.office import Office, in_a_month_that_can_close, unreachable_account
from payonce.sandbox.drill.orders import place
from payonce.sandbox.drill.plan import Plan
from payonce.sandbox.drill.report import Report
from payonce.sandbox.drill.shop import Shop, open_shop
from payonce.sandbox.drill.world import World
from payonce.sandbox.simulator import ControlError
from payonce.sandbox.stack import Stack
from payonce.sandbox.supervisor import ProcessFailed
from payonce_client import PayonceError

# Takes what is going on, and how many orders are done.
Progress = Callable[[str, int], None]

# The orders wait for the faults, so that the faults cannot fall behind and strike an idle system.
FAULTS_AT_ONCE = 4
POLL_SECONDS = 0.2

# An operation with a case may still be on its way. It is done with once a try in the calm has not helped.
_WORK_LEFT = """
    WITH open_cases AS (SELECT * FROM cases WHERE status = 'open' AND kind <> ALL(%(provoked)s))
    SELECT (SELECT count(*) FROM operations o WHERE closed_at IS NULL
               AND NOT EXISTS (SELECT FROM open_cases WHERE o.payment_id IN (payment_id, subject)))
         + (SELECT count(*) FROM outbox r WHERE state <> 'finished' AND state <> 'parked' AND tick IS NULL AND NOT (
               subject IN (SELECT subject FROM open_cases) AND (topic <> 'operation' OR EXISTS (
                   SELECT FROM attempts WHERE operation_id = r.subject AND outcome <> 'not_sent'
                      AND started_at > to_timestamp(%(calm_since)s) + interval '3 seconds'
               ))
           ))
         + (SELECT count(*) FROM open_cases WHERE kind = 'provider_stalled')
         + (SELECT count(*) FROM waiting_shares WHERE release_at IS NOT NULL)
"""
_NOT_IMPORTED = "SELECT CAST(NOT EXISTS (SELECT FROM settlement_imports WHERE provider_id = %(id)s) AS integer)"


def run(plan: Plan, progress: Progress = lambda *_: None) -> Report:
    """The stack's folder is removed if all is well, and otherwise kept with the evidence."""
    folder = Path(tempfile.mkdtemp(prefix="payonce-drill-"))
    progress("Starting the stack", 0)
    try:
        with new_stack(folder, plan) as stack:
            with ExitStack() as resources:
                report = _drill(stack, plan, resources, progress)
            for names in stack.processes.values():
                for name in names:
                    stack.supervisor.kill(name)
    except KeyboardInterrupt:
        shutil.rmtree(folder)
        raise
    except (ProcessFailed, UsageError, ControlError, PayonceError, OSError, psycopg.Error) as error:
        finding = Finding("complete", "unchecked", f"The drill broke off: {error}")
        return Report(plan.seed, findings=[finding], folder=str(folder))
    if report.ok:
        shutil.rmtree(folder)
    return report


def _drill(stack: Stack, plan: Plan, resources: ExitStack, progress: Progress) -> Report:
    if "fall_back" in plan.mix:
        resources.enter_context(unreachable_account(stack))
    callers = Callers(list(stack.urls.values()), stack.merchant.api_key)
    controls = {name: account.control for name, account in stack.accounts.items()}
    world = World(plan, callers, controls, in_a_month_that_can_close())
    nemesis, office = Nemesis(stack, plan, callers.stopping), Office(stack, world)
    office.open()
    nemesis.wait_for_processes()
    shop = resources.enter_context(open_shop(callers.at(0)))
    started = time.time()
    nemesis.set_weather(calm=False)
    calm_since = _place_orders(stack, world, nemesis, office, shop, progress)

    progress("Converging", plan.payments)
    calm = {"calm_since": calm_since, "provoked": list(PROVOKES.values())}
    findings = list(_wait_for_none(stack, plan, "to converge", _WORK_LEFT, calm))
    converge_seconds = None if findings else round(time.time() - calm_since, 1)
    nemesis.remember_journals()

    progress("Settling", plan.payments)
    for account_id in office.settle():
        findings += _wait_for_none(stack, plan, "for Adyen's report", _NOT_IMPORTED, {"id": account_id})
    bank = office.last_bank_day()
    if not findings:
        findings += _wait_for_none(stack, plan, "to converge after settlement", _WORK_LEFT, calm)

    progress("Checking", plan.payments)
    with stack.connect() as conn:
        books = read_books(conn)
    providers = {
        name: ProviderRecord(each.movements(), each.payouts(), each.balance(), each.holds())
        for name, each in controls.items()
    }
    evidence = Evidence(
        told=callers.told,
        providers=providers,
        books=books,
        seen_earlier=nemesis.journals_seen,
        deeds=world.deeds,
        heard=shop.heard.copy(),
        bank=bank,
        closing=office.closing,
        seconds_to_converge=converge_seconds,
    )
    story = Story(evidence)
    findings += checker.check(story)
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
        mix=limits.mix(story),
        process_faults_by_kind=dict(sorted(Counter(fault for _, fault, _ in nemesis.struck).items())),
        provider_faults=sum(control.fault_count() for control in controls.values()),
        cases_opened=len(books.cases),
        cases_opened_by_kind=_by_kind(books.cases),
        cases_provoked=_by_kind(story.provoked),
        cases_needing_a_person=_by_kind(case for case in story.unprovoked if case.status == "open"),
        seconds_under_faults=round(calm_since - started, 1),
        seconds_to_converge=converge_seconds,
    )


def _place_orders(
    stack: Stack, world: World, nemesis: Nemesis, office: Office, shop: Shop, progress: Progress
) -> float:
    """Return when the faults stopped, which is before the last clients have their answers."""
    plan, bank_days = world.plan, world.plan.bank_days
    schedule = deque(plan.schedule())
    orders: set[Future[None]] = set()
    faults: set[Future[None]] = set()
    chores: set[Future[None]] = set()

    def wait_for_fewer(running: set[Future[None]], limit: int, placed: int) -> None:
        while len(running) >= limit:
            for future in wait(orders | faults | chores, POLL_SECONDS, FIRST_COMPLETED).done:
                future.result()
                for each in (orders, faults, chores):
                    each.discard(future)
            stack.supervisor.check()
            last = f", last: {nemesis.struck[-1][1]}" if nemesis.struck else ""
            progress(f"{len(nemesis.struck)} faults{last}", placed - len(orders))

    with ThreadPoolExecutor(plan.clients + FAULTS_AT_ONCE) as pool, ThreadPoolExecutor(1) as clerk:
        try:
            for number, name in enumerate(plan.orders()):
                wait_for_fewer(orders, plan.clients, number)
                orders.add(pool.submit(place, world, number, name))
                if number == plan.closing_day:
                    chores.add(clerk.submit(office.close_month))
                if number in bank_days:
                    chores.add(clerk.submit(office.bank_day))
                while schedule and schedule[0].at_order <= number:
                    wait_for_fewer(faults, FAULTS_AT_ONCE, number + 1)
                    faults.add(pool.submit(nemesis.strike, schedule.popleft()))
            wait_for_fewer(faults, 1, plan.payments)
            nemesis.set_weather(calm=True)
            shop.calm, calm_since = True, time.time()
            chores.add(clerk.submit(office.end_outage))
            wait_for_fewer(orders, 1, plan.payments)
            wait_for_fewer(chores, 1, plan.payments)
        finally:
            world.callers.stopping.set()
    return calm_since


def _wait_for_none(stack: Stack, plan: Plan, what: str, count: str, values: Json) -> Iterator[Finding]:
    deadline = time.monotonic() + plan.converge_seconds
    with stack.connect() as conn:
        while (left := conn.execute(count, values).fetchall()[0][0]) and time.monotonic() < deadline:
            stack.supervisor.check()
            time.sleep(POLL_SECONDS)
    if left:
        yield Finding(
            "complete", "unchecked", f"Gave up waiting {what} after {plan.converge_seconds:g} s: {left} left."
        )


def _by_kind(cases: Iterable[Case]) -> dict[str, int]:
    return dict(Counter(case.kind for case in cases).most_common())


def _audit(stack: Stack) -> list[object]:
    """Payonce's own word counts only against it. It covers the hash chain and the balances' cache."""
    return list(stack.call("audit", "--json")["violations"])


def _keep(folder: Path, evidence: Evidence, nemesis: Nemesis) -> None:
    records = {
        "told": [asdict(each) | {"body": each.body.decode(errors="replace")} for each in evidence.told],
        "moved": [asdict(each) for record in evidence.providers.values() for each in record.movements],
        "staged": [each._asdict() for each in evidence.deeds],
        "heard": list(evidence.heard),
        "faults": [{"at": at, "fault": fault, "target": name} for at, fault, name in nemesis.struck],
        "clocks": [{"at": at, "target": name, "off_seconds": off} for at, name, off in nemesis.clocks_set],
    }
    for name, rows in records.items():
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
