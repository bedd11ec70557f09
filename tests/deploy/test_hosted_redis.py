"""Redis URLs as hosts hand them out, against a real Redis with TLS and users."""

import socket
import subprocess
from types import SimpleNamespace
from urllib.parse import quote

import kombu.pools
import pytest
import redis

from app.errors import UsageError
from payonce.sandbox import programs
from payonce.sandbox.ports import HOST, free_port
from payonce.sandbox.supervisor import Command, Supervisor
from tests.world import make_settings
from workers.broker import UNAVAILABLE, CeleryBroker, connect_redis, create_celery
from workers.throttle import RedisThrottle

ODD = "p@ss/w#r?d;+=:&$![x]"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Fills in a URL. The certificate signs itself, and names 127.0.0.1 alone."""
    folder, port = tmp_path_factory.mktemp("redis"), free_port()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out ca.pem"
    names = ["-subj", "/CN=test", "-addext", f"subjectAltName=IP:{HOST}"]
    subprocess.run(["openssl", *request.split(), *names], cwd=folder, check=True, capture_output=True)
    (folder / "redis.conf").write_text(
        f'bind {HOST}\nport 0\ntls-port {port}\nsave ""\nrequirepass plain\nuser shop on ">{ODD}" ~* &* +@all\n'
        "tls-cert-file ca.pem\ntls-key-file key.pem\ntls-auth-clients no\n"
    )

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    with Supervisor(folder / "logs") as supervisor:
        server = programs.find(programs.REDIS, run_as={}).server
        supervisor.start("redis", Command([server, "redis.conf"], popen_options={"cwd": folder}))
        supervisor.wait_until(listens, "Redis to start")
        values = {"at": f"{HOST}:{port}", "port": port, "ca": folder / "ca.pem", "encoded": quote(ODD, safe="")}
        yield lambda form: form.format(odd=ODD, **values)


@pytest.fixture(autouse=True)
def no_pooled_connection():
    """kombu shares a process's connections to one address, whatever their options for TLS."""
    yield
    kombu.pools.reset()


def settings_for(url):
    return make_settings(database_url="postgresql:///unused", redis_url=url)


@pytest.mark.parametrize(
    "form",
    [
        "rediss://:plain@{at}?ssl_ca_certs={ca}",
        "rediss://default:plain@{at}/?ssl_cert_reqs=required&ssl_ca_certs={ca}",
        "rediss://:plain@{at}/2?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={ca}",
        "rediss://:plain@{at}?ssl_cert_reqs=none",
        "rediss://:plain@{at}?ssl_cert_reqs=CERT_NONE&db=3&health_check_interval=10",
        "rediss://:plain@localhost:{port}?ssl_ca_certs={ca}&ssl_check_hostname=false",
        "rediss://shop:{encoded}@{at}/1?ssl_ca_certs={ca}",
        "rediss://shop:{odd}@{at}?ssl_ca_certs={ca}",
    ],
)
def test_the_broker_and_the_throttle_both_get_through(url, form):
    settings, account = settings_for(url(form)), SimpleNamespace(id="prov_1", rate_limit=10)
    with connect_redis(settings) as client:
        client.flushall()
        broker = CeleryBroker(settings)

        broker.publish("provider", {7: ""})

        assert broker.depth("provider") == 1
        with create_celery(settings).connection_for_read() as connection:
            assert connection.default_channel.basic_get("provider", no_ack=True).decode()[0] == ["provider", [7]]
        assert RedisThrottle(client, probe_cap_seconds=1).permit(account) == 0


def test_an_authority_that_the_system_trusts_needs_no_option(url, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", url("{ca}"))
    broker = CeleryBroker(settings_for(url("rediss://:plain@{at}")))

    broker.publish("trusted", {7: ""})

    assert broker.depth("trusted") == 1


@pytest.mark.parametrize(
    "form",
    [
        "rediss://:plain@{at}",
        "rediss://:plain@{at}?ssl_check_hostname=false",
        "rediss://:plain@localhost:{port}?ssl_ca_certs={ca}",
    ],
)
def test_a_certificate_that_is_not_trusted_or_is_for_another_name_is_refused(url, form):
    settings = settings_for(url(form))

    with pytest.raises(redis.ConnectionError, match="certificate verify failed"):
        connect_redis(settings).ping()
    with pytest.raises(UNAVAILABLE, match="certificate verify failed"):
        CeleryBroker(settings).publish("provider", {7: ""})


@pytest.mark.parametrize(
    "form", ["redis://{at}?ssl_cert_reqs=none", "rediss://{at}?ssl_cert_reqs=maybe", "rediss://{at}?colour=red"]
)
def test_an_option_that_cannot_work_is_refused_at_the_start(url, form):
    with pytest.raises(UsageError, match="REDIS_URL"):
        CeleryBroker(settings_for(url(form)))
