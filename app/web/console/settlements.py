"""The reports that were imported, what each import found, and uploading another."""

import hashlib
import json
import secrets
import tempfile
from collections.abc import Callable
from functools import cache, partial
from io import BufferedReader
from typing import IO, BinaryIO, cast
from zoneinfo import available_timezones

from flask import Blueprint, Response, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import TypeAdapter
from sqlalchemy import Connection

from app.crypto import Vault, WrongSecretKey
from app.errors import UsageError
from app.merchants import list_merchants, operator_log, provider_accounts
from app.merchants.operator_log import Action
from app.reconciliation.reports import ReadOptions
from app.reconciliation.settlements import importing, results, sql, uploads
from app.reconciliation.settlements.importing import Import
from app.reconciliation.settlements.results import Finding
from app.reconciliation.settlements.uploads import Upload
from app.sensitive import redact
from app.web.console import access, downloads, import_wording, pages
from app.web.console.downloads import Amount, Cell
from app.web.context import services

blueprint = Blueprint("settlements", __name__)

DIFFERENCES_SHOWN = 100

_OPTIONS = TypeAdapter(ReadOptions)
_NOT_KEPT = "The file of that dry run is no longer kept. Choose it again below."


@blueprint.get("/settlements")
def imports() -> ResponseReturnValue:
    if not downloads.is_wanted():
        return _list()
    with pages.reading() as conn:
        return _imports_as_csv(conn)


@blueprint.get("/settlements/<import_id>")
def show(import_id: str) -> ResponseReturnValue:
    with pages.reading() as conn:
        report, findings = importing.get_import(conn, import_id), results.findings(conn, import_id)
        return _differences_as_csv(report, findings) if downloads.is_wanted() else _result(conn, report, findings)


@blueprint.post("/settlements")
def upload() -> ResponseReturnValue:
    file = request.files.get("file")
    if file is None or not file.filename:
        return _list("Choose a report to upload."), 422
    name = redact(file.filename)[:200]
    try:
        sent = Upload(access.operator_name(), _chosen_account(), name, _read_options())
        if "dry_run" in request.form:
            return _dry_run(sent, file.stream)
        # The same form with another file is another request.
        content = hashlib.file_digest(cast(BufferedReader, file.stream), "sha256").hexdigest()
        key = [request.form.get("form_key") or secrets.token_hex(), vars(sent), content]
        with services().engine.begin() as conn:
            done = _import_once(conn, sent, key, lambda: file.stream)
    except UsageError as error:
        return _refused(name, error)
    return _to_result(done)


@blueprint.post("/settlements/confirm")
def confirm() -> ResponseReturnValue:
    """Import the file of a dry run."""
    upload_id = request.form.get("upload", "")
    try:
        with services().engine.begin() as conn, tempfile.TemporaryFile() as file:

            def fetch() -> IO[bytes]:
                uploads.move_into(conn, _vault(), upload_id, file)
                return file

            kept = uploads.find(conn, upload_id, access.operator_name())
            done = _import_once(conn, kept, upload_id, fetch) if kept else None
    except WrongSecretKey:
        done = None
    except UsageError as error:
        return _refused(kept.name if kept else "the report", error)
    return _to_result(done) if done else (_list(_NOT_KEPT), 410)


def _list(error: str | None = None) -> str:
    with pages.reading() as conn:
        return pages.render(
            conn,
            "settlements.html",
            page=importing.list_imports(conn, pages.window()),
            accounts=_account_names(conn),
            wording=import_wording,
            timezones=_timezones(),
            limit_mib=access.MAX_UPLOAD_BYTES // 1024**2,
            error=error,
        )


def _dry_run(sent: Upload, file: IO[bytes]) -> str:
    with services().engine.connect() as conn:
        import_id = _import(conn, sent, file)
        report, findings = importing.get_import(conn, import_id), results.findings(conn, import_id)
        conn.rollback()
        upload_id = uploads.keep(conn, _vault(), sent, file)
        conn.commit()
    with pages.reading() as conn:
        return _result(conn, report, findings, upload_id)


def _import_once(conn: Connection, sent: Upload, key: object, file: Callable[[], IO[bytes]]) -> Action:
    """Unlike in `acting.once`, a second click waits for as long as the first takes, which can be minutes."""
    sql.take_turn(conn, sent.provider_id)
    digest = hashlib.sha256(json.dumps(["import", key]).encode()).digest()
    if done := operator_log.of_form(conn, digest):
        return done
    import_id = _import(conn, sent, file())
    summary = f"Imported {sent.name} for {_account_names(conn)[sent.provider_id]}."
    return operator_log.record(conn, sent.operator, "import", summary, subject=import_id, form_digest=digest)


def _import(conn: Connection, sent: Upload, file: IO[bytes]) -> str:
    file.seek(0)
    account = provider_accounts.get(conn, sent.provider_id)
    source = importing.file_source(account, sent.name, cast(BinaryIO, file), _OPTIONS.validate_python(sent.options))
    return str(importing.import_within(conn, services().settings, account.id, source, actor=sent.operator).id)


def _to_result(done: Action) -> ResponseReturnValue:
    flash(done.summary)
    return redirect(url_for("settlements.show", import_id=done.subject), 303)


def _refused(name: str, error: UsageError) -> ResponseReturnValue:
    with pages.reading() as conn:
        cause = import_wording.refusal(redact(str(error)), _account_names(conn))
    return _list(f"Nothing was imported from {name}. {cause}"), 422


def _result(conn: Connection, report: Import, findings: list[Finding], upload_id: str | None = None) -> str:
    return pages.render(
        conn,
        "import.html",
        report=report,
        account=_account_names(conn)[report.provider_id],
        findings=findings,
        most_shown=DIFFERENCES_SHOWN,
        upload_id=upload_id,
        kept_seconds=uploads.KEPT_FOR.total_seconds(),
        wording=import_wording,
    )


def _imports_as_csv(conn: Connection) -> Response:
    accounts = _account_names(conn)
    headings = (
        *("Imported (UTC)", "Report", "Account", "By", "Covers from (UTC)", "Covers to (UTC)"),
        *("Lines", "New lines", "Differences", "Import"),
    )
    rows = (
        (
            *(row.created_at, import_wording.title(row), accounts[row.provider_id], row.actor),
            *(row.covers_from, row.covers_to, row.lines, row.new_lines, row.mismatches, row.id),
        )
        for row in downloads.every_row(partial(importing.list_imports, conn))
    )
    return downloads.as_csv("imports", headings, rows)


def _differences_as_csv(report: Import, findings: list[Finding]) -> Response:
    """A difference in two currencies has a row for each, so that every amount is a number."""
    headings = (
        *("Occurred (UTC)", "Kind", "Difference", "Reference", "Payment"),
        *("Reported", "Booked", "Currency", "Case", "Case is"),
    )
    rows: list[tuple[Cell, ...]] = []
    for finding in findings:
        each, sides = finding.difference, (finding.difference.reported, finding.difference.booked)
        about = (each.occurred_at, each.kind, import_wording.sentence(each), each.reference, each.payment_id)
        case = (finding.case_id, finding.case_id and ("open" if finding.is_open else "closed"))
        for currency in each.reported | each.booked or [""]:
            amounts = (Amount(side[currency], currency) if currency in side else None for side in sides)
            rows.append((*about, *amounts, currency, *case))
    return downloads.as_csv(f"differences-{report.created_at:%Y-%m-%d}", headings, rows)


def _account_names(conn: Connection) -> dict[str, str]:
    merchants = list_merchants(conn)
    return {each.id: f"{merchants[each.merchant_id]} · {each.name}" for each in provider_accounts.list_accounts(conn)}


def _chosen_account() -> str:
    with pages.reading() as conn:
        if (chosen := request.form.get("provider", "")) not in _account_names(conn):
            raise UsageError("Choose the provider account that it is a report of.")
    return chosen


def _read_options() -> dict[str, str | None]:
    zone = pages.parameter("timezone")
    if zone and zone not in _timezones():
        raise UsageError("The timezone must be a name such as Europe/Amsterdam.")
    return {
        "timezone": zone,
        "date_order": pages.parameter("date_order", ("dmy", "mdy")),
        "decimal_mark": pages.parameter("decimal_mark", ("point", "comma")),
    }


def _vault() -> Vault:
    return Vault(*services().settings.secret_keys())


@cache
def _timezones() -> list[str]:
    return sorted(available_timezones())
