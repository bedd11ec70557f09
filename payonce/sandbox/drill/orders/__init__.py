"""The orders that clients place. Each public function of these modules is one entry of the plan's mix."""

from contextlib import suppress

from payonce.sandbox.drill.clients import Stopped
from payonce.sandbox.drill.orders import cards, marketplace, shoppers, surprises
from payonce.sandbox.drill.orders.order import Order
from payonce.sandbox.drill.world import World


def place(world: World, number: int, name: str) -> None:
    module = next(each for each in (cards, shoppers, surprises, marketplace) if hasattr(each, name))
    with suppress(Stopped):
        getattr(module, name)(Order(world, number, name))
