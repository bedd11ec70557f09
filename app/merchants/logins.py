"""Logging in: a password, then a code if there is a second factor, then a session."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, Engine, text
from werkzeug.security import check_password_hash

from app.crypto import Vault
from app.db import columns
from app.errors import NotFound, Unauthorised
from app.merchants import guessing, operator_log, operators, second_factor
from app.merchants.guessing import TooManyTries, digest
from app.merchants.operators import Operator

SESSION_LIFETIME = timedelta(hours=12)
CODE_WAIT_SECONDS = 600
DOUBLE_CLICK_SECONDS = 10
WRONG_CODE = "The code is wrong, or was used already. Type the next one that your app shows."

# Anyone can ask for a hash, which takes a core and 32 MiB, in the process that also takes payments.
# Known browsers have turns of their own, so that a flood of guesses at any names does not keep them out.
_strangers_hashing = threading.BoundedSemaphore(2)
_known_hashing = threading.BoundedSemaphore(2)


@dataclass(frozen=True)
class Proof:
    """That the password was right. It opens nothing by itself."""

    name: str
    # Of the hash that was checked, since the password may be reset or the name given out again meanwhile.
    stamp: str
    until: float


@dataclass(frozen=True)
class Login:
    operator: Operator
    token: str
    browser: str


class CodeNeeded(Exception):
    pass


_EXPIRE_SESSIONS = text("""
    DELETE FROM operator_sessions
    WHERE digest IN (SELECT digest FROM operator_sessions WHERE expires_at <= now() FOR UPDATE SKIP LOCKED)
""")
_START_SESSION = text("""
    WITH operator AS (UPDATE operators SET last_login_at = now() WHERE id = :id)
    INSERT INTO operator_sessions (digest, operator_id, expires_at, gave_code)
    VALUES (:digest, :id, now() + :lifetime, :gave_code)
""")
_BY_SESSION = text(f"""
    SELECT {columns(Operator)} FROM operators JOIN operator_sessions ON operator_id = id
    WHERE digest = :digest AND expires_at > now() AND (gave_code OR second_factor_at IS NULL)
""")
_GAVE_CODE = text("UPDATE operator_sessions SET gave_code = true WHERE digest = :digest")
_END_SESSION = text("DELETE FROM operator_sessions WHERE digest = :digest")
_END_OTHER_SESSIONS = text("DELETE FROM operator_sessions WHERE operator_id = :id AND digest <> :digest")


def check_password(engine: Engine, name: str, password: str, *, browser: str = "", link: str = "") -> Proof:
    """A name that does not exist is treated like any other."""
    name = operators.folded(name)
    with engine.connect() as conn:
        known, stored = guessing.known_browser(conn, name, link, browser), operators.password_hash(conn, name)
    with _turn(_known_hashing if known else _strangers_hashing):
        guessing.count_try(engine, guessing.LOGIN, name, known)
        if not check_password_hash(stored, password):
            raise Unauthorised("wrong_login", "The name or the password is wrong.")
    with engine.begin() as conn:
        guessing.forget_tries(conn, guessing.LOGIN, name, known)
    return Proof(name, digest(stored).hex(), time.time() + CODE_WAIT_SECONDS)


def start_session(
    engine: Engine,
    vault: Vault,
    proof: Proof,
    code: str | None = None,
    *,
    browser: str = "",
    link: str = "",
    form_digest: bytes | None = None,
) -> Login:
    """`form_digest` stands for one form in one browser, so that a double click is one login and not a spent code."""
    with engine.connect() as conn:
        known = guessing.known_browser(conn, proof.name, link, browser)
    if code is not None:
        guessing.count_try(engine, guessing.CODE, proof.name, known)
    with engine.begin() as conn:
        operator = _lock_proven(conn, proof)
        earlier = operator_log.of_form(conn, form_digest) if form_digest else None
        is_repeat = earlier is not None and time.time() - earlier.created_at.timestamp() < DOUBLE_CLICK_SECONDS
        if operator.has_second_factor and code is None:
            raise CodeNeeded
        if not operator.has_second_factor or second_factor.spend_code(
            conn, vault, operator, code or "", is_repeat=is_repeat
        ):
            guessing.forget_tries(conn, guessing.CODE, operator.name, known)
            if not is_repeat:
                summary = "Logged in with a second factor." if operator.has_second_factor else "Logged in."
                operator_log.record(
                    conn, operator.name, "log_in", summary, form_digest=None if earlier else form_digest
                )
            return Login(operator, _new_session(conn, operator), guessing.remember_browser(conn, operator.id, browser))
        operator_log.record(conn, operator.name, "wrong_code", "Gave the right password and a wrong code.")
    raise Unauthorised("wrong_code", WRONG_CODE)


def is_own_password(engine: Engine, operator: Operator, password: str) -> bool:
    """For a change to one's own login. The try stays counted until the caller has checked all else and forgets it."""
    with engine.connect() as conn:
        stored = operators.password_hash(conn, operator.name)
    with _turn(_known_hashing):
        guessing.count_try(engine, guessing.ACCOUNT, operator.name)
        return check_password_hash(stored, password)


def of_session(conn: Connection, token: str) -> Operator | None:
    row = conn.execute(_BY_SESSION, {"digest": digest(token)}).first()
    return Operator(*row) if row else None


def note_code_given(conn: Connection, token: str) -> None:
    conn.execute(_GAVE_CODE, {"digest": digest(token)})


def log_out(conn: Connection, token: str) -> None:
    conn.execute(_END_SESSION, {"digest": digest(token)})


def shut_out(conn: Connection, operator: Operator, *, but_session: str = "", but_browser: str = "") -> None:
    """After a change of password or second factor, whoever had the old one keeps no session and no tries."""
    conn.execute(_END_OTHER_SESSIONS, {"id": operator.id, "digest": digest(but_session)})
    guessing.forget_browsers(conn, operator.id, but=but_browser)
    guessing.forget_name(conn, operator.name)


def _lock_proven(conn: Connection, proof: Proof) -> Operator:
    lapsed = Unauthorised("login_lapsed", "This login took too long, or the password has changed. Log in again.")
    try:
        operator = operators.lock_operator(conn, proof.name)
    except NotFound:
        raise lapsed from None
    if proof.until < time.time() or digest(operators.password_hash(conn, proof.name)).hex() != proof.stamp:
        raise lapsed
    return operator


def _new_session(conn: Connection, operator: Operator) -> str:
    token = secrets.token_urlsafe(32)
    conn.execute(_EXPIRE_SESSIONS)
    values = {"id": operator.id, "digest": digest(token), "gave_code": operator.has_second_factor}
    conn.execute(_START_SESSION, values | {"lifetime": SESSION_LIFETIME})
    return token


@contextmanager
def _turn(hashing: threading.BoundedSemaphore) -> Iterator[None]:
    if not hashing.acquire(blocking=False):
        raise TooManyTries("busy", "Too many people are logging in. Try again.")
    try:
        yield
    finally:
        hashing.release()
