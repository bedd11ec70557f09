"""The compose file, as Docker Compose reads it. That needs no engine."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from app.settings import Settings, variable_name

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def program():
    for argv in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(argv[0]) and subprocess.run([*argv, "version"], capture_output=True).returncode == 0:
            return argv
    pytest.skip("Docker Compose is not installed")


@pytest.fixture
def env_file(tmp_path):
    """Made by the manual's own command."""
    (recipe,) = re.findall(r"\(umask.*?\.env\)", (ROOT / "docs" / "deploying.md").read_text(), re.DOTALL)
    subprocess.run(recipe, shell=True, cwd=tmp_path, check=True)
    return tmp_path / ".env"


def config(program, env_file):
    argv = [*program, "--env-file", env_file, "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    return subprocess.run(argv, env=environment, capture_output=True, text=True)


def test_the_file_is_valid_and_only_the_migration_knows_the_owner(program, env_file):
    result = config(program, env_file)

    assert result.returncode == 0, result.stderr
    services = json.loads(result.stdout)["services"]
    owner_password = dict(line.split("=") for line in env_file.read_text().split())["POSTGRES_OWNER_PASSWORD"]
    assert {name for name, service in services.items() if owner_password in str(service)} == {"postgres", "migrate"}
    for name in ("web", "relay", "worker", "beat"):
        assert services[name]["depends_on"]["migrate"]["condition"] == "service_completed_successfully"
        assert services[name]["environment"].keys() <= set(map(variable_name, Settings.model_fields))
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == ["127.0.0.1"]


def test_no_secret_has_a_default(program, env_file):
    lines = env_file.read_text().split()

    for left_out in (line for line in lines if "METRICS" not in line):
        env_file.write_text("\n".join(line for line in lines if line != left_out))
        result = config(program, env_file)
        assert (result.returncode != 0, left_out.partition("=")[0] in result.stderr) == (True, True)
