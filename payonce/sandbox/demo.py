"""`payonce demo`: five orders, three of them through trouble, and then a look at the books."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import requests
from rich import box
from rich.console import Console
from rich.table import Table

from app.money import display
from payonce.sandbox.client import Json
from payonce.sandbox.comparison import Comparison, Row, booked, charged
from payonce.sandbox.stack import PROVIDER, QUICK_RECOVERY, Stack
from payonce.sandbox.supervisor import ProcessFailed

CLEARING = f"psp_clearing:{PROVIDER}"


@dataclass(frozen=True)
class Order:
    scenario: str
    story: str
    amount: int
    payment_method: str
    expected_state: str
    trouble: Callable[[Stack, "Order", str], None] | None = None

    def place(self, stack: Stack) -> str:
        return stack.client.pay(self.amount, self.payment_method, key=self.scenario.replace(" ", "-"))


def _ask_again(stack: Stack, order: Order, payment_id: str) -> None:
    # A second payment would show as a charge that no order accounts for.
    stack.client.outcome(order.place(stack))


def _kill_worker_mid_call(stack: Stack, order: Order, payment_id: str) -> None:
    stack.supervisor.wait_until(lambda: charged(stack.provider.movements(), payment_id), "the charge")
    stack.supervisor.kill("worker")
    stack.supervisor.start("worker")


ORDERS = [
    Order("success", "A card is charged.", 1999, "pm_card_visa", "captured"),
    Order("decline", "A card is declined.", 4500, "pm_card_chargeDeclined", "failed"),
    Order(
        "duplicate request",
        "The client sends its request twice.",
        1250,
        "pm_card_visa",
        "captured",
        _ask_again,
    ),
    Order(
        "lost reply",
        "The provider takes the money and never answers.",
        7800,
        "pm_sandbox_lostReply",
        "captured",
    ),
    Order(
        "worker killed",
        "The worker gets SIGKILL after the charge, before the reply.",
        3200,
        "pm_sandbox_slowReply",
        "captured",
        _kill_worker_mid_call,
    ),
]


def run(progress: Console) -> Comparison:
    progress.print("Starting PostgreSQL, Redis, a sandbox provider and Payonce.")
    with tempfile.TemporaryDirectory(prefix="payonce-demo-") as folder:
        # With no webhook to tell it what happened, the worker has to find out for itself.
        stack = Stack(Path(folder), settings=QUICK_RECOVERY, webhooks=False)
        try:
            with stack:
                comparison = _compare(stack, list(_place_orders(stack, progress)))
        except (ProcessFailed, requests.RequestException) as failure:
            raise ProcessFailed(f"{failure}\n{_keep_logs(stack)}") from failure
        if comparison.problems:
            progress.print(_keep_logs(stack), markup=False)
        return comparison


def _place_orders(stack: Stack, progress: Console) -> Iterator[Json]:
    for number, order in enumerate(ORDERS, start=1):
        progress.print(f"  {number}. {order.story}")
        payment_id = order.place(stack)
        if order.trouble:
            order.trouble(stack, order, payment_id)
        payment = stack.client.outcome(payment_id)
        stack.supervisor.check()
        if payment["status"] == "pending":
            raise ProcessFailed(f"Payment {payment_id} is still {payment['state']}.")
        yield payment


def _keep_logs(stack: Stack) -> str:
    kept = tempfile.mkdtemp(prefix="payonce-logs-")
    shutil.copytree(stack.supervisor.log_dir, kept, dirs_exist_ok=True)
    return f"The logs are in {kept}."


def _compare(stack: Stack, payments: Sequence[Json]) -> Comparison:
    audit = stack.call("audit", "--json")
    movements = stack.provider.movements()
    rows = [
        Row(
            scenario=order.scenario,
            payment_id=payment["id"],
            amount=order.amount,
            expected_state=order.expected_state,
            state=payment["state"],
            charged=charged(movements, payment["id"]),
            booked=booked(stack.client.get(f"/v1/payments/{payment['id']}/timeline")["data"], CLEARING),
        )
        for order, payment in zip(ORDERS, payments, strict=True)
    ]
    return Comparison(
        rows,
        provider_total=sum(movement.amount for movement in movements),
        ledger_total=stack.client.get(f"/v1/accounts/{CLEARING}/balance", currency="USD")["balance"],
        audit=audit,
    )


def as_json(comparison: Comparison) -> Json:
    return {"ok": not comparison.problems, "problems": comparison.problems, **asdict(comparison)}


def show(comparison: Comparison, console: Console) -> None:
    table = Table("Order", "State", box=box.SIMPLE, show_footer=True)
    table.columns[0].footer = "Total"
    table.add_column("Provider charged", _sums([comparison.provider_total]), justify="right")
    table.add_column("Ledger booked", _sums([comparison.ledger_total]), justify="right")
    table.add_column()
    for row in comparison.rows:
        verdict = "[red]wrong" if row.problems else "[green]agree"
        table.add_row(row.scenario, row.state, _sums(row.charged), _sums(row.booked), verdict)
    console.print(table)

    for problem in comparison.problems:
        console.print(f"{problem}.", style="red", markup=False)
    if not comparison.problems:
        console.print("Nobody was charged twice, no charge was lost, and the audit passed.", style="bold green")


def _sums(amounts: Sequence[int]) -> str:
    return " + ".join(display(amount, "USD") for amount in amounts) or "nothing"
