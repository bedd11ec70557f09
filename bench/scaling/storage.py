"""What a payment with both webhooks adds to the database, before anything is pruned."""

import click

from app.events import feed
from app.ledger import sealing
from bench import contenders, load, rig, tables, trial
from bench.rig import Deployment


@click.command()
@click.option("--payments", type=click.IntRange(100, 100_000), default=1000, help="In each round.")
@click.option("--rounds", type=click.IntRange(2, 100), default=8)
def storage(payments: int, rounds: int) -> None:
    """Bytes a payment by table, indexes included. A plain VACUUM ends each round, and the first round is left out."""
    payonce = contenders.CONTENDERS["payonce"]
    with rig.rig() as on, rig.deploy(on) as deployment:
        deployment.turn_webhooks_on()
        payonce.start(deployment, contenders.tuned("payonce", 0))
        sizes = []
        for done in range(1, rounds + 1):
            load.burst(deployment, payments)
            trial.finish(deployment, payonce, done * payments)
            sizes.append(_settled_sizes(deployment))
    grown = {name: (size - sizes[0][name]) / (payments * (rounds - 1)) for name, size in sizes[-1].items()}
    rows = sorted([*grown.items(), ("In all", sum(grown.values()))], key=lambda row: -row[1])
    tables.show(["Table", "bytes a payment"], [[name, f"{size:,.0f}"] for name, size in rows if size >= 10])


def _settled_sizes(on: Deployment) -> dict[str, int]:
    sealing.seal(on.database.engine)
    feed.sequence(on.database.engine)
    on.conn.execute("VACUUM")
    return dict(on.conn.execute("SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables").fetchall())
