"""The merchant's bank: it receives providers' payouts, pays from SEPA files, and writes statements."""

from payonce.sandbox.simulator.banking.account import BankAccount

__all__ = ["BankAccount"]
