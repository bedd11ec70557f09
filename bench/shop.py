"""A merchant's webhook endpoint that costs as little as Python can. It notes when it first heard of each payment."""

import asyncio
import json
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import cast

from payonce.sandbox.ports import HOST

_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")


@dataclass(frozen=True)
class Shop:
    url: str
    heard_at: dict[str, float] = field(default_factory=dict)


class _Connection(asyncio.Protocol):
    def __init__(self, heard_at: dict[str, float]) -> None:
        self._heard_at, self._received = heard_at, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, _, body = self._received.partition(b"\r\n\r\n")
        if (length := _LENGTH.search(head)) and len(body) == int(length[1]):
            self._received = b""
            self._heard_at.setdefault(json.loads(body)["data"]["id"], time.time())
            self._transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


@contextmanager
def shop() -> Iterator[Shop]:
    loop, heard_at = asyncio.new_event_loop(), dict[str, float]()
    server = loop.run_until_complete(loop.create_server(lambda: _Connection(heard_at), HOST, 0, backlog=1024))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield Shop(f"http://{HOST}:{server.sockets[0].getsockname()[1]}/hooks", heard_at)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
