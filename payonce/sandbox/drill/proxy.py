"""A TCP proxy on loopback that can be told to swallow everything. Each argument is LISTEN_PORT:TARGET_PORT.

While it is cut, neither end hears anything, not even that the other has hung up. When it is mended, the connections
that lost something are closed, since a stream cannot go on after a gap.
"""

import asyncio
import signal
import sys
from contextlib import suppress
from functools import partial

import uvloop

from payonce.sandbox.ports import HOST

CUT, MEND = signal.SIGUSR1, signal.SIGUSR2
_CHUNK_BYTES = 1 << 16


class Link:
    def __init__(self) -> None:
        self._is_cut = False
        self._broken: set[asyncio.StreamWriter] = set()

    def cut(self) -> None:
        self._is_cut = True
        print("cut", flush=True)

    def mend(self) -> None:
        print(f"mended, closing {len(self._broken)} sockets", flush=True)
        self._is_cut = False
        while self._broken:
            self._broken.pop().close()

    async def serve(self, port: int, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        try:
            from_server, to_server = await asyncio.open_connection(HOST, port)
        except OSError:
            self._hang_up(to_client)
        else:
            await asyncio.gather(self._carry(from_client, to_server), self._carry(from_server, to_client))

    async def _carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while (data := await source.read(_CHUNK_BYTES)) and not sink.is_closing():
                if self._is_cut:
                    self._broken.add(sink)
                else:
                    sink.write(data)
                    await sink.drain()
        self._hang_up(sink)

    def _hang_up(self, sink: asyncio.StreamWriter) -> None:
        if self._is_cut:
            self._broken.add(sink)
        else:
            sink.close()


async def main(routes: list[str]) -> None:
    link, loop = Link(), asyncio.get_running_loop()
    loop.add_signal_handler(CUT, link.cut)
    loop.add_signal_handler(MEND, link.mend)
    for listen, target in (map(int, route.split(":")) for route in routes):
        await asyncio.start_server(partial(link.serve, target), HOST, listen, backlog=1024)
    print("proxy_ready", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1:]))
