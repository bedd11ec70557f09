"""Files of disbursements for the bank: making one, and downloading it."""

import io
from typing import cast, get_args

from flask import Blueprint, send_file, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection, text

from app.db import paging
from app.disbursements import files, pausing, sepa, store
from app.disbursements.rules.model import Disbursement
from app.disbursements.store import File
from app.errors import Conflict
from app.merchants import banks, operator_log
from app.web.console import acting, disbursement_actions, disbursements, downloads, naming, pages
from app.web.console.access import operator_name
from app.web.console.acting import Offer
from app.web.console.formats import grouped_money
from app.web.context import services

blueprint = Blueprint("files", __name__)

_VERSIONS = get_args(sepa.Version)
_NOTHING_PENDING = "No disbursement is pending at this bank."
_PENDING = text("""
    SELECT bank_id, count(*), CAST(sum(amount) AS bigint) AS total FROM disbursements
    WHERE status = 'pending' AND bank_id IS NOT NULL GROUP BY 1 ORDER BY 1
""")
_STATUSES = text(
    "SELECT file_id, status, count(*) FROM disbursements WHERE file_id = ANY(:ids) GROUP BY 1, 2 ORDER BY 2"
)


@blueprint.get("/files")
def listing() -> str:
    with pages.reading() as conn:
        page = store.newest_first(conn, File, pages.window())
        pending = [(banks.get(conn, bank_id), count, total) for bank_id, count, total in conn.execute(_PENDING).all()]
        return naming.render(conn, "files.html", page=page, statuses=_statuses(conn, page.rows), pending=pending)


@blueprint.get("/files/<file_id>")
def show(file_id: str) -> ResponseReturnValue:
    with pages.reading() as conn:
        file = store.get(conn, File, file_id)

        def members(window: paging.Window) -> paging.Page[Disbursement]:
            return store.newest_first(conn, Disbursement, window, file_id=file.id)

        if downloads.is_wanted():
            return disbursements.as_csv(conn, list(downloads.every_row(members)))
        return naming.render(
            conn,
            "file.html",
            file=file,
            bank_form=sepa.bank_form(file.id),
            statuses=_statuses(conn, [file])[file.id],
            words=disbursement_actions.words_for_file(conn, file.id),
            page=members(pages.window()),
            cases=disbursements.cases_of(conn, file),
            downloads=operator_log.list_actions(conn, paging.Window(10), subject=file.id, action="download").rows,
        )


@blueprint.post("/files/<file_id>/download")
def download(file_id: str) -> ResponseReturnValue:
    """A form, since each download is logged: a file that reaches the bank twice may be paid twice."""
    with services().engine.begin() as conn:
        file, content = store.get(conn, File, file_id), files.content(conn, file_id)
        operator_log.record(conn, operator_name(), "download", f"Downloaded {_described(file)}.", subject=file.id)
    return send_file(io.BytesIO(content), "application/xml", as_attachment=True, download_name=f"{file.id}.xml")


@blueprint.route("/banks/<bank_id>/file", methods=["GET", "POST"])
def make(bank_id: str) -> ResponseReturnValue:
    def offer(conn: Connection) -> Offer:
        bank = banks.get(conn, bank_id)
        count, total = next((row[1:] for row in conn.execute(_PENDING) if row.bank_id == bank.id), (0, 0))
        effects = [
            f"The pending disbursements go into one file: {count:,} now, for {grouped_money(total, bank.currency)}.",
            "They belong to that file for ever, and can no longer be cancelled.",
            "Nothing is paid until you download the file and give it to the bank.",
        ]
        if count > files.MAX_IN_A_FILE:
            effects.append(f"A file holds {files.MAX_IN_A_FILE:,} at most. Make another for the rest.")
        reason = pausing.paused_reason(conn, bank.merchant_id)
        obstacle = f"Disbursements are paused. {reason}" if reason is not None else None if count else _NOTHING_PENDING
        return Offer(f"Make a file for {bank.name}", effects, obstacle, shown={"versions": _VERSIONS})

    def work(conn: Connection, _why: str) -> str:
        version = cast(sepa.Version, pages.parameter("version", _VERSIONS) or _VERSIONS[0])
        if (made := files.gather(conn, bank_id, actor=operator_name(), version=version)) is None:
            raise Conflict("invalid_state", _NOTHING_PENDING)
        return f"Made {_described(made)}."

    then = url_for("files.listing")
    return acting.confirmed("make_file", bank_id, offer, work, then, template="make_file.html", is_long=True)


def _statuses(conn: Connection, found: list[File]) -> dict[str, dict[str, int]]:
    """By file, how many of its disbursements have each status."""
    counts: dict[str, dict[str, int]] = {each.id: {} for each in found}
    for file_id, status, count in conn.execute(_STATUSES, {"ids": list(counts)}):
        counts[file_id][status] = count
    return counts


def _described(file: File) -> str:
    total = grouped_money(file.total, file.currency)
    return f"a file of {file.count:,} disbursement{'s' * (file.count != 1)} for {total}"
