"""Every HTTP call that Payonce makes, each with one deadline for the whole of it.

A socket's timeout counts from the last byte, so a peer that drips its reply could hold a thread for ever. Here each
step gets only the time that is left. Looking a name up is the exception: the system's resolver has its own limits.
"""

import http.client
import io
import logging
import os
import socket
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import certifi
import urllib3
from requests.utils import get_environ_proxies, prepend_scheme_if_needed, select_proxy
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError, HTTPError, NameResolutionError, NewConnectionError
from urllib3.util.connection import allowed_gai_family, create_connection

# Its warning about a malformed reply quotes the URL, which may be a secret.
logging.getLogger("urllib3.connection").setLevel(logging.ERROR)

NoReply = HTTPError
# From a host and a port to the addresses to try.
Resolve = Callable[[str, int], list[str]]

# Limits on the idle connections that are kept, and not on calls at once.
_KEPT_CONNECTIONS = 256
_KEPT_HOSTS = 64
_UNWANTED_BODY_BYTES = 16 * 1024
_UNWANTED_BODY_SECONDS = 0.1

_ends_at: ContextVar[float] = ContextVar("ends_at")


@dataclass(frozen=True)
class Reply:
    status_code: int
    headers: Mapping[str, str]
    content: bytes = b""


def _any_address(host: str, port: int) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, port, allowed_gai_family(), socket.SOCK_STREAM)]


class Client:
    """Keeps connections open, is safe to share between threads, follows no redirect and never sends twice."""

    def __init__(
        self, *, proxy: str | None = None, trusted: str | None = None, resolve: Resolve = _any_address
    ) -> None:
        options: dict[str, Any] = {
            "num_pools": _KEPT_HOSTS,
            "maxsize": _KEPT_CONNECTIONS,
            "ssl_context": _tls(trusted or certifi.where()),
        }
        self._pools = urllib3.PoolManager(**options)
        if proxy:
            login = urllib3.util.parse_url(proxy).auth
            headers = urllib3.make_headers(proxy_basic_auth=unquote(login)) if login else None
            self._pools = urllib3.ProxyManager(proxy, proxy_headers=headers, **options)
        self._pools.pool_classes_by_scheme = _pool_classes(resolve)

    def request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | str | None = None, *, seconds: float
    ) -> Reply:
        reply = self._open(method, url, headers, body, seconds, preload_content=True)
        return Reply(reply.status, reply.headers, reply.data)

    def notify(self, url: str, headers: Mapping[str, str], body: bytes, *, seconds: float) -> Reply:
        """A POST whose reply's body is not wanted. A short one is read past, so that the connection can be kept."""
        with self.stream("POST", url, headers, body, seconds=seconds) as reply:
            _ends_at.set(time.monotonic() + _UNWANTED_BODY_SECONDS)
            with suppress(HTTPError):
                reply.read(_UNWANTED_BODY_BYTES, decode_content=False)
            return Reply(reply.status, reply.headers)

    @contextmanager
    def stream(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None, *, seconds: float
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        reply = self._open(method, url, headers, body, seconds, preload_content=False)
        try:
            yield reply
        finally:
            # A reply that was read to its end has given its connection back by now.
            reply.close()
            reply.release_conn()

    def _open(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | str | None, seconds: float, **how: bool
    ) -> urllib3.BaseHTTPResponse:
        _ends_at.set(time.monotonic() + seconds)
        return self._pools.urlopen(
            method, url, False, body=body, headers=headers, retries=False, timeout=seconds, **how
        )


def client_for(url: str, trusted: str | None = None) -> Client:
    """For a URL that the operator chose, with the proxy and the certificates that the environment names."""
    proxy = select_proxy(url, get_environ_proxies(url))
    trusted = trusted or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    return Client(proxy=proxy and prepend_scheme_if_needed(proxy, "http"), trusted=trusted)


def has_run_out() -> bool:
    """Whether this thread's last call is past its deadline."""
    return time.monotonic() >= _ends_at.get()


def _seconds_left() -> float:
    if (left := _ends_at.get() - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return left


class _Reader(io.RawIOBase):
    def __init__(self, sock: socket.socket, raw: io.RawIOBase) -> None:
        self._sock, self._raw = sock, raw

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._sock.settimeout(_seconds_left())
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **options: Any) -> None:
        super().__init__(sock, *args, **options)
        self.fp = io.BufferedReader(_Reader(sock, self.fp.detach()))


@cache
def _pool_classes(resolve: Resolve) -> dict[str, Any]:
    class Connection(HTTPConnection):
        response_class = _Response

        def _new_conn(self) -> socket.socket:
            return _connect(self, resolve)

        def send(self, data: Any) -> None:
            if self.sock:
                self.sock.settimeout(_seconds_left())
            super().send(data)

    class SecureConnection(Connection, HTTPSConnection):
        pass

    class Pool(urllib3.HTTPConnectionPool):
        ConnectionCls = Connection

    class SecurePool(urllib3.HTTPSConnectionPool):
        ConnectionCls = SecureConnection

    return {"http": Pool, "https": SecurePool}


def _connect(conn: HTTPConnection, resolve: Resolve) -> socket.socket:
    """Each error that this raises is a `ConnectTimeoutError`, which proves that nothing was sent."""
    try:
        *others, last = resolve(conn.host, conn.port)
        for address in others:
            with suppress(OSError):
                return _connected(conn, address, _seconds_left() / 2)
        return _connected(conn, last, _seconds_left())
    except socket.gaierror as error:
        raise NameResolutionError(conn.host, conn, error) from error
    except TimeoutError as error:
        raise ConnectTimeoutError(conn, "The connection timed out.") from error
    except (OSError, UnicodeError) as error:
        raise NewConnectionError(conn, type(error).__name__) from error


def _connected(conn: HTTPConnection, address: str, seconds: float) -> socket.socket:
    sock = create_connection((address, conn.port), seconds, socket_options=conn.socket_options)
    # For the TLS handshake, which Python times as a whole.
    sock.settimeout(max(_ends_at.get() - time.monotonic(), 0.001))
    return sock


@cache
def _tls(trusted: str) -> ssl.SSLContext:
    """Shared, since loading the certificates takes longer than a call."""
    context = urllib3.util.create_urllib3_context()
    context.load_verify_locations(**{"capath" if Path(trusted).is_dir() else "cafile": trusted})
    return context
