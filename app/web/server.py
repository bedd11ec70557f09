"""The web process: gunicorn with threads. On SIGTERM it finishes the requests that it has."""

import logging
from collections.abc import Callable

from flask import Flask
from gunicorn.app.base import BaseApplication

from app.settings import Settings


def serve(load: Callable[[], Flask], settings: Settings, bind: str) -> None:
    """`load` runs in each child process, since a connection must not cross a fork."""
    options = {
        "bind": bind,
        "workers": settings.web_processes,
        "worker_class": "gthread",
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
    """gunicorn quotes a malformed request, so its lines need redacting like any others."""
    logger = logging.getLogger("gunicorn.error")
    logger.handlers.clear()
    logger.propagate = True
