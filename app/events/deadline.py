"""A limit on a whole HTTP exchange.

A timeout counts from the last byte, so a receiver that drips its reply could hold a thread for ever.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import requests
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection


class Deadline:
    def __init__(self) -> None:
        self.passed = False
        self.sockets: list[socket.socket] = []

    def cut_off(self) -> None:
        self.passed = True
        for each in self.sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


_current: ContextVar[Deadline] = ContextVar("deadline")


class _Watched(HTTPConnection):
    def _new_conn(self) -> socket.socket:
        opened, deadline = super()._new_conn(), _current.get()
        # A copy, because TLS takes the original over.
        deadline.sockets.append(opened.dup())
        if deadline.passed:
            deadline.cut_off()
        return opened


class _WatchedTLS(_Watched, HTTPSConnection):
    pass


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Watched


class _TLSPool(HTTPSConnectionPool):
    ConnectionCls = _WatchedTLS


@contextmanager
def cut_off_after(session: requests.Session, seconds: float) -> Iterator[Deadline]:
    """Shut down whatever connections a new session opens, once the time is up."""
    for adapter in session.adapters.values():
        if isinstance(adapter, HTTPAdapter):
            adapter.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _TLSPool}
    _current.set(deadline := Deadline())
    timer = threading.Timer(seconds, deadline.cut_off)
    timer.start()
    try:
        yield deadline
    finally:
        timer.cancel()
        for each in deadline.sockets:
            each.close()
