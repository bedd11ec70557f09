"""One call to PayPal, with its errors turned into outcomes."""

import json
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from pydantic import ValidationError
from pydantic_core import from_json

from app import outbound
from app.providers import transport
from app.providers.contract import Credentials, NotFound, NotSent, Refused, Unknown
from app.providers.paypal.access import Access
from app.providers.paypal.refusals import Error

SANDBOX_URL = "https://api-m.sandbox.paypal.com"

Trouble = NotSent | Unknown | Refused | NotFound

_REVOKED = NotSent("HTTP 401: the access token is no longer valid")
# Without `Prefer`, a reply has neither amounts nor our tag.
_HEADERS = {"Content-Type": "application/json", "Prefer": "return=representation"}


class Client:
    def __init__(self, credentials: Credentials) -> None:
        self._url, self._seconds = credentials.base_url or SANDBOX_URL, credentials.timeout_seconds
        self._http = outbound.client_for(self._url)
        self._access = Access(self._http, self._url, credentials)

    def deadline(self) -> float:
        """For calls that must together take no longer than one."""
        return time.monotonic() + self._seconds

    def check_login(self) -> str | None:
        token = self._access.token(self.deadline())
        return token.detail if isinstance(token, NotSent) else None

    def call(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: Mapping[str, Any] | None = None,
        key: str | None = None,
        deadline: float | None = None,
    ) -> dict[str, Any] | Trouble:
        """A reply with no content is an empty dict. Only a read is repeated, once, if its token was revoked."""
        method, url = method.upper(), self._url + path + (f"?{urlencode(query)}" if query else "")
        headers = _HEADERS | ({"PayPal-Request-Id": key} if key else {})
        request = (method, url, headers, None if body is None else json.dumps(body), deadline or self.deadline())
        reply = self._request(*request)
        return self._request(*request) if reply is _REVOKED and method == "GET" else reply

    def _request(
        self, method: str, url: str, headers: dict[str, str], content: str | None, deadline: float
    ) -> dict[str, Any] | Trouble:
        started_at = time.monotonic()
        if isinstance(token := self._access.token(deadline), NotSent):
            return token
        if (seconds := deadline - time.monotonic()) <= 0:
            return NotSent("no time was left for the call")
        headers = headers | {"Authorization": f"Bearer {token.text}"}
        try:
            reply = self._http.request(method, url, headers, content, seconds=seconds)
        except outbound.NoReply as error:
            return transport.after_network_error(error)
        if reply.status_code == 401:
            self._access.drop(token)
            if token.fetched_at < started_at:
                return _REVOKED
        return _parsed(reply) if reply.status_code in (200, 201, 204) else _trouble(reply)


def _parsed(reply: outbound.Reply) -> dict[str, Any] | Unknown:
    if reply.status_code == 204:
        return {}
    try:
        found = from_json(reply.content)
    except ValueError:
        found = None
    return found if isinstance(found, dict) and found else Unknown("unreadable reply")


def _trouble(reply: outbound.Reply) -> Trouble:
    status, usual = reply.status_code, transport.after_status(reply.status_code)
    try:
        error = Error.model_validate_json(reply.content)
    except ValidationError:
        return usual or Unknown(f"HTTP {status} with an unreadable body")
    if status == 404:
        return NotFound()
    # PayPal also answers 403 to one token or feature that is not the account's, which must not hold up the rest.
    return usual if usual and status != 403 else error.outcome()
