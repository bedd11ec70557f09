"""The provider's record beside the ledger, and every way in which the two differ."""

from collections.abc import Sequence
from dataclasses import dataclass

from payonce.sandbox.client import Json
from payonce.sandbox.simulator import Movement


@dataclass(frozen=True)
class Row:
    """One order. `charged` is the provider's word and `booked` the ledger's, a sum for each movement."""

    scenario: str
    payment_id: str
    amount: int
    expected_state: str
    state: str
    charged: list[int]
    booked: list[int]

    @property
    def problems(self) -> list[str]:
        owed = [self.amount] if self.expected_state == "captured" else []
        checks = [
            (self.state == self.expected_state, f"the payment is {self.state}, not {self.expected_state}"),
            (self.charged == owed, f"the provider charged {self.charged}, not {owed}"),
            (self.booked == self.charged, f"the ledger has {self.booked} and the provider {self.charged}"),
        ]
        return [f"{self.scenario}: {problem}" for holds, problem in checks if not holds]


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]
    provider_total: int
    ledger_total: int
    audit: Json

    @property
    def problems(self) -> list[str]:
        problems = [problem for row in self.rows for problem in row.problems]
        if unordered := self.provider_total - sum(sum(row.charged) for row in self.rows):
            problems.append(f"The provider moved {unordered} that no order accounts for")
        if self.provider_total != self.ledger_total:
            problems.append(f"The ledger's total is {self.ledger_total} and the provider's {self.provider_total}")
        if not self.audit["ok"]:
            problems.append(f"The audit found {self.audit['violations']}")
        return problems


def charged(movements: Sequence[Movement], payment_id: str) -> list[int]:
    return [moved.amount for moved in movements if moved.metadata.get("payonce_payment") == payment_id]


def booked(timeline: Sequence[Json], account: str) -> list[int]:
    return [
        entry["amount"] if entry["direction"] == "debit" else -entry["amount"]
        for item in timeline
        if item["type"] == "journal"
        for entry in item["entries"]
        if entry["account"] == account
    ]
