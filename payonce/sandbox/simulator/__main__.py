"""Serve the simulator until SIGTERM or Ctrl-C."""

import argparse
import signal
import sqlite3
import sys
from pathlib import Path

from payonce.sandbox.simulator.server import Simulator

STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m payonce.sandbox.simulator", description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="on 127.0.0.1; by default any free port")
    parser.add_argument("--state-file", type=Path, help="keep accounts in this file across restarts")
    options = parser.parse_args()

    # Threads inherit the mask, so blocking first leaves sigwait as the only receiver.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        with Simulator(options.port, options.state_file) as simulator:
            print(f"Simulator listening on {simulator.url}", file=sys.stderr, flush=True)
            signal.sigwait(STOP_SIGNALS)
    except (OSError, OverflowError, sqlite3.Error) as error:
        sys.exit(f"The simulator cannot start: {error}")


if __name__ == "__main__":
    main()
