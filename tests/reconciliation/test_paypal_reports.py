"""Reading PayPal's files."""

import io
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from app.providers.lines import Line, LineKind
from app.reconciliation.reports import BadReport, ReadOptions, read_report
from tests.reconciliation.test_reports import OPERATION, PAYMENT, one, read, text_of, without

REAL_FILE = Path(__file__).parents[3] / "shared" / "data" / "reports" / "paypal_activity_en.csv"
WHEN = datetime(2026, 1, 30, 18, 11, 12, tzinfo=UTC)
SALE = {
    "Date": "30/01/2026",
    "Time": "10:11:12",
    "TimeZone": "PST",
    "Name": "Zoë Shopper",
    "Type": "Express Checkout Payment",
    "Status": "Completed",
    "Currency": "USD",
    "Gross": "1,999.50",
    "Fee": "-0.88",
    "Net": "1,998.62",
    "Transaction ID": "CAP1",
    "Reference Txn ID": "",
    "Invoice Number": PAYMENT,
    "Custom Number": f"here:{PAYMENT}:{OPERATION}",
    "Balance": "1,998.62",
}
SALE_LINE = Line(2, "CAP1¦USD¦in¦capture", LineKind.CAPTURE, "T0006", WHEN, 199950, "USD", 199950, 88, "USD")._replace(
    charge_reference="CAP1", installation="here", payment_id=PAYMENT
)


def row(type_name, net, balance="", **cells):
    plain = {"Type": type_name, "Gross": net, "Fee": "0.00", "Net": net, "Balance": balance}
    return SALE | plain | {"Invoice Number": "", "Custom Number": ""} | cells


def refusal(content, **options):
    with pytest.raises(BadReport) as caught:
        read(content, **options)
    return str(caught.value)


def test_a_sale():
    assert one(SALE) == SALE_LINE
    assert one(without(SALE, "Custom Number")) == SALE_LINE._replace(installation=None)
    assert read_report(io.BytesIO(text_of(SALE).encode()), ReadOptions()).format == "paypal_activity"


def test_a_refund_is_named_by_its_invoice_id_and_not_by_a_tag_that_it_inherited():
    refund = row("Payment Refund", "-5.00") | {"Reference Txn ID": "CAP0", "Custom Number": SALE["Custom Number"]}
    assert (one(refund).charge_reference, one(refund).operation_id) == ("CAP0", None)
    assert one(refund | {"Invoice Number": OPERATION}).operation_id == OPERATION


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace('","', '";"'),
        lambda text: "\ufeffMy PayPal account\r\n\r\n" + text.replace("\n", "\r\n,,,\r\n"),
        lambda text: text.replace("Transaction ID", "TRANSACTION ID").replace("Completed", "completed"),
        lambda text: text.replace("30/01/2026", "2026/01/30"),
        lambda text: text.replace("30/01/2026", "30.01.2026"),
        lambda text: text.replace("30/01/2026", "1/30/26").replace("10:11:12", "10:11:12 AM"),
        lambda text: text.replace("30/01/2026", "30 Jan 2026"),
    ],
)
def test_a_file_saved_again_gives_the_same_line(save):
    quoted = "".join('"' + '","'.join(cells) + '"\n' for cells in (SALE, SALE.values()))
    assert [line._replace(number=2) for line in read(save(quoted))] == [SALE_LINE]


@pytest.mark.parametrize(
    ("type_name", "status", "net", "kind"),
    [
        ("Website Payment", "Completed", "-5.00", "purchase"),
        ("Website Payment", "Partially Refunded", "5.00", "capture"),
        ("Payment Refund", "Completed", "-5.00", "refund"),
        ("Payment Refund", "Completed", "5.00", "purchase"),
        ("General Withdrawal", "Pending", "-5.00", "payout"),
        ("Bank Deposit to PP Account ", "Pending", "5.00", "topup"),
        ("GENERAL CURRENCY CONVERSION", "Completed", "5.00", "conversion"),
        ("Hold on Balance for Dispute Investigation", "Pending", "-5.00", "reserve"),
        ("Cancellation of Hold for Dispute Resolution", "Denied", "5.00", "reserve"),
        ("Chargeback", "Completed", "-5.00", "dispute"),
        ("Payment Reversal", "Completed", "-5.00", "dispute"),
        ("Chargeback Reversal", "Completed", "5.00", "dispute_reversal"),
        ("Dispute Fee", "Completed", "-5.00", "fee"),
        ("Something New", "Completed", "-5.00", "unknown"),
        ("Express Checkout Payment", "Pending", "5.00", None),
        ("Express Checkout Payment", "Denied", "5.00", None),
        ("Website Payment", "Canceled", "-5.00", None),
        ("General Authorization", "Pending", "5.00", None),
        ("Shopping Cart Item", "Completed", "", None),
    ],
)
def test_kind_of_row(type_name, status, net, kind):
    assert [line.kind for line in read(text_of(row(type_name, net, Status=status)))] == ([kind] if kind else [])


def test_a_memo_is_no_line_and_an_event_code_outranks_the_name():
    assert read(text_of(SALE | {"Balance Impact": "Memo"})) == []
    assert one(SALE | {"Type": "Something New", "Transaction Event Code": "T0006"}) == SALE_LINE


def test_rows_that_share_an_id_have_keys_of_their_own():
    rows = [row("Payment Hold", "-5.00"), row("Payment Release", "5.00"), row("Chargeback", "-5.00")]
    rows += [row("Currency Conversion", "-5.00"), row("Currency Conversion", "-5.00", Currency="EUR")]
    assert len({line.key for line in read(text_of(*rows))}) == 5


def test_free_text_is_not_kept():
    line = one(SALE | {"Custom Number": "zoe@example.com:a:b", "Invoice Number": "Zoë's order"})
    assert line == SALE_LINE._replace(installation=None, payment_id=None)


def test_the_download_with_every_field_has_the_invoice_number_twice():
    assert one(SALE | {"Invoice number": "other"}) == SALE_LINE


@pytest.mark.parametrize(("later", "month"), [("13/02/2026", 2), ("01/13/2026", 1)])
def test_a_later_date_shows_the_order_of_earlier_ones(later, month):
    rows = [row("Dispute Fee", "-1.00", Date=date) for date in ("01/02/2026", "02/02/2026", later, "01/02/2026")]
    assert [(line.number, line.occurred_at.month) for line in read(text_of(*rows))] == [
        (2, month),
        (3, 2),
        (4, month),
        (5, month),
    ]


def test_the_date_order_is_never_guessed():
    doubtful = text_of(SALE | {"Date": "01/02/2026"})
    assert "Line 2: in '01/02/2026 10:11:12' the day or the month may be first" in refusal(doubtful)
    assert read(doubtful, date_order="mdy")[0].occurred_at.month == 1
    assert "in another order than line 2" in refusal(text_of(SALE, SALE | {"Date": "01/30/2026"}))


@pytest.mark.parametrize(("zone", "hour"), [("GMT+01:00", 9), ("GMT-03:00", 13), ("GMT", 10)])
def test_time_zones(zone, hour):
    assert one(SALE | {"TimeZone": zone}).occurred_at == WHEN.replace(hour=hour)


@pytest.mark.parametrize("zone", ["", "CST", "IST", "Nowhere/Land"])
def test_the_time_zone_is_never_guessed(zone):
    assert "pass --timezone" in refusal(text_of(SALE | {"TimeZone": zone}))
    assert one(SALE | {"TimeZone": zone}, timezone=ZoneInfo("Asia/Shanghai")).occurred_at == WHEN.replace(hour=2)


def test_amounts_of_other_countries():
    assert one(SALE | {"Gross": "1.999,50", "Fee": "-0,88", "Net": "1.998,62", "Balance": "1.998,62"}) == SALE_LINE
    for yen in ("1,000", "1.000"):
        assert one(row("Website Payment", yen, yen, Currency="JPY", Fee="0")).gross == 1000
    assert "ambiguous" in refusal(text_of(row("Website Payment", "1.500")))


@pytest.mark.parametrize("currency", ["HUF", "TWD"])
@pytest.mark.parametrize("written", ["1,500", "1.500", "1,500.00"])
def test_a_currency_that_paypal_keeps_whole_is_read_in_its_iso_minor_units(currency, written):
    assert one(row("Website Payment", written, written, Currency=currency, Fee="0")).gross == 150_000


RUNNING = [
    row("Website Payment", "10.00", "15.00"),
    row("Website Payment", "7.00", "7.00", Currency="EUR"),
    row("Website Payment", "3.00", "15.00", Status="Pending"),
    row("Website Payment", "2.00", "17.00", Status="Pending"),
    row("Payment Review Hold", "-2.00", "15.00"),
    row("Dispute Fee", "-1.00", "14.00"),
    row("General Withdrawal", "-14.00", "0.00", Status="Pending"),
]


@pytest.mark.parametrize("step", [1, -1])
def test_each_currency_has_a_running_balance_in_either_order(step):
    assert [line.gross for line in read(text_of(*RUNNING[::step]))][::step] == [1000, 700, -200, -100, -1400]
    assert "does not follow from the balance above it" in refusal(text_of(*(RUNNING[:5] + RUNNING[6:])[::step]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Datum,Uhrzeit,Zeitzone,Name,Typ,Status,Währung,Brutto\n", "another language than English. From PayPal"),
        ("Date,Time,TimeZone,Name,Type,Status,Currency,Amount,Receipt ID,Balance\n", "personal account"),
        (text_of(without(SALE, "Balance")), "lacks Balance and Balance Impact"),
        (text_of(without(SALE, "Status")), "lacks Status"),
        (text_of(SALE | {"Status": "Abgeschlossen"}), "not a status that we know"),
        (text_of(SALE | {"Fee": "0.88"}), "does not add up"),
        (text_of(SALE | {"Time": "0.4244"}), "is not a time"),
        (text_of(SALE | {"Date": "46052"}), "a spreadsheet's count of days"),
        (text_of(SALE | {"Type": "Zahlung", "Status": "Abgeschlossen"}), "download the report in English"),
        ("Date,Time,Time Zone,Description,Currency,Gross,Fee,Net,Balance,Transaction ID\n", "monthly statement"),
        ("SH,2026/01/30\nCH,Transaction ID,Gross Transaction Amount\n", "STL file"),
    ],
)
def test_a_refusal_names_its_cause(content, cause):
    assert cause in refusal(content)


@pytest.mark.skipif(not REAL_FILE.exists(), reason="needs a report written by PayPal")
def test_a_real_file_gives_its_true_figures():
    figures = {"USD": (45, 7440802, 7148024, 292588), "EUR": (29, 5942702, 5938368, 0), "AUD": (2, 10000, 10000, 0)}
    lines, totals = read(REAL_FILE.read_bytes()), {currency: Counter() for currency in figures}
    for line in lines:
        totals[line.currency].update(rows=1, credits=max(line.gross, 0), debits=max(-line.gross, 0), fees=line.fee)
    assert {currency: tuple(total.values()) for currency, total in totals.items()} == figures
    assert LineKind.UNKNOWN not in {line.kind for line in lines}
