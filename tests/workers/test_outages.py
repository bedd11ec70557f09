"""PostgreSQL and Redis away, read-only or full: nothing exits or is blamed, and the work goes on afterwards."""

import os
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import Mock

import psycopg
import pytest
from sqlalchemy import text

import outbox
from app import db
from app.reconciliation.passes import Pass
from payonce.cli import processes
from payonce.sandbox.ports import HOST, free_port
from payonce.sandbox.servers import Servers
from payonce.sandbox.supervisor import Command
from workers import beat, handlers, relay
from workers.broker import UNAVAILABLE, CeleryBroker, connect_redis
from workers.jobs import jobs
from workers.throttle import RedisThrottle

ORDER = {"amount": 1999, "currency": "USD", "payment_method": "pm_card_visa"}
READ_ONLY = "default_transaction_read_only = on"


@pytest.fixture
def server_with(world, shared_servers):
    """Sessions that begin meanwhile keep the setting afterwards, as those of a demoted server do."""

    @contextmanager
    def changed(setting):
        [[name]] = world.sql("SELECT current_database()")
        with psycopg.connect(shared_servers.database_url, autocommit=True) as superuser:
            superuser.execute(f"ALTER DATABASE {name} SET {setting}")
            world.engine.dispose()
            try:
                yield
            finally:
                superuser.execute(f"ALTER DATABASE {name} RESET ALL")

    yield changed
    world.engine.dispose()


def run_relay(world, monkeypatch, *between_passes):
    """The relay's own loop, with a pass after each of these."""
    steps = iter(between_passes)

    def is_over():
        if step := next(steps, None):
            step()
        return step is None

    monkeypatch.setattr(relay, "threading", Mock(Event=lambda: Mock(is_set=is_over)))
    monkeypatch.setattr(relay, "CeleryBroker", lambda _: world.broker)
    monkeypatch.setattr(relay, "signal", Mock())
    monkeypatch.setattr(relay, "bell", Mock())
    relay.run_relay(world.engine, world.settings)


def test_a_read_only_database_refuses_writes_with_503_and_its_connections_are_dropped(world, shop, server_with):
    paid, client = shop.pay()["id"], world.app.test_client()

    with server_with(READ_ONLY):
        webhook = shop.provider.held_webhooks()[0]
        refused = [shop.post("/v1/payments", ORDER, "k"), shop.post("/v1/customers"), shop.deliver(webhook)]
        refused.append(client.get("/readyz"))
        assert shop.payment(paid)["status"] == "captured"
        beat.offer(world.engine, jobs(world.engine, world.settings)[0])

    answers = {(reply.status_code, reply.json["code"], reply.headers["Retry-After"]) for reply in refused}
    assert answers == {(503, "database_unavailable", "2")}
    assert (client.get("/readyz").status_code, shop.post("/v1/payments", ORDER, "k").status_code) == (200, 202)


def test_the_feed_can_be_read_while_the_database_is_read_only_and_skips_nothing(world, shop, server_with):
    shop.pay()
    placed = shop.get("/v1/events").json
    shop.pay()

    with server_with(READ_ONLY):
        assert shop.get("/v1/events").json == placed

    assert len(shop.get("/v1/events", cursor=placed["next_cursor"]).json["data"]) == len(placed["data"]) > 0


def test_a_database_that_cannot_write_a_file_is_not_ready(world, server_with):
    with server_with("temp_file_limit = 0"):
        assert world.app.test_client().get("/readyz").status_code == 503


def test_a_report_leaves_its_connection_unable_to_overrule_a_read_only_server(world):
    with db.snapshot(world.engine):
        pass
    with world.engine.connect() as conn:
        assert conn.connection.dbapi_connection.read_only is None


def test_of_several_hosts_one_that_takes_writes_is_asked_for(world, server_with):
    address = world.settings.database_url.rpartition("@")[2].partition("/")[0]
    engine = db.connect(world.settings, url=world.settings.database_url.replace(address, f"{address},{address}"))

    with server_with(READ_ONLY), pytest.raises(db.UNAVAILABLE, match="read-only"):
        engine.connect()


@pytest.mark.parametrize("condition", ["read_only_sql_transaction", "disk_full", "too_many_connections"])
def test_an_outage_ends_a_pass_and_is_no_failure_of_its_row(world, condition):
    this, fail = Pass(world.engine, "job"), f"DO $$ BEGIN RAISE {condition}; END $$"

    for work in (lambda conn: conn.execute(text(fail)), lambda conn: db.Prepared(fail).run(conn, {})):
        with pytest.raises(db.UNAVAILABLE):
            this.transact("row", work)

    assert this.failures == []


def test_a_lease_that_an_outage_outlasts_is_no_crash(world, shop, server_with, monkeypatch):
    shop.start_payment()
    (row_id,) = world.relay()
    db.transact(world.engine, lambda conn: outbox.take(conn, row_id, lease_seconds=0))
    world.sql("UPDATE outbox SET crashes = 4")
    outage = server_with(READ_ONLY)

    run_relay(world, monkeypatch, outage.__enter__, lambda: outage.__exit__(None, None, None))

    assert (world.sql("SELECT state, crashes FROM outbox"), world.open_cases()) == ([("waiting", 4)], [])
    world.work()
    assert shop.moved() == [1999]


def test_a_row_that_an_outage_interrupted_is_given_back_once_it_is_over(world, shop, server_with, monkeypatch):
    payment_id, outage, over = shop.start_payment(), server_with(READ_ONLY), threading.Event()
    monkeypatch.setattr(handlers, "time", SimpleNamespace(sleep=lambda _: over.wait()))
    world.once("after_call", "confirm", outage.__enter__)
    world.runner.run(*world.relay())
    outage.__exit__(None, None, None)
    assert world.sql("SELECT state FROM outbox") == [("taken",)]

    (giver,) = [thread for thread in threading.enumerate() if "_give_back_later" in thread.name]
    over.set()
    giver.join()

    assert world.sql("SELECT state, crashes FROM outbox") == [("waiting", 0)]
    world.settle()
    assert (shop.payment(payment_id)["status"], shop.moved(), world.open_cases()) == ("captured", [1999], [])


def test_a_process_waits_for_a_database_that_is_away_and_not_for_a_wrong_password(world, monkeypatch):
    url, started = world.settings.database_url, []
    monkeypatch.setattr(beat, "run_beat", lambda _, settings: started.append(settings.database_url))
    monkeypatch.setattr(processes, "time", SimpleNamespace(sleep=lambda _: os.environ.update(DATABASE_URL=url)))

    away = world.cli("beat", DATABASE_URL=f"postgresql://runtime@{HOST}:{free_port(None)}/payonce")
    wrong = [world.cli("beat", DATABASE_URL=each) for each in (url.replace(":runtime@", ":no@"), f"{url}_missing")]

    assert ([result.exit_code for result in (away, *wrong)], started) == ([0, 1, 1], [url])


def senders(client):
    return [each for each in client.client_list() if each["cmd"] in ("llen", "lpush", "exec", "evalsha", "script|load")]


def test_a_worker_outlasts_a_redis_that_is_full_or_read_only_and_senders_connect_again(world, shop, tmp_path):
    with Servers(tmp_path, skip=["postgres"]) as servers:
        world.configure(redis_url=servers.redis_url)
        client, broker, supervisor = connect_redis(world.settings), CeleryBroker(world.settings), servers.supervisor
        throttle = RedisThrottle(connect_redis(world.settings), probe_cap_seconds=1)
        shop.start_payment()
        supervisor.start(
            "worker", Command([sys.executable, "-m", "payonce", "worker"], os.environ | world.environment())
        )
        supervisor.wait_until(lambda: "worker_ready" in supervisor.log_path("worker").read_text(), "the worker")

        client.config_set("maxmemory", 1)
        with pytest.raises(UNAVAILABLE):
            relay.relay_once(world.engine, broker, relay.bounds_for(world.settings), Mock())
        assert throttle.permit(shop.account) > 0
        client.config_set("maxmemory", 0)
        shop.start_payment()

        client.replicaof(HOST, free_port(None))
        with pytest.raises(UNAVAILABLE):
            relay.relay_once(world.engine, broker, relay.bounds_for(world.settings), Mock())
        assert throttle.permit(shop.account) > 0
        broker.disconnect()
        supervisor.wait_until(lambda: not senders(client), "the connections to the replica to close", 10)
        supervisor.wait_until(lambda: "ReadOnlyError" in supervisor.log_path("worker").read_text(), "its next read")
        client.replicaof("NO", "ONE")

        def relayed():
            relay.relay_once(world.engine, broker, relay.bounds_for(world.settings), Mock())
            return not world.count("outbox", "state <> 'finished'")

        supervisor.wait_until(relayed, "the payments")

    assert (shop.moved(), world.open_cases()) == ([1999, 1999], [])
