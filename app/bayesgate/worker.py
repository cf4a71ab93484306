"""One worker process: it serves every door, scoring from the shared model that the keeper posts."""

import asyncio
import gc
import os
import pickle
import signal
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import uvloop

from bayesgate import mail, model
from bayesgate.application import application
from bayesgate.gateways.milter import MilterConnection
from bayesgate.gateways.socket_door import SocketDoor
from bayesgate.gateways.spamd import SpamdConnection
from bayesgate.http.server import HttpDoor
from bayesgate.runtime.calls import Channels, KeeperLink
from bayesgate.runtime.listening import Sockets
from bayesgate.runtime.service import Service
from bayesgate.runtime.shared_model import FILE_COUNT
from bayesgate.runtime.supervisor import GRACE_SECONDS, WorkerConfig


@asynccontextmanager
async def open_doors(service: Service, sockets: Sockets, grace_seconds: float) -> AsyncIterator[None]:
    """On leaving, the requests under way have `grace_seconds` to finish."""
    doors: list[HttpDoor | SocketDoor] = [HttpDoor(service, application(service))]
    doors += SocketDoor(service, SpamdConnection), SocketDoor(service, MilterConnection)
    for door, bound in zip(doors, sockets, strict=True):
        await door.start(bound)
    try:
        yield
    finally:
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_seconds):
                await asyncio.gather(*(door.stop() for door in doors))


async def _serve(config: WorkerConfig, channels: Channels, files: list[int]) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(stop_signal, stopping.set)
    # Without its keeper a worker would score with an ever older model, and hold the port against a restart.
    links = [KeeperLink(end, on_lost=lambda: os._exit(1)) for end in channels]
    service = Service(config.settings, config.access, files, links)
    await service.connect()
    sockets = [[socket.socket(fileno=each) for each in door] for door in config.descriptors]
    async with open_doors(service, sockets, GRACE_SECONDS):
        gc.freeze()  # else every full collection walks all that was imported
        gc.set_threshold(5_000)  # more objects than a usual batch of requests holds
        await service.answer_polls()
        await stopping.wait()
    await service.last_flush()


def main() -> None:
    channels = Channels(*(socket.socket(fileno=int(descriptor)) for descriptor in sys.argv[1:]))
    gc.set_threshold(100_000)  # searching the compiler's objects would take a tenth of a first start
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        mail.warm_up()
        model.warm_up()
        files = socket.recv_fds(channels.general, 1, FILE_COUNT)[1]
        with channels.general.makefile("rb") as stream:
            config = pickle.load(stream)
        uvloop.run(_serve(config, channels, files))


if __name__ == "__main__":
    main()
