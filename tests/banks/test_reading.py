"""The three readers, on sound files, on files as people save them, and on damaged ones."""

import random
from datetime import date
from pathlib import Path

import mt940 as another_reader
import pytest

from app.disbursements.sepa import bank_form
from app.errors import UsageError
from app.reconciliation.banks.statements import Claim, Statement, reading
from tests.banks.statements import a_bank, camt, camt_statement, csv, day, detail, document, mt940, read
from tests.disbursements.sellers import OUR_IBAN, SELLERS_IBAN

OUTSIDE = Path(__file__).parents[3] / "shared/data/banks"
outside = pytest.mark.skipif(not OUTSIDE.exists(), reason="needs the statements that others wrote")

ONE, TWO, FILE = "dsb_01h455vb4pex5vsknk084sn02q", "dsb_01h455vb4pex5vsknk084sn02r", "dsf_01h455vb4pex5vsknk084sn02s"
ROWS = [(day(0), 123456, "STRIPE PAYOUT"), (day(1), -700, bank_form(ONE)), (day(11), -5, "Fee")]
TOTALS = Statement("EUR", 3, 123456, 705, -100, 122651, day(0), day(11))
CAMT, MT940, CSV = (write(ROWS, opening=-100) for write in (camt, mt940, csv))


@pytest.mark.parametrize("content", [CAMT, MT940, CSV], ids=["camt", "mt940", "csv"])
def test_every_format_gives_the_same_figures_and_finds_our_id(content):
    found, entries = read(content)

    assert found == [TOTALS]
    assert [(entry.day, entry.amount) for entry in entries] == [row[:2] for row in ROWS]
    assert [entry.claims for entry in entries] == [[], [Claim(-700, [ONE], None)], []]


def test_a_file_may_hold_several_statements():
    later = {"rows": [], "opening": 122651, "days": (day(12), day(12))}
    empty = Statement("EUR", 0, 0, 0, 122651, 122651, day(12), day(12))

    assert read(document(camt_statement(ROWS, -100), camt_statement(**later)))[0] == [TOTALS, empty]
    assert read(MT940 + mt940(**later))[0] == [TOTALS, empty]


BATCH = f"<Btch><PmtInfId>{bank_form(FILE)}</PmtInfId></Btch>"
RETURNED = "<RtrInf><Rsn><Cd>AC04</Cd></Rsn></RtrInf>"


@pytest.mark.parametrize(
    ("amount", "details", "claims"),
    [
        (-300, BATCH, [(-300, [FILE], None)]),
        (-300, BATCH + detail(-100, "NOTPROVIDED") + detail(-200, "NOTPROVIDED"), [(-300, [FILE], None)]),
        (-300, detail(-100, bank_form(ONE)) + detail(-200, "RENT"), [(-100, [ONE], None)]),
        (
            -300,
            BATCH + detail(-100, bank_form(ONE)) + detail(-200, bank_form(TWO)),
            [(-100, [ONE, FILE], None), (-200, [TWO, FILE], None)],
        ),
        (-300, detail(None, bank_form(ONE)) + detail(None, bank_form(TWO)), [(-300, [ONE, TWO], None)]),
        (95, detail(100, bank_form(ONE), RETURNED), [(95, [ONE], "AC04")]),
    ],
)
def test_a_batch_is_one_entry_and_its_details_count_only_if_they_add_up(amount, details, claims):
    [entry] = read(camt([(day(0), amount, details)]))[1]

    assert (entry.amount, entry.claims) == (amount, claims)


def test_camt_leaves_out_what_is_not_booked_and_does_not_flip_a_reversal():
    pending = "<Ntry><Amt Ccy='EUR'>9.00</Amt><CdtDbtInd>CRDT</CdtDbtInd><Sts>PDNG</Sts></Ntry></Stmt>"

    assert read(CAMT.replace("</Stmt>", pending).replace("<Sts>", "<RvslInd>true</RvslInd><Sts>"))[0] == [TOTALS]


PAGES = f"""{{1:F01BANKDEFFXXXX0000000000}}{{2:I940BANKDEFFXXXN}}{{4:
:20:1
:25:{OUR_IBAN}EUR
:60F:C251230EUR10,
:61:2512310102RC1,NTRFNONREF
:86:/EREF/{bank_form(ONE)[:11]}
{bank_form(ONE)[11:]}/REMI/paid at 12
:20:15
:62M:C260102EUR9,
-}}
:20:2
:25:{OUR_IBAN}EUR
:60M:C260102EUR9,
:61:2601021231RD2,5NTRFNONREF
:86:/RTRN/AC04/EREF/{bank_form(TWO)}
:62F:C260102EUR11,50
:86:/SUM/1/1/
"""


def test_mt940_pages_reversals_wrapped_texts_and_new_year():
    [statement], entries = read(PAGES)

    assert (statement.opening, statement.closing) == (1000, 1150)
    assert [(entry.day, entry.claims) for entry in entries] == [
        (date(2026, 1, 2), [(-100, [ONE], None)]),
        (date(2025, 12, 31), [(250, [TWO], "AC04")]),
    ]


def test_another_mt940_reader_agrees():
    theirs = another_reader.parse(MT940)

    assert [(each.data["entry_date"], each.data["amount"].amount * 100) for each in theirs] == [
        (entry.day, entry.amount) for entry in read(MT940)[1]
    ]


@pytest.mark.parametrize(
    ("written", "is_ours"),
    [
        ("de89 3704 0044 0532 0130 00", True),
        (f"COBADEFFXXX/{OUR_IBAN}", True),
        ("37040044/532013000", True),
        ("37040044/0532013000EUR", True),
        ("532013000", True),
        ("10010010/532013000", False),
        ("37040044/532013001", False),
        ("DE02100100100532013000", False),
    ],
)
def test_an_account_is_known_by_its_national_number_too(written, is_ours):
    assert reading.is_account(written, reading.IBAN(OUR_IBAN)) == is_ours


GERMAN = {"columns": {"date": "Buchungstag", "amount": "Betrag", "direction": "S/H"}, "decimal_mark": "comma"}


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        ("\ufeffMy account\n\nDATE;amount (EUR)\n13.03.2026;1.234,50\n;\n14.03.2026;-7\n", {}),
        ('Date,Paid out,Paid in,Note\n13 Mar 2026,,"€1,234.50"\n14 Mar 2026,7.00,,rent\n', {}),
        ("Posting Date\tDebit\tCredit\n03/13/2026\t0\t1234.5\n03/14/2026\t-7\t0\n", {}),
        ("Date,Amount\n2026-03-13T00:30:00+02:00,1234.50 CR\n20260314,7.00 DR\n", {}),
        ("Date,Amount,State\n2026-03-13,EUR 1234.50,Completed\n,-3,PENDING\n2026-03-14,(7.00),Completed\n", {}),
        ("Buchungstag;Betrag;S/H\n13.03.26;1.234,50;H\n14.03.26;7,00;S\n", GERMAN),
    ],
)
def test_a_csv_file_as_banks_and_people_write_it(content, layout):
    entries = read(content, **layout)[1]

    assert [(entry.day, entry.amount) for entry in entries] == [(day(11), 123450), (day(12), -700)]


def test_a_running_balance_may_be_newest_first_or_only_on_some_rows():
    header, *rows = CSV.splitlines()

    assert read("\n".join([header, *reversed(rows)]))[0] == [TOTALS]
    assert read("\n".join([header, ",Opening balance,,-1.00", *rows[:2], f"{day(11)},Fee,-0.05,"]))[0] == [TOTALS]


def test_balances_that_fit_both_orders_on_one_day_are_not_guessed():
    [statement], _ = read(csv([(day(0), 500, "in"), (day(0), -500, "out")]))

    assert (statement.opening, statement.closing) == (None, None)


REFUSED = {
    "is empty": [""],
    "of another account": [camt(ROWS, account=SELLERS_IBAN), MT940 + mt940(ROWS, account=SELLERS_IBAN)],
    "currency": [camt(ROWS, currency="USD"), mt940(ROWS, currency="USD"), "Date,Amount,Currency\n2026-03-02,1,USD\n"],
    "does not add up": [
        *(each.replace("1234", "1235") for each in (CAMT, MT940)),
        CSV.replace("-7.00", "-8.00"),
        PAGES.replace("60M:C260102EUR9", "60M:C260102EUR8"),
    ],
    "cut short": [
        CAMT[:-30],
        MT940[:-40],
        MT940 + ":20:NEXT",
        MT940[:-32] + MT940,
        PAGES.partition(":20:2")[0],
        CSV[:-16],
    ],
    "has a DTD": [CAMT.replace("<Document", '<!DOCTYPE Document [<!ENTITY a "b">]><Document')],
    "nested more than 40": [CAMT.replace("<Id>1</Id>", "<Id>" * 40 + "</Id>" * 40)],
    "over 100,000 characters": [CAMT.replace("Fee", "x" * 100_001)],
    "over 1 MiB": [CAMT.replace("<Id>", f"<Id a='{'x' * 1_200_000}'>", 1)],
    "100,000 characters": [MT940.replace("Fee", "x\n" * 60_000), CSV.replace("Fee", "x" * 100_001)],
    "This is camt.054": [CAMT.replace("camt.053", "camt.054")],
    "not a camt.053": ["<html><body>Log in</body></html>"],
    "encoding": [CAMT.replace("UTF-8", "nonsense")],
    "closing balance": [CAMT.replace("CLBD", "CLAV")],
    "no statement": [document()],
    "no booked entry": ["Date,Amount\n"],
    "no CSV header": ["Buchungstag;Betrag\n02.03.2026;1\n", CSV.encode("utf-16")],
    "--date-order": ["Date,Amount\n01/02/2026,1\n"],
    "--decimal-mark": ["Date,Amount\n2026-03-02,1.230\n"],
    "--column direction": ["Date,Type,Amount\n2026-03-02,Debit,5.00\n"],
    "is not an amount": [CSV.replace("1234.56", "")],
    "another sign": ["Date,Debit,Credit\n2026-03-02,5,\n2026-03-02,-5,\n"],
    "more than once": ["Date,Amount,Amount\n2026-03-02,5,6\n"],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(cause):
    for content in REFUSED[cause]:
        with pytest.raises(UsageError, match=cause):
            read(content)


def test_a_column_map_is_checked():
    content = f"Date,Amount,Ours\n2026-03-02,1,{SELLERS_IBAN}\n"
    for columns, cause in [
        ({"balance": "Saldo"}, "lacks 'Saldo'"),
        ({"sum": "x"}, "no field"),
        ({"account": "ours"}, "another account"),
    ]:
        with pytest.raises(UsageError, match=cause):
            read(content, columns=columns)


def test_without_an_iban_any_account_is_taken():
    assert read(camt(ROWS, opening=-100, account=SELLERS_IBAN), a_bank(iban=None))[0] == [TOTALS]


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 500), ("MAX_STATEMENTS", 1)])
def test_a_file_past_a_limit_is_refused(monkeypatch, limit, value):
    monkeypatch.setattr(reading, limit, value)

    with pytest.raises(UsageError, match="shorter period"):
        read(MT940 * 2)


@pytest.mark.parametrize("content", [CAMT, MT940, PAGES], ids=["camt", "mt940", "pages"])
def test_wherever_a_file_is_cut_it_is_refused_or_whole(content):
    whole = read(content)[0]
    for length in range(0, len(content), 3):
        try:
            assert read(content[:length])[0] == whole
        except UsageError:
            continue


def damaged(content, chance):
    data = bytearray(content.encode())
    for _ in range(chance.randint(1, 3)):
        at, source = chance.randrange(len(data)), chance.randrange(len(data))
        odd = chance.choice([b"", b"\0", b"\xff", b"\n", b"\r", b'"', b"9" * 30, b"9", b"-", b",", "٣²".encode()])
        data[at : at + chance.choice([0, 1, 1, 9])] = chance.choice([odd, odd, data[source : source + 30]])
    return bytes(data)


@pytest.mark.parametrize("content", [CAMT, MT940, PAGES, CSV], ids=["camt", "mt940", "pages", "csv"])
def test_damage_gives_one_clear_line_or_figures_that_add_up(content):
    chance, messages = random.Random(1), []
    for _ in range(600):
        try:
            found, entries = read(damaged(content, chance))
        except UsageError as error:
            messages.append(str(error))
        else:
            assert sum(each.credits - each.debits for each in found) == sum(entry.amount for entry in entries)
    assert messages
    assert all(each.isprintable() and len(each) < 400 for each in messages)


@outside
def test_real_statements_give_their_true_figures():
    first, _, _ = (OUTSIDE / "mt940_german_sepa.sta").read_text().partition("\n-")
    [vr_bank], _ = read((OUTSIDE / "camt053_v02_vrbank.xml").read_bytes(), a_bank(iban="DE14740618130000033626"))
    [german], _ = read(first, a_bank(iban=str(reading.IBAN.generate("DE", "50880050", "0194787400"))))

    assert vr_bank == Statement("EUR", 4, 100, 1100, 3306, 2306, date(2013, 12, 27), date(2013, 12, 27))
    assert german == Statement("EUR", 4, 36009391, 150000, 76665649, 112525040, date(2007, 9, 3), date(2007, 9, 4))


@outside
@pytest.mark.parametrize(
    ("name", "currency", "message"),
    [
        ("camt053_v02_abnamro_returns.xml", "EUR", "1 does not add up.* 15568.27 .* 1405.31 .* 1418.30 .* 15121.12 "),
        ("camt053_v08_ubs.xml", "CHF", "Entry 3 .* is in EUR, so this statement in CHF does not add up"),
        ("mt940_german_sepa.sta", "EUR", "2 does not add up.* -1970431.87 .* 1070651.81 .* 3572569.11 .* -4472049.09 "),
    ],
)
def test_real_statements_that_do_not_add_up_say_so(name, currency, message):
    with pytest.raises(UsageError, match=message):
        read((OUTSIDE / name).read_bytes(), a_bank(currency, iban=None))
