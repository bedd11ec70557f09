"""The `payonce` command, as if on a host of its own. Only what lies beneath Payonce is changed.

The clock is off by the seconds in the file that DRILL_CLOCK names, and jumps when that changes.
DRILL_DETOUR, as PORT:OTHER_PORT, sends the calls for one port to another.
"""

import os
import socket
import threading
import time
from pathlib import Path
from typing import Any

import time_machine
import uuid_utils

from payonce.cli import main

_POLL_SECONDS = 0.1
_UUID_BITS_AFTER_MILLISECONDS = 80


class Clock:
    def __init__(self, path: Path) -> None:
        self._path, self._off_seconds = path, 0
        self._true_uuid7 = uuid_utils.uuid7

    def install(self) -> None:
        self._traveller = time_machine.travel(time.time()).start()
        time.time()  # It stands still until it is first read.
        # An id begins with the time, which its library reads outside Python.
        uuid_utils.uuid7 = self._uuid7  # type: ignore[assignment]
        self._set()
        self._follow()
        os.register_at_fork(after_in_child=self._follow)

    def _follow(self) -> None:
        def keep_setting() -> None:
            while True:
                time.sleep(_POLL_SECONDS)
                self._set()

        threading.Thread(target=keep_setting, daemon=True).start()

    def _set(self) -> None:
        wanted = int(self._path.read_text())
        self._traveller.shift(wanted - self._off_seconds)
        self._off_seconds = wanted

    def _uuid7(self) -> uuid_utils.UUID:
        return uuid_utils.UUID(int=self._true_uuid7().int + (1000 * self._off_seconds << _UUID_BITS_AFTER_MILLISECONDS))


def take_detour(closed_port: int, other_port: int) -> None:
    """A provider's address is in the database, so no setting could change it for one worker alone."""
    look_up = socket.getaddrinfo

    def redirected(host: Any, port: Any, *args: Any, **options: Any) -> Any:
        return look_up(host, other_port if port == closed_port else port, *args, **options)

    socket.getaddrinfo = redirected


if __name__ == "__main__":
    Clock(Path(os.environ["DRILL_CLOCK"])).install()
    if detour := os.environ.get("DRILL_DETOUR"):
        take_detour(*map(int, detour.split(":")))
    main()
