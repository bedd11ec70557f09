"""A statement as MT940 in the German banks' layout, which breaks its text in the middle of references."""

from datetime import date

from payonce.sandbox.simulator.banking.model import Entry, Statement, decimal

LINE_LENGTH = 65
SUBFIELD_LENGTH = 27
TEXT_SUBFIELDS = range(20, 30)


def write(statement: Statement) -> str:
    lines = [
        f":20:{statement.last:%Y%m%d}-{statement.number}",
        f":25:{statement.iban}",
        f":28C:{statement.number:05}/001",
        f":60F:{_balance(statement.opening, statement.first, statement.currency)}",
        *(line for entry in statement.entries for line in _entry(entry)),
        f":62F:{_balance(statement.closing, statement.last, statement.currency)}",
        "-",
    ]
    return "".join(f"{line}\r\n" for line in lines)


def _entry(entry: Entry) -> list[str]:
    mark = "DR" if entry.amount < 0 else "CR"
    booked = f":61:{entry.day:%y%m%d%m%d}{mark}{_unsigned(entry.amount)}NTRFNONREF//{entry.reference}"
    return [booked, *_cut(f":86:{_details(entry)}", LINE_LENGTH)]


def _details(entry: Entry) -> str:
    payment = entry.payments[0]
    if entry.is_batch:
        return f"191?00SEPA-SAMMELUEBERWEISUNG{_text({'KREF': payment.batch_id})}"
    kind = "116?00SEPA-UEBERWEISUNG" if entry.amount < 0 else "166?00GUTSCHRIFT"
    text = payment.text
    if payment.return_reason:
        kind, text = "159?00RETOURE", f"{payment.return_reason} {text}"
    account = f"?31{payment.iban}" if payment.iban else ""
    return f"{kind}{_text({'EREF': payment.end_to_end_id, 'SVWZ': text})}{account}?32{payment.name[:SUBFIELD_LENGTH]}"


def _text(fields: dict[str, str | None]) -> str:
    """What does not fit is lost."""
    parts = [part for name, text in fields.items() if text for part in _cut(f"{name}+{text}", SUBFIELD_LENGTH)]
    return "".join(f"?{number}{part}" for number, part in zip(TEXT_SUBFIELDS, parts, strict=False))


def _cut(text: str, length: int) -> list[str]:
    return [text[start : start + length] for start in range(0, len(text), length)]


def _balance(amount: int, day: date, currency: str) -> str:
    return f"{'D' if amount < 0 else 'C'}{day:%y%m%d}{currency}{_unsigned(amount)}"


def _unsigned(amount: int) -> str:
    return decimal(abs(amount)).replace(".", ",")
