"""Access tokens. Each carries its account's secret, which is how a call finds its account."""

import base64
import secrets
from urllib.parse import parse_qsl

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.paypal import errors
from payonce.sandbox.simulator.wire import Reply, Request, json_reply

LIFE_SECONDS = 9 * 3600
MARK = "A21AA"


def secret_of(request: Request) -> str:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    try:
        if request.path != errors.TOKEN_PATH:
            return bytes.fromhex(request.bearer.partition("_")[2]).decode()
        client_id, _, secret = base64.b64decode(credentials).decode().partition(":")
    except ValueError:
        return ""
    return secret if client_id and scheme.lower() == "basic" else ""


def issue(account: Account, request: Request) -> Reply:
    """While a token lasts, asking again gives the same one with less time left."""
    if dict(parse_qsl(request.body)).get("grant_type") != "client_credentials":
        return errors.oauth_error(400, "unsupported_grant_type", "Send grant_type=client_credentials as a form")
    token = account.settings.rows.get("access_token")
    if token is None or token["expires_at"] <= account.now():
        value = f"{MARK}{secrets.token_hex(12)}_{secret_of(request).encode().hex()}"
        token = {"value": value, "expires_at": account.now() + LIFE_SECONDS}
        account.settings.put("access_token", token)
    answer = {
        "scope": "https://uri.paypal.com/services/payments/payment",
        "access_token": token["value"],
        "token_type": "Bearer",
        "app_id": "APP-SANDBOX",
        "expires_in": token["expires_at"] - account.now(),
        "nonce": secrets.token_urlsafe(),
    }
    return json_reply(200, answer)


def is_valid(account: Account, request: Request) -> bool:
    token = account.settings.rows.get("access_token")
    return token is not None and token["value"] == request.bearer and account.now() < token["expires_at"]


def revoke_tokens(account: Account) -> None:
    account.settings.put("access_token", None)
