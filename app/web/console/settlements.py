"""The reports that were imported, and uploading another."""

import re
from functools import cache
from typing import BinaryIO, cast
from zoneinfo import ZoneInfo, available_timezones

from flask import Blueprint, request
from flask.typing import ResponseReturnValue
from pydantic import TypeAdapter

from app.errors import UsageError
from app.merchants import provider_accounts
from app.reconciliation.reports import ReadOptions
from app.reconciliation.settlements import importing
from app.sensitive import redact
from app.web.console import access, pages
from app.web.context import services

blueprint = Blueprint("settlements", __name__)

_OPTIONS = TypeAdapter(ReadOptions)
# A reader's advice names the command line's options, which are fields here.
_OPTION_ADVICE = re.compile(r"pass --(timezone|date-order|decimal-mark)(?: \w+ or --\1 \w+)?")


@blueprint.get("/settlements")
def imports(error: str | None = None) -> str:
    with pages.reading() as conn:
        return pages.render(
            conn,
            "settlements.html",
            page=importing.list_imports(conn, pages.window()),
            providers={account.id: account for account in provider_accounts.list_accounts(conn)},
            timezones=_timezones(),
            limit_mib=access.MAX_UPLOAD_BYTES // 1024**2,
            error=error,
        )


@blueprint.post("/settlements")
def upload() -> ResponseReturnValue:
    file = request.files.get("file")
    if file is None or not file.filename:
        return imports("Choose a report to upload."), 422
    name, engine = redact(file.filename)[:200], services().engine
    try:
        with engine.connect() as conn:
            account = provider_accounts.get(conn, request.form.get("provider", ""))
        source = importing.file_source(account, name, cast(BinaryIO, file.stream), _read_options())
        actor, dry_run = access.operator_name(), "dry_run" in request.form
        summary = importing.import_report(engine, services().settings, account.id, source, actor=actor, dry_run=dry_run)
    except UsageError as error:
        cause = _OPTION_ADVICE.sub(lambda advice: f"set the {advice[1].replace('-', ' ')} below", str(error))
        return imports(f"Nothing was imported from {name}. {redact(cause)}"), 422
    with pages.reading() as conn:
        return pages.render(conn, "import.html", summary=summary, name=name, provider=account)


def _read_options() -> ReadOptions:
    zone = pages.parameter("timezone")
    if zone and zone not in _timezones():
        raise UsageError("The timezone must be a name such as Europe/Amsterdam.")
    chosen = {
        "timezone": ZoneInfo(zone) if zone else None,
        "date_order": pages.parameter("date_order", ("dmy", "mdy")),
        "decimal_mark": pages.parameter("decimal_mark", ("point", "comma")),
    }
    return _OPTIONS.validate_python(chosen)


@cache
def _timezones() -> list[str]:
    return sorted(available_timezones())
