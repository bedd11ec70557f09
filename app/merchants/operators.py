"""Operators: the people who log in to the console. Each of them sees every merchant."""

import re
import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from sqlalchemy import Connection, text
from werkzeug.security import check_password_hash, generate_password_hash

from app.db import columns
from app.errors import Conflict, Invalid, NotFound
from app.ids import new_id
from app.merchants import guessing

# Each may do all that the one before may.
Role = Literal["viewer", "support", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)

MIN_PASSWORD_LENGTH = 12
MAX_PASSWORD_LENGTH = 1000

_HASH_METHOD = "scrypt:32768:8:1"
# Costs as much to check as a real hash, so that time does not tell which names exist.
_NOBODYS_HASH = f"{_HASH_METHOD}$nobody$"


@dataclass(frozen=True)
class Operator:
    id: str
    name: str
    created_at: datetime
    last_login_at: datetime | None
    role: Role = "admin"
    second_factor_at: datetime | None = None

    @property
    def has_second_factor(self) -> bool:
        return self.second_factor_at is not None

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


_INSERT = text(f"""
    INSERT INTO operators (id, name, password_hash, role) VALUES (:id, :name, :password_hash, :role)
    ON CONFLICT (name) DO NOTHING RETURNING {columns(Operator)}
""")
_LIST = text(f"SELECT {columns(Operator)} FROM operators ORDER BY name")
_LOCK = text(f"SELECT {columns(Operator)} FROM operators WHERE name = :name FOR NO KEY UPDATE")
_REMOVE = text(f"DELETE FROM operators WHERE name = :name RETURNING {columns(Operator)}")
_PASSWORD_HASH = text("SELECT password_hash FROM operators WHERE name = :name")
_SET_PASSWORD = text("UPDATE operators SET password_hash = :password_hash WHERE id = :id")
_SET_ROLE = text("UPDATE operators SET role = :role WHERE id = :id")


def new_password() -> str:
    return secrets.token_hex(12)


def folded(name: str) -> str:
    return name.strip().lower()


def create_operator(conn: Connection, name: str, password: str, role: Role = "admin") -> Operator:
    name = folded(name)
    # The name is recorded as an actor, where `payonce` is the service itself and `cli:` a shell's user.
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.@+-]{0,99}", name) or name == "payonce":
        raise Invalid("invalid_name", "An operator's name is 1 to 100 letters, digits and _.@+-, and is not payonce.")
    values = {"id": new_id("opr"), "name": name, "password_hash": _hashed(password), "role": role}
    if (row := conn.execute(_INSERT, values).first()) is None:
        raise Conflict("name_in_use", f"There is an operator named {name} already.")
    guessing.forget_name(conn, name)
    return Operator(*row)


def list_operators(conn: Connection) -> list[Operator]:
    return [Operator(*row) for row in conn.execute(_LIST)]


def lock_operator(conn: Connection, name: str) -> Operator:
    """Whatever changes a login or starts a session takes this lock, so that no session slips past a reset."""
    if (row := conn.execute(_LOCK, {"name": folded(name)}).first()) is None:
        raise NotFound(f"operator: {name}")
    return Operator(*row)


def remove_operator(conn: Connection, name: str) -> Operator:
    """Their sessions end with them."""
    if (row := conn.execute(_REMOVE, {"name": folded(name)}).first()) is None:
        raise NotFound(f"operator: {name}")
    return Operator(*row)


def set_role(conn: Connection, operator: Operator, role: Role) -> None:
    conn.execute(_SET_ROLE, {"id": operator.id, "role": role})


def set_password(conn: Connection, operator: Operator, password: str) -> None:
    conn.execute(_SET_PASSWORD, {"id": operator.id, "password_hash": _hashed(password)})


def password_hash(conn: Connection, name: str) -> str:
    return conn.scalar(_PASSWORD_HASH, {"name": folded(name)}) or _NOBODYS_HASH


def has_password(conn: Connection, name: str, password: str) -> bool:
    """Not throttled, so not for a password that a request brought."""
    return check_password_hash(password_hash(conn, name), password)


def _hashed(password: str) -> str:
    if not (MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH and password.isprintable()):
        detail = f"A password is {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} printable characters."
        raise Invalid("invalid_password", detail)
    return generate_password_hash(password, _HASH_METHOD)
