"""Commands for the console's logins."""

import os
import sys

import click

from payonce.cli.output import json_option, print_record, print_rows
from payonce.cli.wiring import transaction


@click.group()
def operators() -> None:
    """The people who may log in to the console. Each sees every merchant."""


@operators.command("create")
@click.argument("name")
@json_option
def create_operator(name: str, as_json: bool) -> None:
    """Create a login.

    The password comes from PAYONCE_OPERATOR_PASSWORD or a prompt. Without one, it is generated and shown only now.
    """
    from app.merchants.operators import create_operator, new_password

    chosen = os.environ.get("PAYONCE_OPERATOR_PASSWORD") or _ask_for_password()
    password = chosen or new_password()
    with transaction() as conn:
        operator = create_operator(conn, name, password)
    print_record({"id": operator.id, "name": operator.name} | ({} if chosen else {"password": password}), as_json)


@operators.command("list")
@json_option
def list_operators(as_json: bool) -> None:
    """List the operators."""
    from app.merchants.operators import list_operators

    with transaction() as conn:
        rows = [vars(operator) for operator in list_operators(conn)]
    print_rows(rows, ["id", "name", "created_at", "last_login_at"], as_json)


@operators.command("remove")
@click.argument("name")
@json_option
def remove_operator(name: str, as_json: bool) -> None:
    """Remove a login, and end its sessions at once."""
    from app.merchants.operators import remove_operator

    with transaction() as conn:
        operator = remove_operator(conn, name)
    print_record({"id": operator.id, "name": operator.name, "removed": True}, as_json)


def _ask_for_password() -> str:
    if not sys.stdin.isatty():
        return ""
    question = "Password (leave it empty to have one generated)"
    answer: str = click.prompt(
        question, default="", show_default=False, hide_input=True, confirmation_prompt=True, err=True
    )
    return answer
