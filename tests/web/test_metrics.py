"""The metrics, and the alert rules and pages that name them."""

import re
import time
from pathlib import Path
from types import SimpleNamespace

import yaml
from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr

from app.merchants import provider_accounts
from app.web import metrics
from workers import beat
from workers.jobs import jobs

ROOT = Path(__file__).parents[2]
RULES = yaml.safe_load((ROOT / "deploy" / "alerts.yml").read_text())["groups"][0]["rules"]
TOKEN = "the-metrics-token"


def scrape(world):
    """From a web application that has just started, and so has seen nothing happen."""
    world.configure(metrics_token=SecretStr(TOKEN))
    response = world.app.test_client().get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
    assert response.status_code == 200
    return [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]


def above_zero(world):
    return {
        " ".join([sample.name.removeprefix("payonce_"), *sample.labels.values()]): sample.value
        for sample in scrape(world)
        if sample.value
    }


def run_every_job(world):
    for job in jobs(world.engine, world.settings):
        beat.offer(world.engine, job)
    world.work()


def test_only_the_token_opens_the_metrics(world, shop):
    def statuses():
        headers = ["", "Bearer ", "Bearer None", "Bearer é", f"Basic {TOKEN}", f"Bearer {shop.api_key}"]
        return {shop.request("GET", "/metrics", {"Authorization": header}).status_code for header in headers}

    assert statuses() == {404}
    assert scrape(world)
    assert statuses() == {401}


def test_payments_and_their_calls_are_counted_for_five_minutes(world, shop, monkeypatch):
    shop.pay()
    shop.pay(payment_method="pm_card_chargeDeclined")

    found = above_zero(world)
    monkeypatch.setattr(metrics, "time", SimpleNamespace(time=lambda: time.time() + metrics.RECENT_SECONDS + 1))

    assert (found["recent_payments captured"], found["recent_payments failed"]) == (1, 1)
    assert sum(value for name, value in found.items() if name.startswith("recent_attempts")) == len(shop.calls())
    assert above_zero(world) == {"unsealed_journals": 1}


def test_an_off_session_backlog_is_due_but_not_urgent(world, shop):
    for hours, off_session in [(1, False), (5, True)]:
        shop.start_payment(off_session=off_session)
        world.sql(f"UPDATE outbox SET due_at = now() - interval '{hours} h' WHERE id = (SELECT max(id) FROM outbox)")

    found = above_zero(world)

    assert found["outbox_backlog provider"] == 2
    assert found["outbox_oldest_urgent_seconds provider"] // 3600 == 1
    assert found["outbox_oldest_due_seconds provider"] // 3600 == 5


def test_what_needs_a_person_is_counted(world, shop):
    shop.provider.inject("confirm", "502_after", times=None)
    shop.provider.inject("lookup", "503", times=None)
    shop.pay()
    shop.ok("/v1/webhook_endpoints", {"url": "https://shop.example/payonce", "events": ["case.*"]})
    world.age(3600)
    world.sweep()
    world.sql("UPDATE outbox SET state = 'parked' WHERE queue = 'provider' AND state = 'waiting'")
    with world.engine.begin() as conn:
        provider_accounts.pause(conn, shop.account.id, "To look into it.")

    found = above_zero(world)
    world.sql("UPDATE webhook_deliveries SET status = 'failed'")

    ones = ["unknown_payments", "open_cases unknown_outcome", "outbox_parked provider", "pending_deliveries"]
    assert [found[name] for name in [*ones, f"provider_paused {shop.account.id}"]] == [1] * 5
    assert found["oldest_unknown_payment_seconds"] // 3600 == 1
    assert found["job_result escalated sweep"] == 1
    assert {name: n for name, n in above_zero(world).items() if "deliver" in name} == {"failed_deliveries": 1}


def test_unmatched_lines_are_counted_by_day(world, shop, tmp_path):
    ((today,),) = world.sql("SELECT CAST(current_date AS text)")
    lines = [f"L{n},{day},charge,pi_{n},USD,1.00" for n, day in enumerate([today, today, "2020-01-01"])]
    (report := tmp_path / "report.csv").write_text("\n".join(["id,date,type,reference,currency,gross", *lines]))
    world.cli("settlements", "import", str(report), "--provider", shop.account.id)

    found = above_zero(world)

    assert (found[f"unmatched_lines {today}"], found["unmatched_lines earlier"]) == (2, 1)


def test_every_job_reports_its_last_finish_while_its_next_run_waits(world):
    run_every_job(world)
    world.sql("UPDATE outbox SET tick = tick - 1, finished_at = now() - interval '1 hour'")
    for job in (every_job := jobs(world.engine, world.settings)):
        beat.offer(world.engine, job)

    hours = {each.labels["name"]: each.value // 3600 for each in scrape(world) if each.name.endswith("job_age_seconds")}

    assert hours == {job.topic.name: 1 for job in every_job}


def test_the_rules_name_only_series_that_exist_and_the_manual_names_them_all(world, shop):
    run_every_job(world)
    samples = scrape(world)
    series = {(each.name, *label) for each in samples for label in [("", ""), *each.labels.items()]}

    named = {
        (name, label, value)
        for rule in RULES
        for name, label, values in re.findall(r'(payonce_\w+)(?:\{(\w+)[!=~]+"(.*?)"\})?', rule["expr"])
        for value in values.split("|")
    }

    assert len(named) >= len(RULES)
    assert named - series == set()
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    assert set(re.findall(r"^\| `(payonce_\w+)`", manual, re.MULTILINE)) == {each.name for each in samples}


def test_every_alert_has_a_runbook_entry():
    entries = re.findall(r"^#### (Payonce\w+)$", (ROOT / "docs" / "runbook.md").read_text(), re.MULTILINE)

    assert entries == [rule["alert"] for rule in RULES]
