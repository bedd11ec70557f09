"""Addresses of pages. A link out of a filtered list carries that list along, so that the way back keeps the search."""

import re
from typing import Any
from urllib.parse import urlencode

from flask import Flask, request

PREFIX = "/console"

_OUR_PAGE = re.compile(rf"{PREFIX}(/\w[\w:.@+-]*)*(\?[!-~]*)?", re.ASCII)


def install(console: Flask) -> None:
    console.add_template_global(url_with)
    console.add_template_global(came_from)
    console.url_defaults(_carry_the_list)


def ours(address: str) -> str | None:
    """None for an address that would lead off the console."""
    return address if _OUR_PAGE.fullmatch(address) else None


def url_with(**changes: str | None) -> str:
    """This page with other parameters. None removes one."""
    query = urlencode({name: value for name, value in (request.args.to_dict() | changes).items() if value})
    return f"{request.path}?{query}".removesuffix("?")


def came_from() -> str | None:
    return ours(request.args.get("back", ""))


def _carry_the_list(endpoint: str, values: dict[str, Any]) -> None:
    is_to_one_object = endpoint != "static" and any(name.endswith("_id") for name in values)
    is_filtered = any(value for name, value in request.args.items() if name != "back")
    if is_to_one_object and (back := url_with() if is_filtered else came_from()):
        values.setdefault("back", back)
