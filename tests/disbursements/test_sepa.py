"""The file for the bank, against ISO's schemas and the rules that banks add to them."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args
from xml.etree import ElementTree

import pytest
import xmlschema
from hypothesis import given
from hypothesis import strategies as st

from app.disbursements import sepa
from app.disbursements.rules.model import Destination, Disbursement
from app.disbursements.store import File
from app.ids import new_id
from app.merchants.banks import Bank
from tests.disbursements.sellers import OUR_IBAN, SELLERS_IBAN

SCHEMAS = Path(__file__).parents[3] / "shared" / "data" / "banks"
NOW = datetime(2026, 1, 31, 23, 59, tzinfo=UTC)
BANK = Bank("bnk", "shop", "main", "EUR", OUR_IBAN, None, "Müller & Söhne <GmbH>", NOW)


def written(name="Łukasz Żółć", reference="Week_5 €" * 30, bank=BANK, version="pain.001.001.09"):
    wallet = {"merchant_id": "shop", "account": "seller:7", "currency": "EUR", "bank_id": "bnk", "created_at": NOW}
    to = Destination(id="dst", type="sepa", iban=SELLERS_IBAN, name=name, **wallet)
    terms = {"destination_id": "dst", "provider_id": None, "reference": reference, **wallet}
    items = [(Disbursement(id=new_id("dsb"), amount=amount, **terms), to) for amount in (5, sepa.MAX_AMOUNT)]
    file = File(new_id("dsf"), "shop", "bnk", 2, 5 + sepa.MAX_AMOUNT, "EUR", "test", NOW)
    return sepa.write(file, bank, items, version)


def texts(content, tag):
    return [each.text for each in ElementTree.fromstring(content).iterfind(f".//{{*}}{tag}")]


@pytest.mark.skipif(not SCHEMAS.exists(), reason="ISO's schemas are not here")
@pytest.mark.parametrize("version", get_args(sepa.Version))
def test_a_file_passes_its_schema_and_a_misspelt_one_does_not(version):
    schema = xmlschema.XMLSchema(SCHEMAS / f"{version}.xsd")

    for bic in (None, "COBADEFFXXX"):
        schema.validate(content := written(bank=replace(BANK, bic=bic), version=version))
    assert not schema.is_valid(content.replace(b"EndToEndId", b"EndToEndID"))


def test_amounts_add_up_and_names_are_spelt_in_latin_letters():
    content = written()

    assert (texts(content, "InstdAmt"), set(texts(content, "CtrlSum"))) == (["0.05", "999999999.99"], {"1000000000.04"})
    assert set(texts(content, "Nm")) == {"Muller + Sohne GmbH", "Lukasz Zolc"}


@given(name=st.text(max_size=140).map("A{}".format), reference=st.text(max_size=255))
def test_any_text_keeps_to_the_characters_and_lengths_that_banks_take(name, reference):
    content = written(name, reference)

    for tag, most in {"MsgId": 35, "PmtInfId": 35, "EndToEndId": 35, "Nm": 70, "Ustrd": 140}.items():
        assert all(re.fullmatch(rf"[A-Za-z0-9 /?:().,'+-]{{1,{most}}}", text) for text in texts(content, tag))
    assert len(texts(content, "CdtTrfTxInf")) == 2


def test_our_ids_are_found_as_banks_print_them():
    ours = new_id("dsb")
    sent = sepa.bank_form(ours)

    for printed in (sent, sent.lower(), sent.replace("-", ""), f"EREF+{sent[:20]}\n{sent[20:]}SVWZ+{sent} Week 5"):
        assert sepa.ids_in(printed) == [ours]
    assert sepa.ids_in(sent[:-1]) == []


@pytest.mark.parametrize("form", [str, sepa.bank_form, " ".join])
def test_a_payment_names_no_id_but_its_own_whatever_its_name_and_reference(form):
    content = written(name=f"A {form(new_id('dsf'))}", reference=f"Replaces {form(new_id('dsb'))}")

    for own, text in zip(texts(content, "EndToEndId"), texts(content, "Ustrd"), strict=True):
        assert (sepa.ids_in(text), "Replaces" in text) == (sepa.ids_in(own), True)
    assert sepa.ids_in("|".join(texts(content, "Nm"))) == []
