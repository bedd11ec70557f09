"""A CSV of our own design, for a statement that no other reader knows."""

from collections.abc import Iterator

from app.providers.lines import MOVEMENT_KINDS, TRANSFER_KINDS, Line, LineKind
from app.reconciliation.reports import words
from app.reconciliation.reports.amounts import Amounts, check_net, signed_like
from app.reconciliation.reports.contract import BadCell, Format, Header, ReadOptions, RowReader
from app.reconciliation.reports.times import Times

_REQUIRED = ("id", "date", "type", "reference", "currency", "gross")
_OPTIONAL = ("fee", "net", "payment_reference", "original_amount", "original_currency")

ADVICE = f"A plain CSV has the columns {', '.join(_REQUIRED)}."

_KINDS = {kind.value: kind for kind in LineKind} | {"charge": LineKind.CAPTURE}
_MONEY_IN = frozenset(
    {LineKind.CAPTURE, LineKind.REFUND_FAILURE, LineKind.DISPUTE_REVERSAL, LineKind.DISBURSEMENT_RETURN}
)
_MONEY_OUT = (MOVEMENT_KINDS | TRANSFER_KINDS) - _MONEY_IN
_CAPTURES = frozenset({LineKind.CAPTURE, LineKind.CAPTURE_FAILURE})


def _reader(header: Header, options: ReadOptions) -> RowReader:
    amounts, times = Amounts(header, options), Times(options)

    def read(number: int, cells: Iterator[str]) -> Line:
        key, date, type_text, reference, currency_text, gross_text, *optional = cells
        fee_text, net_text, payment_reference, original_amount, original_currency = optional
        if not key:
            raise BadCell("id", "must be an id that no other line has")
        words.check_ids(("id", "reference", "payment_reference"), (key, reference, payment_reference))
        provider_type = words.snake_case_type("type", type_text)
        kind = _KINDS.get(provider_type, LineKind.UNKNOWN)
        if kind in _CAPTURES:
            reference = payment_reference = reference or payment_reference
        if kind in MOVEMENT_KINDS and not (reference or payment_reference):
            raise BadCell("reference", f"must be the provider's id for the {provider_type}")

        settled_currency, places = words.currency("currency", currency_text)
        gross = amounts.read("gross", gross_text, places)
        fee = amounts.read("fee", fee_text, places) if fee_text else 0
        if net_text:
            check_net("net", gross, fee, amounts.read("net", net_text, places), settled_currency)
        if kind in (_MONEY_IN if gross < 0 else _MONEY_OUT) and gross:
            raise BadCell("gross", f"has the wrong sign for a {provider_type}: money out of the balance is negative")

        amount, currency = gross, settled_currency
        if original_amount or original_currency:
            currency, places = words.currency("original_currency", original_currency)
            if currency != settled_currency:
                amount = signed_like(gross, amounts.read("original_amount", original_amount, places))

        return Line(
            number=number,
            key=key,
            kind=kind,
            provider_type=provider_type,
            occurred_at=times.read(date),
            amount=amount,
            currency=currency,
            gross=gross,
            fee=fee,
            settled_currency=settled_currency,
            reference=reference or None,
            payment_reference=payment_reference or None,
        )

    return read


PLAIN = Format(
    name="plain",
    provider_kind=None,
    keys_are_ids=True,
    columns={name: (name,) for name in _REQUIRED + _OPTIONAL},
    required=_REQUIRED,
    signature=("id", "date", "gross"),
    advice=ADVICE,
    reader=_reader,
)
