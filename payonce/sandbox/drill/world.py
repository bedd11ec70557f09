"""What orders can use besides the API: the providers' controls, and what the back office has set up."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from payonce.sandbox.drill.clients import Callers
from payonce.sandbox.drill.evidence import Deed
from payonce.sandbox.drill.plan import Plan
from payonce.sandbox.simulator import Control

# The providers convert every other currency into this one, which is the bank's.
HOME_CURRENCY = "EUR"
RATES = {"USD": "0.92", "JPY": "0.0061"}


@dataclass(frozen=True)
class World:
    plan: Plan
    callers: Callers
    controls: Mapping[str, Control]  # By the account's name.
    long_ago: datetime  # In the month that is closed during the drill.
    # For each type of destination, its wallets and their destinations' ids.
    sellers: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    deeds: list[Deed] = field(default_factory=list)
