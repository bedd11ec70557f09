"""Reads a request's fields by their JSON pointers, and refuses a bad one as PayPal does. Others are ignored."""

import json
from collections.abc import Collection
from typing import Any

from payonce.sandbox.simulator import bank
from payonce.sandbox.simulator.paypal.errors import Refused
from payonce.sandbox.simulator.records import Json


def parse(text: str) -> Json:
    try:
        body = json.loads(text or "{}")
    except ValueError:
        raise Refused("MALFORMED_REQUEST_JSON") from None
    if not isinstance(body, dict):
        raise Refused("MALFORMED_REQUEST_JSON")
    return body


def read(body: Json, pointer: str, kind: type, *, required: bool = False) -> Any:
    value: Any = body
    for step in pointer.split("/")[1:]:
        if step == "0" and isinstance(value, list):
            value = value[0] if value else None
        elif step != "0" and isinstance(value, dict):
            value = value.get(step)
        elif value is not None:
            raise Refused("MALFORMED_REQUEST_JSON", pointer)
    if value is None and required:
        raise Refused("MISSING_REQUIRED_PARAMETER", pointer)
    if value is not None and not isinstance(value, kind):
        raise Refused("INVALID_PARAMETER_SYNTAX", pointer)
    return value


def text(body: Json, pointer: str, longest: int = 127) -> str | None:
    value: str | None = read(body, pointer, str)
    if value is not None and not 1 <= len(value) <= longest:
        raise Refused("INVALID_STRING_LENGTH", pointer)
    return value


def choice(body: Json, pointer: str, allowed: Collection[str]) -> str:
    value: str = read(body, pointer, str, required=True)
    if value not in allowed:
        raise Refused("INVALID_PARAMETER_VALUE", pointer)
    return value


def ways_back(body: Json, pointer: str) -> Json:
    """The `return_url` and `cancel_url` that an experience context has."""
    urls = {name: read(body, f"{pointer}/{name}", str) for name in ("return_url", "cancel_url")}
    for name, url in urls.items():
        if url is not None and not bank.is_url(url):
            raise Refused("INVALID_PARAMETER_SYNTAX", f"{pointer}/{name}")
    return {name: url for name, url in urls.items() if url}
