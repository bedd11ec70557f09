"""Stripe's itemized reports and its dashboard's balance export. Each row is one balance transaction."""

from collections.abc import Iterator

from app.providers.lines import MOVEMENT_KINDS, TRANSFER_KINDS, Line, LineKind
from app.providers.stripe.categories import category_of_type, line_kind
from app.reconciliation.reports import words
from app.reconciliation.reports.amounts import Amounts, check_net, signed_like
from app.reconciliation.reports.contract import BadCell, BadReport, Format, Header, ReadOptions, RowReader
from app.reconciliation.reports.times import Times

ADVICE = (
    'From Stripe, download the itemized "Balance change from activity" or "Payout reconciliation" report with the '
    "columns balance_transaction_id, created, currency, gross, fee, net, reporting_category, source_id, "
    "payment_intent_id and charge_id."
)

_ITEMIZED_COLUMNS = {
    "type": ("reporting_category",),
    "date": ("created_utc", "created", "effective_at_utc", "effective_at"),
    "currency": ("currency",),
    "gross": ("gross",),
    "fee": ("fee",),
    "net": ("net",),
    "customer_facing_amount": ("customer_facing_amount",),
    "customer_facing_currency": ("customer_facing_currency",),
    "key": ("balance_transaction_id",),
    "source": ("source_id",),
    "intent": ("payment_intent_id",),
    "charge": ("charge_id",),
    "payout": ("payout_id",),
    "installation": ("payment_metadata[payonce_installation]",),
    "payment": ("payment_metadata[payonce_payment]",),
    "operation": ("refund_metadata[payonce_operation]",),
    "transfer_installation": ("transfer_metadata[payonce_installation]",),
    "disbursement": ("transfer_metadata[payonce_payment]",),
}
_DASHBOARD_COLUMNS = _ITEMIZED_COLUMNS | {
    "type": ("Type",),
    "date": ("Created (UTC)", "Created date (UTC)", "Created"),
    "gross": ("Amount",),
    "key": ("id",),
    "source": ("Source",),
}
_ID_FIELDS = tuple(_ITEMIZED_COLUMNS)[8:]
_REQUIRED = ("key", "type", "date", "currency", "gross", "fee", "net")

_CAPTURES = frozenset({LineKind.CAPTURE, LineKind.CAPTURE_FAILURE})
_REFUNDS = frozenset({LineKind.REFUND, LineKind.REFUND_FAILURE})


def _reader(header: Header, options: ReadOptions) -> RowReader:
    read_amount = Amounts(header, options).read
    read_time = Times(options, column_is_utc="utc" in header.columns["date"].lower()).read
    has_categories = header.columns["type"] == "reporting_category"
    has_payment_ids = not header.columns.keys().isdisjoint({"source", "intent", "charge"})

    def read(number: int, cells: Iterator[str]) -> Line:
        row = tuple(cells)
        type_text, date, currency_text, gross_text, fee_text, net_text, paid_text, paid_currency = row[:8]
        key, source, intent, charge, payout, installation, payment_id, operation_id, *of_transfer = ids = row[8:]
        if not key:
            raise BadCell("key", "must be the id of the balance transaction")
        words.check_ids(_ID_FIELDS, ids)

        settled_currency, places = words.currency("currency", currency_text)
        gross = read_amount("gross", gross_text, places)
        fee = read_amount("fee", fee_text, places) if fee_text else 0
        check_net("net", gross, fee, read_amount("net", net_text, places), settled_currency)

        provider_type = words.snake_case_type("type", type_text)
        category = provider_type if has_categories else category_of_type(provider_type, source, gross)
        kind = line_kind(category)
        if not has_payment_ids and kind in MOVEMENT_KINDS:
            raise BadReport(f"Line {number} is about a payment, but no column says which. {ADVICE}")
        if not charge and source.startswith(("ch_", "py_")):
            charge = source
        if not intent and source.startswith("pi_"):
            intent = source

        if kind in _CAPTURES:
            reference = intent
        elif kind in _REFUNDS:
            reference = source if source.startswith(("re_", "pyr_")) else ""
        elif kind in MOVEMENT_KINDS:
            reference = key  # One dispute can take money and return it more than once.
        elif kind is LineKind.PAYOUT:
            reference = payout or source
            gross, fee = _as_the_balance_sees_it(category, gross, fee)
        elif kind in TRANSFER_KINDS:
            # The source of a reversal's line is either the reversal or its transfer.
            names_its_transfer = kind is LineKind.DISBURSEMENT_RETURN and source.startswith("tr_")
            reference, intent = ("", source) if names_its_transfer else (source, "")
            installation, payment_id = of_transfer
            charge = operation_id = paid_currency = ""
        else:
            reference = ""

        amount, currency = gross, settled_currency
        if paid_currency and paid_currency != currency_text:
            currency, places = words.currency("customer_facing_currency", paid_currency)
            if currency != settled_currency:
                amount = signed_like(gross, read_amount("customer_facing_amount", paid_text, places))

        # By position, since keywords cost a tenth of the time of a row.
        return Line(
            number,
            key,
            kind,
            provider_type,
            read_time(date),
            amount,
            currency,
            gross,
            fee,
            settled_currency,
            reference or None,
            intent or None,
            charge or None,
            installation or None,
            payment_id or None,
            operation_id or None,
        )

    return read


def _as_the_balance_sees_it(category: str, gross: int, fee: int) -> tuple[int, int]:
    """A report may write a payout as the bank sees it, with the other sign."""
    if category == "payout" and gross > 0:
        # Of its gross and its net, the smaller reached the bank and the larger left the balance.
        return -min(gross, gross - fee), abs(fee)
    if category == "payout_reversal" and gross < 0:
        return -gross, -fee
    return gross, fee


ITEMIZED = Format(
    name="stripe_itemized",
    provider_kind="stripe",
    keys_are_ids=True,
    columns=_ITEMIZED_COLUMNS,
    required=_REQUIRED,
    signature=("key",),
    advice=ADVICE,
    reader=_reader,
)
DASHBOARD = Format(
    name="stripe_dashboard",
    provider_kind="stripe",
    keys_are_ids=True,
    columns=_DASHBOARD_COLUMNS,
    required=_REQUIRED,
    signature=("key", "type", "gross", "net"),
    advice=ADVICE,
    reader=_reader,
)
