"""`payonce up` as a user runs it."""

import json
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from click.testing import CliRunner
from tenacity import Retrying, stop_after_delay, wait_fixed

from payonce.cli import cli
from payonce.sandbox import shop
from payonce.sandbox.client import Client
from payonce.sandbox.ports import HOST, free_port, is_free
from payonce.sandbox.servers import Servers
from payonce.sandbox.simulator import Control
from payonce.sandbox.stack import is_setting

pytestmark = pytest.mark.skipif(not (shutil.which("curl") and shutil.which("ps")), reason="needs curl and ps")

ROOT = Path(__file__).parents[2]


class Up:
    def __init__(self, data_dir, port=None, options=(), **settings):
        self.data_dir = data_dir
        inherited = {name: value for name, value in os.environ.items() if not is_setting(name)}
        self.process = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "payonce",
                "up",
                "--data-dir",
                data_dir,
                "--port",
                str(port or free_port()),
                *options,
            ],
            cwd=ROOT,
            env={**inherited, **settings},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def wait_until_ready(self):
        self.welcome, self.curl_line = "", None
        for line in self.process.stdout:
            if "curl " in line:
                self.curl_line = line
                break
            self.welcome += line
        assert self.curl_line, self.process.stderr.read()
        self.env = dict(line.split("=", 1) for line in (self.data_dir / "env").read_text().splitlines())
        self.client = Client(self.env["PAYONCE_URL"], self.env["PAYONCE_API_KEY"])

    def refusal(self):
        _, errors = self.process.communicate(timeout=60)
        assert self.process.returncode == 2
        (line,) = errors.splitlines()
        return line

    def descendants(self):
        table, found = processes(), {self.process.pid: ""}
        while more := {pid: args for pid, (parent, args) in table.items() if parent in found and pid not in found}:
            found |= more
        return found

    def stop(self, signum):
        """Signal the whole group, as a terminal does, and return the processes left behind."""
        started = self.descendants()
        assert len(started) > 8
        os.killpg(self.process.pid, signum)
        assert self.process.wait(timeout=60) == 0
        return started.keys() & processes().keys()


def processes():
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], text=True)
    rows = (line.split(maxsplit=3) for line in listing.splitlines())
    return {int(pid): (int(parent), args) for pid, parent, state, args in rows if not state.startswith("Z")}


@contextmanager
def running(data_dir, **settings):
    up = Up(data_dir, **settings)
    with up.process:
        try:
            up.wait_until_ready()
            yield up
        finally:
            up.process.terminate()


def order_in_the_shop(up, browser, pay_with="new"):
    """Return the hosted page's address."""
    url = up.env["PAYONCE_SHOP_URL"]
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', browser.get(url).text))
    return browser.post(f"{url}/orders", {**form, "product": "Mug", "pay_with": pay_with, "note": ""}).url


def pay_and_await_the_parcel(browser, hosted_url):
    order = browser.post(hosted_url, {"token": "pm_card_visa"})
    for attempt in Retrying(stop=stop_after_delay(60), wait=wait_fixed(0.05), reraise=True):
        with attempt:
            assert "Shipped in parcel" in browser.get(order.url).text


def test_the_printed_curl_line_and_the_shop_work_and_their_payments_survive_a_restart(tmp_path):
    port = next(port for port in iter(free_port, None) if is_free(port + 1))
    browser = requests.Session()
    browser.trust_env = False
    with running(tmp_path, port=port, options=["--shop"]) as first:
        assert f"Shop      {first.env['PAYONCE_SHOP_URL']}\n" in first.welcome
        accounts = re.findall(r'(\S+)  \(the provider "(\S+)", with the key (\w+)', first.welcome)
        pay_and_await_the_parcel(browser, order_in_the_shop(first, browser))
        pay_and_await_the_parcel(browser, order_in_the_shop(first, browser, "paypal"))
        unpaid = [order_in_the_shop(first, browser, pay_with) for pay_with in ("new", "paypal")]
        moved = {name: [each.amount for each in Control(url, key).movements()] for url, name, key in accounts}
        assert moved == {"sandbox": [1200], "sandbox-adyen": [], "sandbox-paypal": [1200]}
        assert stat.S_IMODE((tmp_path / "env").stat().st_mode) == 0o600
        payment = json.loads(subprocess.check_output(first.curl_line, shell=True, env={"PATH": os.environ["PATH"]}))
        assert first.client.outcome(payment["id"])["state"] == "captured"
        assert "already running" in Up(tmp_path).refusal()
        assert (tmp_path / "env").exists()
        assert not first.stop(signal.SIGINT)
    assert not (tmp_path / "env").exists()

    # The shell has sourced the first run's env file.
    with running(tmp_path, port=port, options=["--shop"], **first.env) as second:
        assert second.env["PAYONCE_API_KEY"] == first.env["PAYONCE_API_KEY"]
        assert second.client.outcome(payment["id"])["state"] == "captured"
        assert second.client.outcome(second.client.pay(500, "pm_card_visa", "new"))["state"] == "captured"
        for hosted_url in unpaid:
            pay_and_await_the_parcel(browser, hosted_url)
        assert len(second.client.get("/v1/webhook_endpoints")["data"]) == 1
        assert not second.stop(signal.SIGTERM)


def test_it_uses_given_servers_and_replaces_a_worker_that_dies(tmp_path):
    with (
        Servers(tmp_path / "servers", durable=False) as servers,
        running(tmp_path / "up", DATABASE_URL=servers.database_url, REDIS_URL=servers.redis_url) as up,
    ):
        assert (up.env["DATABASE_URL"], up.env["REDIS_URL"]) == (servers.database_url, servers.redis_url)
        assert not (tmp_path / "up" / "postgres").exists()
        assert "PAYONCE_SHOP_URL" not in up.env

        (worker,) = [pid for pid, args in up.descendants().items() if args.endswith("payonce worker")]
        os.kill(worker, signal.SIGKILL)
        assert any("worker was killed by signal 9" in line for line in up.process.stderr)
        assert up.client.outcome(up.client.pay(500, "pm_card_visa", "after"))["state"] == "captured"


def test_a_busy_port_gets_one_line(tmp_path):
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
        assert f"Port {port} is not free" in Up(tmp_path, port).refusal()


def test_without_the_example_the_shop_option_gets_one_line_and_starts_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(shop, "FOLDER", tmp_path / "examples" / "shop")

    result = CliRunner().invoke(cli, ["up", "--shop", "--data-dir", str(tmp_path / "data")])

    (line,) = result.stderr.splitlines()
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "./run up --shop" in line


def test_a_bad_setting_gets_one_line(tmp_path):
    assert "PAYONCE_LEASE_SECONDS" in Up(tmp_path, PAYONCE_LEASE_SECONDS="soon").refusal()
