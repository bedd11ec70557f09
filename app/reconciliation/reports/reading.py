"""Telling from a header which report a file is, or which one to download instead."""

from typing import BinaryIO

from app.reconciliation.reports import adyen, paypal, plain, stripe
from app.reconciliation.reports.contract import BadReport, Format, Header, ReadOptions, Report, WholeReader
from app.reconciliation.reports.table import HEADER_WITHIN_LINES, Table, fold

_FORMATS = (stripe.ITEMIZED, stripe.DASHBOARD, adyen.SETTLEMENT_DETAILS, plain.PLAIN, paypal.ACTIVITY)

# Files that people take for a settlement report, by columns that give them away.
_MISTAKES = (
    (("Amount Refunded",), "Stripe's payments export", stripe.ADVICE),
    (("reporting_category", "count"), "one of Stripe's summary reports", stripe.ADVICE),
    (("category", "net_amount"), "one of Stripe's summary reports", stripe.ADVICE),
    (("Psp Reference", "Record Type"), "Adyen's payment accounting report", adyen.ADVICE),
)


def read_report(file: BinaryIO, options: ReadOptions, name: str = "") -> Report:
    """Reads the header now and the rows as `lines` is consumed. Either can raise `BadReport`."""
    table = Table(file)
    for delimiter, names in table.possible_headers():
        folded = [fold(name) for name in names]
        for form in _FORMATS:
            columns = _columns_found(form, folded)
            if all(field in columns for field in form.signature):
                if form is adyen.SETTLEMENT_DETAILS:
                    adyen.check_name(name)
                _check_columns(form, columns, folded)
                places = {
                    field: folded.index(fold(columns[field])) if field in columns else None for field in form.columns
                }
                reader = form.reader(Header(delimiter, columns), options)
                if isinstance(reader, WholeReader):
                    lines = reader.lines(table.rows(delimiter, names, places, reader.read))
                else:
                    lines = table.rows(delimiter, names, places, reader)
                return Report(form.name, form.provider_kind, form.keys_are_ids, lines)
        for telltales, what, advice in _MISTAKES:
            if all(fold(name) in folded for name in telltales):
                raise BadReport(f"This is {what}, which does not list what was settled. {advice}")
        paypal.refuse_other_files(folded)
    raise BadReport(
        f"No header of a settlement report is in the first {HEADER_WITHIN_LINES} lines. "
        f"If this is one, save it as CSV UTF-8. {stripe.ADVICE} {adyen.ADVICE} {plain.ADVICE} {paypal.ADVICE}"
    )


def _columns_found(form: Format, folded: list[str]) -> dict[str, str]:
    # In reverse, so that the best name is the one that stays.
    return {field: name for field, names in form.columns.items() for name in reversed(names) if fold(name) in folded}


def _check_columns(form: Format, columns: dict[str, str], folded: list[str]) -> None:
    if missing := [form.columns[field][0] for field in form.required if field not in columns]:
        raise BadReport(f"The header lacks {', '.join(missing)}. {form.advice}")
    single = [name for field, name in columns.items() if field not in form.may_repeat]
    if repeated := [name for name in single if folded.count(fold(name)) > 1]:
        raise BadReport(f"The header has {', '.join(repeated)} more than once. Remove the copy that is wrong.")
