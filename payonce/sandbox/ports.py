"""TCP ports on loopback, the only address the local stack listens on."""

import socket

HOST = "127.0.0.1"


def is_free(port: int) -> bool:
    try:
        with socket.create_server((HOST, port)):
            return True
    except OSError:
        return False


def free_port(preferred: int | None = None) -> int:
    if preferred and is_free(preferred):
        return preferred
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])
