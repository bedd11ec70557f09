"""A provider's account settings, each of which is on or off."""

from collections.abc import Mapping
from dataclasses import dataclass

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.records import ControlError


@dataclass(frozen=True)
class Switches:
    defaults: Mapping[str, bool]

    def configure(self, account: Account, **settings: object) -> None:
        for name, value in settings.items():
            if name not in self.defaults or not isinstance(value, bool):
                raise ControlError(f"the settings are {', '.join(self.defaults)}, and each is true or false")
        for name, value in settings.items():
            account.settings.put(name, value)

    def is_on(self, account: Account, name: str) -> bool:
        return bool(account.settings.rows.get(name, self.defaults[name]))
