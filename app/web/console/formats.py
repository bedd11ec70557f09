"""How values read on a page."""

import re
from datetime import UTC, datetime

from flask import Flask

from app import money
from app.errors import Invalid
from app.payments.rules.model import Payment
from app.payments.states import PAID
from app.providers import ADAPTERS
from app.providers.facts import Method

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
_METHODS = {"ideal": "iDEAL", "sepa_debit": "SEPA debit"}
_TITLES = {kind: adapter.title for kind, adapter in ADAPTERS.items() if adapter.title}
_TONES = {
    "good": ("captured", "succeeded", "won", "answered", "applied", "running", "paid", "active"),
    "busy": (
        *("created", "submitted", "processing", "requires_action", "authorised", "pending", "waiting", "inquiry"),
        "in_transit",
    ),
    "warn": (
        *("unknown", "open", "unanswered", "unexpected", "key_spent", "case"),
        *("partly_disputed", "paid_after_it_ended", "paused", "retrying"),
    ),
    "bad": ("failed", "lost", "refused", "disputed", "capture_failed"),
    "back": ("refunded", "partially_refunded", "returned", "partly_returned"),
}


def install(console: Flask) -> None:
    for each in (plain_amount, words, labelled, standing, method, tone, utc, duration, ago):
        console.add_template_filter(each)
    console.jinja_env.filters.update(money=grouped_money, number="{:,}".format)


def grouped_money(amount_minor: int, currency: str) -> str:
    """`1,234.50 USD`."""
    return re.sub(r"\d+", lambda whole: f"{int(whole[0]):,}", money.display(amount_minor, currency), count=1)


def plain_amount(amount_minor: int, currency: str) -> str:
    """`1234.50`, for a field."""
    return money.major_units(amount_minor, money.exponent(currency))


def typed_amount(typed: str, currency: str) -> int:
    """`19.99`, `19,99` and `1,234.50`. Never `1,234`, which is a thousand to some and one to others."""
    # A space may only mark thousands, since `12 50` is not 1250.
    number = re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", typed.upper().replace(currency, " ").strip())
    places = money.exponent(currency)
    marks = re.findall(r"[.,]", number)
    if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(\.\d{3})+,\d+", number):
        number = number.replace(marks[0], "")
    elif places == 0 and re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", number):
        number = re.sub(r"[.,]", "", number)
    elif re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
        raise Invalid("invalid_amount", f"{number} can be read in two ways. Write it without a mark for thousands.")
    whole, _, fraction = number.replace(",", ".").partition(".")
    if not re.fullmatch(r"\d{1,15}(\.\d+)?|\.\d+", number.replace(",", "."), re.ASCII) or len(fraction) > places:
        raise Invalid("invalid_amount", f"Write the amount in {currency} like {plain_amount(123450, currency)}.")
    return int(whole + fraction.ljust(places, "0"))


def words(name: str) -> str:
    """`requires_action` is `Requires action`."""
    return _TITLES.get(name) or name.replace("_", " ").capitalize()


def labelled(names: list[str]) -> list[tuple[str, str]]:
    return [(name, words(name)) for name in names]


def standing(payment: Payment, paid_late: bool = False) -> str:
    """Its state, unless that would hide that money has come after all, or has been taken back."""
    if paid_late:
        return "paid_after_it_ended"
    if payment.awaits_second_try or (payment.state in PAID and payment.failure):
        return "capture_failed"
    if payment.amount_disputed > 0:
        kept = payment.amount_captured - payment.amount_refunded - payment.amount_disputed
        return "partly_disputed" if kept > 0 else "disputed"
    return payment.state


def method(used: Method) -> str:
    """`Visa ending in 4242, expires 07/2031`."""
    name = _METHODS.get(used["type"]) or words(used["brand"] or used["type"])
    expiry = f", expires {used['exp_month']:02}/{used['exp_year']}" if used["exp_month"] and used["exp_year"] else ""
    return f"{name} ending in {used['last4']}{expiry}" if used["last4"] else name


def tone(status: str) -> str:
    return next((name for name, statuses in _TONES.items() if status in statuses), "plain")


def utc(time: datetime | str) -> datetime:
    """A time that was stored in JSON comes as text."""
    return (datetime.fromisoformat(time) if isinstance(time, str) else time).astimezone(UTC)


def duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= size), ("s", 1))
    return f"{max(seconds, 0) // size:.0f} {unit}"


def ago(time: datetime) -> str:
    return f"{duration((datetime.now(UTC) - time).total_seconds())} ago"
