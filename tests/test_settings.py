"""A wrong setting gets one line, and the manual lists every setting."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from app.settings import Settings, load_settings, variable_name
from payonce.cli import cli


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("DATABASE_URL", ""),
        ("DATABASE_URL", "mysql://me:hunter2@127.0.0.1/db"),
        ("DATABASE_URL", "postgres://me:hunter2/x@127.0.0.1/db"),
        ("DATABASE_URL", "postgres://me:hunter2%zz@127.0.0.1/db"),
        ("DATABASE_URL", "postgres://me:hunter2@127.0.0.1/db?pgbouncer=true"),
        ("PAYONCE_MIGRATION_DATABASE_URL", "hunter2"),
        ("REDIS_URL", "127.0.0.1:6379"),
        ("REDIS_URL", "redis://:hunter2@127.0.0.1/zero"),
        ("PAYONCE_SECRET_KEY", "hunter2"),
        ("PAYONCE_ALERT_URL", "hooks.example/hunter2"),
        ("PAYONCE_ALERT_URL", "https:///hunter2"),
        ("PORT", "65536"),
        ("PAYONCE_LEASE_SECONDS", "hunter2"),
        ("PAYONCE_LEASE_SECONDS", "nan"),
        ("PAYONCE_LEASE_SECONDS", "inf"),
        ("PAYONCE_LEASE_SECONDS", "49"),
        ("PAYONCE_SWEEP_INTERVAL_SECONDS", "0"),
        ("PAYONCE_WORKER_THREADS", "1.5"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line_that_does_not_quote_it(tmp_path, variable, value):
    result = CliRunner().invoke(
        cli, ["status"], env={"DATABASE_URL": f"postgres:///db?host={tmp_path}", variable: value}
    )

    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"Error: {variable}")
    assert "hunter2" not in line


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("DATABASE_URL", "postgres://me:p%40ss@db.example:5432/db?sslmode=require"),
        ("DATABASE_URL", "postgresql+psycopg://me@[::1]/db"),
        ("DATABASE_URL", "postgresql:///db?host=/var/run/postgresql"),
        ("DATABASE_URL", "postgresql://me:p,w@db1:5432,db2:5433/db"),
        ("REDIS_URL", "rediss://:pass@cache.example:6380/2?ssl_cert_reqs=none"),
        ("REDIS_URL", "redis://cache.example"),
    ],
)
def test_urls_are_taken_as_hosts_hand_them_out(monkeypatch, variable, value):
    monkeypatch.setenv("DATABASE_URL", "postgres:///db")
    monkeypatch.setenv(variable, value)

    assert getattr(load_settings(), variable.lower()) == value
    assert value not in repr(load_settings())


def test_the_variables_that_kubernetes_sets_for_a_service_named_payonce_are_ignored(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres:///db")
    monkeypatch.setenv("PAYONCE_PORT", "tcp://payonce.example:80")

    assert load_settings().port == 8000


def test_the_manual_lists_every_setting_with_its_default():
    manual = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()

    def default(field):
        return "required" if field.is_required() else "none" if field.default is None else str(field.default)

    assert dict(re.findall(r"^\| `([A-Z_]+)` \| (\S+) \|", manual, re.MULTILINE)) == {
        variable_name(name): default(field) for name, field in Settings.model_fields.items()
    }
