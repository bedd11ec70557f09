"""The commands for the console's logins, and the login that `up` prints."""

from types import SimpleNamespace

import pytest
from click.testing import CliRunner, _NamedTextIOWrapper

from app.crypto import Vault
from app.errors import Unauthorised
from app.merchants import logins
from payonce.cli import cli
from payonce.sandbox import up
from tests.module_world import one_world_per_module  # noqa: F401

PASSWORD = "correct horse battery"


def create(world, name, password=PASSWORD):
    return world.cli("operators", "create", name, "--json", PAYONCE_OPERATOR_PASSWORD=password)


def log_in(world, name, password):
    proof = logins.check_password(world.engine, name, password)
    return logins.start_session(world.engine, Vault(*world.settings.secret_keys()), proof).token


def session_of(world, token):
    with world.engine.connect() as conn:
        return logins.of_session(conn, token)


def names(world):
    return [row["name"] for row in world.cli("operators", "list", "--json").json]


def test_a_generated_password_is_shown_once_and_stored_as_a_slow_hash(world):
    password = create(world, "Ada", "").json["password"]

    assert log_in(world, "ada", password)
    (stored,) = world.sql("SELECT password_hash FROM operators WHERE name = 'ada'")[0]
    assert stored.startswith("scrypt:")
    listing = world.cli("operators", "list", "--json").stdout
    assert ("ada" in listing, password in listing, stored in listing) == (True, False, False)


def test_a_chosen_password_is_never_printed(world, monkeypatch):
    from_variable = create(world, "grace")
    monkeypatch.setattr(_NamedTextIOWrapper, "isatty", lambda _: True)
    from_prompt = CliRunner().invoke(cli, "operators create joan", f"{PASSWORD}\n" * 2, env=world.environment())

    assert PASSWORD not in from_variable.output + from_prompt.output
    assert log_in(world, "grace", PASSWORD)
    assert log_in(world, "joan", PASSWORD)


def test_a_name_is_given_out_once_until_it_is_removed(world):
    assert (create(world, "mary").exit_code, create(world, "MARY").exit_code) == (0, 2)

    assert [world.cli("operators", "remove", "mary").exit_code for _ in range(2)] == [0, 2]
    assert "mary" not in names(world)


@pytest.mark.parametrize(
    ("name", "password", "cause"),
    [
        ("payonce", PASSWORD, "name"),
        ("cli:root", PASSWORD, "name"),
        ("two words", PASSWORD, "name"),
        ("edith", "short", "password"),
        ("edith", f"{PASSWORD}\n", "password"),
    ],
)
def test_bad_input_gets_one_line(world, name, password, cause):
    result = create(world, name, password)

    (line,) = result.stderr.splitlines()
    assert (result.exit_code, cause in line, name in names(world)) == (2, True, False)


def test_a_role_is_admin_unless_chosen_and_changes_under_a_live_session(world):
    assert create(world, "alan").json["role"] == "admin"
    password = world.cli("operators", "create", "vera", "--role", "viewer", "--json").json["password"]
    token = log_in(world, "vera", password)
    assert session_of(world, token).role == "viewer"

    world.cli("operators", "update", "Vera", "--role", "support")

    assert session_of(world, token).role == "support"
    listed = {row["name"]: row for row in world.cli("operators", "list", "--json").json}["vera"]
    assert (listed["role"], listed["second_factor"]) == ("support", False)


def test_a_reset_password_ends_sessions_and_every_change_is_logged(world):
    operator_id = create(world, "rita").json["id"]
    token = log_in(world, "rita", PASSWORD)

    password = world.cli("operators", "update", "rita", "--reset-password", "--role=viewer", "--json").json["password"]

    assert (session_of(world, token), world.count("known_browsers", f"operator_id = '{operator_id}'")) == (None, 0)
    with pytest.raises(Unauthorised):
        log_in(world, "rita", PASSWORD)
    assert log_in(world, "rita", password)
    world.cli("operators", "remove", "rita")
    logged = world.sql("SELECT * FROM operator_actions WHERE subject = :id ORDER BY created_at", id=operator_id)
    assert [row.action for row in logged] == ["create_operator", "change_role", "reset_password", "remove_operator"]
    assert (logged[0].operator[:4], password in str(logged)) == ("cli:", False)


@pytest.mark.parametrize(
    "args", ["una", "nobody --role viewer", "una --role boss", "una --role viewer --reset-password"]
)
def test_a_bad_update_changes_nothing(world, args):
    create(world, "una")

    assert world.cli("operators", "update", *args.split(), PAYONCE_OPERATOR_PASSWORD="short").exit_code == 2
    assert session_of(world, log_in(world, "una", PASSWORD)).role == "admin"


def test_up_keeps_its_login_and_its_sessions_and_replaces_a_lost_password(world, tmp_path):
    stack = SimpleNamespace(data_dir=tmp_path, settings=world.environment())
    password = up._operator_password(stack)
    token = log_in(world, up.OPERATOR, password)

    assert up._operator_password(stack) == password
    with world.engine.connect() as conn:
        assert logins.of_session(conn, token).name == up.OPERATOR

    (tmp_path / "operator_password").unlink()
    assert log_in(world, up.OPERATOR, up._operator_password(stack))
