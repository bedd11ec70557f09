"""Customers."""

from flask import Blueprint, abort

blueprint = Blueprint("customers", __name__)


@blueprint.get("/customers")
def listing() -> str:
    abort(404)
