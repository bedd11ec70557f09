"""The certificate, and a webhook's signature. The signature covers only a CRC32 of the body."""

import base64
import time
import uuid
import zlib
from datetime import UTC, datetime, timedelta
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from payonce.sandbox.simulator.account import Account, Accounts
from payonce.sandbox.simulator.paypal import views
from payonce.sandbox.simulator.records import Json, Webhook
from payonce.sandbox.simulator.wire import JSON, Reply, Request

PREFIX = "/v1/notifications/certs/"
NAME = "messageverificationcerts.sandbox.paypal.com"


def identity(account: Account) -> Json:
    """The key and its certificate. An account keeps them, so that a certificate once fetched outlives a restart."""
    if "signing" not in account.settings.rows:
        account.settings.put("signing", _make_identity())
    return dict(account.settings.rows["signing"])


def certificate_url(account: Account) -> str:
    """The path names the account, so that the download can be recorded and spoiled like any other call."""
    digits = account.id.removeprefix("acct_")
    return f"{account.site.url}{PREFIX}CERT-{digits[:8]}-{digits[8:16]}-{digits[16:]}"


def account_of(accounts: Accounts, request: Request) -> Account | None:
    if not request.path.startswith(f"{PREFIX}CERT-"):
        return None
    return accounts.find("acct_" + request.path.removeprefix(f"{PREFIX}CERT-").replace("-", ""))


def download(account: Account) -> Reply:
    return Reply(200, identity(account)["certificate"], {"Content-Type": "application/x-pem-file"})


def sign(key: str, url: str, event_type: str, body: bytes, webhook_id: str) -> Webhook:
    """Each delivery of an event is a new transmission."""
    transmission, sent = str(uuid.uuid4()), views.time(int(time.time()))
    message = f"{transmission}|{sent}|{webhook_id}|{zlib.crc32(body)}"
    signature = _load(key).sign(message.encode(), padding.PKCS1v15(), hashes.SHA256())
    headers = {
        "PAYPAL-TRANSMISSION-ID": transmission,
        "PAYPAL-TRANSMISSION-TIME": sent,
        "PAYPAL-TRANSMISSION-SIG": base64.b64encode(signature).decode(),
        "PAYPAL-CERT-URL": url,
        "PAYPAL-AUTH-ALGO": "SHA256withRSA",
        "PAYPAL-AUTH-VERSION": "v2",
    }
    return Webhook(event_type, body, JSON | headers)


@cache
def _make_identity() -> Json:
    """Once for the process, and only when it is needed: finding a key can take a second."""
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, NAME)])
    valid = now - timedelta(days=1), now + timedelta(days=3650)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *valid).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    return {
        "key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
        "certificate": certificate.public_bytes(pem).decode(),
    }


@cache
def _load(pem: str) -> rsa.RSAPrivateKey:
    key = serialization.load_pem_private_key(pem.encode(), None)
    if not isinstance(key, rsa.RSAPrivateKey):
        raise TypeError("the state file holds a signing key that is not an RSA key")
    return key
