"""One worker process: it serves every door, scoring from the shared model that the keeper posts."""

import asyncio
import gc
import os
import socket
import sys
from contextlib import suppress

import uvloop

from bayesgate import mail, model
from bayesgate.gateways.spamd import SpamdDoor
from bayesgate.http.front import Front
from bayesgate.http.json_body import count_values
from bayesgate.http.server import HttpServer
from bayesgate.runtime.rpc import RpcClient, framed, receive
from bayesgate.runtime.service import Service
from bayesgate.runtime.shared_model import SharedModelReader
from bayesgate.runtime.supervisor import GRACE_SECONDS, WorkerConfig


async def _serve(config: WorkerConfig, connection: socket.socket) -> None:
    # Without its keeper a worker would score with an ever older model, and hold the port against a restart.
    link = RpcClient(on_lost=lambda: os._exit(1))
    service = Service(config.settings, config.access, SharedModelReader(config.shared, config.row), link)
    spamd = SpamdDoor(service)
    server = HttpServer(Front(service), service, GRACE_SECONDS, stop_with=spamd.stop)
    gc.freeze()  # else every full collection walks all that was imported
    connection.sendall(framed("ready"))
    await asyncio.get_running_loop().create_unix_connection(lambda: link, sock=connection)
    await spamd.start([socket.socket(fileno=descriptor) for descriptor in config.spamd])
    await server.serve([socket.socket(fileno=config.http)])


def main() -> None:
    connection = socket.socket(fileno=int(sys.argv[1]))
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        mail.warm_up()
        model.warm_up()
        count_values(b"")
        uvloop.run(_serve(receive(connection), connection))


if __name__ == "__main__":
    main()
