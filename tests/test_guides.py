"""The commands and requests of the README and of every page under docs/, run in order against one real stack.

A page's `sh` blocks of requests run as one bash script.
Its `payonce` lines run in this process, which spares each a start-up. They run after the requests, except that
a bank is added first.
"""

import os
import re
import shlex
import shutil
import subprocess
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psycopg
import pytest
from click.testing import CliRunner

from payonce.cli import cli
from payonce.sandbox.ports import HOST
from payonce.sandbox.simulator import BankAccount
from payonce.sandbox.stack import Stack

ROOT = Path(__file__).parents[1]
METRICS_TOKEN = "the-metrics-token"
# These run for minutes or until they are stopped, and have tests of their own.
ELSEWHERE = ("demo", "up", "drill", "test", "web", "relay", "worker", "beat", "providers certify")

# What a page says will happen, where that is more than "every request succeeds".
REFUSED = {"checkout.md": ["422"], "recurring.md": ["409"]}
PRINTED = {
    "api.md": ['"status":"captured"'],
    "checkout.md": ['"amount_captured": 1999', '"captured"', '"amount_captured": 3000', '"amount_disputed": 2500'],
    "ledger.md": ['"balance":9700'],
    "marketplace.md": ['"captured"\n2000\n', '"status": "paid"', '"amount": 4000'],
    "monitoring.md": ["payonce_outbox_backlog"],
    "recurring.md": ["idempotent-replayed: true", '"duplicate_reference"', '"authentication_required"'],
}

# Reports every status, since curl and jq both succeed on a problem document.
PRELUDE = """
set -euo pipefail
curl() { command curl -q --noproxy '*' --write-out '%{stderr}\\nHTTP %{http_code}\\n' "$@"; }
"""


def script_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return "".join(block for block in blocks if "curl " in block)


def commands_of(page):
    pattern = r"^(?: {4,}(?:[A-Z_]+=\S+ )?(?:payonce|\./run)|payonce) ([a-z].*)$"
    lines = re.findall(pattern, page.read_text().replace("\\\n", ""), re.MULTILINE)
    return [line for line in lines if not any(f"{line} ".startswith(f"{each} ") for each in ELSEWHERE)]


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if script_of(page) or commands_of(page)]


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    settings = {"PAYONCE_METRICS_TOKEN": METRICS_TOKEN}
    with Stack(tmp_path_factory.mktemp("guides"), settings=settings, durable=False) as stack:
        yield stack


@pytest.fixture(scope="module")
def receiver():
    """Stands in for the reader's application."""

    class Accept(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(204)
            self.end_headers()

    with HTTPServer((HOST, 0), Accept) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://{HOST}:{server.server_port}"
        server.shutdown()


class Reader:
    """Follows a page, and fills in what it leaves to the reader."""

    def __init__(self, stack, receiver):
        self.stack, self.receiver = stack, receiver
        self.variables = stack.settings | {"PAYONCE_URL": stack.url, "PAYONCE_API_KEY": stack.merchant.api_key}
        self.provider_id = stack.merchant.provider_id
        self.printed = ""

    def first_id(self, prefix):
        """As an earlier command of the page showed it."""
        return re.search(rf"\b{prefix}_\w{{26}}", self.printed)[0]

    def fill_in(self, text):
        placeholders = {
            r"\bMERCHANT_ID\b|(?<=--merchant )ID\b": lambda _: self.stack.merchant.id,
            r"\bPROVIDER_ID\b": lambda _: self.provider_id,
            r"\bPAYMENT_ID\b": lambda _: self.stack.client.pay(1999, "pm_card_visa", key="a-payment"),
            r"\bBANK_ID\b": lambda _: self.first_id("bnk"),
            r"\bFILE_ID\b": lambda _: self.first_id("dsf"),
            r"\bCASE_ID\b": lambda _: self.case_id(),
            r"\bACTION\b": "dismiss",
            r"\bBACKUP_DATE\b": str(datetime.now(UTC).date()),
            r"http://127\.0\.0\.1:\d+|(?<=--report-host )\S+": self.receiver,
        }
        for pattern, value in placeholders.items():
            text = re.sub(pattern, value, text)
        return text

    def case_id(self):
        with psycopg.connect(self.variables["DATABASE_URL"]) as conn:
            conn.execute("""
                INSERT INTO cases (id, kind, subject, summary, evidence)
                VALUES ('case_1', 'refund_failed', 'example', 'An example.', '{}') ON CONFLICT DO NOTHING
            """)
        return "case_1"

    def run_script(self, script):
        script = self.fill_in(script)
        # A guide must not send this test anywhere else. The shopper's `return_url` is never fetched.
        assert set(re.findall(r'(?<!"return_url": ")https?://[^/\s"]+', script)) <= {self.receiver}
        environment = {"PATH": os.environ["PATH"], **self.variables}
        return subprocess.run(["bash", "-c", PRELUDE + script], env=environment, capture_output=True, text=True)

    def run_command(self, line):
        command, _, output_file = self.fill_in(line).partition(" > ")
        args, secrets = shlex.split(command, comments=True), {}
        if adding := args[:2] == ["providers", "add"]:
            args += ["--base-url", self.stack.provider.url, "--json"]
            kind = args[args.index("--kind") + 1]
            secrets["PAYONCE_PROVIDER_API_KEY"] = f"{'sk' if kind == 'stripe' else kind}_test_{args[2]}"
        if "--report-host" in args:
            secrets["PAYONCE_PROVIDER_REPORT_API_KEY"] = "adyen_test_reports"
        if "--prompt" in args:
            secrets["PAYONCE_PROVIDER_WEBHOOK_SECRET"] = "AB" * 32
        typed = "a long enough password\n" * 2
        result = CliRunner().invoke(cli, args, typed, self.variables | secrets, catch_exceptions=False)
        assert result.exit_code == 0, f"payonce {line}\n{result.output}"
        self.printed += result.stdout
        if adding:
            self.provider_id = re.search(r"prov_\w+", result.stdout)[0]
        if output_file:
            Path(output_file).write_text(result.stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs_as_written(stack, receiver, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reader, script = Reader(stack, receiver), script_of(page)
    if missing := [program for program in ("curl", "jq") if f"{program} " in script and not shutil.which(program)]:
        pytest.skip(f"needs {missing[0]}")
    if page.name == "month-end.md":
        Path("january.csv").write_text(stack.provider.report())
        reader.run_command("ledger head > head-2025-12.txt")
    if page.name == "banks.md":
        bank = BankAccount("DE89370400440532013000")
        bank.book(-125_000, "Landlord", "Rent")
        Path("march.xml").write_text(bank.statement())
        Path("umsaetze.csv").write_text(f"Buchungstag;Text;Betrag;Saldo\n{bank.today};Rent;-1.250,00;-1.250,00\n")
    first = [line for line in commands_of(page) if line.startswith("banks add ")]
    for line in first:
        reader.run_command(line)

    result = reader.run_script(script)

    assert result.returncode == 0, result.stdout + result.stderr
    statuses = re.findall(r"^HTTP (\d+)$", result.stderr, re.MULTILINE)
    assert bool(statuses) == ("curl " in script)
    assert [status for status in statuses if status >= "400"] == REFUSED.get(page.name, [])
    assert [text for text in PRINTED.get(page.name, []) if text not in result.stdout] == []
    assert "null" not in result.stdout.splitlines()
    for line in commands_of(page):
        if line not in first:
            reader.run_command(line)


@pytest.mark.parametrize("name", ["sandbox.md", "sandbox-bank.md"])
def test_the_sandboxs_python_example_runs_and_its_assertions_hold(name):
    (example,) = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / name).read_text(), re.MULTILINE | re.DOTALL)
    assert "assert " in example

    exec(compile(example, name, "exec"), {})
