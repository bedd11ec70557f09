"""Transaction Search, read as the lines of a settlement report."""

import itertools
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, Field, ValidationError, model_validator
from tenacity import retry, retry_if_result, stop_after_attempt, wait_random_exponential

from app.errors import UsageError
from app.providers.contract import NotFound, NotSent, ProviderUnavailable, Refused, Unknown
from app.providers.lines import Line
from app.providers.paypal import codes
from app.providers.paypal.client import Client, Trouble
from app.providers.paypal.fields import Id, Money, Word

PATH = "/v1/reporting/transactions"
PAGE_SIZE = 500
ATTEMPTS = 4
# PayPal's limits on one search.
MAX_ROWS = 10_000
_MAX_PERIOD = timedelta(days=31)
_MAX_AGE = timedelta(days=3 * 365)
_SECOND = timedelta(seconds=1)
# A search that starts after the last refresh is refused, and PayPal can be days behind.
_SURELY_REFRESHED = timedelta(days=30)

_ADVICE = {
    "not_authorized": "Switch on Transaction search for the app at PayPal.",
    "permission_denied": "Switch on Transaction search for the app at PayPal.",
}


_Moment = Annotated[AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))]


class _Transaction(BaseModel):
    transaction_id: Id
    paypal_reference_id: Annotated[str, Field(pattern=r"^[!-~]{0,255}$")] = ""
    transaction_event_code: Word
    transaction_initiation_date: _Moment
    # Successful, refunded since in whole or in part, pending, denied.
    transaction_status: Literal["S", "V", "F", "P", "D"]
    transaction_amount: Money
    fee_amount: Money | None = None
    custom_field: str = ""
    invoice_id: str = ""

    @model_validator(mode="after")
    def _has_one_currency(self) -> Self:
        if (fee := self.fee_amount) and fee.minor and fee.currency_code != self.transaction_amount.currency_code:
            raise ValueError("the fee is in another currency")
        return self

    def counts(self) -> bool:
        code = self.transaction_event_code
        if codes.line_kind(code, self.transaction_amount.minor) in codes.COUNT_WHEN_COMPLETE:
            return self.transaction_status in ("S", "V", "F")
        return codes.moves_money(code)

    def row(self) -> codes.Row:
        return codes.Row(
            id=self.transaction_id,
            code=self.transaction_event_code,
            occurred_at=self.transaction_initiation_date.astimezone(UTC),
            currency=self.transaction_amount.currency_code,
            gross=self.transaction_amount.minor,
            fee=-self.fee_amount.minor if self.fee_amount else 0,
            earlier_id=self.paypal_reference_id,
            custom=self.custom_field,
            invoice=self.invoice_id,
        )


class _Detail(BaseModel):
    transaction_info: _Transaction


class _Page(BaseModel):
    transaction_details: list[_Detail] = []
    last_refreshed_datetime: _Moment
    total_items: int
    total_pages: int


def settled_until(client: Client) -> datetime:
    """Every reply says how far the data goes, so this searches one second."""
    start = datetime.now(UTC) - _SURELY_REFRESHED
    return _require(_fetch(client, start, start + _SECOND, 1)).last_refreshed_datetime.astimezone(UTC)


def settled_lines(client: Client, first: datetime, last: datetime | None) -> Iterator[Line]:
    if first < datetime.now(UTC) - _MAX_AGE:
        raise UsageError("PayPal lists only the last three years. Give a later --from, or set a later --books-from.")
    rows = (each.row() for each in _transactions(client, first, last or settled_until(client)) if each.counts())
    return map(codes.line_of, itertools.count(1), rows)


def _transactions(client: Client, first: datetime, last: datetime) -> Iterator[_Transaction]:
    """Searches go by whole seconds, and include both ends."""
    start, last = first.replace(microsecond=0), last.replace(microsecond=0)
    period = _MAX_PERIOD - _SECOND
    while start <= last:
        end = min(start + period, last)
        reply = _fetch(client, start, end, 1)
        if _is_too_large(reply) and end > start:
            period = (end - start) // _SECOND // 2 * _SECOND
        else:
            yield from _all_pages(client, start, end, _require(reply))
            start, period = end + _SECOND, min(2 * period + _SECOND, _MAX_PERIOD - _SECOND)


def _all_pages(client: Client, start: datetime, end: datetime, first_page: _Page) -> Iterator[_Transaction]:
    pages = min(first_page.total_pages, first_page.total_items, MAX_ROWS)
    later = (_require(_fetch(client, start, end, number)) for number in range(2, pages + 1))
    count = 0
    for page in itertools.chain([first_page], later):
        if page.last_refreshed_datetime < end:
            raise ProviderUnavailable(f"PayPal's transactions only reach {_written(page.last_refreshed_datetime)}.")
        count += len(page.transaction_details)
        yield from (each.transaction_info for each in page.transaction_details)
    if count < first_page.total_items:
        raise ProviderUnavailable(f"PayPal listed only {count} of {first_page.total_items} transactions.")


def _is_too_large(reply: _Page | Trouble) -> bool:
    if isinstance(reply, _Page):
        return reply.total_items >= MAX_ROWS
    return isinstance(reply, Refused) and reply.failure["code"] == "resultset_too_large"


def _require(reply: _Page | Trouble) -> _Page:
    match reply:
        case _Page():
            return reply
        case Refused(failure=why):
            detail = f"{why['code']}. {_ADVICE.get(why['code'], '')}".strip()
        case NotFound():
            detail = "it has no data for the period yet."
        case _:
            detail = f"{reply.detail}."
    raise ProviderUnavailable(f"PayPal did not list its transactions: {detail}")


def _written(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _may_pass(reply: _Page | Trouble) -> bool:
    return isinstance(reply, Unknown) or (isinstance(reply, NotSent) and not reply.bad_credentials)


@retry(
    retry=retry_if_result(_may_pass),
    stop=stop_after_attempt(ATTEMPTS),
    wait=wait_random_exponential(multiplier=0.25),
    retry_error_callback=lambda state: state.outcome and state.outcome.result(),
)
def _fetch(client: Client, start: datetime, end: datetime, page: int) -> _Page | Trouble:
    query = {
        "start_date": _written(start),
        "end_date": _written(end),
        "fields": "transaction_info",
        "balance_affecting_records_only": "Y",
        "page_size": PAGE_SIZE,
        "page": page,
    }
    if not isinstance(reply := client.call("GET", PATH, query=query), dict):
        return reply
    try:
        return _Page.model_validate(reply)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise ProviderUnavailable(f"PayPal's list from {query['start_date']} is unreadable at {where}.") from None
