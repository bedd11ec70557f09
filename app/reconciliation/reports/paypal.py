"""PayPal's Activity download. Dates and amounts are written as in the account's country."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from app import money
from app.providers.lines import Line, LineKind
from app.providers.paypal import codes
from app.providers.paypal.fields import WITHOUT_DECIMALS
from app.reconciliation.reports import words
from app.reconciliation.reports.amounts import Amounts, check_net
from app.reconciliation.reports.balances import RunningBalances
from app.reconciliation.reports.contract import BadCell, BadReport, Format, Header, ReadOptions, WholeReader
from app.reconciliation.reports.paypal_types import code_of
from app.reconciliation.reports.table import fold
from app.reconciliation.reports.times import Times, date_orders

ADVICE = (
    'From PayPal, get the "Activity download" of balance-affecting transactions as CSV, in English and with its '
    "default fields, and unpack it if it is a ZIP. Or use: payonce settlements pull"
)
# The name of the time zone's column in other languages.
_FOREIGN_COLUMNS = (
    *("Zeitzone", "Fuseau horaire", "Zona horaria", "Fuso orario", "Fuso horário", "Tijdzone", "Strefa czasowa"),
    *("Tidszon", "Tidszone", "Tidssone", "Časové pásmo", "Часовой пояс", "タイムゾーン", "时区", "時區"),
)
_OTHER_FILES = {
    "download for a personal account, which has no fees": ("TimeZone", "Amount", "Receipt ID"),
    "monthly statement, which has no status": ("Time Zone", "Description", "Transaction ID", "Net"),
    "STL file, which Payonce does not read": ("CH", "Gross Transaction Amount"),
}

_COLUMNS = {
    "date": ("Date",),
    "time": ("Time",),
    "zone": ("TimeZone",),
    "type": ("Type",),
    "code": ("Transaction Event Code",),
    "status": ("Status",),
    "impact": ("Balance Impact",),
    "currency": ("Currency",),
    "gross": ("Gross",),
    "fee": ("Fee",),
    "net": ("Net",),
    "balance": ("Balance",),
    "id": ("Transaction ID",),
    "earlier_id": ("Reference Txn ID",),
    "custom": ("Custom Number",),
    "invoice": ("Invoice Number",),
}

# A payment keeps its row when it is refunded or disputed, and only its status changes.
_COMPLETE = frozenset({"completed", "cleared", "refunded", "partiallyrefunded", "reversed", "held", "onhold"})
_WAITING = frozenset({"pending", "processing", "uncleared", "unclaimed", "underreview"})
_CALLED_OFF = frozenset({"denied", "canceled", "cancelled", "failed", "expired", "voided", "refused"})
_STATUSES = _COMPLETE | _WAITING | _CALLED_OFF
# These leave the balance at once, and another row brings them back.
_NEVER_CALLED_OFF = frozenset({LineKind.PAYOUT, LineKind.RESERVE})

_is_time = re.compile(r"[0-9][0-9]?:[0-9][0-9](:[0-9][0-9](\.[0-9]+)?)?(\s?[AP]M)?", re.IGNORECASE).fullmatch
_is_in_thousands = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}").fullmatch
_NO_BALANCE = ("", "...", "…")
# Rows wait in memory until a date shows the order. PayPal puts at most 50,000 in a file.
_MAX_WAITING_ROWS = 100_000

_Cells = dict[str, str]


class _Dated(NamedTuple):
    line: Line
    written: str  # Its date and time.
    zone: str
    is_in_doubt: bool


class _Reader(WholeReader[_Dated | None]):
    def __init__(self, header: Header, options: ReadOptions) -> None:
        if header.columns.keys().isdisjoint({"balance", "impact"}):
            raise BadReport(f"The header lacks Balance and Balance Impact, which show what moved money. {ADVICE}")
        self._amounts = Amounts(header, options, may_be_localised=True)
        self._balances = RunningBalances()
        self._options = options
        self._order, self._order_shown_on = options.date_order, 0
        # A date that is in doubt is read again once the order is known.
        self._times = Times(replace(options, date_order=self._order or "dmy"), needs_zone=True)

    def read(self, number: int, cells: Iterator[str]) -> _Dated | None:
        row = dict(zip(_COLUMNS, cells, strict=True))
        if not _is_time(row["time"]):
            raise BadCell("time", "is not a time such as 10:11:12")
        is_in_doubt = self._note_date_order(number, row["date"])
        written = f"{row['date']} {row['time']}"
        occurred_at = self._times.read(written, row["zone"])
        code = _code(row)
        if row["impact"].lower() == "memo" or not codes.moves_money(code):
            return None

        if not row["id"]:
            raise BadCell("id", "must be the id of the transaction")
        words.check_ids(("id", "earlier_id"), (row["id"], row["earlier_id"]))
        currency, places = words.currency("currency", row["currency"])
        gross, net = self._amount(row, "gross", places), self._amount(row, "net", places)
        fee = -self._amount(row, "fee", places) if row["fee"] else 0
        check_net("net", gross, fee, net, currency)
        counts = _counts(row, codes.line_kind(code, gross))
        self._check_balance(row, currency, places, net, counts)
        if not counts:
            return None
        names = (row["earlier_id"], row["custom"], row["invoice"])
        line = codes.line_of(number, codes.Row(row["id"], code, occurred_at, currency, gross, fee, *names))
        return _Dated(line, written, row["zone"], is_in_doubt)

    def lines(self, rows: Iterator[_Dated | None]) -> Iterator[Line]:
        waiting: list[_Dated] = []
        for row in rows:
            if waiting and self._order:
                for each in waiting:
                    yield each.line._replace(occurred_at=self._times.read(each.written, each.zone))
                waiting.clear()
            if row and (waiting or row.is_in_doubt):
                waiting.append(row)
                if len(waiting) > _MAX_WAITING_ROWS:
                    break
            elif row:
                yield row.line
        if waiting:
            raise BadReport(
                f"Line {waiting[0].line.number}: in {waiting[0].written!r} the day or the month may be first, and no "
                "other date shows which; pass --date-order dmy or --date-order mdy, or download a period that has a "
                "transaction after the 12th of a month."
            )

    def _note_date_order(self, number: int, date: str) -> bool:
        """Whether this date is still in doubt."""
        orders = () if self._options.date_order else date_orders(date)
        if len(orders) == 1 and self._order is None:
            self._order, self._order_shown_on = orders[0], number
            self._times = Times(replace(self._options, date_order=self._order), needs_zone=True)
        elif len(orders) == 1 and self._order != orders[0]:
            problem = f"has day and month in another order than line {self._order_shown_on}"
            raise BadCell("date", f"{problem}; import the file as downloaded")
        return len(orders) > 1 and self._order is None

    def _amount(self, row: _Cells, field: str, places: int) -> int:
        text = row[field]
        # With no decimal places, either mark can only set off thousands.
        if row["currency"].upper() in WITHOUT_DECIMALS and _is_in_thousands(text):
            text = text[:-4] + text[-3:]
        return self._amounts.read(field, text, places)

    def _check_balance(self, row: _Cells, currency: str, places: int, net: int, counts: bool) -> None:
        above = self._balances.last(currency)
        if row["balance"] in _NO_BALANCE:
            if counts:
                self._balances.forget(currency)
        elif not counts:
            # A payment under review is in the balance before it is ours. Other pending ones are not.
            if above is not None:
                changes = (0,) if fold(row["status"]) in _CALLED_OFF and not row["impact"] else (0, net)
                self._balances.follow(currency, self._amount(row, "balance", places), changes)
        elif not self._balances.follow(currency, self._amount(row, "balance", places), (net,)):
            before, change = money.display(above or 0, currency), money.display(net, currency)
            raise BadCell(
                "balance",
                f"does not follow from the balance above it, {before}, and this row's net, {change}. Rows are missing, "
                'repeated, edited or sorted; download all "Balance affecting" transactions and import that file',
            )


def _code(row: _Cells) -> str:
    if row["code"] and not codes.is_code(row["code"].upper()):
        raise BadCell("code", "is not an event code such as T0006")
    return row["code"].upper() or code_of(row["type"])


def _counts(row: _Cells, kind: LineKind) -> bool:
    status = fold(row["status"])
    if status not in _STATUSES and (kind in codes.COUNT_WHEN_COMPLETE or kind is LineKind.UNKNOWN):
        raise BadCell("status", "is not a status that we know, such as Completed; download the report in English")
    if kind in codes.COUNT_WHEN_COMPLETE:
        return status in _COMPLETE
    return bool(row["impact"]) or kind in _NEVER_CALLED_OFF or status not in _CALLED_OFF


def refuse_other_files(folded_header: list[str]) -> None:
    for what, telltales in _OTHER_FILES.items():
        if all(fold(name) in folded_header for name in telltales):
            raise BadReport(f"This is PayPal's {what}. {ADVICE}")
    if len(folded_header) > 5 and any(fold(name) in folded_header for name in _FOREIGN_COLUMNS):
        raise BadReport(f"This looks like a PayPal report in another language than English. {ADVICE}")


ACTIVITY = Format(
    name="paypal_activity",
    provider_kind="paypal",
    keys_are_ids=True,
    columns=_COLUMNS,
    required=("date", "time", "type", "status", "currency", "gross", "fee", "net", "id", "earlier_id"),
    signature=("id", "type", "net"),
    advice=ADVICE,
    reader=_Reader,
    may_repeat=("invoice",),
)
