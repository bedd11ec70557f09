"""Finding the payment that a webhook is about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from app.cases import CaseKind, Problem
from app.db import Bulk
from app.providers.facts import ProviderFact, Remark, Tag

_NO_TAG = Tag(None, None, None)

# Whether a payment is at `:provider_id`, or has been or may be.
NAMES_THE_ACCOUNT = """(
    provider_id = :provider_id OR routes @> jsonb_build_array(jsonb_build_object('provider_id', :provider_id))
)"""

# A second object at the provider has no payment of its own, and is known by its capture's journal.
_FIND = Bulk.select(f"""
    SELECT named, tagged.id, tagged.is_named_there, coalesce(:installation = (SELECT id FROM installation), true),
           (SELECT capture = 'manual' FROM payments WHERE id = coalesce(named, tagged.id)),
           (SELECT vouched_for = 'reference' FROM payments WHERE id = named)
    FROM coalesce(
        (SELECT id FROM payments WHERE provider_reference = :reference AND provider_id = :provider_id),
        (SELECT min(payment_id) FROM journals WHERE reference = :reference AND provider_id = :provider_id
         HAVING bool_or(kind = 'capture') AND NOT bool_or(kind = 'capture_correction'))
    ) named LEFT JOIN LATERAL (
        SELECT id, {NAMES_THE_ACCOUNT} AS is_named_there FROM payments
        WHERE id = coalesce(:payment_id, (SELECT payment_id FROM operations WHERE id = :operation_id)) OFFSET 0
    ) tagged ON true
""")


@dataclass(frozen=True)
class Owner:
    fact: ProviderFact | Remark  # Without its tag, if that is another installation's.
    payment_id: str | None
    was_held: bool
    typed_for: str | None  # Another payment, to which a person gave this one's reference.
    is_lost: bool  # Money moved under our own tag for a payment that we do not know, so we have lost data.


def find_each(conn: Connection, heard: Sequence[tuple[str, ProviderFact | Remark]]) -> list[Owner]:
    """Each is a provider account's id and what it said.

    A webhook can beat the reply that brings the provider's reference, and then only our tag finds the payment.
    A reference that we hold outranks the tag, which can be edited or copied at the provider, unless a person typed it.
    """
    asked = [vars(fact.tag or _NO_TAG) | {"provider_id": at, "reference": fact.payment_reference} for at, fact in heard]
    found = []
    for (_, said), row in zip(heard, _FIND.first_of_each(conn, asked), strict=True):
        by_reference, tagged, is_named_there, is_our_tag, was_held, was_typed = row
        fact = said if is_our_tag else replace(said, tag=None)
        # Two provider accounts can be one account at the provider, and then each hears of the other's payments.
        by_tag = tagged if fact.tag and is_named_there else None
        is_lost = bool(fact.tag) and fact.may_mean_money and not (by_reference or tagged)
        typed_for = by_reference if was_typed and by_tag not in (None, by_reference) else None
        found.append(Owner(fact, by_tag if typed_for else by_reference or by_tag, bool(was_held), typed_for, is_lost))
    return found


def lost(fact: ProviderFact, provider_id: str) -> Problem:
    tag = fact.tag or _NO_TAG
    our_name = str(tag.payment_id or tag.operation_id)
    reference = fact.payment_reference or our_name
    summary = f"The provider has {reference}, which we made as {our_name} and have no record of."
    return Problem(CaseKind.UNKNOWN_PAYMENT, reference, summary, {"fact": fact, "provider": provider_id})
