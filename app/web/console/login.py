"""Logging in and out."""

from dataclasses import asdict

import structlog
from flask import Blueprint, current_app, flash, g, make_response, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from app.errors import Refusal
from app.merchants import guessing, logins, operators, unsent_forms
from app.merchants.operators import Operator
from app.web.console import access, links, pages, unsent
from app.web.context import services

log = structlog.get_logger()
blueprint = Blueprint("login", __name__)


@blueprint.get("/login")
def form() -> str:
    return page()


@blueprint.post("/login")
def log_in() -> ResponseReturnValue:
    name, password = request.form.get("name", ""), request.form.get("password", "")
    try:
        proof = logins.check_password(services().engine, name, password, browser=browser_token(name), link=_link())
        return _start_session(proof, None)
    except logins.CodeNeeded:
        # Another tab has logged in meanwhile, and has spent the code that the app still shows.
        if (operator := access.logged_in_operator()) and operator.name == proof.name:
            return _go_on(operator)
        session["proof"] = asdict(proof)
        return page(wants_code=True)
    except Refusal as refusal:
        return _refused(refusal)


@blueprint.post("/login/code")
def give_code() -> ResponseReturnValue:
    if "proof" not in session:
        operator = access.logged_in_operator()
        return _go_on(operator) if operator else (page("Log in with your password first."), 401)
    try:
        return _start_session(logins.Proof(**session["proof"]), request.form.get("code", ""))
    except Refusal as refusal:
        return _refused(refusal)


@blueprint.post("/logout")
@access.needs("viewer")
def log_out() -> ResponseReturnValue:
    _end_session()
    flash("You are logged out.")
    return redirect(url_for("login.form"), 303)


@blueprint.get("/unsent")
def unsent_form() -> str:
    with pages.reading() as conn:
        found = unsent_forms.find(conn, g.operator.id, request.args.get("form", ""))
        return pages.render(conn, "unsent.html", form=found and unsent.Form(**found))


def page(error: str | None = None, *, kept: str = "", wanted: str | None = None, wants_code: bool = False) -> str:
    endpoint = "login.give_code" if wants_code else "login.log_in"
    action = url_for(endpoint, next=wanted or request.args.get("next"), browser=_link() or None)
    # The page also answers other forms, whose fields are not its own.
    name = request.form.get("name", "") if request.endpoint == "login.log_in" else ""
    return render_template(
        "login.html", error=error, action=action, name=name, kept=kept or _kept(), wants_code=wants_code
    )


def browser_token(name: str) -> str:
    return request.cookies.get(_browser_cookie(name), "")


def form_digest(name: str) -> bytes | None:
    """Stands for one showing of a form in this browser. Unlike `acting.once`, it takes in nothing that was typed."""
    key = request.form.get("form_key")
    return guessing.digest(f"{name}\0{request.path}\0{session.get('csrf_token')}\0{key}") if key else None


def _start_session(proof: logins.Proof, code: str | None) -> ResponseReturnValue:
    login = logins.start_session(
        services().engine,
        services().keyring.vault,
        proof,
        code,
        browser=browser_token(proof.name),
        link=_link(),
        form_digest=form_digest(proof.name),
    )
    _end_session()
    session["token"] = login.token
    response = make_response(_go_on(login.operator))
    response.set_cookie(
        _browser_cookie(proof.name),
        login.browser,
        max_age=guessing.BROWSER_LIFETIME,
        path=links.PREFIX,
        secure=current_app.session_interface.get_cookie_secure(current_app),
        httponly=True,
        samesite="Strict",
    )
    return response


def _go_on(operator: Operator) -> ResponseReturnValue:
    if kept := unsent.unsealed(_kept()):
        return unsent.hand_back(operator, kept)
    return redirect(links.ours(request.args.get("next", "")) or url_for("overview.show"), 303)


def _refused(refusal: Refusal) -> ResponseReturnValue:
    log.warning("login_refused", code=refusal.code)
    return page(refusal.detail, wants_code=refusal.code == "wrong_code"), refusal.status


def _end_session() -> None:
    """In the database too, so that a copy of the cookie is worth nothing. The CSRF token stays, for the other tabs."""
    if token := session.get("token"):
        with services().engine.begin() as conn:
            logins.log_out(conn, token)
    for name in set(session) - {"csrf_token"}:
        del session[name]


def _browser_cookie(name: str) -> str:
    """One for each name, since people may share a browser."""
    return f"payonce_browser_{guessing.digest(operators.folded(name)).hex()[:8]}"


def _link() -> str:
    return request.args.get("browser", "")


def _kept() -> str:
    return request.form.get("kept", "") if request.blueprint == blueprint.name else ""
