"""Cells that hold an amount in major units, as a provider or a spreadsheet writes it."""

import re

from app import money
from app.reconciliation.reports.contract import BadCell, Header, ReadOptions

# A payout is the sum of many payments.
MAX_LINE_AMOUNT = money.MAX_AMOUNT * 1000
_MAX_CHARACTERS = 60

_is_in_cents = re.compile(r"-?[0-9]{1,12}\.[0-9][0-9]").fullmatch
_is_whole = re.compile(r"-?[0-9]{1,10}").fullmatch
_SYMBOL = re.compile(r"(?<![0-9.,\s])[$€£¥]\s*|\s*[$€£¥](?=[-)]?$)")
_SIGNED = re.compile(r"[-\u2212](.+)|(.+)-|\((.+)\)")
_EITHER_MARK = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_EXPONENT = re.compile(r"[0-9.,]+[Ee][+-]?[0-9]+")
_MARKS = {"point": ".", "comma": ","}
# Groups are of three digits, or of two as in India.
_NUMBERS = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}([{other}\s'\u2019])(?:[0-9]{{2,3}}\2)*[0-9]{{3}})(?:[{mark}]([0-9]+))?"
    )
    for mark, other in (".,", ",.")
}


class Amounts:
    def __init__(self, header: Header, options: ReadOptions, *, may_be_localised: bool = False) -> None:
        self._marks = _MARKS[options.decimal_mark] if options.decimal_mark else ".,"
        self._may_use_points = "." in self._marks
        # Most providers write commas between cells and points in amounts, so there 1.234 is not in doubt.
        self._as_downloaded = header.delimiter == "," and not may_be_localised

    def read(self, field: str, text: str, places: int) -> int:
        if places == 2 and self._may_use_points and _is_in_cents(text):
            return int(text.replace(".", ""))
        if _is_whole(text):
            return int(int(text) * 10**places)
        amount = money.minor_units(self._plain_decimal(field, text), places)
        if amount is None:
            raise BadCell(field, f"has too many decimal places: its currency has {places}")
        if abs(amount) > MAX_LINE_AMOUNT:
            raise BadCell(field, "is too large an amount")
        return amount

    def _plain_decimal(self, field: str, text: str) -> str:
        if not text or len(text) > _MAX_CHARACTERS:
            raise BadCell(field, "is not an amount")
        text = _SYMBOL.sub("", text, count=1)
        negative = _SIGNED.fullmatch(text)
        digits = "".join(negative.groups("")) if negative else text.removeprefix("+")
        if len(self._marks) > 1 and _EITHER_MARK.fullmatch(digits) and not (self._as_downloaded and "." in digits):
            raise BadCell(
                field,
                "is ambiguous: its mark may set off decimal places or thousands; "
                "pass --decimal-mark point or --decimal-mark comma",
            )
        for mark in self._marks:
            if digits and (number := _NUMBERS[mark].fullmatch(digits)):
                if mark == ",":
                    self._as_downloaded = False
                whole = number[1].replace(number[2], "") if number[2] else number[1]
                return f"{'-' if negative else ''}{whole}.{number[3] or ''}"
        if _EXPONENT.fullmatch(digits):
            raise BadCell(field, "is in scientific notation, which drops digits; import the file as downloaded")
        raise BadCell(field, f"is not an amount such as 1234{self._marks[0]}56")


def check_net(field: str, gross: int, fee: int, net: int, currency: str) -> None:
    if gross - fee != net:
        sums = (money.display(amount, currency) for amount in (gross, fee, gross - fee))
        raise BadCell(field, "does not add up: gross {} less fee {} is {}".format(*sums))


def signed_like(gross: int, amount: int) -> int:
    return -abs(amount) if gross < 0 else abs(amount)
