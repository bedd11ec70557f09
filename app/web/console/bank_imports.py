"""Uploading a bank's statements, with a dry run first."""

import hashlib
import json
import secrets
import tempfile
from collections.abc import Callable
from io import BufferedReader
from typing import IO, BinaryIO, cast

from flask import Blueprint, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from app.crypto import Vault, WrongSecretKey
from app.db import Json
from app.errors import UsageError
from app.merchants import banks, operator_log
from app.merchants.banks import Bank
from app.merchants.operator_log import Action
from app.reconciliation.banks import importing, reviewing
from app.reconciliation.banks.statements import Layout
from app.reconciliation.settlements import uploads
from app.reconciliation.settlements.uploads import Upload
from app.sensitive import redact
from app.web.console import banks as bank_pages
from app.web.console import import_wording, naming, pages
from app.web.console.access import operator_name
from app.web.context import services

blueprint = Blueprint("bank_imports", __name__)

ROWS_SHOWN = 100

_NOT_KEPT = "The file of that dry run is no longer kept. Choose it again below."


@blueprint.post("/banks/<bank_id>")
def upload(bank_id: str) -> ResponseReturnValue:
    bank, file = _bank(bank_id), request.files.get("file")
    if file is None or not file.filename:
        return bank_pages.show(bank.id, "Choose a file of statements to upload."), 422
    name = redact(file.filename)[:200]
    try:
        sent = Upload(operator_name(), bank.id, name, _layout())
        if "dry_run" in request.form:
            return _dry_run(bank, sent, file.stream)
        # The same form with another file is another request.
        content = hashlib.file_digest(cast(BufferedReader, file.stream), "sha256").hexdigest()
        key = [request.form.get("form_key") or secrets.token_hex(), vars(sent), content]
        with services().engine.begin() as conn:
            done = _import_once(conn, bank, sent, key, lambda: file.stream)
    except UsageError as error:
        return _refused(bank, name, error)
    return _to_bank(done)


@blueprint.post("/banks/<bank_id>/confirm")
def confirm(bank_id: str) -> ResponseReturnValue:
    """Import the file of a dry run."""
    bank, upload_id, done = _bank(bank_id), request.form.get("upload", ""), None
    try:
        with services().engine.begin() as conn, tempfile.TemporaryFile() as file:

            def fetch() -> IO[bytes]:
                uploads.move_into(conn, _vault(), upload_id, file)
                return file

            if (kept := uploads.find(conn, upload_id, operator_name())) and kept.provider_id == bank.id:
                done = _import_once(conn, bank, kept, upload_id, fetch)
    except WrongSecretKey:
        done = None
    except UsageError as error:
        return _refused(bank, "the file", error)
    return _to_bank(done) if done else (bank_pages.show(bank.id, _NOT_KEPT), 410)


def _dry_run(bank: Bank, sent: Upload, file: IO[bytes]) -> str:
    with services().engine.connect() as conn:
        summary = _import(conn, bank, sent, file)
        conn.rollback()
        upload_id = uploads.keep(conn, _vault(), sent, file)
        conn.commit()
    with pages.reading() as conn:
        kept = {"upload_id": upload_id, "kept_seconds": uploads.KEPT_FOR.total_seconds()}
        shown = {"bank": bank, "name": sent.name, "summary": summary, "most_shown": ROWS_SHOWN}
        return naming.render(conn, "bank_dry_run.html", **kept, **shown)


def _import_once(conn: Connection, bank: Bank, sent: Upload, key: object, file: Callable[[], IO[bytes]]) -> Action:
    """A second click waits for as long as the first takes."""
    reviewing.take_turn(conn, bank.merchant_id)
    digest = hashlib.sha256(json.dumps(["import statements", key]).encode()).digest()
    if done := operator_log.of_form(conn, digest):
        return done
    found = _import(conn, bank, sent, file())
    counts = f"Entries: {found.entries:,}, new: {found.new_entries:,}, matched: {found.matched:,}."
    differences = f" Differences with an open case: {len(found.mismatches):,}." if found.mismatches else ""
    summary = f"Imported {sent.name} for {bank.name}. {counts}{differences}"
    return operator_log.record(conn, sent.operator, "import", summary, subject=bank.id, form_digest=digest)


def _import(conn: Connection, bank: Bank, sent: Upload, file: IO[bytes]) -> importing.Summary:
    file.seek(0)
    source = importing.Source(sent.name, cast(BinaryIO, file), Layout(**sent.options))
    return importing.import_within(conn, services().settings, bank.id, source, actor=sent.operator)


def _layout() -> Json:
    lines = [line.strip() for line in request.form.get("columns", "").splitlines() if line.strip()]
    if not all("=" in line and line.isprintable() for line in lines):
        raise UsageError("Write each column on a line of its own, like date=Buchungstag.")
    return {
        "columns": {field.strip().lower(): header.strip() for field, _, header in (x.partition("=") for x in lines)},
        "date_order": pages.parameter("date_order", ("dmy", "mdy")),
        "decimal_mark": pages.parameter("decimal_mark", ("point", "comma")),
    }


def _to_bank(done: Action) -> ResponseReturnValue:
    flash(done.summary)
    return redirect(url_for("banks.show", bank_id=done.subject), 303)


def _refused(bank: Bank, name: str, error: UsageError) -> ResponseReturnValue:
    cause = import_wording.refusal(redact(str(error)), {})
    return bank_pages.show(bank.id, f"Nothing was imported from {name}. {cause}"), 422


def _bank(bank_id: str) -> Bank:
    with pages.reading() as conn:
        return banks.get(conn, bank_id)


def _vault() -> Vault:
    return Vault(*services().settings.secret_keys())
