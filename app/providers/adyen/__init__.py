"""Adyen, through its Checkout API and standard webhooks."""

from app.providers.adyen.adapter import AdyenAdapter

__all__ = ["AdyenAdapter"]
