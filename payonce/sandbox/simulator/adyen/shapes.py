"""The fields that each request may and must have."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.adyen.errors import Rejected
from payonce.sandbox.simulator.records import Json

MAX_REFERENCE = 80
MAX_AMOUNT = 999_999_999_999
METADATA_MAX_KEYS = 20
METADATA_MAX_NAME = 20
METADATA_MAX_VALUE = 80


@dataclass(frozen=True)
class Shape:
    """A field is a JSON type, a tuple of the words it may be, or a nested shape."""

    required: Mapping[str, "Field"]
    optional: Mapping[str, "Field"] = field(default_factory=dict)


Field = type | tuple[str, ...] | Shape

AMOUNT = Shape({"value": int, "currency": str})
# Adyen's own libraries add `applicationInfo`.
OF_MODIFICATION: dict[str, Field] = {"reference": str, "applicationInfo": dict}

PAYMENT = Shape(
    {
        "amount": AMOUNT,
        "merchantAccount": str,
        "paymentMethod": Shape({"type": ("scheme",), "storedPaymentMethodId": str}),
        "reference": str,
        "returnUrl": str,
    },
    {
        "additionalData": Shape({}, {"manualCapture": ("true", "false")}),
        "applicationInfo": dict,
        "captureDelayHours": int,  # Accepted, and the capture is made at once all the same.
        "channel": ("Web", "iOS", "Android"),
        "countryCode": str,
        "merchantOrderReference": str,
        "metadata": dict,
        "recurringProcessingModel": ("CardOnFile", "Subscription", "UnscheduledCardOnFile"),
        "shopperInteraction": ("Ecommerce", "ContAuth", "Moto", "POS"),
        "shopperReference": str,
        "shopperStatement": str,
        "storePaymentMethod": bool,
    },
)
DETAILS = Shape({"details": Shape({"redirectResult": str})}, {"paymentData": str})
CAPTURE_OR_REFUND = Shape({"amount": AMOUNT, "merchantAccount": str}, OF_MODIFICATION)
CANCEL = Shape({"merchantAccount": str}, OF_MODIFICATION)
TECHNICAL_CANCEL = Shape({"merchantAccount": str, "paymentReference": str}, OF_MODIFICATION)
PAYMENT_METHODS = Shape({"merchantAccount": str}, {"amount": AMOUNT, "countryCode": str})


def read(text: str, shape: Shape) -> Json:
    """The request's body, without its nulls."""
    try:
        body: Json = json.loads(text, object_hook=lambda item: {k: v for k, v in item.items() if v is not None})
    except ValueError:
        raise Rejected("702", "The body is not valid JSON", 400) from None
    _check("request", body, shape)
    if amount := body.get("amount"):
        if not (books.is_currency(amount["currency"]) and amount["currency"].isupper()):
            raise Rejected("138", "Unsupported currency specified")
        if not 1 <= amount["value"] <= MAX_AMOUNT:
            raise Rejected("137", "Invalid amount specified")
    if len(body.get("reference", "")) > MAX_REFERENCE:
        raise Rejected("130", f"A reference has at most {MAX_REFERENCE} characters")
    _check_metadata(body.get("metadata", {}))
    return body


def require(body: Json, *names: str) -> None:
    for name in names:
        if body.get(name, "") == "":
            raise Rejected("000", f"Required field '{name}' is not provided.")


def _check(name: str, value: object, expected: Field) -> None:
    if isinstance(expected, Shape) and isinstance(value, dict):
        fields = {**expected.required, **expected.optional}
        if unknown := sorted(value.keys() - fields.keys()):
            raise Rejected("702", f"'{name}' contains unknown fields: [{', '.join(unknown)}]", 400)
        require(value, *expected.required)
        for each in value:
            _check(each, value[each], fields[each])
    elif not (value in expected if isinstance(expected, tuple) else type(value) is expected):
        raise Rejected("702", f"'{name}' has a value of the wrong kind", 400)


def _check_metadata(metadata: Json) -> None:
    if len(metadata) > METADATA_MAX_KEYS or not all(
        len(key) <= METADATA_MAX_NAME and isinstance(value, str) and len(value) <= METADATA_MAX_VALUE
        for key, value in metadata.items()
    ):
        limits = f"{METADATA_MAX_KEYS} keys of {METADATA_MAX_NAME} characters, with values of {METADATA_MAX_VALUE}"
        raise Rejected("177", f"Metadata takes up to {limits}")
