"""Handing back a form that could not be taken. Only its operator sends it again, by a click of their own.

Until they have logged in, it travels in the login form, so that a stranger can store nothing.
"""

import re
import secrets
from dataclasses import asdict, dataclass
from urllib.parse import urlsplit

from flask import current_app, redirect, request, url_for
from flask.typing import ResponseReturnValue
from itsdangerous import BadData, URLSafeSerializer

from app.merchants import unsent_forms
from app.merchants.operators import Operator
from app.sensitive import has_card_number, redact
from app.web.console import links
from app.web.context import services

_SECTIONS_WITH_SECRETS = ("login", "account")
_NEVER_KEPT = re.compile(r"csrf_token|form_key|.*(password|secret|api_key).*")
_ID = re.compile(r"[a-z]+_[0-9a-z]{26}")
# Sent again, but not shown, since no person typed them.
_BOOKKEEPING = ("step", "seen", "refunds_seen")
_TITLES = {
    "bank_imports.confirm": "Import the statements of a dry run",
    "bank_imports.upload": "Upload statements",
    "cases.resolve": "Resolve a case",
    "disbursement_actions.cancel": "Cancel a disbursement",
    "disbursement_actions.mark": "Mark a disbursement as {word}",
    "disbursement_actions.mark_file": "Mark a file as {word}",
    "files.download": "Download a file for the bank",
    "files.make": "Make a file for the bank",
    "months.close": "Close {month_name}",
    "payment_actions.act": "{action} a payment",
    "providers.pause": "Pause a provider",
    "providers.resume": "Resume a provider",
    "runs.pause": "Pause disbursements",
    "runs.pay": "Pay the sellers who are due",
    "runs.resume": "Resume disbursements",
    "settlements.confirm": "Import the report of a dry run",
    "settlements.upload": "Upload a report",
    "webhooks.enable": "Switch an endpoint back on",
    "webhooks.resend": "Resend a delivery",
    "webhooks.resend_all": "Resend all failed deliveries",
}


@dataclass(frozen=True)
class Form:
    title: str
    action: str | None  # None if it cannot be sent again.
    page: str | None
    key: str
    fields: list[tuple[str, str]]
    files: list[str]

    @property
    def typed(self) -> list[tuple[str, str]]:
        filled = ((name, value) for name, value in self.fields if value.strip())
        return [(name, value) for name, value in filled if name not in _BOOKKEEPING and not _ID.fullmatch(value)]


def of_request() -> Form:
    title = _TITLES.get(str(request.endpoint), "Your form").format_map(request.view_args or {}).capitalize()
    referrer = urlsplit(request.referrer or "")
    if request.blueprint in _SECTIONS_WITH_SECRETS:
        return Form(title, None, url_for("account.show") if request.blueprint == "account" else None, "", [], [])
    return Form(
        title,
        action=links.ours(links.url_with()),
        page=links.ours(f"{referrer.path}?{referrer.query}".removesuffix("?")),
        key=request.form.get("form_key") or secrets.token_urlsafe(),
        fields=[
            (name, redact(value) if has_card_number(value) else value)
            for name, value in request.form.items(multi=True)
            if not _NEVER_KEPT.fullmatch(name)
        ],
        files=list(request.files),
    )


def sealed(form: Form) -> str:
    return _signer().dumps(asdict(form))


def unsealed(text: str) -> Form | None:
    try:
        return Form(**_signer().loads(text))
    except BadData:
        return None


def hand_back(operator: Operator, form: Form) -> ResponseReturnValue:
    """By a redirect, or the browser would keep the login's password to send again with the page."""
    with services().engine.begin() as conn:
        key = unsent_forms.keep(conn, operator.id, asdict(form))
    return redirect(url_for("login.unsent_form", form=key), 303)


def _signer() -> URLSafeSerializer:
    keys = [*current_app.config["SECRET_KEY_FALLBACKS"], current_app.config["SECRET_KEY"]]
    return URLSafeSerializer(keys, salt="unsent form")
