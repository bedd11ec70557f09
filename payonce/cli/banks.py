"""Commands about a merchant's own bank accounts."""

import click

from payonce.cli.output import json_option, print_record, print_rows
from payonce.cli.wiring import transaction

iban_option = click.option("--iban", help="Needed to pay sellers. Without it, any account's statement is taken.")
bic_option = click.option("--bic")
holder_option = click.option("--holder", help="The account's holder. Needed to pay sellers.")


@click.group()
def banks() -> None:
    """Your bank accounts and their statements."""


@banks.command()
@click.argument("name")
@click.option("--merchant", "merchant_id", metavar="ID", required=True)
@click.option("--currency", required=True)
@iban_option
@bic_option
@holder_option
@json_option
def add(name: str, merchant_id: str, currency: str, as_json: bool, **details: str | None) -> None:
    """Add a bank account."""
    from app.merchants import banks

    with transaction() as conn:
        bank = banks.add(conn, merchant_id, name, currency, **details)
    print_record(vars(bank), as_json)


@banks.command()
@click.argument("bank_id")
@iban_option
@bic_option
@holder_option
@json_option
def update(bank_id: str, as_json: bool, **details: str | None) -> None:
    """Give a bank account its IBAN, or change its BIC or holder."""
    from app.merchants import banks

    with transaction() as conn:
        bank = banks.update(conn, bank_id, **details)
    print_record(vars(bank), as_json)


@banks.command("list")
@click.option("--merchant", "merchant_id", metavar="ID")
@json_option
def list_banks(merchant_id: str | None, as_json: bool) -> None:
    """List bank accounts."""
    from app.merchants import banks

    with transaction() as conn:
        found = banks.list_banks(conn, merchant_id)
    print_rows(map(vars, found), ["id", "merchant_id", "name", "currency", "iban", "holder"], as_json)
