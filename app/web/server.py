"""The web process. gunicorn keeps the processes, and in each an event loop does all the reading and writing.

So a slow client holds a socket and never a thread. On SIGTERM a process finishes the requests that it has.
"""

import asyncio
import logging
import os
from collections.abc import Callable
from typing import cast

import uvicorn
import uvloop
from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.workers.base import Worker

from app.settings import Settings
from app.web.bridge import Bridge
from app.web.connections import KEEP_ALIVE_SECONDS, Connection


class _Worker(Worker):  # type: ignore[misc]
    def run(self) -> None:
        uvloop.run(self._serve())

    async def _serve(self) -> None:
        config = uvicorn.Config(
            Bridge(self.wsgi, self.cfg.threads),
            http=Connection,
            ws="none",
            lifespan="off",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            forwarded_allow_ips=self.cfg.forwarded_allow_ips,
            server_header=False,
            access_log=False,
            log_config=None,
            log_level="warning",
        )
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve([listener.sock for listener in self.sockets]))
        while not serving.done():
            self.notify()
            if not self.alive or os.getppid() != self.ppid:
                server.should_exit = True
            for connection in list(server.server_state.connections):
                cast(Connection, connection).drop_if_overdue()
            await asyncio.wait([serving], timeout=1)
        serving.result()


def serve(load: Callable[[], Flask], settings: Settings, bind: str) -> None:
    """`load` runs in each child process, since a connection must not cross a fork."""
    options = {
        "bind": bind,
        "workers": settings.web_processes,
        "worker_class": _Worker,
        "threads": settings.web_threads,
        # Longer than the longest `wait`.
        "graceful_timeout": 30,
        "loglevel": "warning",
        "on_starting": _join_our_log,
        "control_socket_disable": True,
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Flask:
            return load()

    Server().run()


def _join_our_log(_arbiter: object) -> None:
    """So that gunicorn's lines are JSON, and redacted like any others."""
    logger = logging.getLogger("gunicorn.error")
    logger.handlers.clear()
    logger.propagate = True
