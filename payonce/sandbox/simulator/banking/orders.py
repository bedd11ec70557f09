"""Reading a credit transfer file (pain.001), with the checks that a bank makes of it."""

import re
from decimal import Decimal
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from payonce.sandbox.simulator.banking.model import Payment
from payonce.sandbox.simulator.records import ControlError

ID = re.compile(r"[A-Za-z0-9 /?:().,'+-]{1,35}")
AMOUNT = re.compile(r"[0-9]{1,15}(\.[0-9]{1,2})?")


def read(file: bytes, iban: str, currency: str) -> list[list[Payment]]:
    """The payments of each batch."""
    try:
        root = ElementTree.fromstring(file, forbid_dtd=True)
    except (ElementTree.ParseError, ValueError) as error:
        raise ControlError(f"the file is not XML that a bank takes: {error}") from error
    if not (batches := root.findall("{*}CstmrCdtTrfInitn/{*}PmtInf")):
        raise ControlError("the file is not a pain.001 with payments")
    if any(_text(batch, "DbtrAcct/Id/IBAN") != iban for batch in batches):
        raise ControlError(f"the file does not pay from {iban}")
    if any(each.get("Ccy") != currency for each in root.iterfind(".//{*}InstdAmt")):
        raise ControlError(f"the file does not pay in {currency}")

    found = [[_payment(batch, each) for each in batch.findall("{*}CdtTrfTxInf")] for batch in batches]
    amounts = [-payment.amount for batch in found for payment in batch]
    header = "CstmrCdtTrfInitn/GrpHdr"
    if _text(root, f"{header}/NbOfTxs") != str(len(amounts)) or _amount(root, f"{header}/CtrlSum") != sum(amounts):
        raise ControlError("the file's count or control sum is not that of its payments")
    return found


def _payment(batch: Element, transfer: Element) -> Payment:
    return Payment(
        amount=-_amount(transfer, "Amt/InstdAmt"),
        name=_text(transfer, "Cdtr/Nm"),
        text=_text(transfer, "RmtInf/Ustrd"),
        iban=_text(transfer, "CdtrAcct/Id/IBAN"),
        end_to_end_id=_id(transfer, "PmtId/EndToEndId"),
        batch_id=_id(batch, "PmtInfId"),
    )


def _text(parent: Element, path: str) -> str:
    return parent.findtext("/".join(f"{{*}}{tag}" for tag in path.split("/")), "")


def _id(parent: Element, path: str) -> str:
    if not ID.fullmatch(text := _text(parent, path)):
        raise ControlError(f"{path} must be 1 to 35 of SEPA's characters, not {text!r}")
    return text


def _amount(parent: Element, path: str) -> int:
    if not AMOUNT.fullmatch(text := _text(parent, path)):
        raise ControlError(f"{path} must be an amount, not {text!r}")
    return int(Decimal(text) * 100)
