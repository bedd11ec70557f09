"""One POST to a merchant's URL, which is text that we do not trust."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

import requests
from requests_hardened.client import HTTPSession
from requests_hardened.config import Config
from requests_hardened.ip_filter import InvalidIPAddress
from urllib3.exceptions import HTTPError

from app.errors import Invalid
from app.events.deadline import cut_off_after
from app.settings import Networks

TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Answer:
    status_code: int | None = None
    error: str | None = None
    timed_out: bool = False
    retry_after_seconds: int = 0

    @property
    def accepted(self) -> bool:
        return self.status_code is not None and 200 <= self.status_code < 300


def check_url(url: str, networks: Networks) -> None:
    """Refuse early what could never be delivered. What a name resolves to is checked at each delivery."""
    try:
        parts = urlsplit(url)
        host = parts.hostname if parts.scheme in ("https", "http") and parts.port != 0 else None
    except ValueError:
        host = None
    if not host or parts.username is not None:
        raise Invalid("invalid_url", "url must start with https:// or http://, name a host, and hold no login.")
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        return
    if not (address.is_global or networks == "any" or (networks == "loopback" and address.is_loopback)):
        raise Invalid("invalid_url", "url is a private address, which this installation does not deliver to.")


def post(url: str, body: bytes, headers: Mapping[str, str], networks: Networks) -> Answer:
    """Follows no redirect, never reads the reply's body, and ends within the timeout."""
    config = Config(
        ip_filter_enable=networks != "any",
        ip_filter_allow_loopback_ips=networks == "loopback",
        never_redirect=True,
        default_timeout=(TIMEOUT_SECONDS, TIMEOUT_SECONDS),
        user_agent_override="Payonce",
    )
    with HTTPSession(config) as session, cut_off_after(session, TIMEOUT_SECONDS) as deadline:
        # A proxy would make the connection in our place, unchecked.
        session.trust_env = False
        try:
            request = session.prepare_request(requests.Request("POST", url, dict(headers), data=body))
            # Straight to the adapter, because a session reads the body of a redirect even if it does not follow it.
            with session.get_adapter(url).send(request, stream=True, timeout=TIMEOUT_SECONDS) as reply:
                wait = reply.headers.get("Retry-After", "")
                answer = Answer(reply.status_code, retry_after_seconds=int(wait[:6]) if wait.isdecimal() else 0)
        except InvalidIPAddress:
            return Answer(error="The host has a private address.")
        except requests.Timeout:
            deadline.passed = True
        except (requests.RequestException, HTTPError, ValueError) as error:
            # Only its name, because the message quotes the URL, which may hold a token.
            answer = Answer(error=f"No reply ({type(error).__name__}).")
        return Answer(error=f"No reply within {TIMEOUT_SECONDS} s.", timed_out=True) if deadline.passed else answer
