"""The certificates that sign webhooks. A stranger chooses the URL, so each step here is bounded."""

import re
import threading
import time
from collections import deque
from urllib.parse import urlsplit

from cryptography import x509

from app import outbound
from app.providers.contract import BadWebhook, Credentials, ProviderUnavailable

FETCHES_PER_MINUTE = 30
MAX_BYTES = 32 * 1024

_ORIGINS = [f"https://{api}.{where}paypal.com" for api in ("api", "api-m") for where in ("", "sandbox.")]
_KEPT = 16
_KEPT_SECONDS = 24 * 3600


class Certificates:
    """What makes one PayPal's is that PayPal's own host serves it. A fetch needs no token and takes no rate permit."""

    def __init__(self, credentials: Credentials) -> None:
        own = urlsplit(credentials.base_url or _ORIGINS[0])
        origins = "|".join(map(re.escape, [*_ORIGINS, f"{own.scheme}://{own.netloc}"]))
        # By the text, so that no two URL parsers can disagree about where it leads.
        self._allowed = re.compile(rf"({origins})/v1/notifications/certs/[A-Za-z0-9-]{{1,100}}")
        self._seconds = credentials.timeout_seconds
        self._fetching = threading.Lock()
        self._kept: dict[str, tuple[float, x509.Certificate]] = {}
        self._fetched_at: deque[float] = deque(maxlen=FETCHES_PER_MINUTE)

    def check_url(self, url: str) -> None:
        if not self._allowed.fullmatch(url):
            raise BadWebhook("invalid_signature", "PayPal-Cert-Url is not the address of a certificate at PayPal.")

    def get(self, url: str) -> x509.Certificate:
        """Raises `BadWebhook` if there is none, and `ProviderUnavailable` if that cannot be told now."""
        self.check_url(url)
        if known := self._known(url):
            return known
        deadline = time.monotonic() + self._seconds
        if not self._fetching.acquire(timeout=self._seconds / 2):
            raise ProviderUnavailable("Another certificate is being fetched.")
        try:
            return self._known(url) or self._keep(url, self._fetch(url, deadline))
        finally:
            self._fetching.release()

    def _known(self, url: str) -> x509.Certificate | None:
        until, certificate = self._kept.get(url, (0, None))
        return certificate if time.monotonic() < until else None

    def _keep(self, url: str, certificate: x509.Certificate) -> x509.Certificate:
        newest = list(self._kept.items())[1 - _KEPT :]
        self._kept = dict([*newest, (url, (time.monotonic() + _KEPT_SECONDS, certificate))])
        return certificate

    def _fetch(self, url: str, deadline: float) -> x509.Certificate:
        now = time.monotonic()
        if len(self._fetched_at) == FETCHES_PER_MINUTE and now - self._fetched_at[0] < 60:
            raise ProviderUnavailable("Too many certificates were fetched in the last minute.")
        self._fetched_at.append(now)
        try:
            with outbound.client_for(url).stream("GET", url, {}, seconds=deadline - now) as reply:
                status, content = reply.status, reply.read(MAX_BYTES + 1, decode_content=False)
        except outbound.NoReply as error:
            raise ProviderUnavailable(f"The certificate's host did not answer ({type(error).__name__}).") from None
        if status in (403, 408, 429) or status >= 500:
            raise ProviderUnavailable(f"The certificate's host answered HTTP {status}.")
        try:
            if status == 200 and len(content) <= MAX_BYTES:
                return x509.load_pem_x509_certificate(content)
        except ValueError:
            pass
        raise BadWebhook("invalid_signature", "There is no certificate at PayPal-Cert-Url.")
