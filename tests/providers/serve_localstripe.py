"""Run as a script: serves localstripe on loopback, and prints its port.

Its own command listens on every interface and keeps its state in one fixed file.
"""

import pickle
import socket
from pathlib import Path

from aiohttp import web
from localstripe.resources import PaymentIntent, Store
from localstripe.server import app

Store.dump_to_disk = lambda store: Path("localstripe.pickle").write_bytes(pickle.dumps(store))

# It refuses this parameter of Stripe's, which only rules out methods that redirect.
create = PaymentIntent._api_create
PaymentIntent._api_create = lambda automatic_payment_methods=None, **data: create(**data)

listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
web.run_app(app, sock=listener, print=None)
