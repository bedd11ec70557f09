"""Importing a large bank statement in each format, and then again. Run with: python -m bench.statements"""

import tempfile
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from pathlib import Path

import click

from app import db
from app.merchants import banks
from bench import harness
from bench.harness import Cost
from payonce.sandbox.servers import Servers

IBAN = "DE89370400440532013000"
FIRST_DAY, LAST_DAY = date(2026, 1, 1), date(2026, 1, 31)


def entries(count: int) -> Iterator[tuple[date, str, str]]:
    """A month of customers' transfers, which match nothing. Each is its day, its amount and its text."""
    for number in range(count):
        day = FIRST_DAY + timedelta(days=30 * number // count)
        yield day, f"{1 + number % 500}.00", f"Invoice RE{number * 2654435761 % 2**32} of customer {number}"


def total(count: int) -> int:
    return sum(1 + number % 500 for number in range(count))


def camt(count: int) -> Iterator[str]:
    yield '<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.02"><BkToCstmrStmt><Stmt>'
    yield f"<Acct><Id><IBAN>{IBAN}</IBAN></Id></Acct>"
    credit = '<Amt Ccy="EUR">{}</Amt><CdtDbtInd>CRDT</CdtDbtInd>'.format
    for kind, euros, day in (("OPBD", 0, FIRST_DAY), ("CLBD", total(count), LAST_DAY)):
        yield f"<Bal><Tp><CdOrPrtry><Cd>{kind}</Cd></CdOrPrtry></Tp>{credit(euros)}<Dt><Dt>{day}</Dt></Dt></Bal>"
    for day, amount, text in entries(count):
        yield f"<Ntry>{credit(amount)}<Sts>BOOK</Sts><BookgDt><Dt>{day}</Dt></BookgDt><NtryDtls><TxDtls>"
        yield f"<RmtInf><Ustrd>{text}</Ustrd></RmtInf></TxDtls></NtryDtls></Ntry>"
    yield "</Stmt></BkToCstmrStmt></Document>"


def mt940(count: int) -> Iterator[str]:
    yield f":20:1\n:25:{IBAN}\n:60F:C{FIRST_DAY:%y%m%d}EUR0,"
    for day, amount, text in entries(count):
        yield f":61:{day:%y%m%d}C{amount.replace('.', ',')}NTRFNONREF\n:86:{text}"
    yield f":62F:C{LAST_DAY:%y%m%d}EUR{total(count)},"


def csv(count: int) -> Iterator[str]:
    yield "Date,Amount,Description"
    yield from (f"{day},{amount},{text}" for day, amount, text in entries(count))


FORMATS: dict[str, Callable[[int], Iterator[str]]] = {"camt": camt, "mt940": mt940, "csv": csv}


def measure(on: Servers, form: str, count: int) -> Cost:
    database = harness.new_database(on, f"{form}_{count}")
    bank = db.transact(database.engine, lambda conn: banks.add(conn, database.merchant_id, "main", "EUR", iban=IBAN))
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder) / "statement").open("w") as file:
            file.writelines(f"{line}\n" for line in FORMATS[form](count))
        first, again = (harness.command_cost(database, "banks", "import", str(path), "--bank", bank.id) for _ in "12")
    shown = [f"{cost.seconds:.1f} s and {cost.peak_megabytes:.0f} MB" for cost in (first, again)]
    click.echo(f"{form}, {count:,} entries: {shown[0]}; a second time, {shown[1]}")
    return first


@click.command(help=__doc__)
@click.option("--entries", "count", type=click.IntRange(1000), default=100_000, show_default=True)
@click.option("--format", "forms", type=click.Choice(list(FORMATS)), multiple=True, help="Default: all.")
def main(count: int, forms: tuple[str, ...]) -> None:
    with harness.servers() as on:
        for form in forms or FORMATS:
            small, large = measure(on, form, count // 10), measure(on, form, count)
            click.echo(f"Ten times the entries take {large.seconds / small.seconds:.1f}x the time.")


if __name__ == "__main__":
    main()
