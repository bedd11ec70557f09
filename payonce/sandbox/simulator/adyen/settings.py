"""The account's settings at Adyen. Each is on until it is switched off, as Payonce's manual asks."""

from payonce.sandbox.simulator.switches import Switches

DEFAULTS = {"original_reference": True, "payment_methods": True, "skip_cvc": True}

_SWITCHES = Switches(DEFAULTS)
configure, is_on = _SWITCHES.configure, _SWITCHES.is_on
