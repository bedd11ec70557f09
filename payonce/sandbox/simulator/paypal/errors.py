"""PayPal's error documents. Most are a 422, and only `details[].issue` tells them apart."""

import json
import secrets

from payonce.sandbox.simulator.records import ControlError, Json
from payonce.sandbox.simulator.wire import Reply, Request, json_reply

TOKEN_PATH = "/v1/oauth2/token"
NAMES = {
    400: ("INVALID_REQUEST", "The request is badly formed."),
    403: ("NOT_AUTHORIZED", "This app may not do that."),
    404: ("RESOURCE_NOT_FOUND", "There is no such resource."),
    409: ("RESOURCE_CONFLICT", "The request conflicts with another."),
    415: ("UNSUPPORTED_MEDIA_TYPE", "Send application/json."),
    422: ("UNPROCESSABLE_ENTITY", "The request was understood and refused."),
    429: ("RATE_LIMIT_REACHED", "Too many requests."),
    500: ("INTERNAL_SERVER_ERROR", "Something went wrong at PayPal."),
    503: ("SERVICE_UNAVAILABLE", "PayPal is unavailable."),
}
STATUSES = {
    "INVALID_PARAMETER_SYNTAX": 400,
    "INVALID_PARAMETER_VALUE": 400,
    "INVALID_STRING_LENGTH": 400,
    "MALFORMED_REQUEST_JSON": 400,
    "MISSING_REQUIRED_PARAMETER": 400,
    "PAYPAL_REQUEST_ID_REQUIRED": 400,
    "PERMISSION_DENIED": 403,
    "INVALID_RESOURCE_ID": 404,
    "TOKEN_NOT_FOUND": 404,
    "PREVIOUS_REQUEST_IN_PROGRESS": 409,
}


class Refused(ControlError):
    """No money moved, and the request's key stays unused."""

    def __init__(self, issue: str, field: str | None = None, links: list[Json] | None = None) -> None:
        super().__init__(f"{issue}: {field}" if field else issue)
        detail = {"issue": issue, "description": issue.replace("_", " ").capitalize() + "."}
        self.issue = issue
        self.reply = error(
            STATUSES.get(issue, 422), details=[detail | ({"field": field} if field else {})], links=links or []
        )


def error(status: int, **fields: object) -> Reply:
    name, message = NAMES[status]
    return json_reply(status, {"name": name, "message": message, "debug_id": secrets.token_hex(7)[:13]} | fields)


def oauth_error(status: int, code: str, description: str) -> Reply:
    return json_reply(status, {"error": code, "error_description": description})


def refusal(status: int, request: Request) -> Reply:
    if status == 401 and request.path == TOKEN_PATH:
        return oauth_error(401, "invalid_client", "The client id or the secret is wrong")
    if status == 401 and request.path.startswith("/v1/notifications/certs/"):
        return error(404)
    if status == 401:
        return oauth_error(401, "invalid_token", "The access token is unknown or has expired")
    if status == 409:
        completes_order = request.path.startswith("/v2/checkout/orders/")
        return Refused("ORDER_COMPLETION_IN_PROGRESS" if completes_order else "PREVIOUS_REQUEST_IN_PROGRESS").reply
    return error(status)


def mocked(header: str) -> Reply:
    """The error that a PayPal-Mock-Response header asks for."""
    try:
        code = str(json.loads(header)["mock_application_codes"])
    except (ValueError, LookupError, TypeError):
        return Refused("INVALID_PARAMETER_VALUE", "PayPal-Mock-Response").reply
    status = next((status for status, (name, _) in NAMES.items() if name == code), None)
    return error(status) if status else Refused(code).reply
