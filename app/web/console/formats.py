"""How values read on a page."""

import re
from datetime import UTC, datetime

from flask import Flask

from app import money
from app.payments.rules.model import Payment
from app.payments.states import PAID
from app.providers.facts import Method

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
_METHODS = {"ideal": "iDEAL", "sepa_debit": "SEPA debit"}
_TONES = {
    "good": ("captured", "succeeded", "won", "answered", "applied"),
    "busy": ("created", "submitted", "processing", "requires_action", "authorised", "pending", "waiting", "inquiry"),
    "warn": ("unknown", "open", "unanswered", "unexpected", "key_spent", "case", "partly_disputed"),
    "bad": ("failed", "lost", "refused", "disputed", "capture_failed"),
    "back": ("refunded", "partially_refunded"),
}


def install(console: Flask) -> None:
    for each in (words, labelled, standing, method, tone, utc, duration, ago):
        console.add_template_filter(each)
    console.jinja_env.filters.update(money=grouped_money, number="{:,}".format)


def grouped_money(amount_minor: int, currency: str) -> str:
    """`1,234.50 USD`."""
    return re.sub(r"\d+", lambda whole: f"{int(whole[0]):,}", money.display(amount_minor, currency), count=1)


def words(name: str) -> str:
    """`requires_action` is `Requires action`."""
    return name.replace("_", " ").capitalize()


def labelled(names: list[str]) -> list[tuple[str, str]]:
    return [(name, words(name)) for name in names]


def standing(payment: Payment) -> str:
    """Its state, unless that would hide that the money has been taken back."""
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
