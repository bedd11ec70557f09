"""The request bodies that /docs offers. Left to itself, the page would fill in every field, which no route accepts."""

from dataclasses import dataclass
from typing import Any

CUSTOMER = "YOUR_CUSTOMER_ID"
METHOD = "YOUR_PAYMENT_METHOD_ID"
DESTINATION = "YOUR_DESTINATION_ID"
_WHERE_FROM = {
    DESTINATION: "the `id` that `POST /v1/destinations` gave you",
    CUSTOMER: "the `id` that `POST /v1/customers` gave you",
    METHOD: "an `id` from `GET /v1/customers/{id}/payment_methods`",
}


@dataclass(frozen=True)
class Example:
    summary: str
    body: dict[str, Any]
    note: str = ""

    def as_openapi(self) -> dict[str, Any]:
        own = [f"**Replace `{name}`** with {what}." for name, what in _WHERE_FROM.items() if name in self.body.values()]
        described = " ".join(filter(None, [*own, self.note]))
        return {"summary": self.summary, "value": self.body} | ({"description": described} if described else {})


_PRICE = {"amount": 1999, "currency": "USD"}
_CARD = {**_PRICE, "payment_method": "pm_card_visa"}
_BACK = {"return_url": "https://shop.example/orders/1001"}
_OPEN_IT = "Read it again with `wait`, and open its `next_action.url`."
_HELD = 'For a payment made with the example "Hold the money".'
_PAID = "For a captured payment."

# By operation id. The page shows the first of each.
EXAMPLES = {
    "create_payment": {
        "card": Example("Charge a test card", _CARD),
        "hosted": Example("Send the shopper to a hosted page", {**_PRICE, "checkout": "hosted", **_BACK}, _OPEN_IT),
        "hold": Example("Hold the money", {**_CARD, "capture": "manual"}, "Capture or cancel it later."),
        "challenge": Example(
            "Ask for 3-D Secure", {**_PRICE, "payment_method": "pm_card_authenticationRequired", **_BACK}, _OPEN_IT
        ),
        "decline": Example(
            "Be declined",
            {**_PRICE, "payment_method": "pm_card_chargeDeclined"},
            "The request is accepted, and the payment then fails.",
        ),
        "split": Example(
            "Pay a seller, less a 3% fee",
            {**_CARD, "platform_fee": {"basis_points": 300}, "splits": [{"account": "seller:7"}]},
        ),
        "save": Example("Charge a card and save it", {**_CARD, "customer_id": CUSTOMER, "save_payment_method": True}),
        "saved": Example("Charge a saved card", {**_PRICE, "payment_method_id": METHOD, "off_session": True}),
        "adyen": Example(
            "Charge a test card at Adyen",
            {**_CARD, "provider": "sandbox-adyen", "customer": "shopper-42"},
            "`sandbox-adyen` is the Adyen account that `payonce up` makes.",
        ),
    },
    "capture_payment": {
        "all": Example("Capture it all", {}, _HELD),
        "part": Example("Capture a part, and release the rest", {"amount": 1500}, _HELD),
    },
    "cancel_payment": {"cancel": Example("Cancel", {}, _HELD)},
    "refresh_payment": {"refresh": Example("Ask the provider", {}, "For a payment that requires action.")},
    "redact_payment": {"redact": Example("Erase the details", {}, "For a finished payment.")},
    "create_refund": {
        "part": Example("Refund a part", {"amount": 500, "reason": "One item came back"}, _PAID),
        "all": Example("Refund all that is left", {}, _PAID),
    },
    "create_customer": {"customer": Example("A customer", {"email": "shopper@example.com"})},
    "change_customer": {
        "email": Example("Change the e-mail address", {"email": "new@example.com"}),
        "default": Example("Choose the default method", {"default_payment_method_id": METHOD}),
    },
    "adopt_payment_method": {
        "token": Example("Adopt a test card", {"token": "pm_card_mastercard", "provider_customer": "cus_42"})
    },
    "create_setup": {
        "card": Example("Save a test card", {"customer_id": CUSTOMER, "payment_method": "pm_card_visa"}),
        "hosted": Example(
            "Save a card on a hosted page", {"customer_id": CUSTOMER, "checkout": "hosted", **_BACK}, _OPEN_IT
        ),
    },
    "refresh_setup": {"refresh": Example("Ask the provider", {}, "For a set-up that requires action.")},
    "create_destination": {
        "connect": Example(
            "Pay a seller at Stripe",
            {"account": "seller:7", "currency": "USD", "type": "stripe_connect", "connected_account": "acct_7"},
        )
    },
    "create_disbursement": {
        "part": Example(
            "Pay a seller", {"destination": DESTINATION, "amount": 500}, "Their wallet must hold that much."
        )
    },
    "cancel_disbursement": {"cancel": Example("Cancel", {}, "For a disbursement that has not been sent.")},
    "create_transfer": {
        "top_up": Example("Top up a wallet", {"from": "bank", "to": "user:42:available", **_PRICE}),
    },
    "create_journal": {
        "capital": Example(
            "Book capital that was paid in",
            {
                "reason": "Opening capital",
                "entries": [
                    {"account": "bank", "direction": "debit", "amount": 100_000, "currency": "USD"},
                    {"account": "equity", "direction": "credit", "amount": 100_000, "currency": "USD"},
                ],
            },
        )
    },
    "reverse_journal": {
        "mistake": Example("Undo a mistake", {"reason": "Posted twice"}, "For a transfer or a journal that you posted.")
    },
    "create_endpoint": {
        "payments": Example(
            "Hear about payments and refunds",
            {"url": "https://shop.example/payonce", "events": ["payment.*", "refund.*"]},
            "Nothing answers at this `url`. Put in your own to receive the events.",
        )
    },
    "change_endpoint": {
        "disable": Example("Disable it", {"enabled": False}),
        "events": Example("Enable it for every event", {"enabled": True, "events": ["*"]}),
    },
}
