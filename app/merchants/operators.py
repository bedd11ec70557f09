"""Operators: the people who log in to the console. Each of them sees every merchant."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, get_args

from sqlalchemy import Connection, Engine, text
from werkzeug.security import check_password_hash, generate_password_hash

from app.db import columns
from app.errors import Conflict, Invalid, NotFound, Refusal, Unauthorised
from app.ids import new_id

# Each may do all that the one before may.
Role = Literal["viewer", "support", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)

SESSION_LIFETIME = timedelta(hours=12)
MAX_TRIES = 5
TRIES_WINDOW_MINUTES = 15
MIN_PASSWORD_LENGTH = 12
MAX_PASSWORD_LENGTH = 1000

_HASH_METHOD = "scrypt:32768:8:1"
# Costs as much to check as a real hash, so that time does not tell which names exist.
_NOBODYS_HASH = f"{_HASH_METHOD}$nobody$"


class TooManyTries(Refusal):
    status = 429


@dataclass(frozen=True)
class Operator:
    id: str
    name: str
    created_at: datetime
    last_login_at: datetime | None
    role: Role = "admin"

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


_INSERT = text(f"""
    INSERT INTO operators (id, name, password_hash, role) VALUES (:id, :name, :password_hash, :role)
    ON CONFLICT (name) DO NOTHING RETURNING {columns(Operator)}
""")
_LIST = text(f"SELECT {columns(Operator)} FROM operators ORDER BY name")
_REMOVE = text(f"DELETE FROM operators WHERE name = :name RETURNING {columns(Operator)}")
_PASSWORD_HASH = text("SELECT password_hash FROM operators WHERE name = :name")

_EXPIRE_TRIES = text("""
    DELETE FROM login_tries
    WHERE name_digest IN (SELECT name_digest FROM login_tries WHERE expires_at <= now() FOR UPDATE SKIP LOCKED)
""")
_COUNT_TRY = text("""
    INSERT INTO login_tries AS known (name_digest, tries, expires_at)
    VALUES (:digest, 1, now() + make_interval(mins => :minutes))
    ON CONFLICT (name_digest) DO UPDATE SET tries = known.tries + 1 RETURNING tries
""")
_FORGET_TRIES = text("DELETE FROM login_tries WHERE name_digest = :digest")

_EXPIRE_SESSIONS = text("DELETE FROM operator_sessions WHERE expires_at <= now()")
# By the hash that was checked, since the name may have been removed and given out again meanwhile.
_START_SESSION = text("""
    WITH operator AS (
        UPDATE operators SET last_login_at = now() WHERE name = :name AND password_hash = :password_hash RETURNING id
    )
    INSERT INTO operator_sessions (digest, operator_id, expires_at) SELECT :digest, id, now() + :lifetime FROM operator
    RETURNING true
""")
_BY_SESSION = text(f"""
    SELECT {columns(Operator)} FROM operators JOIN operator_sessions ON operator_id = id
    WHERE digest = :digest AND expires_at > now()
""")
_END_SESSION = text("DELETE FROM operator_sessions WHERE digest = :digest")


def new_password() -> str:
    return secrets.token_hex(12)


def create_operator(conn: Connection, name: str, password: str, role: Role = "admin") -> Operator:
    name = _folded(name)
    # The name is recorded as an actor, where `payonce` is the service itself and `cli:` a shell's user.
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.@+-]{0,99}", name) or name == "payonce":
        raise Invalid("invalid_name", "An operator's name is 1 to 100 letters, digits and _.@+-, and is not payonce.")
    if not (MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH and password.isprintable()):
        detail = f"A password is {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} printable characters."
        raise Invalid("invalid_password", detail)
    password_hash = generate_password_hash(password, _HASH_METHOD)
    values = {"id": new_id("opr"), "name": name, "password_hash": password_hash, "role": role}
    if (row := conn.execute(_INSERT, values).first()) is None:
        raise Conflict("name_in_use", f"There is an operator named {name} already.")
    conn.execute(_FORGET_TRIES, {"digest": _digest(name)})
    return Operator(*row)


def list_operators(conn: Connection) -> list[Operator]:
    return [Operator(*row) for row in conn.execute(_LIST)]


def remove_operator(conn: Connection, name: str) -> Operator:
    """Their sessions end with them."""
    if (row := conn.execute(_REMOVE, {"name": _folded(name)}).first()) is None:
        raise NotFound(f"operator: {name}")
    return Operator(*row)


def has_password(conn: Connection, name: str, password: str) -> bool:
    """Not throttled, so not for a password that a request brought."""
    return check_password_hash(conn.scalar(_PASSWORD_HASH, {"name": _folded(name)}) or _NOBODYS_HASH, password)


def log_in(engine: Engine, name: str, password: str) -> str:
    """Return a new session's token. A name that does not exist is treated like any other."""
    name = _folded(name)
    # The try commits before the password is checked, so that guesses made at once are all counted.
    with engine.begin() as conn:
        conn.execute(_EXPIRE_TRIES)
        tries = conn.execute(_COUNT_TRY, {"digest": _digest(name), "minutes": TRIES_WINDOW_MINUTES}).scalar_one()
        password_hash = conn.scalar(_PASSWORD_HASH, {"name": name}) or _NOBODYS_HASH
    if tries > MAX_TRIES:
        raise TooManyTries("too_many_tries", f"Too many tries for this name. Wait {TRIES_WINDOW_MINUTES} minutes.")

    if check_password_hash(password_hash, password):
        token = secrets.token_urlsafe(32)
        values = {"name": name, "password_hash": password_hash, "digest": _digest(token), "lifetime": SESSION_LIFETIME}
        with engine.begin() as conn:
            if conn.scalar(_START_SESSION, values):
                conn.execute(_FORGET_TRIES, {"digest": _digest(name)})
                conn.execute(_EXPIRE_SESSIONS)
                return token
    raise Unauthorised("wrong_login", "The name or the password is wrong.")


def of_session(conn: Connection, token: str) -> Operator | None:
    row = conn.execute(_BY_SESSION, {"digest": _digest(token)}).first()
    return Operator(*row) if row else None


def log_out(conn: Connection, token: str) -> None:
    conn.execute(_END_SESSION, {"digest": _digest(token)})


def _folded(name: str) -> str:
    return name.strip().lower()


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()
