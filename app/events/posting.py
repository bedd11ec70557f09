"""One POST to a merchant's URL, which is text that we do not trust."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

from requests_hardened.ip_filter import InvalidIPAddress, get_ip_address

from app import outbound
from app.errors import Invalid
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
    try:
        reply = _client(networks).notify(url, {"User-Agent": "Payonce", **headers}, body, seconds=TIMEOUT_SECONDS)
    except (outbound.NoReply, ValueError) as error:
        if isinstance(error.__cause__, InvalidIPAddress):
            return Answer(error="The host has a private address.")
        if outbound.has_run_out():
            return Answer(error=f"No reply within {TIMEOUT_SECONDS} s.", timed_out=True)
        # Only its name, because the message quotes the URL, which may hold a token.
        return Answer(error=f"No reply ({type(error).__name__}).")
    wait = reply.headers.get("Retry-After", "")
    return Answer(reply.status_code, retry_after_seconds=int(wait[:6]) if wait.isdecimal() else 0)


@cache
def _client(networks: Networks) -> outbound.Client:
    """With no proxy, which would make the connection in our place, unchecked."""

    def checked(host: str, port: int) -> list[str]:
        """The address that was checked is the one that is connected to, so a name cannot change in between."""
        return [str(get_ip_address(host.strip("[]"), port, allow_loopback=networks == "loopback")[0])]

    return outbound.Client() if networks == "any" else outbound.Client(resolve=checked)
