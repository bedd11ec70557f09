"""An operator's own login."""

from flask import Blueprint, abort

blueprint = Blueprint("account", __name__)


@blueprint.get("/account")
def show() -> str:
    abort(404)
