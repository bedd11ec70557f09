"""PayPal's Transaction Search, with replies that the tests write."""

import json
import math
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import jsonschema_rs
import pytest
from tenacity import wait_none

from app.errors import UsageError
from app.providers.contract import NotFound, NotSent, ProviderUnavailable, Unknown
from app.providers.paypal import transactions
from app.providers.paypal.refusals import refusal
from tests.reconciliation.test_paypal_reports import SALE, SALE_LINE
from tests.sandbox import paypal_specification

NOW = datetime.now(UTC).replace(microsecond=0)
SECOND, DAY = timedelta(seconds=1), timedelta(days=1)


def sale(at=NOW, **fields):
    return {
        "transaction_id": "CAP1",
        "transaction_event_code": "T0006",
        "transaction_initiation_date": at.isoformat(),
        "transaction_amount": {"currency_code": "USD", "value": "1999.50"},
        "fee_amount": {"currency_code": "USD", "value": "-0.88"},
        "transaction_status": "S",
        "invoice_id": SALE["Invoice Number"],
        "custom_field": SALE["Custom Number"],
    } | fields


class Search:
    """In the client's place. `spoil` may change each reply."""

    def __init__(self, *rows, spoil=lambda reply: reply):
        self.rows, self.spoil, self.queries, self.replies = rows, spoil, [], []

    def call(self, method, path, query):
        self.queries.append(query)
        (start, end), size, page = period(query), query["page_size"], query["page"]
        found = [row for row in self.rows if start <= datetime.fromisoformat(row["transaction_initiation_date"]) <= end]
        reply = {"total_items": len(found), "total_pages": math.ceil(len(found) / size), "page": page}
        if found:
            reply["transaction_details"] = [{"transaction_info": row} for row in found[(page - 1) * size : page * size]]
        self.replies.append(reply | {"last_refreshed_datetime": NOW.isoformat()})
        return self.spoil(self.replies[-1])

    def lines(self, days=1):
        return list(transactions.settled_lines(self, NOW - days * DAY, NOW))


def period(query):
    return datetime.fromisoformat(query["start_date"]), datetime.fromisoformat(query["end_date"])


@pytest.fixture(autouse=True)
def retries_do_not_wait(monkeypatch):
    monkeypatch.setattr(transactions._fetch.retry, "wait", wait_none())


@pytest.mark.parametrize("offset", ["+00:00", "+0000", "Z"])
def test_a_sale_is_the_same_line_as_in_a_file(offset):
    written = sale(transaction_initiation_date=NOW.isoformat().replace("+00:00", offset))
    assert Search(written).lines() == [SALE_LINE._replace(number=1, occurred_at=NOW)]


@pytest.mark.parametrize(
    ("code", "status", "kinds"),
    [
        ("T0006", "V", ["capture"]),
        ("T0006", "F", ["capture"]),
        ("T0006", "P", []),
        ("T0006", "D", []),
        ("T1111", "D", ["reserve"]),
        ("T0300", "P", ["topup"]),
        ("T1300", "S", []),
        ("T9900", "S", ["unknown"]),
    ],
)
def test_which_rows_count(code, status, kinds):
    assert [line.kind for line in Search(sale(transaction_event_code=code, transaction_status=status)).lines()] == kinds


def test_a_long_period_is_read_in_pages_of_searches_that_leave_no_gap(monkeypatch):
    monkeypatch.setattr(transactions, "PAGE_SIZE", 7)
    times = [NOW - days * DAY for days in range(70, -1, -1)]
    search = Search(*map(sale, times))

    assert [line.occurred_at for line in search.lines(days=70)] == times
    periods = [period(query) for query in search.queries if query["page"] == 1]
    assert [end - start < 31 * DAY for start, end in periods] == [True] * 3
    assert all(start == end + SECOND for (_, end), (start, _) in pairwise(periods))


@pytest.mark.parametrize("is_refused", [True, False])
def test_a_search_with_too_many_rows_is_halved(monkeypatch, is_refused):
    def limited(reply):
        if reply["total_items"] <= 5:
            return reply
        cut_short = reply | {"total_items": 5, "transaction_details": reply["transaction_details"][:5]}
        return refusal("RESULTSET_TOO_LARGE", "Too large.") if is_refused else cut_short

    monkeypatch.setattr(transactions, "MAX_ROWS", 5)
    times = [NOW - hours * DAY / 24 for hours in range(20, -1, -1)]
    assert [line.occurred_at for line in Search(*map(sale, times), spoil=limited).lines(days=9)] == times


def test_trouble_that_passes_is_tried_again():
    troubles = [Unknown("HTTP 500"), NotSent("HTTP 429")]
    assert len(Search(sale(), spoil=lambda reply: troubles.pop() if troubles else reply).lines()) == 1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda reply: Unknown("HTTP 500"), "HTTP 500"),
        (lambda reply: NotFound(), "no data for the period yet"),
        (lambda reply: reply | {"total_items": 2}, "only 1 of 2"),
        (lambda reply: reply | {"last_refreshed_datetime": (NOW - SECOND).isoformat()}, "only reach"),
        (lambda reply: json.loads(json.dumps(reply).replace("1999.50", "1999.505")), "unreadable at .*amount"),
        (lambda reply: json.loads(json.dumps(reply).replace("USD", "EUR", 1)), "unreadable"),
    ],
)
def test_a_report_that_may_be_incomplete_is_not_used(spoil, cause):
    with pytest.raises(ProviderUnavailable, match=cause):
        Search(sale(), spoil=spoil).lines()


def test_only_three_years_can_be_pulled():
    with pytest.raises(UsageError, match="three years"):
        Search().lines(days=1100)


@pytest.mark.skipif(not paypal_specification.at_hand(), reason="needs PayPal's specification")
def test_requests_and_these_replies_follow_the_specification():
    document = json.loads((paypal_specification.SPECS / "paypal_reporting_transactions_v1.json").read_text())
    shared = document["components"]["parameters"]
    listed = document["paths"][transactions.PATH]["get"]["parameters"]
    parameters = [shared[each["$ref"].split("/")[-1]] if "$ref" in each else each for each in listed]
    schema = {
        "properties": {each["name"]: each["schema"] for each in parameters},
        "required": [each["name"] for each in parameters if each.get("required")],
        "additionalProperties": False,
    }
    search = Search(sale(paypal_reference_id="HOLD1"))

    assert transactions.settled_until(search) == NOW
    assert len(search.lines(days=40)) == 1
    for query, reply in zip(search.queries, search.replies, strict=True):
        jsonschema_rs.Draft4Validator(schema).validate(query)
        assert paypal_specification.reply_faults("GET", transactions.PATH, 200, reply) == []
