"""Calls from a worker to its keeper, over private socket pairs.

A call names a function of the service, which the keeper runs with itself as the first argument.
Reports have a pair of their own: the operator never waits behind them, and they need not change threads.
"""

import asyncio
import pickle
import socket
import threading
from collections.abc import Awaitable, Callable, Container, Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, BinaryIO, Final, Generic, NamedTuple, TypeVar

from bayesgate.errors import BayesgateError, UnavailableError
from bayesgate.log import as_refusal

Call = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]
Item = TypeVar("Item")
Result = TypeVar("Result")

_LENGTH_BYTES: Final = 8
# Some tens of milliseconds of reports, for which other changes have to wait.
_MOST_AT_ONCE: Final = 100


class Channels(NamedTuple):
    """One side's ends."""

    general: socket.socket
    reports: socket.socket
    polls: socket.socket


def channel_pair() -> tuple[Channels, Channels]:
    ours, theirs = zip(*(socket.socketpair() for _ in Channels._fields), strict=True)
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


def take_whole(received: bytearray) -> Iterator[Any]:
    """The values that have arrived in full."""
    while len(received) >= (end := _LENGTH_BYTES + int.from_bytes(received[:_LENGTH_BYTES])):
        value = pickle.loads(received[_LENGTH_BYTES:end])
        del received[:end]
        yield value


def answer_calls(
    connection: socket.socket, keeper: object, run: Callable[..., object], on_ready: Callable[[], None]
) -> None:
    """The keeper's end, until the worker has gone. `run(function, *arguments)` chooses the thread."""
    sending = threading.Lock()

    def answer(number: int, call: Call) -> None:
        function, arguments, options = call
        try:
            reply = framed((number, function(keeper, *arguments, **options)))
        except Exception as error:
            reply = framed((number, as_refusal(error)))
        with sending, suppress(OSError):
            connection.sendall(reply)

    # RuntimeError: the keeper's threads were shut down.
    with connection, connection.makefile("rb") as calls, suppress(EOFError, OSError, RuntimeError):
        while True:
            if (sent := receive(calls)) is None:
                on_ready()
            else:
                run(answer, *sent)


class KeeperLink:
    """The worker's end."""

    _transports: list[asyncio.Transport]

    def __init__(self, reporting: Container[Callable[..., Any]], on_lost: Callable[[], None]) -> None:
        self.waiting: dict[int, asyncio.Future[Any]] = {}
        self._reporting = reporting
        self._on_lost = on_lost
        self._numbers = count()

    async def connect(self, channels: Channels, answer_poll: Callable[[Any], object]) -> None:
        """Returns after the first poll, which says how the node is doing."""
        loop, polled = asyncio.get_running_loop(), asyncio.Event()

        def on_poll(transport: asyncio.Transport, poll: Any) -> None:
            transport.write(framed((True, answer_poll(poll))))
            polled.set()

        async def connected(end: socket.socket, on_value: Callable[..., None]) -> asyncio.Transport:
            return (await loop.create_unix_connection(lambda: _Values(on_value, self._on_lost), sock=end))[0]

        self._transports = [
            await connected(*pair)
            for pair in zip(channels, (self._on_reply, self._on_reply, on_poll), strict=True)
        ]
        await polled.wait()

    def announce_ready(self) -> None:
        self._transports[0].write(framed(None))

    def hand_over_early(self, take: Callable[[], object]) -> None:
        """Unless the socket is full: then it waits for the next poll."""
        polls = self._transports[-1]
        if not (polls.get_write_buffer_size() or polls.is_closing()):
            polls.write(framed((False, take())))

    def close(self) -> None:
        for transport in self._transports:
            transport.close()

    async def call(self, call: Call, timeout: float) -> Any:
        number = next(self._numbers)
        general, reports, _ = self._transports
        (reports if call[0] in self._reporting else general).write(framed((number, call)))
        answered = self.waiting[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(timeout):
                result = await answered
        except TimeoutError:
            raise UnavailableError("the store did not answer in time; the change may still be made") from None
        if isinstance(result, BayesgateError):
            raise result
        return result

    def _on_reply(self, _: asyncio.Transport, reply: tuple[int, Any]) -> None:
        number, result = reply
        if not (answered := self.waiting.pop(number)).done():
            answered.set_result(result)


class _Values(asyncio.Protocol):
    def __init__(self, on_value: Callable[..., None], on_lost: Callable[[], None]) -> None:
        self._on_value, self._on_lost = on_value, on_lost
        self._received = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._received += data
        for value in take_whole(self._received):
            self._on_value(self._transport, value)

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_lost()


class Batcher(Generic[Item, Result]):
    """Sends items to the keeper. Those that come during one call share the next."""

    def __init__(self, send: Callable[[list[Item]], Awaitable[Sequence[Result | BayesgateError]]]) -> None:
        self._send = send
        self._sender: asyncio.Task[None] | None = None
        self.waiting: list[tuple[Item, asyncio.Future[Result | BayesgateError]]] = []

    def post(self, item: Item) -> asyncio.Future[Result | BayesgateError]:
        """Nobody need wait for the answer."""
        answered = asyncio.get_running_loop().create_future()
        self.waiting.append((item, answered))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return answered

    async def flush(self) -> None:
        if self._sender:
            await self._sender

    async def submit(self, item: Item) -> Result:
        answer = await self.post(item)
        if isinstance(answer, BayesgateError):
            raise answer
        return answer

    async def _send_all(self) -> None:
        while self.waiting:
            try:
                answers = await self._send([item for item, _ in self.waiting[:_MOST_AT_ONCE]])
            except BayesgateError as refusal:
                # The rest would only wait for the same failure in turn.
                answers = [refusal] * len(self.waiting)
            for (_, answered), answer in zip(self.waiting, answers, strict=False):
                if not answered.done():
                    answered.set_result(answer)
            del self.waiting[: len(answers)]
