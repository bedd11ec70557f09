"""Reading a request's JSON strictly, and refusing text that PostgreSQL could not store."""

import json
import re
from functools import cached_property
from typing import Any, cast

import flask
from werkzeug.exceptions import RequestEntityTooLarge

from app.errors import Invalid, Refusal

MAX_BODY_BYTES = 64 * 1024
MAX_DEPTH = 16
_SURROGATE = re.compile("[\ud800-\udfff]")


class StrictRequest(flask.Request):
    def get_json(self, *_args: Any, **_options: Any) -> dict[str, Any]:
        """Whatever the Content-Type says. No body at all reads as an empty object."""
        return self._document

    def read_at_most(self, limit_bytes: int) -> bytes:
        self.max_content_length = limit_bytes
        if (self.content_length or 0) > limit_bytes:
            raise RequestEntityTooLarge(f"The body is over the limit of {limit_bytes // 1024} KiB.")
        return self.get_data()

    @cached_property
    def _document(self) -> dict[str, Any]:
        try:
            document = json.loads(self.read_at_most(MAX_BODY_BYTES) or b"{}", object_pairs_hook=_without_repeats)
        except RecursionError:
            raise _too_deep() from None
        except json.JSONDecodeError as error:
            raise Invalid("invalid_json", f"The body is not JSON: {error}.") from None
        except ValueError:
            raise Invalid("invalid_json", "The body is not JSON in UTF-8, or has a number too long to read.") from None
        if not isinstance(document, dict):
            raise Invalid("invalid_json", "The body must be a JSON object.")
        _check(document, "the body", depth=1)
        return document


def current_request() -> StrictRequest:
    return cast(StrictRequest, flask.request)


def check_url() -> None:
    try:
        query = flask.request.args
    except UnicodeDecodeError:
        raise Refusal("invalid_text", "The URL's query is not UTF-8.") from None
    url_parts = (flask.request.path, *(part for pair in query.items(multi=True) for part in pair))
    if any("\0" in part for part in url_parts):
        raise Refusal("invalid_text", "The URL holds a NUL character.")
    for name, values in query.lists():
        # Only the first would count, and the reply would look as if both had.
        if len(values) > 1:
            raise Invalid("invalid_request", f"The parameter {name[:100]!a} appears twice.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers disagree on which of two `amount` fields counts, so neither does."""
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise Invalid("invalid_json", f"The field {name[:100]!a} appears twice.")
        fields[name] = value
    return fields


def _check(value: object, where: str, depth: int) -> None:
    if isinstance(value, str):
        if "\0" in value:
            raise Invalid("invalid_text", f"{where} holds a NUL character.")
        if _SURROGATE.search(value):
            raise Invalid("invalid_text", f"{where} holds half of a surrogate pair, which is not valid Unicode.")
    elif isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise _too_deep()
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check(name, "A field's name", depth)
            _check(item, str(name) if depth == 1 else where, depth + 1)


def _too_deep() -> Invalid:
    return Invalid("invalid_json", f"The body is nested more than {MAX_DEPTH} levels deep.")
