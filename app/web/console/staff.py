"""Operators and their log."""

from flask import Blueprint, abort

blueprint = Blueprint("staff", __name__)


@blueprint.get("/log")
def log() -> str:
    abort(404)
