"""PayPal, through its REST APIs for orders, payments, the vault and disputes."""

from app.providers.paypal.adapter import PayPalAdapter

__all__ = ["PayPalAdapter"]
