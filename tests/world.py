"""Payonce in one process, with the test in charge of when background work happens.

Everything is the production code on real PostgreSQL, with the real adapter and the simulator. Only the
broker and the throttle are stand-ins; the tests of those, and of whole processes, use Redis.
"""

import copy
import json
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor

from click.testing import CliRunner
from sqlalchemy import text

from app import db
from app.crypto import Vault
from app.merchants import create_merchant, keys, provider_accounts
from app.payments import guard
from app.payments.store import Cause
from app.reconciliation import audit, parked, sweep
from app.settings import Settings, variable_name
from app.web.factory import create_app
from outbox.relay import relay_once
from payonce.cli import cli
from payonce.sandbox.simulator import Control
from workers.handlers import RowRunner
from workers.relay import bounds_for

SECRET_KEY = "a secret key that is only for tests"
RETURN_URL = "https://shop.example/back"
HOSTED = {"checkout": "hosted", "return_url": RETURN_URL}
OTHER_WAYS_IN = {"checkout", "confirmation_token", "adyen_component_data", "payment_method_id", "customer_id"}


def make_settings(**overrides):
    return Settings(**{"secret_key": SECRET_KEY, "lease_seconds": 20, "provider_timeout_seconds": 10, **overrides})


def in_parallel(count, work):
    """Call `work(index)` on `count` threads that start together, and return the results."""
    start = threading.Barrier(count)

    def run(index):
        start.wait()
        return work(index)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def sandbox_account(kind, url):
    """The settings of a new account at the simulator."""
    token = secrets.token_hex(8)
    adyen_key = f"adyen_test_{token}"
    settings = {
        "stripe": {"api_key": f"sk_test_{token}", "webhook_secret": f"whsec_{secrets.token_hex(8)}"},
        "adyen": {
            "api_key": adyen_key,
            "webhook_secret": secrets.token_hex(32),
            "merchant_account": "ShopECOM",
            "report_host": url,
            "report_api_key": adyen_key,
        },
        "paypal": {"api_key": f"paypal_test_{token}", "webhook_secret": token.upper(), "client_id": "sandbox-client"},
    }
    return provider_accounts.Changes(base_url=url, **settings[kind])


class ListBroker:
    def __init__(self):
        self.messages = []

    def depth(self, queue):
        return sum(name == queue for name, _ in self.messages)

    def publish(self, queue, lanes):
        self.messages += [(queue, row_id) for row_id in lanes]

    def pop_all(self):
        row_ids, self.messages = [row_id for _, row_id in self.messages], []
        return row_ids


class NoThrottle:
    def permit(self, account):
        return 0

    def report(self, account, *, healthy, reached=True):
        pass

    def is_unreachable(self, account):
        return False


class World:
    def __init__(self, settings, simulator):
        self.simulator = simulator
        self.engine = db.connect(settings)
        self.owner = db.connect(settings, url=settings.migration_database_url)
        self.broker = ListBroker()
        self.settings = settings
        self.configure()

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.simulator.before_call = self.simulator.after_call = None
        self.engine.dispose()
        self.owner.dispose()

    def configure(self, throttle=None, **settings):
        """Start the web application and the worker afresh, as a restart would."""
        self.settings = self.settings.model_copy(update=settings)
        self.app = create_app(self.engine, self.settings)
        self.runner = RowRunner(self.engine, self.settings, throttle or NoThrottle())

    def add_shop(self, name="Shop", kind="stripe"):
        return Shop(self, name, kind)

    def sql(self, statement, *, as_owner=False, **values):
        with (self.owner if as_owner else self.engine).begin() as conn:
            result = conn.execute(text(statement), values)
            return result.all() if result.returns_rows else None

    def count(self, table, where="true"):
        return self.sql(f"SELECT count(*) FROM {table} WHERE {where}")[0][0]

    def relay(self):
        """One pass of the relay. Returns the row ids that it published."""
        relay_once(self.engine, self.broker, bounds_for(self.settings), parked.report)
        return self.broker.pop_all()

    def work(self):
        """Run rows until none is due."""
        for _ in range(1000):
            if not (row_ids := self.relay()):
                return
            for row_id in row_ids:
                self.runner.run(row_id)
        raise AssertionError("the outbox never runs dry")

    def skip_waits(self):
        """End every backoff, lease and hold."""
        self.sql("UPDATE outbox SET held_until = now() WHERE held_until IS NOT NULL")
        self.sql("DELETE FROM outbox_lane_holds")
        self.broker.publish("provider", self.relay())
        self.sql("UPDATE outbox SET due_at = least(due_at, now()) WHERE state = 'waiting'")
        for row_id in self.broker.pop_all():
            self.runner.run(row_id)

    def settle(self, rounds=6):
        """Work without waiting, until the outbox is empty or the rounds are used up."""
        for _ in range(rounds):
            self.work()
            if not self.count("outbox", "state NOT IN ('finished', 'parked')"):
                return
            self.skip_waits()

    def age(self, seconds):
        """Make payments, set-ups, disputes, operations, attempts and webhooks that much older."""
        for table, columns in {
            "payments": ["state_since", "capture_before", "expires_at"],
            "setups": ["created_at", "expires_at"],
            "disputes": ["respond_by"],
            "operations": ["created_at"],
            "attempts": ["started_at"],
            "inbox": ["received_at"],
        }.items():
            shifted = ", ".join(f"{column} = {column} - make_interval(secs => :seconds)" for column in columns)
            self.sql(f"UPDATE {table} SET {shifted}", seconds=seconds)

    def sweep(self):
        return sweep.sweep(self.engine, self.settings)

    def ask_again(self):
        """Let enough time pass for the sweep to ask about every open operation, and do that work."""
        self.age(self.settings.stuck_after_seconds + 1)
        self.sweep()
        self.settle()

    def apply(self, payment_id, fact, source="webhook"):
        """Give a fact straight to the guard."""
        return db.transact(self.engine, lambda conn: guard.apply(conn, payment_id, fact, Cause(source)))

    def once(self, hook, action, interruption):
        """Run `interruption` inside the next such provider call. `hook` is before_call or after_call."""

        def interrupt(call):
            if call.action == action:
                setattr(self.simulator, hook, None)
                interruption()

        setattr(self.simulator, hook, interrupt)

    def audit(self):
        return audit.audit_all(self.engine)

    def open_cases(self):
        """Their kinds, oldest first."""
        return [row.kind for row in self.sql("SELECT kind FROM cases WHERE status = 'open' ORDER BY created_at")]

    def environment(self):
        """The variables that give another process these settings."""
        given = {name: getattr(self.settings, name) for name in self.settings.model_fields_set}
        given["secret_key"] = self.settings.secret_keys()[0]
        return {variable_name(name): str(value) for name, value in given.items() if value is not None}

    def cli(self, *args, **variables):
        """Run `payonce ARGS` in this process. With --json, the result has the parsed output as `json`."""
        result = CliRunner().invoke(cli, args, env=self.environment() | variables, catch_exceptions=False)
        result.json = json.loads(result.stdout) if "--json" in args and result.stdout else None
        return result


class Shop:
    """A merchant with an API key and a provider account, whose webhooks are held until a test delivers them."""

    def __init__(self, world, name, kind="stripe"):
        self.world = world
        with world.engine.begin() as conn:
            self.id = create_merchant(conn, name)
            _, self.api_key = keys.create_key(conn, self.id)
        self._open_account(kind, kind)

    def _open_account(self, name, kind):
        changes = sandbox_account(kind, self.world.simulator.url)
        with self.world.engine.begin() as conn:
            self.account = provider_accounts.add(conn, Vault(SECRET_KEY), self.id, name, kind, changes)
        self.webhook_secret = changes.webhook_secret
        self.provider = Control(self.world.simulator.url, changes.api_key)
        self.provider.webhooks(None, self.webhook_secret, hold=True)

    def with_another_account(self, name, kind):
        """The same merchant, seen through a new provider account. A payment must still name it as `provider`."""
        other = copy.copy(self)
        other._open_account(name, kind)
        return other

    def change_account(self, **changes):
        with self.world.engine.begin() as conn:
            vault, changes = Vault(SECRET_KEY), provider_accounts.Changes(**changes)
            self.account = provider_accounts.update(conn, vault, self.account.id, changes)

    def request(self, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.api_key}", **(headers or {})}
        return self.world.app.test_client().open(path, method=method, headers=headers, **options)

    def get(self, path, **query):
        return self.request("GET", path, query_string=query)

    def post(self, path, body=None, key=None):
        return self.request("POST", path, {"Idempotency-Key": key or secrets.token_hex(8)}, json=body or {})

    def ok(self, path, body=None):
        response = self.post(path, body)
        assert response.status_code in (200, 201, 202), response.json
        return response.json

    def start_payment(self, **fields):
        """Only intake. Returns the id."""
        needed = {"customer": "shopper_1"} if self.account.kind == "adyen" else {}
        usual = {} if fields.keys() & OTHER_WAYS_IN else {"payment_method": "pm_card_visa", **needed}
        return self.ok("/v1/payments", {"amount": 1999, "currency": "USD", **usual, **fields})["id"]

    def form(self, token="pm_card_visa"):
        """The fields of a request, once a shopper has filled in the provider's form."""
        if self.account.kind == "stripe":
            return {"confirmation_token": self.provider.confirmation_token(token), "return_url": RETURN_URL}
        shopper = {"ip": "192.0.2.7", "email": "shopper@example.com", "origin": "https://shop.example"}
        data = self.provider.component_data(token)
        return {"adyen_component_data": data, "return_url": RETURN_URL, "shopper": shopper}

    def add_customer(self, **fields):
        return self.ok("/v1/customers", fields)["id"]

    def set_up(self, customer_id, **fields):
        setup_id = self.ok("/v1/setups", {"customer_id": customer_id, **(fields or self.form())})["id"]
        self.world.work()
        return self.get(f"/v1/setups/{setup_id}").json

    def methods(self, customer_id):
        """Oldest first."""
        return self.get(f"/v1/customers/{customer_id}/payment_methods").json["data"][::-1]

    def events(self):
        return self.get("/v1/events", limit=100).json["data"]

    def pay(self, **fields):
        payment_id = self.start_payment(**fields)
        self.world.work()
        return self.payment(payment_id)

    def queue(self, action):
        """A payment of 1999 with a confirm, a capture, a cancel or a refund of 500 still to be sent."""
        if action == "confirm":
            return self.start_payment()
        payment_id = self.pay(capture="automatic" if action == "refund" else "manual")["id"]
        route, body = ("refunds", {"amount": 500}) if action == "refund" else (action, {})
        self.ok(f"/v1/payments/{payment_id}/{route}", body)
        return payment_id

    def payment(self, payment_id):
        return self.get(f"/v1/payments/{payment_id}").json

    def refund(self, payment_id, **fields):
        refund_id = self.ok(f"/v1/payments/{payment_id}/refunds", fields)["id"]
        self.world.work()
        return self.get(f"/v1/refunds/{refund_id}").json

    def refunds(self, payment_id):
        """Oldest first."""
        return self.get("/v1/refunds", payment_id=payment_id).json["data"][::-1]

    def moved(self):
        """The amounts in the provider's own record."""
        return [movement.amount for movement in self.provider.movements()]

    def timeline(self, payment_id, item_type=None):
        items = self.get(f"/v1/payments/{payment_id}/timeline").json["data"]
        return [item for item in items if item_type in (None, item["type"])]

    def states(self, payment_id):
        return [item["to"] for item in self.timeline(payment_id, "transition")]

    def balance(self, account, currency="USD", **query):
        return self.get(f"/v1/accounts/{account}/balance", currency=currency, **query).json["balance"]

    def calls(self, *actions):
        return [call for call in self.provider.calls() if not actions or call.action in actions]

    def deliver(self, webhook):
        client = self.world.app.test_client()
        return client.post(self.account.webhook_path, data=webhook.body, headers=webhook.headers)

    def hear_webhooks(self):
        """Deliver every held webhook in order, and work on them."""
        for webhook in self.provider.held_webhooks():
            assert self.deliver(webhook).status_code == 200
        self.world.work()

    def assert_books_agree(self, currency="USD"):
        """The provider's own record equals our clearing account, and the audit passes."""
        moved = sum(movement.amount for movement in self.provider.movements() if movement.currency == currency)
        assert self.balance(self.account.clearing_account, currency) == moved
        assert self.world.audit().violations == []
