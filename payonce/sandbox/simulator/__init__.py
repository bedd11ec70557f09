"""A stateful stand-in for payment providers that speaks their wire protocols and fails on demand."""

from payonce.sandbox.simulator.banking import BankAccount
from payonce.sandbox.simulator.control import Control
from payonce.sandbox.simulator.records import Call, ControlError, Hold, Movement, Payout, Webhook
from payonce.sandbox.simulator.server import Simulator

__all__ = ["BankAccount", "Call", "Control", "ControlError", "Hold", "Movement", "Payout", "Simulator", "Webhook"]
