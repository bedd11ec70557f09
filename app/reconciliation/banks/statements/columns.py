"""Finding a CSV statement's header, and the column of each field in it."""

from collections.abc import Mapping

from app.reconciliation.banks.statements.model import BadStatement
from app.reconciliation.reports.table import HEADER_WITHIN_LINES, Table, fold

# Each field's usual English headers, best first.
USUAL = {
    "date": (
        *("booking date", "booked date", "book date", "posting date", "posted date", "post date", "completed date"),
        *("date completed", "entry date", "date", "transaction date", "value date"),
    ),
    "amount": ("amount", "transaction amount"),
    "debit": ("debit", "debits", "debit amount", "paid out", "money out", "withdrawal", "withdrawals"),
    "credit": ("credit", "credits", "credit amount", "paid in", "money in", "deposit", "deposits"),
    "direction": ("debit/credit", "credit/debit", "credit debit indicator", "dr/cr", "cr/dr", "d/c", "c/d"),
    "balance": ("balance", "running balance", "running bal", "balance after", "closing balance"),
    "currency": ("currency",),
    "status": ("status", "state"),
    # A column called IBAN or Account is as often the other party's.
    "account": (),
}
_ADVICE = "Name the bank's columns once, as in --column date=Buchungstag --column amount=Betrag."


def find(table: Table, named: Mapping[str, str], currency: str) -> tuple[str, list[str], dict[str, int]]:
    """The delimiter, the header's names, and the place of each field that it has."""
    if unknown := [field for field in named if field not in USUAL]:
        raise BadStatement(f"There is no field {unknown[0]!r}. The fields are {', '.join(USUAL)}.")
    for delimiter, names in table.possible_headers():
        folded, places = [fold(name) for name in names], {}
        for field, usual in USUAL.items():
            wanted = [named[field]] if field in named else [name + end for name in usual for end in ("", currency)]
            if found := next((name for name in map(fold, wanted) if name and name in folded), None):
                places[field] = folded.index(found)
        if "date" in places and ("amount" in places or {"debit", "credit"} <= places.keys()):
            return delimiter, names, _checked(places, named, folded)
    wanted_names = f" It was to have {', '.join(map(repr, filter(None, named.values())))}." if named else ""
    raise BadStatement(
        f"This is not camt.053 or MT940, and its first {HEADER_WITHIN_LINES} lines have no CSV header with a date and "
        f"an amount, or a date, a debit and a credit.{wanted_names} Save a spreadsheet as CSV UTF-8. {_ADVICE}"
    )


def _checked(places: dict[str, int], named: Mapping[str, str], folded: list[str]) -> dict[str, int]:
    if absent := [name for field, name in named.items() if name and field not in places]:
        raise BadStatement(f"The header lacks {absent[0]!r}. Save the file as CSV UTF-8, or give every --column again.")
    # Where there are both, the two columns leave no doubt about the sign.
    has_two = {"debit", "credit"} <= places.keys() and not named.get("amount")
    unused = ("amount", "direction") if has_two else ("debit", "credit")
    places = {field: place for field, place in places.items() if field not in unused}
    for field, place in places.items():
        if folded.count(folded[place]) > 1 and field != "currency":
            raise BadStatement(f"The header has the {field} column more than once. Rename the copy that is wrong.")
        if list(places.values()).count(place) > 1:
            raise BadStatement(f"The {field} column is also another field's. {_ADVICE}")
    return places
