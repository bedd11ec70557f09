"""`serve` with one thread and a small application: PORT [BOUND=NUMBER ...]."""

import hashlib
import sys
from types import SimpleNamespace

from flask import Flask, Response, request

from app.web import connections
from app.web.server import serve

DOWNLOAD_BYTES = 64 * 2**20

app = Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = 2**22


@app.route("/", methods=["GET", "POST"])
def echo():
    return {"sha256": hashlib.sha256(request.data).hexdigest(), "scheme": request.scheme, **request.headers}


@app.get("/download")
def download():
    return Response(bytes(2**16) for _ in range(DOWNLOAD_BYTES // 2**16))


if __name__ == "__main__":
    for name, number in (each.split("=") for each in sys.argv[2:]):
        setattr(connections, name, int(number))
    serve(lambda: app, SimpleNamespace(web_processes=1, web_threads=1), f"127.0.0.1:{sys.argv[1]}")
