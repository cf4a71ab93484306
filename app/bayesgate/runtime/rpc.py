"""Calls from a worker to its keeper, over private socket pairs.

A call names a function of the service, which the keeper runs with itself as the first argument.
Reports have a pair of their own: the operator never waits behind them, and they need not change threads.
"""

import asyncio
import pickle
import socket
import threading
from collections.abc import Callable, Container
from contextlib import suppress
from itertools import count
from typing import Any, BinaryIO, Final, NamedTuple

from bayesgate.errors import BayesgateError, UnavailableError
from bayesgate.log import as_refusal

_LENGTH_BYTES: Final = 8

Call = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]
_Waiting = dict[int, asyncio.Future[Any]]


class Channels(NamedTuple):
    """One side's ends."""

    general: socket.socket
    reports: socket.socket


def channel_pair() -> tuple[Channels, Channels]:
    ours, theirs = zip(socket.socketpair(), socket.socketpair(), strict=True)
    return Channels(*ours), Channels(*theirs)


def framed(value: object) -> bytes:
    payload = pickle.dumps(value)
    return len(payload).to_bytes(_LENGTH_BYTES) + payload


def receive(stream: BinaryIO) -> Any:
    """The next value. Raises EOFError once the other side has gone."""
    size = int.from_bytes(stream.read(_LENGTH_BYTES))
    if len(payload := stream.read(size)) < max(size, 1):
        raise EOFError
    return pickle.loads(payload)


def outcome_of(keeper: object, call: Call, encode: Callable[[Any], bytes] = bytes) -> bytes | BayesgateError:
    """The call's encoded result, or its refusal."""
    function, arguments, options = call
    try:
        return encode(function(keeper, *arguments, **options))
    except Exception as error:
        return as_refusal(error)


def answer_calls(
    connection: socket.socket, keeper: object, run: Callable[..., object], on_ready: Callable[[], None]
) -> None:
    """The keeper's end, until the worker has gone. `run(function, *arguments)` chooses the thread."""
    sending = threading.Lock()

    def answer(number: int, call: Call) -> None:
        reply = outcome_of(keeper, call, lambda result: framed((number, result)))
        with sending, suppress(OSError):
            connection.sendall(framed((number, reply)) if isinstance(reply, BayesgateError) else reply)

    # RuntimeError: the keeper's threads were shut down.
    with connection, connection.makefile("rb") as calls, suppress(EOFError, OSError, RuntimeError):
        while True:
            if (sent := receive(calls)) is None:
                on_ready()
            else:
                run(answer, *sent)


class RpcClient:
    """The worker's end."""

    _general: asyncio.Transport
    _reports: asyncio.Transport

    def __init__(self, reporting: Container[Callable[..., Any]], on_lost: Callable[[], None]) -> None:
        self.waiting: _Waiting = {}
        self._reporting = reporting
        self._on_lost = on_lost
        self._numbers = count()

    async def connect(self, channels: Channels) -> None:
        connect = asyncio.get_running_loop().create_unix_connection
        self._general, self._reports = [
            (await connect(lambda: _Replies(self.waiting, self._on_lost), sock=each))[0] for each in channels
        ]

    def announce_ready(self) -> None:
        self._general.write(framed(None))

    def close(self) -> None:
        self._general.close()
        self._reports.close()

    async def call(self, call: Call, timeout: float) -> Any:
        loop, number = asyncio.get_running_loop(), next(self._numbers)
        (self._reports if call[0] in self._reporting else self._general).write(framed((number, call)))
        answered = self.waiting[number] = loop.create_future()
        timer = loop.call_later(timeout, _give_up, answered)
        try:
            result = await answered
        finally:
            timer.cancel()
        if isinstance(result, BayesgateError):
            raise result
        return result


def _give_up(answered: asyncio.Future[Any]) -> None:
    if not answered.done():
        answered.set_result(
            UnavailableError("the store did not answer in time; the change may still be made")
        )


class _Replies(asyncio.Protocol):
    def __init__(self, waiting: _Waiting, on_lost: Callable[[], None]) -> None:
        self._waiting = waiting
        self._on_lost = on_lost
        self._received = bytearray()

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= (end := _LENGTH_BYTES + int.from_bytes(received[:_LENGTH_BYTES])):
            number, result = pickle.loads(received[_LENGTH_BYTES:end])
            del received[:end]
            if not (answered := self._waiting.pop(number)).done():
                answered.set_result(result)

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_lost()
