"""What every request to the console passes: a login, a role, a size limit and a CSRF token."""

from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from flask import Flask, Response, current_app, g, redirect, request, session, url_for
from flask.sessions import SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFProtect

from app.errors import Forbidden, Invalid
from app.merchants import operators
from app.settings import Settings
from app.web.console.links import PREFIX
from app.web.context import services

View = TypeVar("View", bound=Callable[..., ResponseReturnValue])

MAX_FORM_BYTES = 64 * 1024
MAX_UPLOAD_BYTES = 100 * 1024**2
UPLOAD_ENDPOINT = "settlements.upload"

_OPEN_ENDPOINTS = ("static", "login.form", "login.log_in")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Frame-Options": "DENY",
}


class _Cookies(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        """A proxy on this machine may name us as loopback while the browser is far away."""
        is_proxied = any(name in request.headers for name in ("Forwarded", "X-Forwarded-For", "X-Forwarded-Proto"))
        is_loopback = urlsplit(request.host_url).hostname in ("localhost", "127.0.0.1", "::1")
        return request.is_secure or is_proxied or not is_loopback


def install(console: Flask, settings: Settings) -> None:
    console.secret_key, *console.config["SECRET_KEY_FALLBACKS"] = (
        HKDF(SHA256(), length=32, salt=None, info=b"payonce console sessions").derive(key.encode())
        for key in settings.secret_keys()
    )
    console.session_interface = _Cookies()
    console.config.update(
        MAX_CONTENT_LENGTH=MAX_FORM_BYTES,
        SESSION_COOKIE_NAME="payonce_console",
        SESSION_COOKIE_PATH=PREFIX,
        SESSION_COOKIE_HTTPONLY=True,
        SESSION_COOKIE_SAMESITE="Lax",
        # A token lasts as long as its session. The referrer is not compared, since a proxy may rewrite Host.
        WTF_CSRF_TIME_LIMIT=None,
        WTF_CSRF_SSL_STRICT=False,
    )
    # In this order, so that only an operator can make us read a large body.
    console.before_request(_require_login)
    console.before_request(_require_role)
    console.before_request(_read_form)
    CSRFProtect(console)
    console.after_request(_add_headers)
    console.add_template_global(may)


def needs(role: operators.Role) -> Callable[[View], View]:
    """Without this, a view that takes a POST is for admins, and any other is for every operator."""

    def mark(view: View) -> View:
        vars(view)["role"] = role
        return view

    return mark


def may(endpoint: str) -> bool:
    """Whether this operator may use the view, so that a page offers only what would be allowed."""
    operator: operators.Operator = g.operator
    return operator.may(_role_for(endpoint))


def operator_name() -> str:
    operator: operators.Operator = g.operator
    return operator.name


def _require_login() -> ResponseReturnValue | None:
    if request.endpoint in _OPEN_ENDPOINTS:
        return None
    if token := session.get("token"):
        with services().engine.connect() as conn:
            g.operator = operators.of_session(conn, token)
    if g.get("operator"):
        return None
    wanted = request.full_path.removesuffix("?") if request.method == "GET" else None
    return redirect(url_for("login.form", next=wanted), 303)


def _role_for(endpoint: str) -> operators.Role:
    posts = any("POST" in (rule.methods or ()) for rule in current_app.url_map.iter_rules(endpoint))
    role: operators.Role = getattr(current_app.view_functions[endpoint], "role", "admin" if posts else "viewer")
    return role


def _require_role() -> None:
    if request.endpoint not in (None, *_OPEN_ENDPOINTS) and not may(endpoint := str(request.endpoint)):
        raise Forbidden("forbidden", f"This needs the role {_role_for(endpoint)}, and yours is {g.operator.role}.")


def _read_form() -> None:
    if request.endpoint == UPLOAD_ENDPOINT:
        request.max_content_length = MAX_UPLOAD_BYTES
    texts = (*request.form.values(), *(file.filename or "" for file in request.files.values()))
    if any("\0" in text for text in texts):
        raise Invalid("invalid_text", "The form holds a NUL character.")


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response
