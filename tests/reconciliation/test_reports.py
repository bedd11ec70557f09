import csv
import gc
import io
import itertools
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app import money
from app.providers.lines import Line, LineKind
from app.reconciliation.reports import MAX_ROW_CHARACTERS, BadReport, ReadOptions, read_report

PAYMENT, OPERATION = "pay_" + "a" * 26, "op_" + "b" * 26
WHEN = datetime(2026, 1, 30, 10, 11, tzinfo=UTC)

STRIPE = {
    "balance_transaction_id": "txn_1A",
    "created": "2026-01-30 10:11:00",
    "currency": "usd",
    "gross": "1999.50",
    "fee": "0.88",
    "net": "1998.62",
    "reporting_category": "charge",
    "source_id": "ch_1A",
    "payment_intent_id": "pi_1A",
    "customer_facing_amount": "1999.50",
    "customer_facing_currency": "USD",
    "payment_metadata[payonce_payment]": PAYMENT,
    "payment_metadata[payonce_installation]": "here",
    "refund_metadata[payonce_operation]": "",
    "description": 'Zoë, "blue"',
}
DASHBOARD = {
    "id": "txn_1A",
    "Type": "charge",
    "Source": "ch_1A",
    "Amount": "1999.50",
    "Fee": "0.88",
    "Net": "1998.62",
    "Currency": "usd",
    "Created (UTC)": "2026-01-30 10:11",
}
ADYEN = {
    "Merchant Account": "ShopEU",
    "Psp Reference": "PSP1",
    "Merchant Reference": PAYMENT,
    "Creation Date": "2026-01-30 11:11:00",
    "TimeZone": "CET",
    "Type": "Settled",
    "Modification Reference": "MOD1",
    "Gross Currency": "EUR",
    "Gross Debit (GC)": "",
    "Gross Credit (GC)": "20",
    "Net Currency": "EUR",
    "Net Debit (NC)": "",
    "Net Credit (NC)": "19.0",
    "Commission (NC)": "0.40",
    "Markup (NC)": ".3",
    "Scheme Fees (NC)": "0.20",
    "Interchange (NC)": "0.10",
    "Modification Merchant Reference": OPERATION,
    "Batch Number": "7",
}
PLAIN = {
    "id": "a1",
    "date": "2026-01-30T10:11:00Z",
    "type": "charge",
    "reference": "pi_1A",
    "currency": "USD",
    "gross": "19.99",
}
SAMPLES = {"stripe": STRIPE, "dashboard": DASHBOARD, "adyen": ADYEN, "plain": PLAIN}


def text_of(*rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows([rows[0], *(row.values() for row in rows)])
    return out.getvalue()


def read(content, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return list(read_report(io.BytesIO(data), ReadOptions(**options)).lines)


def one(row, **options):
    [line] = read(text_of(row), **options)
    return line


def without(row, *names):
    return {name: value for name, value in row.items() if name not in names}


def stripe_row(category, source, gross):
    return STRIPE | {"reporting_category": category, "source_id": source, "gross": gross, "fee": "", "net": gross}


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (STRIPE, ("stripe_itemized", "stripe", True)),
        (DASHBOARD, ("stripe_dashboard", "stripe", True)),
        (ADYEN, ("adyen_settlement_details", "adyen", False)),
        (PLAIN, ("plain", None, True)),
    ],
)
def test_header_says_which_format(row, expected):
    report = read_report(io.BytesIO(text_of(row).encode()), ReadOptions())
    assert (report.format, report.provider_kind, report.keys_are_ids) == expected


def test_stripe_charge_is_one_line_in_both_formats():
    line = Line(2, "txn_1A", LineKind.CAPTURE, "charge", WHEN, 199950, "USD", 199950, 88, "USD", None, None, "ch_1A")
    assert one(DASHBOARD) == line
    assert one(STRIPE) == line._replace(
        reference="pi_1A", payment_reference="pi_1A", installation="here", payment_id=PAYMENT
    )


@pytest.mark.parametrize(
    ("category", "source", "written", "expected"),
    [
        ("charge_failure", "py_1", "-5", ("capture_failure", "pi_1A", -500)),
        ("refund", "re_1", "-5", ("refund", "re_1", -500)),
        ("refund", "ch_1", "-5", ("refund", None, -500)),
        ("refund_failure", "pyr_1", "5", ("refund_failure", "pyr_1", 500)),
        ("dispute", "du_1", "-5", ("dispute", "txn_1A", -500)),
        ("dispute_reversal", "du_1", "5", ("dispute_reversal", "txn_1A", 500)),
        ("payout", "po_1", "-5", ("payout", "po_1", -500)),
        ("payout", "po_1", "5", ("payout", "po_1", -500)),
        ("payout_reversal", "po_1", "-5", ("payout", "po_1", 500)),
        ("tax", "", "-5", ("fee", None, -500)),
        ("risk_reserved_funds", "", "-5", ("reserve", None, -500)),
        ("something_new", "", "5", ("unknown", None, 500)),
    ],
)
def test_stripe_categories(category, source, written, expected):
    line = one(stripe_row(category, source, written))
    assert (line.kind, line.reference, line.gross) == expected
    assert line.amount == line.gross


@pytest.mark.parametrize(("gross", "fee", "net"), [("-100", "1", "-101"), ("100", "-1", "101"), ("101", "1", "100")])
def test_payouts_report_needs_no_payment_ids_and_may_use_either_sign(gross, fee, net):
    header = "payout_id,effective_at,currency,gross,fee,net,reporting_category,balance_transaction_id"
    [line] = read(f"{header}\npo_1,2026-01-30 10:11:00,usd,{gross},{fee},{net},payout,txn_1\n")
    assert (line.reference, line.gross, line.fee, line.occurred_at) == ("po_1", -10000, 100, WHEN)


@pytest.mark.parametrize(
    ("kind_of_row", "source", "amount", "kind"),
    [
        ("adjustment", "dp_1", "-5", "dispute"),
        ("adjustment", "du_1", "5", "dispute_reversal"),
        ("adjustment", "", "5", "adjustment"),
        ("adjustment", "re_1", "5", "refund_failure"),
        ("adjustment", "pyr_1", "5", "refund_failure"),
        ("adjustment", "ch_1", "-5", "dispute"),
        ("obligation_outbound", "", "-5", "adjustment"),
        ("application_fee", "fee_1", "5", "external"),
        ("transfer_refund", "trr_1", "5", "disbursement_return"),
        ("Stripe Fee", "", "-5", "fee"),
        ("payment_refund", "pyr_1", "-5", "refund"),
        ("payout_failure", "po_1", "5", "payout"),
    ],
)
def test_dashboard_types(kind_of_row, source, amount, kind):
    line = one(DASHBOARD | {"Type": kind_of_row, "Source": source, "Amount": amount, "Fee": "0", "Net": amount})
    assert (line.kind, line.gross) == (kind, int(amount) * 100)


@pytest.mark.parametrize(
    "row",
    [
        stripe_row("refund", "re_1", "-5") | {"customer_facing_amount": "750", "customer_facing_currency": "jpy"},
        PLAIN | {"type": "refund", "gross": "-5", "original_amount": "750", "original_currency": "JPY"},
        ADYEN
        | {"Type": "Refunded", "Gross Currency": "JPY", "Gross Credit (GC)": "", "Gross Debit (GC)": "750"}
        | {"Net Currency": "USD", "Net Credit (NC)": "", "Net Debit (NC)": "6"},
    ],
)
def test_converted_line_keeps_the_customers_amount(row):
    line = one(row)
    assert (line.amount, line.currency, line.gross, line.settled_currency) == (-750, "JPY", -500, "USD")


def test_adyen_capture():
    assert one(ADYEN)[2:] == (
        *("capture", "Settled", WHEN, 2000, "EUR", 2000, 100, "EUR"),
        *("PSP1", "PSP1", None, None, PAYMENT, OPERATION),
    )


@pytest.mark.parametrize(
    ("name", "kind", "reference"),
    [
        ("CaptureFailed", "capture_failure", "PSP1"),
        ("Refunded", "refund", "MOD1"),
        ("RefundedReversed", "refund_failure", "MOD1"),
        ("CHARGEBACK", "dispute", "MOD1:CHARGEBACK"),
        ("SecondChargeback", "dispute", "MOD1:SECOND_CHARGEBACK"),
        ("ChargebackReversed", "dispute_reversal", "MOD1:CHARGEBACK_REVERSED"),
        ("Fee", "fee", None),
        ("Balancetransfer", "carry", None),
        ("SettledExternally", "capture", "PSP1"),
        ("RefundedExternally", "refund", "MOD1"),
        ("RefundNotCleared", "refund_failure", "MOD1"),
        ("SomethingNew", "unknown", None),
    ],
)
def test_adyen_types(name, kind, reference):
    line = one(ADYEN | {"Type": name, "Merchant Reference": PAYMENT + "x", "Modification Merchant Reference": "<auto>"})
    assert (line.kind, line.reference, line.payment_id, line.operation_id) == (kind, reference, None, None)


def test_adyen_key_survives_a_spreadsheet_and_tells_lines_apart():
    fee = ADYEN | {"Type": "Fee", "Modification Reference": "Fees  für March"}
    saved = {"Creation Date": "1/30/26 11:11", "Gross Credit (GC)": "20,00", "Type": "FEE", "Batch Number": "7.0"}
    assert one(fee | saved | {"Modification Reference": "fees fu\u0308r march"}).key == one(fee).key
    others = ["Batch Number", "Merchant Account", "Psp Reference", "Modification Reference"]
    assert len({one(fee).key, *(one(fee | {name: "8"}).key for name in others)}) == 5


RESAVES = {
    "byte order mark": lambda row: "\ufeff" + text_of(row),
    "crlf": lambda row: text_of(row).replace("\n", "\r\n"),
    "cr": lambda row: text_of(row).replace("\n", "\r"),
    "no last newline": lambda row: text_of(row).rstrip("\n"),
    "decimal commas": lambda row: text_of(row, delimiter=";").replace(".", ","),
    "tabs": lambda row: text_of(row, delimiter="\t"),
    "upper-case header": lambda row: text_of({name.upper(): value for name, value in row.items()}),
    "column order": lambda row: text_of(dict(reversed(row.items()))),
    "title": lambda row: 'sep=,\n"January, closed\n\n' + text_of(row),
    "blank rows": lambda row: text_of(row).replace("\n", "\n\n,,\n" + "," * (len(row) - 1) + "\n"),
    "repeated header": lambda row: text_of(row) + "\ufeff" + ",".join(row) + "\n",
    "padding": lambda row: text_of({f" {name} ": f" {value}\xa0" for name, value in row.items()}),
    "spare cells": lambda row: text_of(row).rstrip("\n") + ",,\n",
    "junk in an ignored column": lambda row: text_of(row | {"note": "\x00\n~"}).encode().replace(b"~", b"\xe9"),
}


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("resave", RESAVES)
def test_resaved_file_gives_the_same_line(sample, resave):
    [line] = read(RESAVES[resave](SAMPLES[sample]))
    assert line[1:] == one(SAMPLES[sample])[1:]


@pytest.mark.parametrize(
    ("text", "currency", "mark", "expected"),
    [
        ("19.990", "USD", None, 1999),
        ("1,234.5", "USD", None, 123450),
        ("1.234,50", "EUR", None, 123450),
        ("1\u202f234,50 €", "EUR", None, 123450),
        ("1'234.50", "CHF", None, 123450),
        ("12,34,567.00", "INR", None, 123456700),
        ("($5.00)", "USD", None, -500),
        ("\u22120.05", "USD", None, -5),
        ("500.00", "JPY", None, 500),
        ("1.234", "KWD", None, 1234),
        ("1,234", "KWD", "comma", 1234),
        ("1,234", "KWD", "point", 1234000),
        ("1.000", "JPY", "comma", 1000),
        ("9999999999990.00", "USD", None, money.MAX_AMOUNT * 1000),
    ],
)
def test_amount_spellings(text, currency, mark, expected):
    assert one(PLAIN | {"type": "adjustment", "gross": text, "currency": currency}, decimal_mark=mark).gross == expected


@given(st.integers(-money.MAX_AMOUNT, money.MAX_AMOUNT), st.integers(0, 4))
def test_minor_units_undoes_major_units(amount, places):
    assert money.minor_units(money.major_units(amount, places), places) == amount


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("30/01/2026 10:11", {}),
        ("1/30/26 10:11 AM", {}),
        ("30.01.2026, 10:11:00", {}),
        ("2026/1/30 10:11", {}),
        ("Jan 30, 2026 10:11 am", {}),
        ("30-Jan-26 10:11", {}),
        ("2026-01-30T11:11+01", {}),
        ("2026-01-30 11:11:00 GMT+1", {}),
        ("2026-01-30 02:11:00 PST", {}),
        ("2026-01-30 11:11:00", {"timezone": ZoneInfo("Europe/Berlin")}),
        ("2026-01-30T10:11:00Z", {"timezone": ZoneInfo("Europe/Berlin")}),
    ],
)
def test_time_spellings(text, options):
    assert one(STRIPE | {"created": text}, **options).occurred_at == WHEN


@pytest.mark.parametrize(("order", "month"), [("dmy", 2), ("mdy", 1)])
def test_date_order_settles_an_ambiguous_date(order, month):
    assert one(PLAIN | {"date": "01/02/2026"}, date_order=order).occurred_at.month == month


@pytest.mark.parametrize(
    ("row", "zone"),
    [
        (DASHBOARD, "Asia/Tokyo"),
        (ADYEN, "Asia/Tokyo"),
        (ADYEN | {"TimeZone": "IST", "Creation Date": "2026-01-30 15:41:00"}, "Asia/Kolkata"),
        (ADYEN | {"TimeZone": "CST", "Creation Date": "2026-01-30 18:11:00"}, "Asia/Shanghai"),
    ],
)
def test_timezone_option_yields_to_a_zone_that_the_file_makes_plain(row, zone):
    assert one(row, timezone=ZoneInfo(zone)).occurred_at == WHEN


@pytest.mark.parametrize(
    ("row", "column", "value", "problem"),
    [
        (PLAIN, "gross", "19.999", "too many decimal places"),
        (PLAIN | {"currency": "JPY"}, "gross", "19.50", "too many decimal places"),
        (PLAIN, "gross", "1,234", "--decimal-mark"),
        (PLAIN, "gross", "9999999999990.01", "too large"),
        (PLAIN, "gross", "1.9E+3", "scientific notation"),
        (PLAIN, "gross", "-19.99", "wrong sign"),
        *((PLAIN, "gross", text, "not an amount") for text in ("", "NaN", "1_0", "1,2,3", "1$2", "--1", ".", "\u0661")),
        (PLAIN, "date", "01/02/2026", "--date-order"),
        (PLAIN, "date", "1969-12-31 23:59:59", "years 1970 to 9998"),
        (PLAIN, "date", "9999-01-01", "years 1970 to 9998"),
        (PLAIN, "date", "46052.42", "count of days"),
        *((PLAIN, "date", text, "not a date") for text in ("", "2026-13-01", "Jan 2026", "10:11", "26-01-30")),
        (PLAIN, "date", "2026-01-30\x0010:11:00", "not a date"),
        (PLAIN, "currency", "usx", "ISO 4217"),
        (PLAIN, "id", "", "must be an id"),
        (PLAIN, "id", "a\x00", "printable ASCII"),
        (PLAIN, "type", "fee\x00", "type of line"),
        (PLAIN, "reference", "", "provider's id"),
        (STRIPE, "source_id", "ch_é", "printable ASCII"),
        (STRIPE, "net", "1998.63", "gross 1999.50 USD less fee 0.88 USD is 1998.62 USD"),
        (ADYEN, "Psp Reference", "1.83E+15", "spreadsheet"),
        (ADYEN, "Modification Reference", "1,83E+15", "spreadsheet"),
        (ADYEN, "Net Credit (NC)", "19.01", "does not add up"),
        (ADYEN, "Net Debit (NC)", "-1", "no sign"),
        (ADYEN, "TimeZone", "IST", "--timezone"),
    ],
)
def test_bad_cell_is_named_by_line_column_and_value(row, column, value, problem):
    with pytest.raises(BadReport) as caught:
        read("Title\n" + text_of(row | {column: value}))
    assert str(caught.value).startswith(f"Line 3, column {column!r}: {value!r} ")
    assert problem in str(caught.value)


REFUSALS = {
    "empty": ("", "CSV UTF-8"),
    "utf-16": (text_of(STRIPE).encode("utf-16"), "CSV UTF-8"),
    "xlsx": (b"PK\x03\x04" + bytes(range(256)) * 9, "CSV UTF-8"),
    "payments export": ("id,Amount,Amount Refunded,Currency\n", "payments export.*payment_intent_id"),
    "summary": ("reporting_category,currency,count,gross,fee,net\n", "summary.*itemized"),
    "no payment ids": (text_of(without(STRIPE, "source_id", "payment_intent_id")), "Line 2 .*source_id"),
    "missing column": (text_of(without(ADYEN, "Psp Reference")), "lacks Psp Reference.*Settlement details"),
    "column twice": (text_of(PLAIN | {"Gross": "1"}), "gross more than once"),
    "cut row": (text_of(STRIPE).rpartition(",,")[0] + ",", "Line 2 .*cut short"),
    "cut row and a newline": (text_of(STRIPE).partition(",ch_1A")[0] + "\n", "Line 2 .*cut short"),
    "cut in quotes": (text_of(STRIPE)[:-6], "Line 2 .*cut short"),
    "unquoted comma": (text_of(PLAIN).replace("19.99", "19,99"), "Line 2 has 7 cells"),
    "totals": (text_of(PLAIN) + "Total,,,,,19.99\n", "Line 3 is a row of totals"),
    "long first line": ("x" * (MAX_ROW_CHARACTERS + 1), "Line 1 .*longer than"),
    "long row of short lines": (text_of(PLAIN) + '"\n",' * MAX_ROW_CHARACTERS, "longer than"),
    "long id": (text_of(PLAIN | {"id": "x" * 256}), r"'x{40}\.\.\.' is not an id"),
    "card number": (text_of(PLAIN | {"gross": "card 4242 4242 4242 4242"}), r"'card \[card\]'"),
    "point among decimal commas": (text_of(PLAIN | {"gross": "1,50"}, PLAIN | {"gross": "1.000"}), "Line 3.*ambiguous"),
    "point among semicolons": (text_of(PLAIN | {"gross": "1.000"}, delimiter=";"), "ambiguous"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals_say_what_to_do(name):
    content, message = REFUSALS[name]
    with pytest.raises(BadReport, match=message):
        read(content)


def test_lines_are_read_on_demand_and_the_file_stays_open():
    file = io.BytesIO(text_of(*[PLAIN] * 5000).encode())
    lines = read_report(file, ReadOptions()).lines
    assert [line.number for line in itertools.islice(lines, 2)] == [2, 3]
    del lines
    gc.collect()
    assert file.tell() < len(file.getvalue()) / 10


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("adyen_batch_238", [("carry", 45433199), ("fee", -9), ("carry", -45433190)]),
        ("adyen_wmf_chargeback", [("dispute", -300), ("fee", -180), ("payout", -403)]),
        ("adyen_wmf_chargeback_reversed", [("dispute_reversal", 5189)]),
        ("stripe_wmf_balance_activity", [("capture", 2880), ("dispute", -4500)]),
        ("stripe_wmf_payout_itemized", "Line 8, column 'net': '23.05' does not add up"),
        ("stripe_dashboard_payments_2016", "payments export.*Balance change from activity"),
    ],
)
def test_reports_written_by_others(name, expected):
    path = Path(__file__).parents[3] / "shared" / "data" / "reports" / f"{name}.csv"
    if not path.exists():
        pytest.skip("The outside reports are absent.")
    if isinstance(expected, str):
        with pytest.raises(BadReport, match=expected):
            read(path.read_bytes())
    else:
        assert [(line.kind, line.gross - line.fee) for line in read(path.read_bytes())] == expected


PIECES = st.sampled_from(
    [*'0159.,-+/: "\n\x00\u0661\xb2(ETZ$', "2026-01-30", "10:11", "Jan", "pm", "CET", "9" * 20, "+99:00", "jpy", "inf"]
)
CELLS = st.text(max_size=12) | st.lists(PIECES, max_size=7).map("".join)


@st.composite
def damaged_files(draw):
    row = draw(st.sampled_from(list(SAMPLES.values())))
    row = row | draw(st.dictionaries(st.sampled_from(list(row)), CELLS, max_size=2))
    data = text_of(row, delimiter=draw(st.sampled_from(",;\t"))).encode()
    if draw(st.booleans()):
        start = draw(st.integers(0, len(data)))
        data = data[:start] + draw(st.binary(max_size=4)) + data[start + draw(st.integers(0, 30)) :]
    return data


@settings(max_examples=600)
@given(damaged_files() | st.binary() | CELLS.map(lambda text: text_of(PLAIN | {"date": text})))
def test_any_bytes_give_storable_lines_or_a_one_line_refusal(data):
    try:
        lines, message = read(data), ""
    except BadReport as refusal:
        lines, message = [], str(refusal)
    assert message.isprintable()
    for line in lines:
        assert all(value.isprintable() for value in line if isinstance(value, str))
        assert all(type(amount) is int and abs(amount) < 2**63 for amount in (line.amount, line.gross, line.fee))
        assert line.occurred_at.tzinfo is UTC
