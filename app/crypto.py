"""Encryption of the secrets that we must be able to read back."""

import json
from base64 import urlsafe_b64encode
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from app.errors import UsageError


class WrongSecretKey(UsageError):
    def __init__(self) -> None:
        super().__init__(
            "PAYONCE_SECRET_KEY is not the key that encrypted the stored secrets. "
            "If you are changing it, give the other one as PAYONCE_OLD_SECRET_KEY."
        )


class Vault:
    """Encrypts with the first key. Any others only decrypt."""

    def __init__(self, *secret_keys: str) -> None:
        self._fernet = MultiFernet(map(_derive, secret_keys))

    def encrypt(self, secrets: dict[str, Any]) -> str:
        return self._fernet.encrypt(json.dumps(secrets).encode()).decode()

    def decrypt(self, token: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self._fernet.decrypt(token)))
        except InvalidToken:
            raise WrongSecretKey from None


def _derive(secret_key: str) -> Fernet:
    key = HKDF(SHA256(), length=32, salt=None, info=b"payonce stored secrets").derive(secret_key.encode())
    return Fernet(urlsafe_b64encode(key))
