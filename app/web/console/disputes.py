"""Disputes."""

from flask import Blueprint, abort

blueprint = Blueprint("disputes", __name__)


@blueprint.get("/disputes")
def listing() -> str:
    abort(404)
