"""Provider accounts."""

from flask import Blueprint, abort

blueprint = Blueprint("providers", __name__)


@blueprint.get("/providers")
def listing() -> str:
    abort(404)
