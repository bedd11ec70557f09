"""Importing a large report whose lines all match. Run with: python -m bench.settlement"""

import csv
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import click
import psycopg

from app import db
from app.crypto import Vault
from app.merchants import provider_accounts
from bench import harness
from bench.harness import Cost, Database
from payonce.sandbox.servers import Servers

COLUMNS = (
    *("balance_transaction_id", "created", "available_on", "currency", "gross", "fee", "net", "reporting_category"),
    *("description", "source_id", "charge_id", "payment_intent_id", "customer_facing_amount"),
    "customer_facing_currency",
)


def write_report(path: Path, lines: int) -> None:
    """A month of charges. The ids are scrambled, as a provider's are, so that no index is filled in order."""
    start = datetime.fromisoformat("2026-01-01")
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for number in range(1, lines + 1):
            name, cents = f"{number * 2654435761 % 2**32:024}", 100 + number % 50_000
            when = (start + timedelta(days=30) * number / lines).isoformat(" ", "seconds")
            gross, fee, net = (f"{value // 100}.{value % 100:02}" for value in (cents, 30, cents - 30))
            ids = (f"ch_{name}", f"ch_{name}", f"pi_{name}")
            writer.writerow((f"txn_{name}", when, when, "usd", gross, fee, net, "charge", "Order", *ids, gross, "usd"))


def add_captures(database: Database, count: int) -> str:
    """The journals that the report's lines are to match. Returns the provider account's id."""
    vault, secrets = Vault(harness.SECRET_KEY), provider_accounts.Changes(api_key="sk_test_bench")
    account = db.transact(
        database.engine,
        lambda conn: provider_accounts.add(conn, vault, database.merchant_id, "main", "stripe", secrets),
    )
    database.run(
        "SET session_replication_role = replica",
        f"""INSERT INTO accounts (merchant_id, code, currency, exponent)
            SELECT '{account.merchant_id}', unnest(ARRAY['{account.clearing_account}', 'revenue']), 'USD', 2""",
        f"""INSERT INTO journals (id, merchant_id, kind, reason, actor, reference, provider_id, payment_id, entry_count,
                                  posted_at)
            SELECT 'jnl_' || lpad(n::text, 26, '0'), '{account.merchant_id}', 'capture', 'Bench', 'bench',
                   'pi_' || lpad((n * 2654435761 % 4294967296)::text, 24, '0'), '{account.id}',
                   'pay_' || lpad(n::text, 26, '0'), 2, timestamptz '2026-01-01Z' + interval '30 days' * n / {count}
            FROM generate_series(1, {count}) n""",
        f"""INSERT INTO entries (journal_id, line, account_id, amount, currency)
            SELECT 'jnl_' || lpad(n::text, 26, '0'), line, line, (3 - 2 * line) * (100 + n % 50000), 'USD'
            FROM generate_series(1, {count}) n, generate_series(1, 2) line""",
        "VACUUM ANALYZE",
        "CHECKPOINT",
    )
    return account.id


def bare_seconds(database: Database, path: Path) -> float:
    """Read the file with `csv` and COPY it into a table of text with no index."""
    started = time.perf_counter()
    with psycopg.connect(database.url) as conn, path.open(newline="") as file:
        conn.execute(f"CREATE TABLE bare ({', '.join(f'{name} text' for name in COLUMNS)})")
        with conn.cursor().copy("COPY bare FROM STDIN") as copy:
            for row in csv.reader(file):
                copy.write_row(row)
    return time.perf_counter() - started


def measure(on: Servers, lines: int) -> tuple[Cost, float]:
    database = harness.new_database(on, f"lines_{lines}")
    provider_id = add_captures(database, lines)
    with tempfile.TemporaryDirectory() as folder:
        write_report(path := Path(folder) / "report.csv", lines)
        bare = bare_seconds(database, path)
        cost = harness.command_cost(database, "settlements", "import", str(path), "--provider", provider_id)
    click.echo(
        f"{lines:,} lines: {cost.seconds:.1f} s and {cost.peak_megabytes:.0f} MB, "
        f"{cost.seconds / bare:.1f}x a bare read and COPY ({bare:.1f} s)"
    )
    return cost, bare


@click.command(help=__doc__)
@click.option("--lines", type=click.IntRange(1000), default=1_000_000, show_default=True)
def main(lines: int) -> None:
    with harness.servers() as on:
        (small, _), (large, _) = measure(on, lines // 10), measure(on, lines)
    click.echo(f"Ten times the lines take {large.seconds / small.seconds:.1f}x the time.")


if __name__ == "__main__":
    main()
