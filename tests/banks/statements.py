"""Statements in each format, from rows of a day, a signed amount in cents and a text."""

import io
import textwrap
from datetime import date, timedelta

from app.merchants.banks import Bank
from app.reconciliation.banks import statements
from app.reconciliation.banks.statements import Entry, Layout, Statement
from tests.disbursements.sellers import OUR_IBAN

MONDAY = date(2026, 3, 2)


def day(number):
    return MONDAY + timedelta(number)


def decimal(cents, mark="."):
    return f"{'-' if cents < 0 else ''}{abs(cents) // 100}{mark}{abs(cents) % 100:02}"


def xml_amount(cents, currency="EUR"):
    return f'<Amt Ccy="{currency}">{decimal(abs(cents))}</Amt><CdtDbtInd>{"DBIT" if cents < 0 else "CRDT"}</CdtDbtInd>'


def detail(cents, reference, more=""):
    amount = "" if cents is None else xml_amount(cents)
    return f"<TxDtls><Refs><EndToEndId>{reference}</EndToEndId></Refs>{amount}{more}</TxDtls>"


def _ends(rows, opening, days):
    first, last = days or (min(row[0] for row in rows), max(row[0] for row in rows))
    return (first, opening), (last, opening + sum(row[1] for row in rows))


def camt_statement(rows, opening=0, days=None, account=OUR_IBAN, currency="EUR"):
    """A text that begins with a tag is the entry's details."""
    parts = [f"<Stmt><Id>1</Id><Acct><Id><IBAN>{account}</IBAN></Id></Acct>"]
    for kind, (on, cents) in zip(("OPBD", "CLBD"), _ends(rows, opening, days), strict=True):
        code = f"<Tp><CdOrPrtry><Cd>{kind}</Cd></CdOrPrtry></Tp>"
        parts.append(f"<Bal>{code}{xml_amount(cents, currency)}<Dt><Dt>{on}</Dt></Dt></Bal>")
    for on, cents, text in rows:
        details = text if text.startswith("<") else f"<TxDtls><RmtInf><Ustrd>{text}</Ustrd></RmtInf></TxDtls>"
        booked = f"<Sts><Cd>BOOK</Cd></Sts><BookgDt><Dt>{on}</Dt></BookgDt>"
        parts.append(f"<Ntry>{xml_amount(cents, currency)}{booked}<NtryDtls>{details}</NtryDtls></Ntry>")
    return "\n".join([*parts, "</Stmt>"])


def document(*written):
    root = '<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.08">'
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}<BkToCstmrStmt>{"".join(written)}</BkToCstmrStmt></Document>'


def camt(rows, **options):
    return document(camt_statement(rows, **options))


def mt940(rows, opening=0, days=None, account=OUR_IBAN, currency="EUR"):
    first, last = (
        f"{'D' if cents < 0 else 'C'}{on:%y%m%d}{currency}{decimal(abs(cents), ',')}"
        for on, cents in _ends(rows, opening, days)
    )
    lines = [":20:STARTUMS", f":25:{account}", ":28C:1/1", f":60F:{first}"]
    for on, cents, text in rows:
        lines.append(f":61:{on:%y%m%d%m%d}{'D' if cents < 0 else 'C'}R{decimal(abs(cents), ',')}NTRFNONREF")
        pieces = "".join(f"?{20 + n}{text[at : at + 27]}" for n, at in enumerate(range(0, len(text), 27)))
        lines += textwrap.wrap(f":86:166?00SEPA{pieces}?32Erika Mustermann", 40, drop_whitespace=False)
    return "\r\n".join([*lines, f":62F:{last}", "-", ""])


def csv(rows, opening=0):
    lines = ["Date,Description,Amount,Balance"]
    for on, cents, text in rows:
        lines.append(f"{on},{text},{decimal(cents)},{decimal(opening := opening + cents)}")
    return "\n".join([*lines, ""])


def a_bank(currency="EUR", iban=OUR_IBAN):
    return Bank("bnk_1", "mer_1", "main", currency, iban, None, None, None)


def read(content, bank=None, **layout):
    """Its statements and its entries."""
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    items = list(statements.read(file, bank or a_bank(), Layout(**layout))[1])
    return [[item for item in items if isinstance(item, kind)] for kind in (Statement, Entry)]
