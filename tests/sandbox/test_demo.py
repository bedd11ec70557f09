import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from payonce.cli import local
from payonce.sandbox import demo
from payonce.sandbox.comparison import Comparison, Row

ROOT = Path(__file__).parents[2]
PAID = Row("success", "pay_1", 1999, "captured", "captured", charged=[1999], booked=[1999])
DECLINED = Row("decline", "pay_2", 500, "failed", "failed", charged=[], booked=[])
AGREED = Comparison([PAID, DECLINED], 1999, 1999, audit={"ok": True, "violations": []})


def with_row(row):
    return replace(AGREED, rows=[row], provider_total=sum(row.charged), ledger_total=sum(row.booked))


def test_the_demo_agrees_cleans_up_and_ignores_the_callers_settings(tmp_path):
    settings = {"DATABASE_URL": "not a URL", "PAYONCE_LEASE_SECONDS": "not a number"}
    result = subprocess.run(
        [sys.executable, "-m", "payonce", "demo", "--json"],
        cwd=ROOT,
        env={**os.environ, **settings, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads(result.stdout)
    assert [len(row["charged"]) for row in report["rows"]] == [1, 0, 1, 1, 1]
    assert report["provider_total"] == report["ledger_total"] == 14249
    assert not list(tmp_path.iterdir())


def test_records_that_agree_have_no_problems():
    assert AGREED.problems == []


@pytest.mark.parametrize(
    ("comparison", "problem"),
    [
        (with_row(replace(PAID, charged=[1999, 1999], booked=[1999, 1999])), "charged [1999, 1999]"),
        (with_row(replace(PAID, charged=[], booked=[])), "charged [], not [1999]"),
        (with_row(replace(PAID, booked=[])), "the ledger has []"),
        (with_row(replace(PAID, booked=[1998])), "the ledger has [1998]"),
        (with_row(replace(PAID, state="unknown")), "is unknown, not captured"),
        (with_row(replace(DECLINED, charged=[500], booked=[500])), "charged [500], not []"),
        (replace(AGREED, provider_total=3998, ledger_total=3998), "1999 that no order accounts for"),
        (replace(AGREED, ledger_total=2000), "total is 2000"),
        (replace(AGREED, audit={"ok": False, "violations": ["unbalanced"]}), "unbalanced"),
    ],
)
def test_any_disagreement_fails_the_demo(monkeypatch, comparison, problem):
    monkeypatch.setattr(demo, "run", lambda progress: comparison)

    shown = CliRunner().invoke(local.demo)
    assert shown.exit_code == 1
    assert problem in shown.stdout
    assert "Nobody was charged twice" not in shown.stdout

    reported = CliRunner().invoke(local.demo, ["--json"])
    assert reported.exit_code == 1
    assert json.loads(reported.stdout)["ok"] is False
