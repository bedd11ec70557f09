"""What PayPal is sure to refuse, or has no place for. No message quotes the value."""

import re
from collections.abc import Mapping

from app.providers.checks import Checks
from app.providers.contract import Terms
from app.providers.paypal.fields import to_provider

_CHECKS = Checks("PayPal")
_ID = re.compile(r"[A-Za-z0-9_-]*")


def check_payment(terms: Terms) -> None:
    if not terms.is_setup:
        to_provider(terms.amount, terms.currency)
    if terms.save_payment_method and not terms.hosted:
        what = "a set-up" if terms.is_setup else "save_payment_method"
        raise _CHECKS.refused(what, 'needs "checkout": "hosted", since only the shopper can save an account')
    if not _ID.fullmatch(terms.payment_method):
        raise _CHECKS.refused("payment_method", "must be the id of a payment token in its vault")
    if (
        terms.save_payment_method
        and terms.customer
        and not (_ID.fullmatch(terms.customer) and len(terms.customer) <= 22)
    ):
        raise _CHECKS.refused("customer", "can have at most 22 letters, digits, hyphens and underscores")
    _CHECKS.length("statement_descriptor", terms.statement_descriptor, 22)
    if terms.receipt_email:
        raise _CHECKS.refused("receipt_email", "cannot be given: the receipt goes to the shopper's account")
    check_metadata(terms.provider_metadata)
    if terms.billing_address:
        _check_address("billing_address", terms.billing_address)
    if terms.shipping:
        _check_address("shipping.address", terms.shipping["address"])
        for name in sorted(terms.shipping.keys() - {"name", "address"}):
            raise _CHECKS.refused(f"shipping.{name}", "cannot be given")


def check_metadata(provider_metadata: Mapping[str, str] | None) -> None:
    if provider_metadata:
        raise _CHECKS.refused("provider_metadata", "cannot be given")


def _check_address(field: str, address: Mapping[str, str]) -> None:
    if "country" not in address:
        raise _CHECKS.refused(f"{field}.country", "is required")
    _CHECKS.length(f"{field}.city", address.get("city"), 120)
    _CHECKS.length(f"{field}.postal_code", address.get("postal_code"), 60)
