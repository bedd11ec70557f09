"""TCP ports on loopback, the only address the local stack listens on."""

import itertools
import random
import socket

HOST = "127.0.0.1"

# Below the ports that the system hands out by itself. Any outgoing connection could take one of those
# before our server has bound it, or while it restarts.
_OURS = range(10_000, 32_768)
# Shuffled, so that stacks side by side keep out of each other's way.
_turns = itertools.cycle(random.Random().sample(_OURS, len(_OURS)))


def is_free(port: int) -> bool:
    try:
        with socket.create_server((HOST, port)):
            return True
    except OSError:
        return False


def free_port(preferred: int | None = None) -> int:
    """Ports are given in turn, so two that are chosen before either is bound still differ."""
    if preferred and is_free(preferred):
        return preferred
    for port in itertools.islice(_turns, len(_OURS)):
        if is_free(port):
            return port
    raise OSError(f"No port from {_OURS[0]} to {_OURS[-1]} is free on {HOST}.")
