"""Writing a SEPA credit transfer file (pain.001), and finding its ids again in a statement."""

import re
from collections.abc import Sequence
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from anyascii import anyascii

from app import money
from app.disbursements.rules.model import Destination, Disbursement
from app.disbursements.store import File
from app.errors import Invalid
from app.merchants.banks import Bank

CURRENCY = "EUR"
MAX_AMOUNT = 99_999_999_999
Version = Literal["pain.001.001.09", "pain.001.001.03"]

_MAX_NAME, _MAX_TEXT = 70, 140
_NOT_ALLOWED = re.compile(r"[^A-Za-z0-9/?:().,'+-]+")
# Banks change the case of a reference, drop its hyphen, and wrap it.
_ONE_OF_OUR_IDS = re.compile(r"(ds[bf])-?(0[0-9a-hjkmnp-tv-z]{25})")
_PREFIX_OF_AN_ID = re.compile(r"d ?s ?[bf] ?-? ?(?=0(?: ?[0-9a-hjkmnp-tv-z]){25})", re.IGNORECASE)


def bank_form(our_id: str) -> str:
    """Banks reject an underscore, although the schema passes it."""
    return our_id.replace("_", "-").upper()


def ids_in(text: str) -> list[str]:
    """The ids of disbursements and files that a statement's text names."""
    found = _ONE_OF_OUR_IDS.findall("".join(text.lower().split()))
    return list(dict.fromkeys(f"{prefix}_{rest}" for prefix, rest in found))


def in_its_characters(text: str) -> str:
    """An id of ours loses its prefix, or a statement would name that disbursement too."""
    return _PREFIX_OF_AN_ID.sub("ID ", _NOT_ALLOWED.sub(" ", anyascii(text).replace("&", "+"))).strip()


def require_debtor(bank: Bank) -> None:
    if not (bank.iban and in_its_characters(bank.holder or "")):
        raise Invalid("invalid_bank", f"The bank {bank.name} needs its IBAN and holder before it can pay anyone.")


def write(file: File, bank: Bank, items: Sequence[tuple[Disbursement, Destination]], version: Version) -> bytes:
    """Addresses are left out, which every SEPA bank accepts within the European Economic Area."""
    is_old, holder = version.endswith(".03"), _name(str(bank.holder))
    totals = {"NbOfTxs": str(file.count), "CtrlSum": _euros(file.total)}
    document = Element("Document", xmlns=f"urn:iso:std:iso:20022:tech:xsd:{version}")
    body = SubElement(document, "CstmrCdtTrfInitn")
    made = {"MsgId": bank_form(file.id), "CreDtTm": f"{file.created_at:%FT%TZ}"}
    _fill(SubElement(body, "GrpHdr"), {**made, **totals, "InitgPty/Nm": holder})

    agent = {"BIC" if is_old else "BICFI": bank.bic} if bank.bic else {"Othr/Id": "NOTPROVIDED"}
    batch = SubElement(body, "PmtInf")
    _fill(
        batch,
        {
            "PmtInfId": bank_form(file.id),
            "PmtMtd": "TRF",
            # So that the statement names each one. A bank may book the batch all the same.
            "BtchBookg": "false",
            **totals,
            "PmtTpInf/SvcLvl/Cd": "SEPA",
            "ReqdExctnDt" if is_old else "ReqdExctnDt/Dt": f"{file.created_at:%F}",
            "Dbtr/Nm": holder,
            "DbtrAcct/Id/IBAN": str(bank.iban),
            **{f"DbtrAgt/FinInstnId/{path}": value for path, value in agent.items()},
            "ChrgBr": "SLEV",
        },
    )
    for ours, to in items:
        # The text repeats the id, since some statements show nothing else.
        text = f"{bank_form(ours.id)} {in_its_characters(ours.reference or '')}"[:_MAX_TEXT].strip()
        transfer = SubElement(batch, "CdtTrfTxInf")
        _fill(transfer, {"PmtId/EndToEndId": bank_form(ours.id)})
        SubElement(SubElement(transfer, "Amt"), "InstdAmt", Ccy=CURRENCY).text = _euros(ours.amount)
        _fill(transfer, {"Cdtr/Nm": _name(str(to.name)), "CdtrAcct/Id/IBAN": str(to.iban), "RmtInf/Ustrd": text})
    indent(document)
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(document) + b"\n"


def _fill(parent: Element, texts: dict[str, str]) -> None:
    for path, text in texts.items():
        element = parent
        for tag in path.split("/"):
            element = SubElement(element, tag)
        element.text = text


def _name(text: str) -> str:
    return in_its_characters(text)[:_MAX_NAME].strip()


def _euros(amount: int) -> str:
    return money.major_units(amount, money.exponent(CURRENCY))
