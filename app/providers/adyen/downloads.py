"""Fetching a report that a webhook announced."""

import re
from typing import BinaryIO
from urllib.parse import urlsplit

from app import outbound
from app.errors import UsageError
from app.providers.contract import Credentials, ProviderUnavailable

# No dot segment, escape or query, any of which could lead elsewhere than the path reads.
_SEGMENT = r"[\w-][\w.-]*"
# A report can be large, so it has as long as this many calls.
_CALLS_WORTH = 24


def download(credentials: Credentials, url: str, into: BinaryIO, max_bytes: int) -> None:
    """The URL is not signed, so the credential goes to the configured host or nowhere."""
    origin, api_key = credentials.report_host, credentials.report_api_key
    if not (origin and api_key):
        raise UsageError("The account needs --report-host and PAYONCE_PROVIDER_REPORT_API_KEY to fetch it.")
    # By its text, so that no two URL parsers can disagree about where it leads.
    if not url.startswith(f"{origin}/"):
        raise UsageError(f"Its URL is not on {urlsplit(origin).netloc}, the report host, so it was not fetched.")
    # One credential can read the reports of all of a company's merchant accounts.
    folder = re.escape(credentials.merchant_account or "")
    if not re.fullmatch(rf"(/{_SEGMENT})*/{folder}/{_SEGMENT}", url.removeprefix(origin), re.ASCII):
        raise UsageError(f"Its URL is not that of a report of {credentials.merchant_account}, so it was not fetched.")
    seconds = _CALLS_WORTH * credentials.timeout_seconds
    try:
        with outbound.client_for(url).stream("GET", url, {"X-API-Key": api_key}, seconds=seconds) as reply:
            if reply.status != 200:
                raise ProviderUnavailable(f"The report host answered HTTP {reply.status}.")
            for chunk in reply.stream(1024 * 1024):
                into.write(chunk)
                if into.tell() > max_bytes:
                    raise UsageError(f"It is over the limit of {max_bytes // 2**30} GiB.")
    except outbound.NoReply as error:
        raise ProviderUnavailable(f"The report host did not answer ({type(error).__name__}).") from None
