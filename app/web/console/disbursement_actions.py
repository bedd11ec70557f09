"""Cancelling a disbursement, and a person's word on one or on a whole file."""

from collections.abc import Iterator

from flask import Blueprint, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection, text

from app import db
from app.disbursements import guard, intake, marking, store
from app.disbursements.rules import outcomes
from app.disbursements.rules.model import Disbursement, Record
from app.disbursements.rules.outcomes import Word
from app.errors import Conflict
from app.web.console import acting, pages
from app.web.console.access import operator_name
from app.web.console.acting import Offer
from app.web.console.formats import grouped_money, words

blueprint = Blueprint("disbursement_actions", __name__)

_WORDS_FOR_FILE = text("""
    SELECT word FROM disbursements, unnest(ARRAY['paid', 'failed']) word WHERE file_id = :id GROUP BY word
    HAVING bool_or(status = 'in_transit') OR bool_and(vouched_for AND (status = 'paid') = (word = 'failed'))
    ORDER BY word DESC
""")


@blueprint.route("/disbursements/<disbursement_id>/cancel", methods=["GET", "POST"])
def cancel(disbursement_id: str) -> ResponseReturnValue:
    def offer(conn: Connection) -> Offer:
        ours = store.get(conn, Disbursement, disbursement_id)
        amount, obstacle = grouped_money(ours.amount, ours.currency), None
        try:
            outcomes.cancel(guard.read(conn, [ours.id])[ours.id])  # On a record that is never written.
        except Conflict as refusal:
            obstacle = refusal.detail.replace("_", " ")
        effects = (
            f"{amount} goes back to {ours.account}, and nothing is sent.",
            "The next run pays that wallet again.",
        )
        return Offer(f"Cancel a disbursement of {amount}", effects, obstacle)

    def work(conn: Connection, _why: str) -> str:
        ours = intake.cancel(conn, None, disbursement_id, actor=operator_name())
        return f"Cancelled the disbursement of {grouped_money(ours.amount, ours.currency)} from {ours.account}."

    then = url_for("disbursements.show", disbursement_id=disbursement_id)
    return acting.confirmed("cancel", disbursement_id, offer, work, then)


@blueprint.route("/disbursements/<disbursement_id>/<any(paid, failed):word>", methods=["GET", "POST"])
def mark(disbursement_id: str, word: Word) -> ResponseReturnValue:
    with pages.reading() as conn:
        store.get(conn, Disbursement, disbursement_id)
    return _marking(
        disbursement_id, word, url_for("disbursements.show", disbursement_id=disbursement_id), is_file=False
    )


@blueprint.route("/files/<file_id>/<any(paid, failed):word>", methods=["GET", "POST"])
def mark_file(file_id: str, word: Word) -> ResponseReturnValue:
    with pages.reading() as conn:
        store.get(conn, store.File, file_id)
    return _marking(file_id, word, url_for("files.show", file_id=file_id), is_file=True)


def _marking(subject_id: str, word: Word, then: str, *, is_file: bool) -> ResponseReturnValue:
    def offer(conn: Connection) -> Offer:
        records = list(guard.read(conn, marking.named_by(conn, subject_id)).values())
        title = f"Mark {'a file' if is_file else 'a disbursement'} as {word}"
        if not (chosen := _chosen(records, word, is_file=is_file)):
            return Offer(title, (), _obstacle(records[0], word, is_file=is_file))
        seen = str(sum(each.disbursement.version for each in records))
        return Offer(title, list(_effects(chosen, word, is_file=is_file)), seen=seen)

    def work(conn: Connection, why: str) -> str:
        db.lift_timeouts(conn)
        guard.lock(conn, marking.named_by(conn, subject_id))
        now = offer(conn)
        if now.obstacle or now.seen != request.form.get("seen"):
            changed = "Yours was not recorded: it has changed since you opened this form. Look at it again first."
            raise Conflict("invalid_state", now.obstacle or changed)
        marked = marking.mark(conn, subject_id, word, reason=why, actor=operator_name())
        return f"Marked {_described(marked)} as {word}."

    return acting.confirmed(f"mark_{word}", subject_id, offer, work, then)


def words_for_file(conn: Connection, file_id: str) -> list[Word]:
    """Those that it could be marked with."""
    return list(conn.scalars(_WORDS_FOR_FILE, {"id": file_id}))


def _chosen(records: list[Record], word: Word, *, is_file: bool) -> list[Record]:
    """Those that `marking.mark` would change."""
    if is_file:
        return outcomes.to_mark_in_file(records, word)
    return [each for each in records if outcomes.can_be_marked(each, word)]


def _obstacle(record: Record, word: Word, *, is_file: bool) -> str:
    if is_file:
        return "Nothing in this file is in transit. Mark a disbursement on its own page."
    if (status := record.disbursement.status) == "pending":
        return "It has not been sent, so it can only be cancelled."
    return f"It is {words(status).lower()}, and cannot be marked as {word}."


def _effects(chosen: list[Record], word: Word, *, is_file: bool) -> Iterator[str]:
    ours = chosen[0].disbursement
    what = _described([each.disbursement for each in chosen])
    wallet = "the wallets" if is_file else ours.account
    yield f"The books record {what} as {word}, with your reason, which the merchant can read."
    if word == "failed":
        yield f"The money goes back to {wallet}, and the next run pays it again."
        yield "Be sure that it did not arrive and never will, or the seller is paid twice."
    elif ours.status in ("failed", "returned"):
        yield f"The money is taken from {wallet} again, even below zero."
    if ours.provider_id:
        yield "The console does not ask the provider. Look there first: the transfer's group is the disbursement's id."
    yield f"Later word from the {'provider' if ours.provider_id else 'bank'} corrects yours."


def _described(found: list[Disbursement]) -> str:
    total = grouped_money(sum(each.amount for each in found), found[0].currency)
    return f"a disbursement of {total}" if len(found) == 1 else f"{len(found):,} disbursements of {total} in all"
