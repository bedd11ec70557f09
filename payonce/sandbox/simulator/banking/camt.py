"""A statement as camt.053.001.02."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from payonce.sandbox.simulator.banking.model import Entry, Payment, Statement, decimal

NAMESPACE = "urn:iso:std:iso:20022:tech:xsd:camt.053.001.02"


def write(statement: Statement) -> str:
    document = Element("Document", xmlns=NAMESPACE)
    name, made = f"{statement.last:%Y%m%d}-{statement.number}", f"{statement.last}T23:59:59"
    body = _add(document, "BkToCstmrStmt")
    _add(body, "GrpHdr", {"MsgId": name, "CreDtTm": made})
    shown = _add(body, "Stmt", {"Id": name, "ElctrncSeqNb": str(statement.number), "CreDtTm": made})
    _add(shown, "FrToDt", {"FrDtTm": f"{statement.first}T00:00:00", "ToDtTm": made})
    _add(shown, "Acct", {"Id/IBAN": statement.iban, "Ccy": statement.currency})
    for code, amount, day in (
        ("OPBD", statement.opening, statement.first),
        ("CLBD", statement.closing, statement.last),
    ):
        balance = _add(shown, "Bal", {"Tp/CdOrPrtry/Cd": code})
        _amount(balance, amount, statement.currency)
        _fill(balance, {"Dt/Dt": str(day)})
    for entry in statement.entries:
        _entry(_add(shown, "Ntry"), entry, statement.currency)
    indent(document)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(document, "unicode")}\n'


def _entry(shown: Element, entry: Entry, currency: str) -> None:
    payment, day = entry.payments[0], str(entry.day)
    _amount(shown, entry.amount, currency)
    _fill(shown, {"RvslInd": "true" if payment.return_reason else None, "Sts": "BOOK"})
    _fill(shown, {"BookgDt/Dt": day, "ValDt/Dt": day, "AcctSvcrRef": entry.reference})
    family = "ICDT" if entry.amount < 0 or payment.return_reason else "RCDT"
    domain = _add(shown, "BkTxCd/Domn", {"Cd": "PMNT"})
    _add(domain, "Fmly", {"Cd": family, "SubFmlyCd": "RRTN" if payment.return_reason else "ESCT"})
    if entry.is_batch:
        _add(shown, "NtryDtls/Btch", {"PmtInfId": payment.batch_id, "NbOfTxs": str(len(entry.payments))})
    else:
        _details(_add(shown, "NtryDtls/TxDtls"), payment, currency)


def _details(shown: Element, payment: Payment, currency: str) -> None:
    _add(shown, "Refs", {"PmtInfId": payment.batch_id, "EndToEndId": payment.end_to_end_id or "NOTPROVIDED"})
    SubElement(_add(shown, "AmtDtls/TxAmt"), "Amt", Ccy=currency).text = decimal(abs(payment.amount))
    # A return keeps the roles of the payment that it undoes.
    party = "Cdtr" if payment.amount < 0 or payment.return_reason else "Dbtr"
    _add(shown, "RltdPties", {f"{party}/Nm": payment.name, f"{party}Acct/Id/IBAN": payment.iban})
    _fill(shown, {"RmtInf/Ustrd": payment.text, "RtrInf/Rsn/Cd": payment.return_reason})


def _amount(parent: Element, amount: int, currency: str) -> None:
    SubElement(parent, "Amt", Ccy=currency).text = decimal(abs(amount))
    _fill(parent, {"CdtDbtInd": "DBIT" if amount < 0 else "CRDT"})


def _add(parent: Element, path: str, texts: dict[str, str | None] | None = None) -> Element:
    for tag in path.split("/"):
        parent = SubElement(parent, tag)
    _fill(parent, texts or {})
    return parent


def _fill(parent: Element, texts: dict[str, str | None]) -> None:
    for path, text in texts.items():
        if text:
            _add(parent, path).text = text
