"""ISO 20022's camt.053, from version 2 on. Money is counted by the entry. Its details only say what it was for."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import BinaryIO
from xml.parsers.expat import errors

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from app.disbursements import sepa
from app.reconciliation.banks.statements import model
from app.reconciliation.banks.statements.model import (
    MAX_FIELD_CHARACTERS,
    BadStatement,
    Claim,
    Ending,
    Entry,
    Heading,
    Items,
)

MAX_DEPTH = 40
_CHUNK_BYTES = 2**16
_MAX_CHUNKS_IN_A_TAG = 16
_MAX_TEXT_CHARACTERS = 5000
_MAX_FIELDS = 1000

_STATEMENT = "/Document/BkToCstmrStmt/Stmt"
_BALANCE, _ENTRY = f"{_STATEMENT}/Bal", f"{_STATEMENT}/Ntry"
_DETAIL = f"{_ENTRY}/NtryDtls/TxDtls"
_REFERENCES = ("EndToEndId", "InstrId", "PmtInfId", "MsgId", "TxId", "AcctSvcrRef", "NtryRef", "Ref")
_TEXTS = frozenset((*_REFERENCES, "Ustrd", "AddtlRmtInf", "AddtlTxInf", "AddtlNtryInf"))
_SIGNS = {"CRDT": 1, "DBIT": -1}
_ENDS_EARLY = (errors.XML_ERROR_NO_ELEMENTS, errors.XML_ERROR_UNCLOSED_TOKEN, errors.XML_ERROR_PARTIAL_CHAR)


def read(file: BinaryIO) -> Items:
    target, chunks_in_a_tag = _Target(), 0
    parser = DefusedXMLParser(target=target, forbid_dtd=True)
    try:
        while chunk := file.read(_CHUNK_BYTES):
            tags_before = target.tags
            parser.feed(chunk)
            chunks_in_a_tag = chunks_in_a_tag + 1 if target.tags == tags_before else 0
            if chunks_in_a_tag > _MAX_CHUNKS_IN_A_TAG:
                raise BadStatement("The XML has a tag or a text of over 1 MiB.")
            yield from target.take()
        parser.close()
    except DefusedXmlException:
        raise BadStatement("The XML has a DTD, which no bank statement has. Download it again.") from None
    except ParseError as error:
        cause = "is cut short" if errors.messages.get(error.code) in _ENDS_EARLY else "is damaged"
        raise BadStatement(f"The XML {cause} ({error}). Download it again.") from None
    except (LookupError, ValueError) as error:
        if target.tags:
            raise
        raise BadStatement(f"The XML names an encoding that cannot be read ({error}). Save it as UTF-8.") from None
    yield from target.take()


@dataclass
class _Part:
    """A statement, a balance, an entry or a detail, with the values below it by their paths."""

    path: str
    values: dict[str, str] = field(default_factory=dict)
    text: str = ""
    last_tag: str = ""

    def first(self, *paths: str) -> str:
        return next((self.values[path] for path in paths if path in self.values), "")

    def day(self, where: str, *paths: str) -> date:
        try:
            return date.fromisoformat(self.first(*paths)[:10])
        except ValueError:
            raise BadStatement(f"{where} has no date such as 2026-01-30.") from None


@dataclass
class _Details:
    """Of one entry. A batch can be long, so only what names our ids is kept whole."""

    claims: list[Claim] = field(default_factory=list)
    total: int | None = 0  # None once one has no amount in the statement's currency.
    text: str = ""


class _Target:
    """Gets the parser's events, and turns them into items."""

    def __init__(self) -> None:
        self.tags = 0
        self._items: list[Heading | Entry | Ending] = []
        self._paths, self._parts, self._text = [""], [_Part("")], ""
        self._statements = 0
        self._begin_statement()

    def take(self) -> list[Heading | Entry | Ending]:
        items, self._items = self._items, []
        return items

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        namespace, _, name = tag.rpartition("}")
        if not self.tags:
            _check_kind(namespace, name)
        self.tags += 1
        self._paths.append(path := f"{self._paths[-1]}/{name}")
        self._text = ""
        if len(self._paths) > MAX_DEPTH + 1:
            raise BadStatement(f"The XML is nested more than {MAX_DEPTH} deep, which no bank statement is.")
        if path in (_STATEMENT, _BALANCE, _ENTRY, _DETAIL):
            self._parts.append(_Part(path))
        elif "Ccy" in attributes:
            self._keep(f"{path}@Ccy", attributes["Ccy"].strip().upper())

    def data(self, text: str) -> None:
        self._text += text
        if len(self._text) > MAX_FIELD_CHARACTERS:
            raise BadStatement(f"The XML has a text of over {MAX_FIELD_CHARACTERS:,} characters.")

    def end(self, tag: str) -> None:
        path, part, text, self._text = self._paths.pop(), self._parts[-1], self._text.strip(), ""
        if path == part.path:
            ends = {_STATEMENT: self._statement, _BALANCE: self._balance, _ENTRY: self._entry, _DETAIL: self._detail}
            ends[path](self._parts.pop())
        elif text and (name := path.rpartition("/")[2]) in _TEXTS:
            # A long text goes on in a second element of the same name, and may break inside a reference.
            if len(part.text) < MAX_FIELD_CHARACTERS:
                part.text += f" {text}" if name == part.last_tag else f"|{text}"
            part.last_tag = name
        elif text:
            self._keep(path, text)

    def close(self) -> None:
        """The parser calls it."""

    def _keep(self, path: str, value: str) -> None:
        if len((part := self._parts[-1]).values) < _MAX_FIELDS:
            part.values.setdefault(path[len(part.path) + 1 :], value)

    def _begin_statement(self) -> None:
        self._statements += 1
        self._entries, self._currency, self._details = 0, "", _Details()
        self._balances: dict[str, tuple[int, date]] = {}

    def _balance(self, part: _Part) -> None:
        if (kind := part.first("Tp/CdOrPrtry/Cd").upper()) in ("OPBD", "PRCD", "CLBD"):
            where = f"The balance {kind} of statement {self._statements}"
            self._balances[kind] = self._amount(part, where), part.day(where, "Dt/Dt", "Dt/DtTm")

    def _detail(self, part: _Part) -> None:
        details, entry, amount = self._details, self._parts[-1], 0
        sign = _SIGNS.get((part.first("CdtDbtInd") or entry.first("CdtDbtInd")).upper(), 0)
        for path in ("AmtDtls/InstdAmt/Amt", "AmtDtls/TxAmt/Amt", "Amt"):
            if self._currency and part.first(f"{path}@Ccy") == self._currency:
                with suppress(BadStatement):
                    amount = sign * model.minor_units(part.first(path), self._currency, "A detail")
        details.total = details.total + amount if amount and details.total is not None else None
        if ids := sepa.ids_in(part.text):
            details.claims.append(Claim(amount, ids, model.return_reason(part.first("RtrInf/Rsn/Cd") or part.text)))
        details.text = (details.text + part.text)[:_MAX_TEXT_CHARACTERS]

    def _entry(self, part: _Part) -> None:
        details, self._details = self._details, _Details()
        self._entries += 1
        where = f"Entry {self._entries} of statement {self._statements}"
        if part.first("Sts", "Sts/Cd").upper() not in ("PDNG", "INFO", "FUTR"):
            amount = self._amount(part, where)
            day = part.day(where, "BookgDt/Dt", "BookgDt/DtTm", "ValDt/Dt", "ValDt/DtTm")
            self._items.append(Entry(day, amount, part.text + details.text, _claims(amount, part.text, details)))

    def _statement(self, _: _Part) -> None:
        where = f"Statement {self._statements}"
        opening, closing = self._balances.get("OPBD") or self._balances.get("PRCD"), self._balances.get("CLBD")
        if not (opening and closing):
            raise BadStatement(f"{where} lacks its opening balance (OPBD or PRCD) or its closing balance (CLBD).")
        self._items.append(Ending(opening[0], closing[0], (opening[1], closing[1])))
        self._begin_statement()

    def _amount(self, part: _Part, where: str) -> int:
        """The statement's first amount brings out its heading, so that it is checked before the amount is read."""
        statement, currency = self._parts[-1], part.first("Amt@Ccy")
        if not self._currency:
            self._currency = model.known_currency(statement.first("Acct/Ccy").upper() or currency, where)
            if not (account := statement.first("Acct/Id/IBAN", "Acct/Id/Othr/Id")):
                raise BadStatement(f"Statement {self._statements} names no account.")
            self._items.append(Heading(account, self._currency, "camt"))
        if currency and model.known_currency(currency, where) != self._currency:
            raise BadStatement(f"{where} is in {currency}, so this statement in {self._currency} does not add up.")
        if (sign := _SIGNS.get(part.first("CdtDbtInd").upper())) is None:
            raise BadStatement(f"{where} is marked as neither CRDT nor DBIT.")
        return sign * model.minor_units(part.first("Amt").removeprefix("+"), self._currency, where)


def _claims(amount: int, text: str, details: _Details) -> list[Claim]:
    """Details count by themselves only if they add up to their entry."""
    own = sepa.ids_in(text)
    paying = [each for each in details.claims if any(name.startswith("dsb_") for name in each.ids)]
    if paying and details.total == amount:
        files = [name for name in own if name.startswith("dsf_")]
        return [each._replace(ids=list(dict.fromkeys(each.ids + files))) for each in paying]
    ids = list(dict.fromkeys([*own, *(name for each in details.claims for name in each.ids)]))
    reason = next((each.return_reason for each in details.claims if each.return_reason), None)
    return [Claim(amount, ids, reason or model.return_reason(text))] if ids else []


def _check_kind(namespace: str, root: str) -> None:
    found = re.search(r"([a-z]{4}\.[0-9]{3})\.[0-9]{3}\.([0-9]{2})", namespace)
    if found and (found[1] != "camt.053" or found[2] < "02"):
        raise BadStatement(f"This is {found[0]}. Download the statement as camt.053, in version 2 or later.")
    if root != "Document":
        raise BadStatement("This XML is not a camt.053 statement. Download camt.053, MT940 or CSV.")
