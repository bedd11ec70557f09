"""The drill passes on Payonce as it is, and fails for the right reason on Payonce with a defect."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import get_args

import pytest

from payonce.sandbox.drill import faults, run
from payonce.sandbox.drill.checker.story import Tally
from payonce.sandbox.drill.plan import ADYEN, STRIPE, Plan, Weather

ROOT = Path(__file__).parents[2]
# A webhook could repair the damage before it is done, so all of them are late.
LOST_REPLIES = Weather({"lost_reply": 0.4}, {"reordered": 1})
SLOW_REPLIES = Weather({"slow": 0.3}, {})
MIX_KEYS = {
    "challenges",
    "hosted_pages",
    "disputes",
    "late_failures",
    "fallbacks",
    "disbursements",
    "merchant_webhooks",
}
# These share one drill. Each has its own kind of order, how many of them, and what must be found about one.
DEFECTS = {
    "fresh_key_on_each_retry": ("buy", 20, "P1", r"was charged as \[(\d+), \1"),
    "timeout_treated_as_failure": ("refund", 20, "P3", "shown as failed, and the provider took"),
    "fallback_after_a_timeout": ("name_a_fallback", 20, "P1", r"was charged as \[(\d+), \1"),
    "cancel_that_leaves_the_page_open": ("dawdle_past_cancel", 3, "P3", "shown as cancelled, and the provider took"),
    "cancel_that_leaves_the_hold": ("cancel", 2, "holds", "is cancelled, and its hold was left behind"),
    "failed_capture_treated_as_final": ("fail_capture_and_retry", 3, "P3", "shown as failed, and the provider took"),
    "refund_limit_checked_without_the_lock": ("race_refunds", 4, "P6", r"Refunds of \d+ were accepted"),
    "disbursement_resent_under_a_new_key": ("pay_by_connect", 10, "P8", r"was paid as \[(\d+), \1"),
}


def drill_with(defects, folder, weather, mix, faults=(), **options):
    both = dict.fromkeys([STRIPE, ADYEN], weather)
    plan = Plan(sum(mix.values()), seed=1, copies=1, mix=mix, faults=dict.fromkeys(faults, 1), weather=both, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parent / "defects"), str(ROOT)]))
        patch.setenv("DRILL_DEFECTS", " ".join(defects))
        patch.setattr(tempfile, "tempdir", str(folder))
        return run.run(plan)


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    mix = {kind: count for kind, count, _, _ in DEFECTS.values()}
    # The damage shows as it is done, so there is no need to wait for the damaged payments.
    return drill_with(DEFECTS, tmp_path_factory.mktemp("drill"), LOST_REPLIES, mix, converge_seconds=2)


def test_a_short_drill_meets_every_fault_and_every_promise_holds(tmp_path):
    command = [sys.executable, "-m", "payonce", "drill", "--payments", "120", "--seed", "1", "--json"]

    result = subprocess.run(command, cwd=ROOT, env=os.environ | {"TMPDIR": str(tmp_path)}, capture_output=True)

    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert (report["findings"], result.returncode) == ([], 0)
    assert {report[name] for name in get_args(Tally)} == {0}
    assert report["payments"] == 120
    assert report["mix"].keys() == MIX_KEYS
    assert all(report["mix"].values()), report["mix"]
    assert {"capture_failed", "payout_missing"} <= report["cases_provoked"].keys()
    assert report["process_faults_by_kind"].keys() == set(map(faults.reported_as, faults.FAULTS))
    assert report["faults"] > report["process_faults"]
    assert not list(tmp_path.glob("payonce-drill-*"))


@pytest.mark.parametrize("defect", DEFECTS)
def test_the_drill_catches_a_defect(defect, damaged):
    kind, _, promise, complaint = DEFECTS[defect]
    told = [json.loads(line) for line in (Path(damaged.folder) / "told.jsonl").read_text().splitlines()]
    orders = {each["key"] for each in told if (each["request"] or {}).get("description") == kind}
    made = [each for each in told if each["status"] == 202 and each["key"]]
    ids = {json.loads(each["body"])["id"] for each in made if re.match(r"order-\d+", each["key"])[0] in orders}

    found = [each.detail for each in damaged.findings if each.check == promise and re.search(complaint, each.detail)]

    assert any(id in detail for detail in found for id in ids), damaged


def test_the_drill_catches_work_that_is_dropped(tmp_path):
    defects, strikes = ["row_finished_at_publish_with_no_sweep"], ["kill worker", "wipe redis"]

    report = drill_with(defects, tmp_path, SLOW_REPLIES, {"buy": 30}, strikes, patience_seconds=1.5, converge_seconds=3)

    assert any(each.check == "P2" and "with work left and no case" in each.detail for each in report.findings), report
    assert (Path(report.folder) / "logs" / "worker.log").stat().st_size


def test_a_seed_fixes_the_plan_and_a_full_drill_kills_everything_often():
    plan = Plan(10_000, seed=1)
    schedule = plan.schedule()

    assert (plan.orders(), schedule) == (Plan(10_000, seed=1).orders(), Plan(10_000, seed=1).schedule())
    assert schedule != Plan(10_000, seed=2).schedule()
    assert len(schedule) >= 100
    assert all(fault.at_order < plan.payments for fault in schedule)
    for kind in ("web", "relay", "worker", "beat", "redis"):
        assert sum((fault.verb, fault.kind) == ("kill", kind) for fault in schedule) >= 5
