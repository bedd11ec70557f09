"""The simulated bank, read by the mt-940 library and compared with real banks' statements."""

import csv
import io
import re
import uuid
from datetime import date
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import mt940
import pytest

from payonce.sandbox.simulator import BankAccount, Control, ControlError, Payout

OURS, ADA, BOB = "DE89370400440532013000", "NL91ABNA0417164300", "FR1420041010050500013M02606"
BATCH, TO_ADA, TO_BOB = (f"{prefix}-{letter * 26}" for prefix, letter in (("DSF", "F"), ("DSB", "A"), ("DSB", "B")))
TRANSFER = """<CdtTrfTxInf><PmtId><EndToEndId>{}</EndToEndId></PmtId><Amt><InstdAmt Ccy="EUR">{}</InstdAmt></Amt>
<Cdtr><Nm>{}</Nm></Cdtr><CdtrAcct><Id><IBAN>{}</IBAN></Id></CdtrAcct>
<RmtInf><Ustrd>Week 1</Ustrd></RmtInf></CdtTrfTxInf>"""
FILE = f"""<Document xmlns="urn:iso:std:iso:20022:tech:xsd:pain.001.001.09"><CstmrCdtTrfInitn>
<GrpHdr><NbOfTxs>2</NbOfTxs><CtrlSum>32.50</CtrlSum></GrpHdr>
<PmtInf><PmtInfId>{BATCH}</PmtInfId><DbtrAcct><Id><IBAN>{OURS}</IBAN></Id></DbtrAcct>
{TRANSFER.format(TO_ADA, "12.50", "Ada", ADA)}{TRANSFER.format(TO_BOB, "20", "Bob", BOB)}
</PmtInf></CstmrCdtTrfInitn></Document>""".encode()
SAMPLES = Path(__file__).parents[3] / "shared/data/banks"


@pytest.fixture
def bank():
    """Over three days: a payout, a file paid singly, the same file as a batch, and a return."""
    bank = BankAccount(OURS, opening=-100)
    bank.today = date(2026, 3, 1)
    bank.receive([Payout("po_1", 10000, "EUR", "Stripe & Co", "STRIPE")])
    bank.today = date(2026, 3, 2)
    bank.upload(FILE)
    bank.upload(FILE, as_batch=True)
    bank.today = date(2026, 3, 3)
    bank.send_back(ADA)
    return bank


@pytest.mark.parametrize(
    ("kind", "category", "text"),
    [
        ("sk", "charge", "STRIPE"),
        ("adyen", "Settled", r"TX\w+XT batch 1, \w+"),
        ("paypal", "T0006", "PAYPAL WITHDRAWAL"),
    ],
)
def test_a_payout_arrives_once_unless_it_is_left_off(simulator, kind, category, text):
    provider, bank = Control(simulator.url, f"{kind}_test_{uuid.uuid4().hex}"), BankAccount(OURS)
    for amount, currency in ((700, "EUR"), (800, "EUR"), (900, "USD")):
        provider.balance_line(category, amount, currency)
        provider.payout()

    for _ in range(2):
        bank.receive(provider.payouts(), leave_off=[provider.payouts()[1].id])

    [arrived] = bank.payments()
    assert (arrived.amount, bool(re.fullmatch(text, arrived.text))) == (700, True)


def test_a_rejected_payment_leaves_no_trace_and_cannot_come_back():
    bank = BankAccount(OURS)
    bank.upload(FILE, as_batch=True, reject=[ADA])

    with pytest.raises(ControlError, match="no payment"):
        bank.send_back(ADA)
    assert ([entry.amount for entry in bank.entries], bank.balance) == ([-2000], -2000)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b"DSB-A", b"DSB_A", "EndToEndId"),
        (b"32.50", b"32.51", "control sum"),
        (OURS.encode(), ADA.encode(), "does not pay from"),
        (b'"EUR"', b'"CHF"', "does not pay in"),
        (b"</Document>", b"", "not XML"),
    ],
)
def test_a_wrong_file_is_refused_whole(old, new, reason):
    bank = BankAccount(OURS)

    with pytest.raises(ControlError, match=reason):
        bank.upload(FILE.replace(old, new))
    assert bank.entries == []


def test_the_mt940_library_reads_a_period(bank):
    text = bank.statement("mt940", first=date(2026, 3, 2))
    read = mt940.models.Transactions()
    entries = [each.data for each in read.parse(text)]

    assert [str(read.data[f"final_{end}_balance"].amount.amount) for end in ("opening", "closing")] == [
        "99.00",
        "46.50",
    ]
    assert [str(each["amount"].amount) for each in entries] == ["-12.50", "-20.00", "-32.50", "12.50"]
    assert [each.get("end_to_end_reference") for each in entries] == [TO_ADA, TO_BOB, None, TO_ADA]
    assert (entries[2]["customer_reference"].split()[-1], entries[3]["date"]) == (BATCH, date(2026, 3, 3))
    assert TO_ADA not in text
    assert max(map(len, text.splitlines())) == 65


def test_csv_runs_from_the_closing_balance_back(bank):
    rows = csv.DictReader(io.StringIO(bank.statement("csv", last=date(2026, 3, 2))))

    assert [(row["Amount"], row["Balance"], row["Reference"]) for row in rows] == [
        ("-32.50", "34.00", BATCH),
        ("-20.00", "66.50", TO_BOB),
        ("-12.50", "86.50", TO_ADA),
        ("100.00", "99.00", ""),
    ]


def test_camt_adds_up_and_names_a_batch_without_its_parts(bank):
    root = ElementTree.fromstring(bank.statement())

    def signed(tag):
        return [
            f"{each.findtext('{*}CdtDbtInd')} {each.findtext('{*}Amt')}" for each in root.iterfind(f".//{{*}}{tag}")
        ]

    assert signed("Bal") == ["DBIT 1.00", "CRDT 46.50"]
    assert signed("Ntry") == ["CRDT 100.00", "DBIT 12.50", "DBIT 20.00", "DBIT 32.50", "CRDT 12.50"]
    assert [each.text for each in root.iterfind(".//{*}EndToEndId")] == ["NOTPROVIDED", TO_ADA, TO_BOB, TO_ADA]
    assert (root.findtext(".//{*}Btch/{*}PmtInfId"), root.findtext(".//{*}RtrInf//{*}Cd")) == (BATCH, "AC04")


def shape(element, path=""):
    """Each element's path, and each pair of siblings in its order."""
    names = [child.tag.partition("}")[2] for child in element]
    yield from ((path, *pair) for pair in combinations(dict.fromkeys(names), 2))
    for name, child in zip(names, element, strict=True):
        yield (f"{path}/{name}",)
        yield from shape(child, f"{path}/{name}")


def test_camt_has_only_what_real_banks_write_and_in_their_order(bank):
    if not SAMPLES.exists():
        pytest.skip("real banks' statements are not here")
    real = {each for path in SAMPLES.glob("camt053*") for each in shape(ElementTree.parse(path).getroot())}
    ours = set(shape(ElementTree.fromstring(bank.statement())))

    assert {each for each in ours - real if len(each) == 1 or (each[0], each[2], each[1]) in real} == set()
