"""The operators' console, under /console.

It is a Flask application of its own, so that its cookies, forms and error pages never touch the API,
and the API's strict JSON and body limit never touch an upload.
"""

from collections.abc import Callable, Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Response
from jinja2 import StrictUndefined

from app.web import bodies
from app.web.console import (
    access,
    account,
    acting,
    bank_imports,
    banks,
    cases,
    customers,
    destinations,
    disbursement_actions,
    disbursements,
    disputes,
    errors,
    files,
    formats,
    ledger,
    links,
    login,
    months,
    naming,
    overview,
    payment_actions,
    payments,
    providers,
    runbook,
    runs,
    search,
    settlements,
    staff,
    webhooks,
)
from app.web.console.links import PREFIX

SECTIONS = (
    *(login, account, overview, search, payments, payment_actions, customers, disputes),
    *(cases, runbook, ledger, settlements, webhooks, providers, staff),
    *(disbursements, disbursement_actions, runs, files, destinations, banks, bank_imports, months),
)


def mount(api: Flask, start_request: Callable[[], None], finish_request: Callable[[Response], Response]) -> None:
    console = Flask(__name__, static_url_path=f"{PREFIX}/static")
    console.extensions["payonce"] = services = api.extensions["payonce"]
    console.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    console.url_map.strict_slashes = False
    console.before_request(start_request)
    console.before_request(bodies.check_url)
    console.after_request(finish_request)
    access.install(console, services.settings)
    for part in (acting, errors, formats, links, naming):
        part.install(console)
    for section in SECTIONS:
        console.register_blueprint(section.blueprint, url_prefix=PREFIX)

    serve_api = api.wsgi_app

    def dispatch(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        is_ours = f"{environ.get('PATH_INFO')}/".startswith(f"{PREFIX}/")
        return (console if is_ours else serve_api)(environ, start_response)

    api.wsgi_app = dispatch  # type: ignore[method-assign]
