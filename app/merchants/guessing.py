"""Limits on guessing passwords and codes.

A browser that has logged in under a name has tries of its own. All others share those of the name,
which are the only ones that a stranger can use up.
"""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, Engine, text

from app.errors import Refusal

BROWSER_LIFETIME = timedelta(days=365)
LINK_LIFETIME = timedelta(hours=1)
MAX_BROWSERS = 10


class TooManyTries(Refusal):
    status = 429


@dataclass(frozen=True)
class Limit:
    kind: str
    tries: int
    window: timedelta
    refusal: str


_ELSEWHERE = "use a browser that you have logged in with before, or ask whoever runs Payonce for a login link."
LOGIN = Limit("login", 5, timedelta(minutes=15), f"Too many tries for this name. Wait 15 minutes, {_ELSEWHERE}")
# A code has only a million values, so its window is long.
CODE = Limit("code", 10, timedelta(days=1), f"Too many wrong codes. Wait a day, {_ELSEWHERE}")
ACCOUNT = Limit("account", 5, timedelta(minutes=15), "Too many wrong tries. Wait 15 minutes.")

_EXPIRE_TRIES = text("""
    DELETE FROM login_tries
    WHERE name_digest IN (SELECT name_digest FROM login_tries WHERE expires_at <= now() FOR UPDATE SKIP LOCKED)
""")
_COUNT_TRY = text("""
    INSERT INTO login_tries AS known (name_digest, tries, expires_at) VALUES (:digest, 1, now() + :window)
    ON CONFLICT (name_digest) DO UPDATE SET tries = known.tries + 1 RETURNING tries
""")
_FORGET_TRIES = text("DELETE FROM login_tries WHERE name_digest = :digest")

_IS_KNOWN = text("""
    SELECT true FROM known_browsers JOIN operators ON id = operator_id
    WHERE digest = :digest AND name = :name AND expires_at > now()
""")
_ADD_BROWSER = text("""
    INSERT INTO known_browsers (digest, operator_id, expires_at) VALUES (:digest, :id, now() + :lifetime)
""")
_RENEW_BROWSER = text("""
    UPDATE known_browsers SET used_at = clock_timestamp(), expires_at = now() + :lifetime
    WHERE digest = :digest AND operator_id = :id AND expires_at > now() RETURNING true
""")
_TRIM_BROWSERS = text(f"""
    DELETE FROM known_browsers WHERE operator_id = :id AND digest NOT IN (
        SELECT digest FROM known_browsers WHERE operator_id = :id AND expires_at > now()
        ORDER BY used_at DESC LIMIT {MAX_BROWSERS}
    )
""")
_FORGET_BROWSERS = text("DELETE FROM known_browsers WHERE operator_id = :id AND digest <> :digest")


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def count_try(engine: Engine, limit: Limit, name: str, known_browser: str = "") -> None:
    """It commits before the guess is checked, so that guesses made at once are all counted."""
    with engine.begin() as conn:
        conn.execute(_EXPIRE_TRIES)
        tries = conn.scalar(_COUNT_TRY, {"digest": _counter(limit, name, known_browser), "window": limit.window})
    if tries > limit.tries:
        raise TooManyTries("too_many_tries", limit.refusal)


def forget_tries(conn: Connection, limit: Limit, name: str, known_browser: str = "") -> None:
    conn.execute(_FORGET_TRIES, {"digest": _counter(limit, name, known_browser)})


def forget_name(conn: Connection, name: str) -> None:
    for limit in (LOGIN, CODE, ACCOUNT):
        forget_tries(conn, limit, name)


def known_browser(conn: Connection, name: str, *tokens: str) -> str:
    """The first of the tokens that is known for this name, or an empty string."""
    return next((token for token in tokens if conn.scalar(_IS_KNOWN, {"digest": digest(token), "name": name})), "")


def remember_browser(conn: Connection, operator_id: str, token: str) -> str:
    """Return the token that the browser is to keep. One that we did not give out is never adopted."""
    if conn.scalar(_RENEW_BROWSER, {"digest": digest(token), "id": operator_id, "lifetime": BROWSER_LIFETIME}):
        return token
    return _add_browser(conn, operator_id, BROWSER_LIFETIME)


def invite_browser(conn: Connection, operator_id: str) -> str:
    """The token for a login link, which gives tries and no access."""
    return _add_browser(conn, operator_id, LINK_LIFETIME)


def forget_browsers(conn: Connection, operator_id: str, *, but: str) -> None:
    conn.execute(_FORGET_BROWSERS, {"id": operator_id, "digest": digest(but)})


def _add_browser(conn: Connection, operator_id: str, lifetime: timedelta) -> str:
    token = secrets.token_urlsafe(24)
    conn.execute(_ADD_BROWSER, {"digest": digest(token), "id": operator_id, "lifetime": lifetime})
    conn.execute(_TRIM_BROWSERS, {"id": operator_id})
    return token


def _counter(limit: Limit, name: str, known_browser: str) -> bytes:
    # The last release counts by the bare name, and the two must share one count while both run.
    is_shared = limit is LOGIN and not known_browser
    return digest(name if is_shared else f"{limit.kind}\0{known_browser}\0{name}")
