"""Calls to the keeper, from its workers and from shell commands.

A worker's call names a function of the service, which the keeper runs with itself as the first argument.
Reports have a socket of their own: the operator never waits behind them, and they need not change threads.
"""

import asyncio
import pickle
import socket
import threading
from collections.abc import Awaitable, Callable, Container, Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, Final, Generic, NamedTuple, TypeVar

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


class KeeperLink:
    """The worker's end."""

    def __init__(self, ends: Channels, reporting: Container[object], on_lost: Callable[[], None]) -> None:
        self.waiting: dict[int, asyncio.Future[Any]] = {}
        self._ends, self._reporting, self._on_lost = ends, reporting, on_lost
        self._polls: asyncio.Transport | None = None
        self._numbers = count()

    async def connect(self) -> None:
        self._general = await self._listen(self._ends.general, self._on_reply)
        self._reports = await self._listen(self._ends.reports, self._on_reply)

    async def answer_polls(self, answer: Callable[[Any], object]) -> None:
        """The first answer tells the keeper that this worker is ready."""
        self._polls = await self._listen(
            self._ends.polls, lambda transport, poll: transport.write(framed(True, answer(poll)))
        )

    def hand_over_early(self, take: Callable[[], object]) -> None:
        """Unless the socket is full: then it waits for the next poll."""
        if (polls := self._polls) and not (polls.get_write_buffer_size() or polls.is_closing()):
            polls.write(framed(False, take()))

    def close(self) -> None:
        for transport in filter(None, (self._general, self._reports, self._polls)):
            transport.close()

    async def call(self, call: Call, timeout: float) -> Any:
        number = next(self._numbers)
        (self._reports if call[0] in self._reporting else self._general).write(pickle.dumps((number, call)))
        answered = self.waiting[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(timeout):
                result = await answered
        except TimeoutError:
            raise UnavailableError("the store did not answer in time; the change may still be made") from None
        if isinstance(result, BayesgateError):
            raise result
        return result

    def _on_reply(self, _: asyncio.Transport, number: int, result: object) -> None:
        if not (answered := self.waiting.pop(number)).done():
            answered.set_result(result)

    async def _listen(self, end: socket.socket, on_values: Callable[..., None]) -> asyncio.Transport:
        loop = asyncio.get_running_loop()
        return (await loop.create_unix_connection(lambda: _Values(on_values, self._on_lost), sock=end))[0]


class _Values(asyncio.Protocol):
    def __init__(self, on_value: Callable[..., None], on_lost: Callable[[], None]) -> None:
        self._on_value, self._on_lost = on_value, on_lost
        self._received = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._received += data
        for value in take_whole(self._received):
            self._on_value(self._transport, *value)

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
