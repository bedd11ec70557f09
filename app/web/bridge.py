"""Running Flask from the event loop. A request takes a thread once it is read, and gives it back before the reply.

A small body is read for anyone. For a larger one Flask first runs without it, so that its own checks of the caller
and the size come first. If it gets as far as reading, that run is given up, the body goes to disk, and it runs again.
So a view must change nothing before it reads its body.
"""

import asyncio
import io
import sys
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NoReturn, TypeAlias
from urllib.parse import unquote_to_bytes
from wsgiref.types import WSGIEnvironment

import flask
import structlog
from werkzeug.exceptions import RequestEntityTooLarge

log = structlog.get_logger()

Message: TypeAlias = dict[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]

# The most of a body, or about the most of a reply, that is held in memory.
_PART_BYTES = 64 * 1024


class _BodyWanted(BaseException):
    """Not an Exception, which Flask would answer with a 500."""

    def __init__(self, limit_bytes: int) -> None:
        self.limit_bytes = limit_bytes


class _Unread(io.RawIOBase):
    def readinto(self, _buffer: object) -> NoReturn:
        if (limit_bytes := flask.request.max_content_length) is None:
            raise RequestEntityTooLarge
        raise _BodyWanted(limit_bytes)


class _Reply:
    """Flask's answer. Its methods may block, so they run in a thread."""

    def __init__(self, app: flask.Flask, environ: WSGIEnvironment) -> None:
        self._body: Iterable[bytes] = app(environ, self._start)  # type: ignore[arg-type]
        self._chunks = iter(self._body)

    def _start(self, status: str, headers: list[tuple[str, str]], _error: object = None) -> None:
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        self.head = {"type": "http.response.start", "status": int(status[:3]), "headers": encoded}

    def next_part(self) -> Message:
        part = b""
        for chunk in self._chunks:
            part += chunk
            if len(part) >= _PART_BYTES:
                break
        return {"type": "http.response.body", "body": part, "more_body": len(part) >= _PART_BYTES}

    def close(self) -> None:
        try:
            getattr(self._body, "close", lambda: None)()
        except Exception as error:
            log.error("request_crashed", exc_info=error)


class Bridge:
    def __init__(self, app: flask.Flask, threads: int) -> None:
        self._app = app
        self._loop = asyncio.get_running_loop()
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="web")

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        with SpooledTemporaryFile(_PART_BYTES) as body:
            try:
                reply, part = await self._answer(_environ(scope), receive, body)
            except ConnectionAbortedError:
                return
        is_streamed = part["more_body"]
        try:
            await send(reply.head)
            await send(part)
            while part["more_body"]:
                part = await self._loop.run_in_executor(self._threads, reply.next_part)
                await send(part)
        finally:
            if is_streamed:
                self._threads.submit(reply.close)

    async def _answer(self, environ: WSGIEnvironment, receive: Receive, body: IO[bytes]) -> tuple[_Reply, Message]:
        size_bytes, limit_bytes, is_whole = int(environ.get("CONTENT_LENGTH", 0)), _PART_BYTES, False
        while True:
            while not is_whole and size_bytes <= limit_bytes:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise ConnectionAbortedError
                body.write(message["body"])
                size_bytes, is_whole = max(size_bytes, body.tell()), not message["more_body"]
            if is_whole:
                body.seek(0)
            given = {"CONTENT_LENGTH": str(size_bytes), "wsgi.input": body if is_whole else _Unread()}
            answered: asyncio.Future[tuple[_Reply, Message]] = self._loop.create_future()
            self._threads.submit(self._run, environ | given, answered)
            try:
                return await answered
            except _BodyWanted as wanted:
                limit_bytes = wanted.limit_bytes

    def _run(self, environ: WSGIEnvironment, answered: asyncio.Future[tuple[_Reply, Message]]) -> None:
        try:
            reply = _Reply(self._app, environ)
            part = reply.next_part()
        except (Exception, _BodyWanted) as error:  # noqa: BLE001 - Raised again in the event loop.
            self._loop.call_soon_threadsafe(answered.set_exception, error)
            return
        self._loop.call_soon_threadsafe(answered.set_result, (reply, part))
        # After the reply is handed over, so that the client does not wait for what `call_on_close` does.
        if not part["more_body"]:
            reply.close()


def _environ(scope: Message) -> WSGIEnvironment:
    host, port = scope["server"] or ("", 0)
    environ = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote_to_bytes(scope["raw_path"]).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": host,
        "SERVER_PORT": str(port),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": scope["client"][0] if scope["client"] else "",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }
    for name, value in scope["headers"]:
        # With an underscore, a header could pass for one that a proxy has checked. Chunks are already joined.
        if b"_" not in name and name != b"transfer-encoding":
            key = name.decode("latin-1").upper().replace("-", "_")
            key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
            text = value.decode("latin-1")
            environ[key] = f"{environ[key]},{text}" if key in environ else text
    return environ
