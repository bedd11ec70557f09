"""A peer that never stops sending. Without a deadline for the whole call, each of these would hang."""

import io
import socket
import threading
from contextlib import suppress

import pytest

from app import outbound
from app.providers import ADAPTERS, transport
from app.providers.adyen import downloads
from app.providers.contract import Credentials, ProviderUnavailable, Unknown

STARTS = {
    "nothing": b"",
    "headers": b"HTTP/1.1 200 OK\r\nX-Slow: ",
    "body": b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n",
    "chunks": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nfffff\r\n",
    "handshake": b"\x16\x03\x03\x3f\x00",
}
SECONDS = 0.2


@pytest.fixture
def dripping():
    over = threading.Event()

    def serve(listener, start):
        with listener, listener.accept()[0] as peer, suppress(OSError):
            peer.sendall(start)
            while start and not over.wait(0.01):
                peer.sendall(b"1")
            over.wait()

    def address(part):
        listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=serve, args=(listener, STARTS[part]), daemon=True).start()
        return f"{'https' if part == 'handshake' else 'http'}://127.0.0.1:{listener.getsockname()[1]}"

    yield address
    over.set()


@pytest.mark.parametrize("part", STARTS)
def test_a_call_ends_at_its_deadline(dripping, part):
    with pytest.raises(outbound.NoReply):
        outbound.Client().request("POST", dripping(part), {}, b"{}", seconds=SECONDS)

    assert outbound.has_run_out()


def test_a_request_that_is_cut_off_while_it_is_sent_is_unknown(dripping):
    with pytest.raises(outbound.NoReply) as raised:
        outbound.Client().request("POST", dripping("nothing"), {}, bytes(64 * 2**20), seconds=SECONDS)

    assert outbound.has_run_out()
    assert isinstance(transport.after_network_error(raised.value), Unknown)


@pytest.mark.parametrize("part", ["headers", "body"])
@pytest.mark.parametrize("kind", ADAPTERS)
def test_every_adapter_gives_up_and_does_not_claim_that_nothing_was_sent(dripping, kind, part):
    credentials = Credentials("sk_test_1", base_url=dripping(part), timeout_seconds=SECONDS, merchant_account="Shop")

    assert "no reply" in ADAPTERS[kind](credentials).check_credentials()


def test_a_report_that_drips_is_given_up(dripping):
    host = dripping("body")
    credentials = Credentials(
        "key", None, SECONDS / 24, merchant_account="Shop", report_host=host, report_api_key="key"
    )

    with pytest.raises(ProviderUnavailable, match="did not answer"):
        downloads.download(credentials, f"{host}/Shop/report.csv", io.BytesIO(), 2**20)
