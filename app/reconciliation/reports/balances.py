"""A column with each currency's balance after the row. It shows that no row is missing, edited or misread."""


class RunningBalances:
    """The rows may be oldest first or newest first."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[int, tuple[int, ...]]] = {}
        self._oldest_first = self._newest_first = True  # Until a row rules it out.

    def last(self, currency: str) -> int | None:
        return self._last[currency][0] if currency in self._last else None

    def follow(self, currency: str, balance: int, changes: tuple[int, ...]) -> bool:
        """Take in a row that changed the balance by one of `changes`. False, and no change, if it does not fit."""
        if currency in self._last:
            above, changes_above = self._last[currency]
            oldest_first = self._oldest_first and balance - above in changes
            newest_first = self._newest_first and above - balance in changes_above
            if not (oldest_first or newest_first):
                return False
            self._oldest_first, self._newest_first = oldest_first, newest_first
        self._last[currency] = balance, changes
        return True

    def forget(self, currency: str) -> None:
        self._last.pop(currency, None)
