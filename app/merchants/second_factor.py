"""An operator's second factor: six-digit codes from an authenticator app (TOTP, RFC 6238)."""

import hmac
import time

import pyotp
from sqlalchemy import Connection, text

from app.crypto import Vault
from app.merchants.operators import Operator

STEP_SECONDS = 30

_LOCK = text("SELECT encrypted_secrets, last_code_step FROM operators WHERE id = :id FOR NO KEY UPDATE")
_ADD = text("""
    UPDATE operators SET encrypted_secrets = :secrets, second_factor_at = now(), last_code_step = :step WHERE id = :id
""")
_SPEND = text("UPDATE operators SET last_code_step = :step WHERE id = :id")
_REMOVE = text("""
    UPDATE operators SET encrypted_secrets = NULL, second_factor_at = NULL, last_code_step = NULL WHERE id = :id
""")


def new_key() -> str:
    return pyotp.random_base32()


def address(key: str, account: str) -> str:
    """What an app reads from a QR code."""
    return pyotp.TOTP(key).provisioning_uri(name=account, issuer_name="Payonce")


def add(conn: Connection, vault: Vault, operator: Operator, key: str, code: str) -> bool:
    """False, with nothing stored, unless the code shows that the app has the key."""
    if (step := _step_of(key, code)) is None:
        return False
    conn.execute(_ADD, {"id": operator.id, "secrets": vault.encrypt({"totp_key": key}), "step": step})
    return True


def spend_code(conn: Connection, vault: Vault, operator: Operator, code: str, *, is_repeat: bool = False) -> bool:
    """A code works once, and no earlier one works after it. `is_repeat` lets the last one pass again."""
    secrets, last_step = conn.execute(_LOCK, {"id": operator.id}).one()
    step = _step_of(vault.decrypt(secrets)["totp_key"], code) if secrets else None
    if step is None or step < last_step or (step == last_step and not is_repeat):
        return False
    conn.execute(_SPEND, {"id": operator.id, "step": step})
    return True


def remove(conn: Connection, operator: Operator) -> None:
    conn.execute(_REMOVE, {"id": operator.id})


def _step_of(key: str, code: str) -> int | None:
    """One step either way allows for slow typing, and for a clock that is a little off."""
    typed, now, codes = "".join(code.split()).encode(), int(time.time()) // STEP_SECONDS, pyotp.TOTP(key)
    steps = (now + 1, now, now - 1)
    return next((step for step in steps if hmac.compare_digest(typed, codes.generate_otp(step).encode())), None)
