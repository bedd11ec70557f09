"""The whole of Payonce on one machine: the servers, the simulator and the Procfile's processes."""

import json
import os
import secrets
import shlex
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import psycopg

from app.errors import UsageError
from payonce.sandbox import shop
from payonce.sandbox.client import Client, Json, answers
from payonce.sandbox.files import write_private
from payonce.sandbox.ports import HOST, free_port, is_free
from payonce.sandbox.servers import Servers
from payonce.sandbox.simulator import Control
from payonce.sandbox.supervisor import Command, ProcessFailed

PROVIDER = "sandbox"
ADYEN_PROVIDER = "sandbox-adyen"
PAYPAL_PROVIDER = "sandbox-paypal"
PROCESS_KINDS = ("web", "relay", "worker", "beat")
RATE_LIMIT_PER_SECOND = 10_000
# Work held by a dead worker is taken over within seconds, where the default takes a minute.
QUICK_RECOVERY = {"PAYONCE_LEASE_SECONDS": "4", "PAYONCE_PROVIDER_TIMEOUT_SECONDS": "2"}
# `python -m` imports from its working folder first, and the caller's may hold another `app`.
IMPORT_ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Merchant:
    """The sandbox merchant and its Stripe account. The database cannot give these secrets back."""

    id: str
    api_key: str
    provider_id: str
    provider_api_key: str
    webhook_path: str
    webhook_secret: str


@dataclass(frozen=True)
class Account:
    """One of the merchant's provider accounts, and the simulator's side of it."""

    id: str
    control: Control
    webhook_secret: str

    @property
    def webhook_path(self) -> str:
        return f"/webhooks/{self.id}"


class Stack:
    """Runs for the length of a `with` block, and keeps everything it needs again in `data_dir`.

    Payonce's settings come from `settings` alone, never from the caller's environment, so a
    throwaway stack cannot reach a real database by accident. A DATABASE_URL or REDIS_URL there
    takes the place of that server.

    With `copies=2` the supervisor also has `web-2`, `relay-2` and so on, and each web has its own port.
    With `with_shop`, it has the example shop as `shop`, at `shop_url`.
    With `with_paypal`, the merchant has a PayPal account beside its Stripe and Adyen ones.
    With `with_standby`, PostgreSQL has a synchronous standby.
    The `payonce` command is that of the checkout at `root`. The simulator is always this one's.
    """

    def __init__(
        self,
        data_dir: Path,
        *,
        port: int | None = None,
        settings: Mapping[str, str] | None = None,
        webhooks: bool = True,
        durable: bool = True,
        copies: int = 1,
        with_shop: bool = False,
        with_paypal: bool = False,
        with_standby: bool = False,
        root: Path = IMPORT_ROOT,
    ) -> None:
        if with_shop:
            shop.require()
        self.servers = Servers(data_dir, durable, skip={"postgres", "redis"}, with_standby=with_standby)
        self.root = root
        self.supervisor = self.servers.supervisor
        self.data_dir = self.servers.data_dir
        self.env_file = self.data_dir / "env"
        self.settings = dict(settings or {})
        self.processes = {kind: [kind, *(f"{kind}-{n}" for n in range(2, copies + 1))] for kind in PROCESS_KINDS}
        self.urls: dict[str, str] = {}
        self.shop_url: str | None = None
        self._with_shop = with_shop
        self._with_paypal = with_paypal
        self._port = port
        self._webhooks = webhooks

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            resources.enter_context(self.servers)
            # The env file says that the stack is ready, and one that was killed leaves it behind.
            self.env_file.unlink(missing_ok=True)
            if self._port and not is_free(self._port):
                raise UsageError(f"Port {self._port} is not free. Choose another with --port.")
            self._start_servers()
            self.settings.setdefault("PAYONCE_WEBHOOK_NETWORKS", "loopback")
            self.settings.setdefault("PAYONCE_SECRET_KEY", self._secret("secret_key"))
            simulator_url = self._start_simulator()
            self.call("migrate")
            self.merchant = self._load_merchant(simulator_url)
            self.provider = Control(simulator_url, self.merchant.provider_api_key)
            self.accounts = {
                PROVIDER: Account(self.merchant.provider_id, self.provider, self.merchant.webhook_secret),
                ADYEN_PROVIDER: self._load_account(
                    ADYEN_PROVIDER, "adyen", "--merchant-account", "SandboxECOM", "--report-host", simulator_url
                ),
            }
            if self._with_paypal:
                self.accounts[PAYPAL_PROVIDER] = self._load_account(PAYPAL_PROVIDER, "paypal", "--client-id", "sandbox")
            self._start_processes()
            self.client = Client(self.url, self.merchant.api_key)
            if self._webhooks:
                for account in self.accounts.values():
                    account.control.webhooks(self.url + account.webhook_path, account.webhook_secret)
            if self._with_shop:
                self._start_shop()
            resources.callback(self.env_file.unlink, missing_ok=True)
            self._write_env_file()
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._resources.close()

    def command(self, *args: str) -> Command:
        """`payonce ARGS` with this stack's settings, for the supervisor to run."""
        return replace(self._python("payonce", *args), popen_options={"cwd": self.root})

    def process_command(self, kind: str, name: str) -> Command:
        options = ["--bind", self.urls[name].removeprefix("http://")] if kind == "web" else []
        return self.command(kind, *options)

    def is_ready(self, kind: str, name: str, log_offset: int = 0) -> bool:
        """For a process that was started again, `log_offset` is how long its log was then."""
        if kind == "web":
            return answers(f"{self.urls[name]}/readyz")
        with self.supervisor.log_path(name).open("rb") as log:
            log.seek(log_offset)
            return f"{kind}_ready".encode() in log.read()

    def call(self, *args: str, **variables: str) -> Json:
        """Run `payonce ARGS` to its end, and return what it reported if it was given --json."""
        result = subprocess.run(
            self.command(*args).argv,
            env={**self._environment(), **variables},
            cwd=self.root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if result.returncode == 2:
            raise UsageError(result.stderr.strip().removeprefix("Error: "))
        # A command that found a problem exits with 1, and its report says which.
        if "--json" in args and result.stdout:
            return dict(json.loads(result.stdout))
        if result.returncode:
            raise ProcessFailed(f"payonce {args[0]} failed: {result.stderr.strip()}")
        return {}

    def connect(self) -> psycopg.Connection:
        url = self.settings["DATABASE_URL"].replace("+psycopg://", "://", 1)
        return psycopg.connect(url, autocommit=True, target_session_attrs="primary")

    def _start_servers(self) -> None:
        # A shell that has sourced an earlier run's env file still means this folder's servers.
        for name, url, start in [
            ("DATABASE_URL", self.servers.database_url, self.servers.start_postgres),
            ("REDIS_URL", self.servers.redis_url, self.servers.start_redis),
        ]:
            if self.servers.owns(self.settings.get(name, url)):
                self.settings[name] = url
                start()

    def _start_simulator(self) -> str:
        # The same port each time if it is free, since it is in the URL of every page that is still to be paid.
        saved = self.data_dir / "simulator_port"
        port = str(free_port(int(saved.read_text()) if saved.exists() else None))
        write_private(saved, port)
        state_file = str(self.data_dir / "simulator.db")
        command = self._python("payonce.sandbox.simulator", "--port", port, "--state-file", state_file)
        self.supervisor.start("simulator", command)
        url = f"http://{HOST}:{port}"
        self.supervisor.wait_until(lambda: answers(f"{url}/_sandbox/health"), "the simulator to start")
        return url

    def _start_processes(self) -> None:
        ports = {name: free_port(self._port if name == "web" else None) for name in self.processes["web"]}
        self.urls = {name: f"http://{HOST}:{port}" for name, port in ports.items()}
        for kind, names in self.processes.items():
            for name in names:
                self.supervisor.start(name, self.process_command(kind, name))
        self.url = self.urls["web"]
        self.supervisor.wait_until(
            lambda: all(answers(f"{url}/readyz") for url in self.urls.values()), "the web process to start"
        )

    def _start_shop(self) -> None:
        # The same port each time if it is free, since a payment keeps its return URL.
        port = free_port(self._port + 1 if self._port and self._port < 65535 else None)
        url = self.shop_url = f"http://{HOST}:{port}"
        variables = {name: value for name, value in self._environment().items() if not is_setting(name)} | {
            "PAYONCE_URL": self.url,
            "PAYONCE_API_KEY": self.merchant.api_key,
            "SHOP_WEBHOOK_SECRET": shop.subscribe(self.client, url),
            "SHOP_SECRET_KEY": self._secret("shop_secret_key"),
            "SHOP_DATABASE": str(self.data_dir / "shop.db"),
            "SHOP_PAYPAL_PROVIDER": PAYPAL_PROVIDER if self._with_paypal else "",
        }
        flask = ("--app", str(shop.FOLDER), "--no-debug", "run", "--host", HOST, "--port", str(port))
        self.supervisor.start("shop", replace(self._python("flask", *flask), env=variables))
        self.supervisor.wait_until(lambda: answers(url), "the shop to start")

    def _write_env_file(self) -> None:
        variables = {name: self.settings[name] for name in ("DATABASE_URL", "REDIS_URL", "PAYONCE_SECRET_KEY")}
        variables |= {"PAYONCE_URL": self.url, "PAYONCE_API_KEY": self.merchant.api_key}
        if self.shop_url:
            variables["PAYONCE_SHOP_URL"] = self.shop_url
        lines = (f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
        write_private(self.env_file, "".join(lines))

    def _secret(self, name: str) -> str:
        path = self.data_dir / name
        if not path.exists():
            write_private(path, secrets.token_hex(32))
        return path.read_text().strip()

    def _load_merchant(self, simulator_url: str) -> Merchant:
        path = self.data_dir / "merchant.json"
        saved = Merchant(**json.loads(path.read_text())) if path.exists() else None
        if saved and self._database_has(saved):
            self.call("providers", "update", saved.provider_id, "--base-url", simulator_url)
            return saved
        merchant = self._create_merchant(simulator_url)
        write_private(path, json.dumps(asdict(merchant)))
        return merchant

    def _database_has(self, merchant: Merchant) -> bool:
        with self.connect() as conn:
            return bool(conn.execute("SELECT 1 FROM merchants WHERE id = %s", [merchant.id]).fetchone())

    def _create_merchant(self, simulator_url: str) -> Merchant:
        api_key, webhook_secret = f"sk_test_{secrets.token_hex(12)}", f"whsec_{secrets.token_hex(16)}"
        merchant = self.call("merchants", "create", "Sandbox", "--json")
        provider = self.call(
            *("providers", "add", PROVIDER, "--merchant", merchant["id"], "--kind", "stripe"),
            *("--base-url", simulator_url, "--rate-limit", str(RATE_LIMIT_PER_SECOND), "--json"),
            PAYONCE_PROVIDER_API_KEY=api_key,
            PAYONCE_PROVIDER_WEBHOOK_SECRET=webhook_secret,
        )
        return Merchant(
            id=merchant["id"],
            api_key=merchant["api_key"],
            provider_id=provider["id"],
            provider_api_key=api_key,
            webhook_path=provider["webhook_path"],
            webhook_secret=webhook_secret,
        )

    def _load_account(self, name: str, kind: str, *options: str) -> Account:
        """Its secrets follow from the Stripe account's, so any data folder that has a merchant has them too."""
        api_key = self.merchant.provider_api_key.replace("sk_test_", f"{kind}_test_")
        webhook_secret = self.merchant.webhook_secret.removeprefix("whsec_")
        with self.connect() as conn:
            query = "SELECT id FROM provider_accounts WHERE merchant_id = %s AND name = %s"
            saved = conn.execute(query, [self.merchant.id, name]).fetchone()
        add = ("add", name, "--merchant", self.merchant.id, "--kind", kind, "--rate-limit", str(RATE_LIMIT_PER_SECOND))
        provider = self.call(
            *("providers", *(("update", saved[0]) if saved else add), *options),
            *("--base-url", self.provider.url, "--json"),
            PAYONCE_PROVIDER_API_KEY=api_key,
            PAYONCE_PROVIDER_REPORT_API_KEY=api_key if "--report-host" in options else "",
            PAYONCE_PROVIDER_WEBHOOK_SECRET=webhook_secret,
        )
        return Account(provider["id"], Control(self.provider.url, api_key), webhook_secret)

    def _python(self, module: str, *args: str) -> Command:
        argv = [sys.executable, "-m", module, *args]
        return Command(argv, self._environment(), popen_options={"cwd": IMPORT_ROOT})

    def _environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not is_setting(name)}
        direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), HOST]))
        return {**inherited, "no_proxy": direct, **self.settings}


def is_setting(name: str) -> bool:
    """Whether Payonce reads this variable, which it does in any letter case."""
    return name.upper() in ("DATABASE_URL", "REDIS_URL", "PORT") or name.upper().startswith("PAYONCE_")
