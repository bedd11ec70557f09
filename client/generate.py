"""Writes payonce_client/models.py, params.py and resources.py from the service's OpenAPI document.

Run it after any change to the API: .venv/bin/python client/generate.py
"""

import keyword
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from sqlalchemy import create_engine

from app.settings import Settings
from app.web.factory import create_app

Json = dict[str, Any]

PACKAGE = Path(__file__).parent / "payonce_client"
# A method is named after the start of its path and of its view, as in `payments.create`. These are the exceptions.
NAMES = {
    "adopt_payment_method": "customers.adopt_payment_method",
    "create_refund": "refunds.create",
    "get_balance": "accounts.balance",
    "get_month_report": "months.report",
    "get_timeline": "payments.timeline",
    "list_customer_payment_methods": "customers.payment_methods",
    "list_entries": "accounts.entries",
    "rotate_endpoint_secret": "webhook_endpoints.rotate_secret",
}
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
HEADER = '''"""{about} Written by client/generate.py: do not edit."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict, Unpack

from payonce_client import models, params
from payonce_client.calls import Call, checked_key, path
from payonce_client.replies import Model, Page
from payonce_client.sessions import AsyncListing, AsyncResource, AsyncSession, Listing, Resource, Session

'''


class Types:
    """Turns schemas into annotations, and collects the classes that those name."""

    def __init__(self, document: Json, *, replies: bool) -> None:
        self.schemas: dict[str, Json] = document["components"]["schemas"]
        self.replies = replies
        self.classes: dict[str, str] = {}

    def resolve(self, schema: Json) -> Json:
        return self.schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def annotation(self, schema: Json, prefix: str = "") -> str:
        match self.resolve(schema):
            case {"anyOf": options} | {"oneOf": options}:
                return " | ".join(self.annotation(option, prefix) for option in options)
            case {"const": value}:
                return f"Literal[{value!r}]"
            case {"enum": values}:
                # The service may add values, so a reply's are only suggestions.
                return f"Literal{values}" + (" | str" if self.replies else "")
            case {"properties": _} as found:
                return prefix + self._declare(found)
            case {"type": "array", "items": items}:
                return f"{'list' if self.replies else 'Sequence'}[{self.annotation(items, prefix)}]"
            case {"type": "object"} as found:
                values = found.get("additionalProperties")
                inner = self.annotation(values, prefix) if isinstance(values, dict) else "Any"
                return f"{'dict' if self.replies else 'Mapping'}[str, {inner}]"
            case {"format": "date-time"}:
                return "datetime"
            case {"type": scalar}:
                return SCALARS[scalar]
        return "Any"

    def source(self) -> str:
        return "\n".join(source for _, source in sorted(self.classes.items()))

    def _declare(self, schema: Json) -> str:
        name: str = schema["title"]
        lines = [f"class {name}({'Model' if self.replies else 'TypedDict'}):"]
        for field, described in schema["properties"].items():
            annotation = self.annotation(described)
            optional = field not in schema.get("required", [])
            if optional and not self.replies:
                annotation = f"NotRequired[{annotation}]"
            elif optional and "default" not in described and not annotation.endswith("| None"):
                annotation += " | None"
            if self.replies and annotation.endswith("| None"):
                annotation += " = None"
            lines.append(f"    {field}{'_' * keyword.iskeyword(field)}: {annotation}")
            if "description" in described:
                lines.append(f'    """{described["description"]} """')
        source = "\n".join(lines)
        if self.classes.setdefault(name, source) != source:
            raise SystemExit(f"Two different schemas have the title {name}.")
        return name


def methods(verb: str, route: str, operation: Json, name: str, params: Types, models: Types) -> list[str]:
    """The route's method and any that build on it. `<...>` marks what only the async client has."""
    parameters = defaultdict(list)
    for parameter in operation.get("parameters", []):
        parameters[parameter["in"]].append(parameter)
    route = re.sub(r"(\w+)/{id}", lambda found: f"{found[1]}/{{{singular(found[1])}_id}}", route)
    ids = re.findall(r"{(\w+)}", route)
    positional = ["self", *(f"{each}: str" for each in ids)]
    template = re.sub(r"{\w+}", "{}", route)
    target = [repr(verb), f"path({template!r}, {', '.join(ids)})" if ids else repr(route)]

    arguments, call = [*positional], [*target]
    for header in parameters["header"]:
        if header["name"] != "Idempotency-Key":
            raise SystemExit(f"The client cannot send {header['name']}.")
        if header["required"]:
            arguments += ["*", "idempotency_key: str"]
            call.append("key=checked_key(idempotency_key)")
        else:
            arguments += ["*", "idempotency_key: str | None = None"]
            call.append("key=None if idempotency_key is None else checked_key(idempotency_key)")
    if verb == "POST" and not parameters["header"]:
        call.append("repeatable=False")
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    query = {
        "title": camel(operation["operationId"]),
        "properties": {each["name"]: each["schema"] for each in parameters["query"]},
        "required": [each["name"] for each in parameters["query"] if each["required"]],
    }
    for place, schema in {"body": params.resolve(body), "query": query}.items():
        if schema.get("properties"):
            arguments.append(f"**{place}: Unpack[{params.annotation(schema, 'params.')}]")
            call.append(f"{place}={place}")

    [success] = [reply for status, reply in operation["responses"].items() if status.startswith("2")]
    reply = models.resolve(success["content"]["application/json"]["schema"])
    is_list = "next_cursor" in reply["properties"]
    model = models.annotation(reply["properties"]["data"]["items"] if is_list else reply, "models.")
    about = f'"""{operation["summary"]}.\n\n{operation.get("description", "")}'.replace("<br/>", "\n").strip() + '"""'
    signature, request = f"{name}({', '.join(arguments)})", f"Call({', '.join(call)}), {model}"
    if is_list:
        made = [
            f"def {signature} -> <Async>Listing[{model}]:\n{about}\nreturn <Async>Listing(self._session, {request})"
        ]
    else:
        made = [f"<async >def {signature} -> {model}:\n{about}\nreturn <await >self._session.send({request})"]
    if "wait" in query["properties"]:
        made.append(
            f"<async >def wait({', '.join(positional)}, *, timeout: float = 30) -> {model}:\n"
            '"""Read it once it is no longer pending, or raise `StillPending` after `timeout` seconds."""\n'
            f"return <await >self._session.wait(Call({', '.join(target)}), {model}, timeout)"
        )
    if operation["operationId"] == "list_events":
        made.append(
            "def follow(self, cursor: str | None = None, *, poll_seconds: float = 1)"
            f" -> <Async>Iterator[Page[{model}]]:\n"
            '"""Pages of the events after `cursor`, without end. Store each `next_cursor` with your own work."""\n'
            "return self.list(cursor=cursor)._follow(poll_seconds)"
        )
    return ["    " + method.replace("\n", "\n        ") for method in made]


def generate(document: Json) -> dict[Path, str]:
    params, models = Types(document, replies=False), Types(document, replies=True)
    resources: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    for route, operations in sorted(document["paths"].items()):
        for verb, operation in sorted(operations.items()):
            view = operation["operationId"]
            resource, name = NAMES.get(view, f"{route.split('/')[2]}.{view.split('_')[0]}").split(".")
            if name in resources[resource]:
                raise SystemExit(f"{resource}.{name} is taken. Give {view} another name in NAMES.")
            resources[resource][name] = methods(verb.upper(), route, operation, name, params, models)

    lines = []
    for resource, named in sorted(resources.items()):
        lines.append(f"class <Async>{camel(resource)}(<Async>Resource):")
        lines += [method for _, made in sorted(named.items()) for method in made]
    lines += ["class <Async>Resources:", "    def __init__(self, session: <Async>Session) -> None:"]
    lines += [f"        self.{resource} = <Async>{camel(resource)}(session)" for resource in sorted(resources)]
    marks = re.compile("<(Async|async |await )>")
    both = "\n".join(marks.sub(kept, line) for kept in ("", r"\1") for line in lines)
    files = {
        "models.py": HEADER.format(about="What the API replies with.") + models.source(),
        "params.py": HEADER.format(about="What the API takes.") + params.source(),
        "resources.py": HEADER.format(about="A method for each route, sync and then async.") + both,
    }
    return {PACKAGE / name: tidy(PACKAGE / name, source) for name, source in files.items()}


def tidy(file: Path, source: str) -> str:
    """Drop the imports that the file does not use, and lay it out."""
    for command in (["check", "--fix-only", "--select=F401,I"], ["format"]):
        argv = [sys.executable, "-m", "ruff", *command, "--quiet", "--stdin-filename", str(file)]
        source = subprocess.check_output(argv, input=source, text=True)
    return source


def singular(plural: str) -> str:
    return re.sub("ies$", "y", plural).removesuffix("s")


def camel(name: str) -> str:
    return name.title().replace("_", "")


def openapi() -> Json:
    """Describing the API needs no database, so the engine never connects."""
    settings = Settings(database_url="postgresql+psycopg:///unused", secret_key=SecretStr("unused" * 8))
    app: Any = create_app(create_engine(settings.database_url), settings)
    return dict(app.api_doc)


if __name__ == "__main__":
    for file, source in generate(openapi()).items():
        file.write_text(source)
