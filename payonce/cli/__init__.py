"""The command line. Exit status 0: all well. 1: it ran and found a problem. 2: bad usage or input."""

from typing import Any

import click

from app.errors import UsageError
from payonce.cli import (
    accounts,
    banks,
    certify,
    disbursements,
    drill,
    ledger,
    local,
    months,
    operations,
    operators,
    payments,
    processes,
    secrets,
    settlements,
)
from payonce.cli.sandbox import sandbox_merchants


class _Failure(click.ClickException):
    def __init__(self, exit_code: int, message: str) -> None:
        super().__init__(message)
        self.exit_code = exit_code  # type: ignore[misc]


class _Root(click.Group):
    """Trouble that is not a bug gets one line, and no traceback."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            "".join(args).encode()
        except UnicodeEncodeError:
            raise _Failure(2, "An argument is not UTF-8.") from None
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise _Failure(2, str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise _Failure(1, str(error)) from None
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            from app import db

            if isinstance(error, db.Unreachable):
                raise _Failure(1, str(error)) from None
            if isinstance(error, db.UNAVAILABLE):
                raise _Failure(1, str(db.Unreachable("DATABASE_URL", error))) from None
            raise


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="payonce")
def cli() -> None:
    """Payonce: nobody is charged twice, no charge is lost, and the books prove it.

    New here? Run `payonce demo`, then `payonce up`.
    """


for command in (
    *(local.demo, local.up, drill.drill),
    *(processes.migrate, processes.web, processes.relay, processes.worker, processes.beat),
    *(accounts.merchants, accounts.keys, accounts.providers, ledger.ledger, settlements.settlements),
    *(payments.payments, disbursements.disbursements, banks.banks),
    months.months,
    secrets.secrets,
    operators.operators,
    sandbox_merchants,
    *(operations.status, operations.sweep, operations.audit, operations.cases, operations.outbox),
):
    cli.add_command(command)
accounts.providers.add_command(certify.certify)


def main() -> None:
    cli(prog_name="payonce")
