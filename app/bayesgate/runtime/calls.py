"""Calls to the keeper, from its workers and from shell commands.

A worker's call names a function of the service, which the keeper runs with itself as the first argument.
Reports have a socket of their own: the operator never waits behind them, and they need not change threads.
"""

import asyncio
import pickle
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, Final, Generic, NamedTuple, TypeVar, cast

from bayesgate.errors import BayesgateError, UnavailableError
from bayesgate.log import as_refusal

Item = TypeVar("Item")
Result = TypeVar("Result")

_LENGTH_BYTES: Final = 8
# Some tens of milliseconds of reports, for which other changes have to wait.
MOST_AT_ONCE: Final = 100


class Channels(NamedTuple):
    """One side's ends."""

    general: socket.socket
    reports: socket.socket
    polls: socket.socket


def channel_pair() -> tuple[Channels, Channels]:
    ours, theirs = zip(*(socket.socketpair() for _ in Channels._fields), strict=True)
    return Channels(*ours), Channels(*theirs)


def framed(*values: object) -> bytes:
    """For a reader that cannot wait for the rest of a pickle."""
    payload = pickle.dumps(values)
    return len(payload).to_bytes(_LENGTH_BYTES) + payload


def take_whole(received: bytearray) -> Iterator[Any]:
    """The values that have arrived in full."""
    while len(received) >= (end := _LENGTH_BYTES + int.from_bytes(received[:_LENGTH_BYTES])):
        value = pickle.loads(received[_LENGTH_BYTES:end])
        del received[:end]
        yield value


def answer_calls(
    connection: socket.socket,
    perform: Callable[[Any], object],
    run: Callable[..., object],
    encode: Callable[[int, object], bytes] = framed,
) -> None:
    """The keeper's end, in a thread that ends with the connection. `run` chooses each call's thread."""
    sending = threading.Lock()

    def answer(number: int, call: object) -> None:
        try:
            reply = encode(number, perform(call))
        except Exception as error:
            reply = encode(number, as_refusal(error))
        with sending, suppress(OSError):
            connection.sendall(reply)

    def read() -> None:
        ended = EOFError, OSError, pickle.UnpicklingError, RuntimeError  # the last once `run` is shut down
        with connection, connection.makefile("rb") as calls, suppress(*ended):
            while True:
                run(answer, *pickle.load(calls))

    threading.Thread(target=read, daemon=True).start()


class KeeperLink(asyncio.Protocol):
    """The worker's end of one channel."""

    def __init__(self, end: socket.socket, on_lost: Callable[[], None]) -> None:
        self.waiting: dict[int, asyncio.Future[Any]] = {}
        self.transport: asyncio.Transport | None = None
        self._end, self._on_lost = end, on_lost
        self._numbers, self._received = count(), bytearray()

    async def connect(self, take: Callable[..., None] | None = None) -> None:
        """`take` gets what the keeper sends, where that is not the replies to calls."""
        self._take = take or (lambda number, result: _settle(self.waiting.pop(number), result))
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=self._end)

    async def call(self, call: Callable[..., Any], arguments: tuple[Any, ...], timeout: float) -> Any:
        assert self.transport
        self.transport.write(pickle.dumps((number := next(self._numbers), (call, arguments))))
        answered = self.waiting[number] = asyncio.get_running_loop().create_future()
        try:
            return await asyncio.wait_for(answered, timeout)
        except TimeoutError:
            raise UnavailableError("the store did not answer in time; the change may still be made") from None

    def close(self) -> None:
        (self.transport or self._end).close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        for values in take_whole(self._received):
            self._take(*values)

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_lost()


class Batcher(Generic[Item, Result]):
    """Items that come together, or during one call of `send`, share the next."""

    def __init__(self, send: Callable[[list[Item]], Awaitable[Sequence[Result | BayesgateError]]]) -> None:
        self._send = send
        self.sender: asyncio.Task[None] | None = None
        self.waiting: list[tuple[Item, asyncio.Future[Result]]] = []

    def submit(self, item: Item) -> asyncio.Future[Result]:
        if not self.waiting:
            self.sender = asyncio.create_task(self._send_all())
        self.waiting.append((item, answered := asyncio.get_running_loop().create_future()))
        return answered

    async def _send_all(self) -> None:
        while self.waiting:
            try:
                answers = await self._send([item for item, _ in self.waiting[:MOST_AT_ONCE]])
            except Exception as error:
                # The rest would only wait for the same failure in turn.
                answers = [as_refusal(error)] * len(self.waiting)
            for (_, answered), answer in zip(self.waiting, answers, strict=False):
                _settle(answered, answer)
            del self.waiting[: len(answers)]


def _settle(answered: asyncio.Future[Any], answer: object) -> None:
    """Its caller may have stopped waiting."""
    if not answered.done():
        if isinstance(answer, BayesgateError):
            answered.set_exception(answer)
        else:
            answered.set_result(answer)
