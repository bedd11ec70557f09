"""Encryption of the secrets that we must be able to read back."""

import json
from base64 import urlsafe_b64encode
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from app.errors import UsageError


class WrongSecretKey(UsageError):
    def __init__(self) -> None:
        super().__init__("PAYONCE_SECRET_KEY is not the key that encrypted the stored secrets.")


class Vault:
    def __init__(self, secret_key: str) -> None:
        key = HKDF(SHA256(), length=32, salt=None, info=b"payonce stored secrets").derive(secret_key.encode())
        self._fernet = Fernet(urlsafe_b64encode(key))

    def encrypt(self, secrets: dict[str, Any]) -> str:
        return self._fernet.encrypt(json.dumps(secrets).encode()).decode()

    def decrypt(self, token: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self._fernet.decrypt(token)))
        except InvalidToken:
            raise WrongSecretKey from None
