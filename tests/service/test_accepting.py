"""Connections that wait together are taken in together."""

import asyncio
import socket
from contextlib import ExitStack

import pytest
import uvloop

from bayesgate.runtime.listening import accept_on


def test_waiting_connections_are_accepted_in_one_turn_and_closing_frees_the_port():
    turn, accepted_in = 0, []

    class Noting(asyncio.Protocol):
        def connection_made(self, transport):
            accepted_in.append(turn)
            transport.close()

    async def serve(bound, clients):
        nonlocal turn
        address = bound.getsockname()
        servers = await accept_on(bound, Noting)
        for _ in range(5):
            clients.enter_context(socket.create_connection(address))
        async with asyncio.timeout(10):
            while len(accepted_in) < 5:
                turn += 1
                await asyncio.sleep(0)
        for server in servers:
            server.close()
        return address

    with ExitStack() as clients:
        address = uvloop.run(serve(socket.create_server(("127.0.0.1", 0)), clients))

    assert len(set(accepted_in)) == 1
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)
