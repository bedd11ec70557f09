"""Whether what the shop sold, what the providers moved and what was booked are the same."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from payonce.sandbox.client import Json
from payonce.sandbox.upgrade.traffic import Sale

# A payment's id, "capture" or "refund", and the amount, which is positive when it came in.
Move = tuple[str, str, int]


def differences(sales: Sequence[Sale], moves: Iterable[Move], where: str) -> Iterator[str]:
    sold = Counter((sale.payment_id, "capture", sale.captured) for sale in sales)
    sold += Counter((sale.payment_id, "refund", -sale.refunded) for sale in sales if sale.refunded)
    found = Counter(moves)
    for complaint, odd in (("is missing", sold - found), ("is one too many", found - sold)):
        for payment_id, kind, amount in odd.elements():
            yield f"A {kind} of {abs(amount)} for {payment_id} {complaint} {where}."


def misannounced(sales: Sequence[Sale], events: Iterable[Json]) -> Iterator[str]:
    """A webhook may come twice, but then with the same id."""
    ids = defaultdict(set)
    for event in events:
        ids[event["data"]["id"]].add(event["id"])
    for sale in sales:
        if (times := len(ids[sale.payment_id])) != 1:
            yield f"{sale.payment_id} was announced as captured by {times} events."


def statuses_in(log: Path) -> Iterator[int]:
    """A web process logs each reply, those to the providers' webhooks too."""
    lines = (json.loads(line) for line in log.read_text().splitlines() if line.startswith("{"))
    return (line["status"] for line in lines if line.get("event") == "request")
