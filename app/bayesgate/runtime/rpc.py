"""Calls from a worker to its keeper, over a private socket pair.

A call names a function of the service, which the keeper runs with itself as the first argument.
"""

import asyncio
import pickle
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from itertools import count
from typing import Any, Final

from bayesgate.errors import BayesgateError, UnavailableError
from bayesgate.log import as_refusal

_LENGTH_BYTES: Final = 8

Call = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]


def framed(value: object) -> bytes:
    payload = pickle.dumps(value)
    return len(payload).to_bytes(_LENGTH_BYTES) + payload


def receive(connection: socket.socket) -> Any:
    """The next value. Raises EOFError once the other side has gone."""
    return pickle.loads(
        _receive_exactly(connection, int.from_bytes(_receive_exactly(connection, _LENGTH_BYTES)))
    )


def _receive_exactly(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (piece := connection.recv(size - len(data), socket.MSG_WAITALL)):
            raise EOFError
        data += piece
    return data


def outcome_of(keeper: object, call: Call, encode: Callable[[Any], bytes] = bytes) -> bytes | BayesgateError:
    """The call's encoded result, or its refusal."""
    function, arguments, options = call
    try:
        return encode(function(keeper, *arguments, **options))
    except Exception as error:
        return as_refusal(error)


def answer_calls(
    connection: socket.socket,
    keeper: object,
    executor_for: Callable[[Call], Executor],
    on_ready: Callable[[], None],
) -> None:
    """The keeper's end, until the worker has gone. A worker sends None once its doors are open."""
    sending = threading.Lock()

    def answer(number: int, call: Call) -> None:
        reply = outcome_of(keeper, call, lambda result: framed((number, result)))
        if isinstance(reply, BayesgateError):
            reply = framed((number, reply))
        with sending, suppress(OSError):
            connection.sendall(reply)

    with connection, suppress(EOFError, OSError, RuntimeError):  # the last: the executors were shut down
        while True:
            if (sent := receive(connection)) is None:
                on_ready()
            else:
                executor_for(sent[1]).submit(answer, *sent)


def _give_up(answered: asyncio.Future[Any]) -> None:
    if not answered.done():
        answered.set_result(
            UnavailableError("the store did not answer in time; the change may still be made")
        )


class RpcClient(asyncio.Protocol):
    """The worker's end."""

    def __init__(self, on_lost: Callable[[], None]) -> None:
        self._on_lost = on_lost
        self._numbers = count()
        self._received = bytearray()
        self.waiting: dict[int, asyncio.Future[Any]] = {}
        self._transport: Any = None

    async def call(self, call: Call, timeout: float) -> Any:
        loop = asyncio.get_running_loop()
        number, answered = next(self._numbers), loop.create_future()
        self.waiting[number] = answered
        self._transport.write(framed((number, call)))
        timer = loop.call_later(timeout, _give_up, answered)
        try:
            result = await answered
        finally:
            timer.cancel()
        if isinstance(result, BayesgateError):
            raise result
        return result

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= (end := _LENGTH_BYTES + int.from_bytes(received[:_LENGTH_BYTES])):
            number, result = pickle.loads(received[_LENGTH_BYTES:end])
            del received[:end]
            if not (answered := self.waiting.pop(number)).done():
                answered.set_result(result)

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_lost()
