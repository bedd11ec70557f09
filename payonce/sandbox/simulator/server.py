"""The HTTP server: sockets, keep-alive and routing."""

import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self

from payonce.sandbox.simulator import commands, gateway
from payonce.sandbox.simulator.account import Accounts, Site
from payonce.sandbox.simulator.adyen import ADYEN
from payonce.sandbox.simulator.paypal import PAYPAL
from payonce.sandbox.simulator.store import Store
from payonce.sandbox.simulator.stripe import STRIPE
from payonce.sandbox.simulator.wire import Reply, Request, json_reply

HOST = "127.0.0.1"
PROVIDERS = (PAYPAL, STRIPE, ADYEN)  # Stripe takes whatever PayPal leaves under /v1/
MAX_BODY_BYTES = 1 << 20
STOP_POLL_SECONDS = 0.05


class Simulator:
    """Serves on loopback from background threads.

    A stopped simulator can be started again, on the same port and with the same state. The two hooks
    run on the request's thread with no lock held: before a call takes effect, and just before its reply.
    """

    def __init__(self, port: int = 0, state_file: Path | None = None) -> None:
        self.before_call: gateway.Hook | None = None
        self.after_call: gateway.Hook | None = None
        self._port = port
        self._site = Site(Store(state_file))
        self._accounts = Accounts(self._site)
        self._server: _Server | None = None

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self._port}"

    def start(self) -> Self:
        if self._server is not None:
            return self
        self._server = _Server(self._port, self._route)
        self._port = self._server.server_address[1]
        self._site.url = self.url
        self._site.stopping.clear()
        for account in self._accounts:
            with account.transaction():
                for provider in PROVIDERS:
                    provider.catch_up(account)
        serve = self._server.serve_forever
        threading.Thread(target=serve, args=(STOP_POLL_SECONDS,), name="simulator", daemon=True).start()
        return self

    def stop(self) -> None:
        if self._server is None:
            return
        self._site.stopping.set()
        self._server.close()
        self._server = None
        self._site.store.close()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def _route(self, request: Request) -> Reply | None:
        for provider in PROVIDERS:
            if request.path.startswith(provider.api_prefixes):
                return gateway.serve(provider, self._accounts, request, hooks=self)
            if request.path.startswith(provider.page_prefix):
                return provider.page(self._accounts, request)
        if request.path.startswith(commands.PREFIX):
            return commands.serve(PROVIDERS, self._accounts, request)
        return json_reply(404, {"error": f"no such route: {request.path}"})


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024  # every worker thread of a benchmark connects at once

    def __init__(self, port: int, route: Callable[[Request], Reply | None]) -> None:
        self.route = route
        self.connections: set[socket.socket] = set()
        super().__init__((HOST, port), _Handler)

    def server_bind(self) -> None:
        # HTTPServer's own version asks DNS for a name that nothing uses, which can take seconds.
        socketserver.TCPServer.server_bind(self)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        # Kept-alive connections would go on being served without the listener.
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            # Clients that time out or get killed are the normal case here.
            with suppress(ConnectionError):
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES or "Transfer-Encoding" in self.headers:
            self.send_error(HTTPStatus.BAD_REQUEST, "Send a Content-Length of at most 1 MiB")
            return
        body = self.rfile.read(int(length))
        if len(body) < int(length):
            # The client died mid-request, and half a form could still read as a valid one.
            self.close_connection = True
            return
        path, _, query = self.path.partition("?")
        reply = self.server.route(Request(self.command, path, query, self.headers, body.decode(errors="replace")))
        if reply is None:
            self.close_connection = True
        else:
            self.wfile.write(_encode(reply))

    do_GET = do_DELETE = do_POST

    def log_message(self, format: str, *args: object) -> None:
        """Silent: `Control.calls` is the log."""


def _encode(reply: Reply) -> bytes:
    body = reply.body.encode()
    lines = [
        f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}",
        f"Content-Length: {len(body)}",
        *(f"{name}: {value}" for name, value in reply.headers.items()),
    ]
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + body
