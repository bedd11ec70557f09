"""Stripe's lists: newest first, with an object's id as the cursor."""

import operator

from payonce.sandbox.simulator.records import Json
from payonce.sandbox.simulator.stripe.errors import InvalidParameter
from payonce.sandbox.simulator.stripe.form import Form

BOUNDS = {
    "created[gt]": operator.gt,
    "created[gte]": operator.ge,
    "created[lt]": operator.lt,
    "created[lte]": operator.le,
}
CURSORS = {"ending_before", "limit", "starting_after"}
PARAMETERS = {*CURSORS, *BOUNDS}
DEFAULT_SIZE = 10
MAX_SIZE = 100


def page(form: Form, kind: str, oldest_first: list[Json]) -> Json:
    limit = form.positive("limit") or DEFAULT_SIZE
    if limit > MAX_SIZE:
        raise InvalidParameter(f"limit must be at most {MAX_SIZE}.", param="limit")
    found = oldest_first[::-1]
    for name, holds in BOUNDS.items():
        if (bound := form.integer(name)) is not None:
            found = [each for each in found if holds(each["created"], bound)]
    if "ending_before" in form:
        found = found[: _position(found, kind, form, "ending_before")]
        data = found[-limit:]
    else:
        if "starting_after" in form:
            found = found[_position(found, kind, form, "starting_after") + 1 :]
        data = found[:limit]
    return {"object": "list", "url": f"/v1/{kind}s", "data": data, "has_more": len(found) > limit}


def _position(items: list[Json], kind: str, form: Form, cursor: str) -> int:
    for position, item in enumerate(items):
        if item["id"] == form.text(cursor):
            return position
    raise InvalidParameter(f"No such {kind}: '{form.text(cursor)}'", code="resource_missing", param=cursor)
