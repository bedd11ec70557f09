"""The runbook, so that a case can link to its entry on a network that reaches nothing else."""

import re
from functools import cache
from importlib.resources import files

from flask import Blueprint
from markdown_it import MarkdownIt
from markupsafe import Markup

from app.web.console import pages

blueprint = Blueprint("runbook", __name__)


@blueprint.get("/runbook")
def show() -> str:
    with pages.reading() as conn:
        return pages.render(conn, "runbook.html", runbook=_as_html())


@cache
def _as_html() -> Markup:
    source = files(__package__).joinpath("runbook.md").read_text("utf-8")
    # The rest of the manual is not served.
    source = re.sub(r"\[([^\]]+)\]\([^#)][^)]*\)", r"\1", source)
    html = MarkdownIt("js-default").render(source)
    return Markup(re.sub(r"<(h\d)>([^<]+)", lambda h: f'<{h[1]} id="{h[2].lower().replace(" ", "-")}">{h[2]}', html))
