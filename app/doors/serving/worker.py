"""One worker process: it serves every door, scoring from the board that the keeper posts."""

import asyncio
import gc
import os
import socket
import sys
from contextlib import suppress

import uvloop

from app import mail, model
from app.doors.gateway.spamd import SpamdDoor
from app.doors.http.front import Front
from app.doors.http.json_body import count_values
from app.doors.serving.http_server import HttpServer
from app.doors.serving.supervisor import GRACE_SECONDS, Brief
from app.service.board import BoardReader
from app.service.gate import Gate
from app.service.link import Link, framed, receive


async def _serve(brief: Brief, connection: socket.socket) -> None:
    # Without its keeper a worker would score with an ever older model, and hold the port against a restart.
    link = Link(on_lost=lambda: os._exit(1))
    gate = Gate(brief.settings, brief.access, BoardReader(brief.board, brief.row), link)
    spamd = SpamdDoor(gate)
    server = HttpServer(Front(gate), gate, GRACE_SECONDS, stop_with=spamd.stop)
    gc.freeze()  # else every full collection walks all that was imported
    connection.sendall(framed("ready"))
    await asyncio.get_running_loop().create_unix_connection(lambda: link, sock=connection)
    await spamd.start([socket.socket(fileno=descriptor) for descriptor in brief.spamd])
    await server.serve([socket.socket(fileno=brief.http)])


def main() -> None:
    connection = socket.socket(fileno=int(sys.argv[1]))
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        mail.warm_up()
        model.warm_up()
        count_values(b"")
        uvloop.run(_serve(receive(connection), connection))


if __name__ == "__main__":
    main()
