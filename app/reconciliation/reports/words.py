"""Cells that hold an id, a type or a currency."""

import re
from functools import lru_cache

from app import money, sensitive
from app.errors import Invalid
from app.reconciliation.reports.contract import BadCell

_MAX_CHARACTERS = 255
_MADE_A_NUMBER = re.compile(
    r"\d+[.,]\d+E[+-]?\d+|\d+E\+\d+|\d{12,}[.,]0+|\d{1,3}([,. ]\d{3}){4,}([.,]0+)?", re.IGNORECASE
)


def check_ids(fields: tuple[str, ...], ids: tuple[str, ...]) -> None:
    """Empty ones pass."""
    # Sound ids are the rule, so one look at all of them together usually settles it.
    text = "".join(ids)
    if len(text) <= _MAX_CHARACTERS and text.isascii() and text.replace("-", "_").isidentifier():
        return
    for field, value in zip(fields, ids, strict=True):
        if len(value) > _MAX_CHARACTERS or not (value.isascii() and value.isprintable()):
            raise BadCell(field, f"is not an id, which is printable ASCII of at most {_MAX_CHARACTERS} characters")
        if _MADE_A_NUMBER.fullmatch(value):
            raise BadCell(field, "is an id that a spreadsheet turned into a number; import the file as downloaded")


def provider_type(field: str, text: str) -> str:
    if not text or len(text) > _MAX_CHARACTERS or not text.isprintable():
        raise BadCell(field, "is not the name of a type of line")
    return sensitive.redact(text)


@lru_cache(maxsize=256)
def snake_case_type(field: str, text: str) -> str:
    return "_".join(provider_type(field, text).lower().split())


@lru_cache(maxsize=256)
def currency(field: str, text: str) -> tuple[str, int]:
    """Its code and its number of decimal places."""
    code = text.upper()
    try:
        return code, money.exponent(code)
    except Invalid:
        raise BadCell(field, "is not an ISO 4217 currency code") from None
