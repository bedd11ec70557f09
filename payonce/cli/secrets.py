"""Commands for the key that encrypts stored secrets."""

import click

from payonce.cli.output import json_option, print_record
from payonce.cli.wiring import open_database


@click.group()
def secrets() -> None:
    """The key that encrypts stored secrets."""


@secrets.command("rotate")
@json_option
def rotate(as_json: bool) -> None:
    """Encrypt every stored secret again, under PAYONCE_SECRET_KEY.

    Run it once every process has the new key there, and the one before it in PAYONCE_OLD_SECRET_KEY.
    """
    from app.crypto import Vault
    from app.db import transact
    from app.merchants.rotation import reencrypt

    engine, settings = open_database()
    vault = Vault(*settings.secret_keys())
    print_record(transact(engine, lambda conn: reencrypt(conn, vault)), as_json)
