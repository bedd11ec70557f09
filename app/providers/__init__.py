"""Adapters, which speak each provider's protocol and touch no database."""

from app.providers.adyen import AdyenAdapter
from app.providers.contract import Adapter
from app.providers.paypal import PayPalAdapter
from app.providers.stripe import StripeAdapter

ADAPTERS: dict[str, type[Adapter]] = {"stripe": StripeAdapter, "adyen": AdyenAdapter, "paypal": PayPalAdapter}
