"""Commands for the console's logins."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

import click

from payonce.cli.output import json_option, print_record, print_rows
from payonce.cli.wiring import operator_name, transaction

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from app.merchants.operators import Operator, Role

_ROLES = click.Choice(["viewer", "support", "admin"])
_ROLES_HELP = "A viewer reads. Support also refunds, captures, cancels and resends. An admin does everything."


@click.group()
def operators() -> None:
    """The people who may log in to the console. Each sees every merchant."""


@operators.command("create")
@click.argument("name")
@click.option("--role", type=_ROLES, default="admin", show_default=True, help=_ROLES_HELP)
@json_option
def create_operator(name: str, role: Role, as_json: bool) -> None:
    """Create a login.

    The password comes from PAYONCE_OPERATOR_PASSWORD or a prompt. Without one, it is generated and shown only now.
    """
    from app.merchants.operators import create_operator, new_password

    chosen = _chosen_password()
    password = chosen or new_password()
    with transaction() as conn:
        operator = create_operator(conn, name, password, role)
        _record(conn, operator, "create_operator", f"Created the login {operator.name}, with the role {role}.")
    print_record(_shown(operator) | ({} if chosen else {"password": password}), as_json)


@operators.command("update")
@click.argument("name")
@click.option("--role", type=_ROLES, help=_ROLES_HELP)
@click.option("--reset-password", is_flag=True, help="Take or generate a password, as create does.")
@click.option("--reset-second-factor", is_flag=True, help="Remove the second factor, as when the phone is lost.")
@click.option("--login-link", is_flag=True, help="Print a path that lets a new browser in while a stranger guesses.")
@json_option
def update_operator(
    name: str, role: Role | None, reset_password: bool, reset_second_factor: bool, login_link: bool, as_json: bool
) -> None:
    """Change a login. Either reset ends its sessions."""
    from app.merchants import guessing, logins, second_factor
    from app.merchants.operators import lock_operator, new_password, set_password, set_role

    if not (role or reset_password or reset_second_factor or login_link):
        raise click.UsageError("Give --role, --reset-password, --reset-second-factor or --login-link.")
    chosen = _chosen_password() if reset_password else ""
    shown_once = {}
    with transaction() as conn:
        operator = lock_operator(conn, name)
        if role and role != operator.role:
            set_role(conn, operator, role)
            summary = f"Changed the role of {operator.name} from {operator.role} to {role}."
            _record(conn, operator, "change_role", summary)
        if reset_password:
            if not chosen:
                shown_once["password"] = new_password()
            set_password(conn, operator, chosen or shown_once["password"])
            _record(conn, operator, "reset_password", f"Reset the password of {operator.name}.")
        if reset_second_factor:
            second_factor.remove(conn, operator)
            _record(conn, operator, "reset_second_factor", f"Reset the second factor of {operator.name}.")
        if reset_password or reset_second_factor:
            logins.shut_out(conn, operator)
        if login_link:
            shown_once["login_link"] = f"/console/login?browser={guessing.invite_browser(conn, operator.id)}"
            _record(conn, operator, "make_login_link", f"Made a login link for {operator.name}.")
        operator = lock_operator(conn, name)
    print_record(_shown(operator) | shown_once, as_json)


@operators.command("list")
@json_option
def list_operators(as_json: bool) -> None:
    """List the operators."""
    from app.merchants.operators import list_operators

    with transaction() as conn:
        found = list_operators(conn)
    rows = [_shown(each) | {"created_at": each.created_at, "last_login_at": each.last_login_at} for each in found]
    print_rows(rows, ["id", "name", "role", "second_factor", "created_at", "last_login_at"], as_json)


@operators.command("remove")
@click.argument("name")
@json_option
def remove_operator(name: str, as_json: bool) -> None:
    """Remove a login, and end its sessions at once."""
    from app.merchants.operators import remove_operator

    with transaction() as conn:
        operator = remove_operator(conn, name)
        _record(conn, operator, "remove_operator", f"Removed the login {operator.name}.")
    print_record({"id": operator.id, "name": operator.name, "removed": True}, as_json)


def _shown(operator: Operator) -> dict[str, Any]:
    return {
        "id": operator.id,
        "name": operator.name,
        "role": operator.role,
        "second_factor": operator.has_second_factor,
    }


def _record(conn: Connection, operator: Operator, action: str, summary: str) -> None:
    from app.merchants import operator_log

    operator_log.record(conn, operator_name(), action, summary, subject=operator.id)


def _chosen_password() -> str:
    if given := os.environ.get("PAYONCE_OPERATOR_PASSWORD"):
        return given
    if not sys.stdin.isatty():
        return ""
    question = "Password (leave it empty to have one generated)"
    answer: str = click.prompt(
        question, default="", show_default=False, hide_input=True, confirmation_prompt=True, err=True
    )
    return answer
