"""An account's OAuth token. PayPal rations them, so one is shared by all threads until it is about to expire."""

import base64
import threading
import time
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from app import outbound
from app.providers import transport
from app.providers.contract import Credentials, NotSent

_RENEW_EARLY_SECONDS = 300


class _Grant(BaseModel):
    access_token: Annotated[str, Field(pattern=r"^[!-~]+$")]
    expires_in: Annotated[int, Field(gt=0, lt=10**9)]


@dataclass(frozen=True)
class Token:
    text: str = field(repr=False)
    fetched_at: float
    renew_at: float


class Access:
    """Times are those of `time.monotonic`."""

    def __init__(self, http: outbound.Client, base_url: str, credentials: Credentials) -> None:
        login = base64.b64encode(f"{credentials.client_id}:{credentials.api_key}".encode()).decode()
        self._headers = {"Authorization": f"Basic {login}", "Content-Type": "application/x-www-form-urlencoded"}
        self._http, self._url = http, f"{base_url}/v1/oauth2/token"
        self._fetching = threading.Lock()
        self._token: Token | None = None
        self._last_failure: tuple[float, NotSent] | None = None

    def token(self, deadline: float) -> Token | NotSent:
        asked_at = time.monotonic()
        if token := self._usable():
            return token
        if not self._fetching.acquire(timeout=max(deadline - asked_at, 0)):
            return NotSent("no access token in time")
        try:
            if token := self._usable():
                return token
            # Those who waited for a fetch share its failure, or each would wait out a timeout in turn.
            if self._last_failure and self._last_failure[0] > asked_at:
                return self._last_failure[1]
            if isinstance(fetched := self._fetch(deadline), Token):
                self._token = fetched
            else:
                self._last_failure = time.monotonic(), fetched
            return fetched
        finally:
            self._fetching.release()

    def drop(self, token: Token) -> None:
        if self._token is token:
            self._token = None

    def _usable(self) -> Token | None:
        token = self._token
        return token if token and time.monotonic() < token.renew_at else None

    def _fetch(self, deadline: float) -> Token | NotSent:
        """Whatever goes wrong here, the call that needed the token has not been sent."""
        started_at, form = time.monotonic(), "grant_type=client_credentials"
        if deadline <= started_at:
            return NotSent("no access token in time")
        try:
            reply = self._http.request("POST", self._url, self._headers, form, seconds=deadline - started_at)
        except outbound.NoReply as error:
            trouble = transport.after_network_error(error)
            return trouble if isinstance(trouble, NotSent) else NotSent(f"no access token: {trouble.detail}")
        if isinstance(refused := transport.after_status(reply.status_code), NotSent):
            return refused
        try:
            grant = _Grant.model_validate_json(reply.content)
        except ValidationError:
            return NotSent(f"no access token: HTTP {reply.status_code}")
        lifetime = grant.expires_in - min(_RENEW_EARLY_SECONDS, grant.expires_in / 2)
        return Token(grant.access_token, started_at, started_at + lifetime)
