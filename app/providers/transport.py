"""The part of the outcome table that is the same for every provider that speaks HTTP."""

from urllib3.exceptions import ConnectTimeoutError

from app.providers.contract import NotSent, Unknown


def after_network_error(error: BaseException | None) -> NotSent | Unknown:
    """Only a connection that never opened proves that the request did not arrive."""
    # urllib3 files refused connections and DNS failures under this class too.
    if isinstance(error, ConnectTimeoutError):
        return NotSent(f"could not connect ({type(error).__name__})", unreachable=True)
    return Unknown(f"no reply ({type(error).__name__})")


def after_status(status: int) -> NotSent | Unknown | None:
    """The outcome of an error status, or None for a refusal, which each provider words in its own way."""
    if status in (401, 403):
        return NotSent(f"HTTP {status}: the credentials were refused", bad_credentials=True)
    if status == 429:
        return NotSent("HTTP 429: rate limited")
    if status in (400, 402, 404, 422):
        return None
    return Unknown(f"HTTP {status}")
