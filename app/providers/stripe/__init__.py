"""Stripe, through PaymentIntents."""

from app.providers.stripe.adapter import StripeAdapter

__all__ = ["StripeAdapter"]
