"""The floor: the statements of one real payment, read from PostgreSQL's log and replayed by pgbench.

It has no Python, broker or provider, and its payments share no statements. It leaves out the relay and
the periodic jobs, whose statements serve many payments at once, and adds two SELECTs that make each payment's ids.
"""

import re
import subprocess
import time
from dataclasses import dataclass

from bench import load, rig, stamps, usage
from bench.contenders import Shape, start_payonce
from bench.rig import Deployment, Rig
from bench.trial import COMPLETED, STORED, Figures

_CLIENTS = 8
_ENTRY = re.compile(
    r"^(?P<role>web|worker) LOG:  (?:statement|execute [^:]+): (?P<sql>.*(?:\n\t.*)*)"
    r"(?:\n\w+ DETAIL:  [Pp]arameters: (?P<parameters>.*(?:\n\t.*)*))?",
    re.MULTILINE,
)
_PARAMETER = re.compile(r"\$\d+ = (?:NULL|'((?:[^']|'')*)')(?=, \$|$)")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TOKEN = "00000000-0000-4000-8000-000000000000"
# So large that no other parameter can be taken for the outbox row's id.
_ROW_ID = "7000000001"
_STAMP = "lpad(to_hex((date_part('epoch', now()) * 1e6)::bigint), 14, '0') || lpad(:client_id, 2, '0')"
_UNFINISHED = "SELECT count(*) FROM outbox WHERE state <> 'finished'"


@dataclass(frozen=True)
class Statement:
    sql: str
    parameters: list[str | None]


@dataclass(frozen=True)
class Script:
    text: str
    variables: dict[str, str]


def run(on: Rig, payments: int) -> Figures:
    with rig.deploy(on) as deployment:
        script = _script(*record(deployment))
        captured_before, bytes_before = deployment.captured(), deployment.stored_bytes()
        each = max(payments // _CLIENTS, 1)
        with usage.measure({}, {"postgres": on.pids["postgres"]}) as used:
            rate = _pgbench(deployment, script, each)
        total = each * _CLIENTS
        captured = deployment.count("SELECT count(*) FROM payments WHERE state = 'captured'")
        if not captured == deployment.captured() == captured_before + total or deployment.count(_UNFINISHED):
            raise SystemExit("The replayed statements did not complete their payments.")
        return {
            COMPLETED: rate,
            "CPU ms/payment, postgres": 1000 * used.cpu_seconds["postgres"] / total,
            STORED: (deployment.stored_bytes() - bytes_before) / total,
        }


def record(deployment: Deployment) -> tuple[list[Statement], set[str]]:
    """The statements of a second payment, once caches are full, and the ids that it shares with the first."""
    deployment.rig.administer(f"ALTER DATABASE {deployment.conn.info.dbname} SET log_statement = 'all'")
    start_payonce(deployment, Shape(1, 1, 1), roles=("web", "relay", "worker"))
    first = _log_of_a_payment(deployment)
    deployment.conn.execute(f"ALTER TABLE outbox ALTER id RESTART WITH {_ROW_ID}")
    second = _log_of_a_payment(deployment)
    deployment.stop()
    deployment.rig.administer(f"ALTER DATABASE {deployment.conn.info.dbname} RESET log_statement")

    statements = [
        Statement(entry["sql"].replace("\n\t", "\n").strip("; \n"), _parameters(entry["parameters"] or ""))
        for entry in sorted(_ENTRY.finditer(second), key=lambda entry: entry["role"])
    ]
    # A pool's ping is empty, DEALLOCATE is the driver's housekeeping, and NOTIFY is for the relay.
    work = [each for each in statements if each.sql and not each.sql.startswith(("DEALLOCATE", "NOTIFY"))]
    return work, stamps.ids_in(first)


def _log_of_a_payment(deployment: Deployment) -> str:
    with deployment.rig.servers.supervisor.log_path("postgres").open() as log:
        log.read()
        before = deployment.captured()
        load.trickle(deployment, 1)
        deployment.wait_for_captures(before + 1)
        # For anything that the worker does after the journal's commit.
        time.sleep(0.1)
        return log.read()


def _parameters(logged: str) -> list[str | None]:
    return [found[1] and found[1].replace("''", "'") for found in _PARAMETER.finditer(logged)]


def _script(statements: list[Statement], shared_ids: set[str]) -> Script:
    """Every parameter becomes a pgbench variable, so that the statements are prepared once, as the driver's are."""
    names: dict[str, str] = {}
    stamped: dict[str, str] = {}
    of_row: dict[str, str] = {}

    def variable(value: str | None) -> str:
        if value is None:
            return "NULL"
        pattern = _UUID.sub(_TOKEN, stamps.make_room(value, shared_ids))
        name = names.setdefault(pattern, f"v{len(names)}")
        if "<stamp>" in pattern:
            stamped[name] = f"replace(:{name}, '<stamp>', stamp) AS {name}_stamped"
            name = f"{name}_stamped"
        if _ROW_ID in pattern:
            of_row[name] = f"replace(:{name}, '{_ROW_ID}', currval('outbox_id_seq')::text) AS {name}_of_row"
            name = f"{name}_of_row"
        return f":{name}"

    def command(statement: Statement) -> str:
        sql = statement.sql.replace("gen_random_uuid()", f"'{_TOKEN}'::uuid")
        return re.sub(r"\$(\d+)", lambda number: variable(statement.parameters[int(number[1]) - 1]), sql) + ";"

    commands = [command(statement) for statement in statements]
    first_use_of_row = next(index for index, each in enumerate(commands) if "_of_row" in each)
    commands.insert(first_use_of_row, f"SELECT {', '.join(of_row.values())} \\gset")
    commands.insert(0, f"SELECT {', '.join(stamped.values())} FROM (SELECT {_STAMP} AS stamp) fresh \\gset")
    return Script("\n".join(commands), {name: pattern for pattern, name in names.items()})


def _pgbench(deployment: Deployment, script: Script, payments_per_client: int) -> float:
    # pgbench refuses an empty --define.
    text, defines = script.text, []
    for name, value in script.variables.items():
        if value:
            defines.append(f"--define={name}={value}")
        else:
            text = re.sub(rf":{name}\b", "''", text)
    options = [f"--client={_CLIENTS}", "--jobs=2", f"--transactions={payments_per_client}", *defines]
    program = deployment.rig.servers.program("pgbench")
    argv = [str(program), "--no-vacuum", "--protocol=prepared", "--file=-", *options, deployment.database.url]
    result = subprocess.run(argv, input=text, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"pgbench could not replay a payment: {result.stderr[:2000]}")
    return float(re.findall(r"tps = ([\d.]+)", result.stdout)[0])
