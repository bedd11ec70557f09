"""What a client may cost the web process: uvicorn's connection, with bounds on time, size and number."""

import asyncio
import math
from time import monotonic
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# Longer than a load balancer keeps an idle connection (60 s at AWS, 600 s at Google), so that it is the one to close.
KEEP_ALIVE_SECONDS = 620
# To send a request, or to take the next part of a reply. A body that keeps up the slowest rate may take longer.
PATIENCE_SECONDS = 30
SLOWEST_BYTES_PER_SECOND = 8 * 1024
MAX_CONNECTIONS = 1000
MAX_HEAD_BYTES = 32 * 1024
MAX_HEADERS = 100
MAX_PIPELINED = 16
_PATIENCE_WHILE_STOPPING_SECONDS = 2


class Connection(HttpToolsProtocol):
    _waiting_since = math.inf  # For the client. Infinite while it is the client who waits.
    _patience_seconds: float = KEEP_ALIVE_SECONDS
    _is_reading = _is_stopping = False
    _bytes_outside_body = 0

    def drop_if_overdue(self) -> None:
        patience_seconds = _PATIENCE_WHILE_STOPPING_SECONDS if self._is_stopping else self._patience_seconds
        if monotonic() - self._waiting_since > patience_seconds:
            self._drop()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_clock()
        if len(self.connections) > MAX_CONNECTIONS:
            # Not the newcomer, or silent clients could take every place and keep it for minutes.
            min(cast(set[Connection], self.connections), key=lambda each: each._waiting_since)._drop()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._bytes_outside_body += len(data)
        try:
            self.parser.feed_data(data)
            if self._bytes_outside_body > MAX_HEAD_BYTES or len(self.headers or ()) > MAX_HEADERS:
                raise httptools.HttpParserError
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            self.logger.warning("invalid_http")
            self.send_400_response("The request is not valid HTTP, or its URL or headers are too long.")

    def on_message_begin(self) -> None:
        if len(self.pipeline) >= MAX_PIPELINED:
            raise httptools.HttpParserError
        super().on_message_begin()
        self._is_reading = True
        self._start_clock()

    def on_headers_complete(self) -> None:
        head_bytes = len(self.url) + sum(len(name) + len(value) for name, value in self.headers)
        if head_bytes > MAX_HEAD_BYTES or len(self.headers) > MAX_HEADERS or self.parser.get_method() == b"CONNECT":
            raise httptools.HttpParserError
        self._bytes_outside_body = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            self.headers = []  # Or trailers would join the headers, unseen by a proxy.

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._bytes_outside_body = 0
        if not self.cycle.response_complete:
            self._waiting_since = min(monotonic(), self._waiting_since + len(body) / SLOWEST_BYTES_PER_SECOND)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
            self._is_reading = False
            self._start_clock()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._start_clock()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._start_clock()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._start_clock()

    def shutdown(self) -> None:
        super().shutdown()
        self._is_stopping = True

    def _start_clock(self) -> None:
        if self._is_reading or self.flow.write_paused:
            self._waiting_since, self._patience_seconds = monotonic(), PATIENCE_SECONDS
        elif self.cycle is None or self.cycle.response_complete:
            self._waiting_since, self._patience_seconds = monotonic(), KEEP_ALIVE_SECONDS
        else:
            self._waiting_since = math.inf

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 with each request, and the parser would skip its body. So read it again."""
        line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        headers = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(b"\r\n".join([line, *headers, b"", rest]))
