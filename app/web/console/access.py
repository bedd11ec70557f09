"""What every request to the console passes: a login, a role, a size limit and a CSRF token."""

from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from flask import Flask, Response, current_app, g, redirect, request, session, url_for
from flask.sessions import SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFProtect, validate_csrf
from wtforms import ValidationError

from app.errors import Forbidden, Invalid
from app.merchants import logins, operators
from app.settings import Settings
from app.web.console.links import PREFIX
from app.web.context import services

View = TypeVar("View", bound=Callable[..., ResponseReturnValue])

MAX_FORM_BYTES = 64 * 1024
MAX_UPLOAD_BYTES = 100 * 1024**2
UPLOAD_ENDPOINTS = ("settlements.upload", "bank_imports.upload")

_OPEN_ENDPOINTS = ("static", "login.form", "login.log_in", "login.give_code", "login.log_out")
_ENROLMENT_ENDPOINTS = ("account.show", "account.start_enrolment", "account.finish_enrolment")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Frame-Options": "DENY",
}


class NotSent(Exception):
    """A form came with no session or with a stale token, and its view was not run."""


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
        # A token lasts as long as the cookie, through logins and logouts, so that forms in other tabs stay good.
        WTF_CSRF_TIME_LIMIT=None,
        WTF_CSRF_CHECK_DEFAULT=False,
    )
    # In this order, so that only an operator can make us read a large body.
    for step in (_limit_size, _find_operator, _require_role, _read_form, _require_token, _require_login):
        console.before_request(step)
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


def must_enrol() -> bool:
    return services().settings.require_second_factor and not g.operator.has_second_factor


def logged_in_operator() -> operators.Operator | None:
    if not (token := session.get("token")):
        return None
    with services().engine.connect() as conn:
        return logins.of_session(conn, token)


def is_form() -> bool:
    return request.endpoint is not None and request.method not in ("GET", "HEAD", "OPTIONS")


def is_from_another_site() -> bool:
    """By the browser's word, which no page can forge. It also stops a sibling host that has planted our cookie."""
    return request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")


def is_from_our_page() -> bool:
    return request.headers.get("Sec-Fetch-Site") == "same-origin" or _has_token()


def _has_token() -> bool:
    try:
        validate_csrf(request.form.get("csrf_token"))
    except ValidationError:
        return False
    return not is_from_another_site()


def _find_operator() -> None:
    g.operator = None if request.endpoint in _OPEN_ENDPOINTS else logged_in_operator()


def _require_token() -> None:
    # Logging in or out must work from a page that has outlived its cookie.
    is_genuine = is_from_our_page if request.endpoint in _OPEN_ENDPOINTS else _has_token
    if is_form() and not is_genuine():
        raise NotSent


def _require_login() -> ResponseReturnValue | None:
    if request.endpoint in _OPEN_ENDPOINTS:
        return None
    if g.operator and (request.endpoint in _ENROLMENT_ENDPOINTS or not must_enrol()):
        return None
    if is_form():
        raise NotSent
    wanted = request.full_path.removesuffix("?") if request.method == "GET" else None
    return redirect(url_for("account.show" if g.operator else "login.form", next=wanted), 303)


def _role_for(endpoint: str) -> operators.Role:
    posts = any("POST" in (rule.methods or ()) for rule in current_app.url_map.iter_rules(endpoint))
    role: operators.Role = getattr(current_app.view_functions[endpoint], "role", "admin" if posts else "viewer")
    return role


def _require_role() -> None:
    if g.operator and (endpoint := request.endpoint) and not may(endpoint):
        raise Forbidden("forbidden", f"This needs the role {_role_for(endpoint)}, and yours is {g.operator.role}.")


def _limit_size() -> None:
    # A session that has ended counts, since the fields to hand back come after the file.
    if request.endpoint in UPLOAD_ENDPOINTS and "token" in session:
        request.max_content_length = MAX_UPLOAD_BYTES
    elif request.endpoint in ("login.log_in", "login.give_code"):
        request.max_content_length = 2 * MAX_FORM_BYTES  # These may carry another form.


def _read_form() -> None:
    texts = (*request.form.values(), *(file.filename or "" for file in request.files.values()))
    if any("\0" in text for text in texts):
        raise Invalid("invalid_text", "The form holds a NUL character.")


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response
