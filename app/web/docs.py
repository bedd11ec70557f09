"""The OpenAPI document, and a page that shows it with no help from the internet."""

from importlib.resources import files

from flask import Blueprint, jsonify
from flask_openapi import OpenAPI

INTRODUCTION = (
    "Amounts are integers in ISO 4217 minor units. Times are RFC 3339 in UTC. "
    "Every POST that can move money needs an `Idempotency-Key`, and keys never expire."
)

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Payonce API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="/docs/css/swagger-ui.css">
<div id="docs"></div>
<script src="/docs/js/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "/openapi.json", dom_id: "#docs", validatorUrl: null})</script>
</html>
"""


def install(app: OpenAPI) -> None:
    assets = str(files("flask_openapi_swagger") / "templates" / "swagger")
    blueprint = Blueprint("docs", __name__, static_folder=assets, static_url_path="/docs")
    blueprint.add_url_rule("/docs", "page", lambda: _PAGE)
    blueprint.add_url_rule("/openapi.json", "document", lambda: jsonify(app.api_doc))
    app.register_blueprint(blueprint)
