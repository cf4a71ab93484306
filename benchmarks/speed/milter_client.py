"""Send mail to any milter as Postfix would, leaving out the steps and replies that the milter declines."""

import re
import socket
import struct
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import Final, NamedTuple

from bayesgate.errors import UnavailableError

Address = int | Path  # a port on loopback, or a Unix socket
Reply = tuple[bytes, bytes]  # the command letter, and its data

_OFFER: Final = (6, 0x1FF, 0x1FFFFF)  # Postfix 3's version, actions and steps
# For each command, the bits by which a milter declines to be sent it, and to answer it.
_DECLINED: Final = {
    b"C": (0x1, 0x1000),
    b"H": (0x2, 0x2000),
    b"M": (0x4, 0x4000),
    b"R": (0x8, 0x8000),
    b"T": (0x200, 0x10000),
    b"L": (0x20, 0x80),
    b"N": (0x40, 0x40000),
    b"B": (0x10, 0x80000),
    b"E": (0, 0),
}
_FINAL_REPLIES: Final = b"acdrsty"
_CHUNK_BYTES: Final = 65535
_FIELD: Final = re.compile(rb"([!-9;-~]+)[ \t]*: ?(.*(?:\n[ \t].*)*)\n")


class Delivery(NamedTuple):
    raw: bytes
    recipients: tuple[str, ...] = ("user@site.example",)
    sender: str = "sender@sender.example"
    user: str = ""  # who logged in to send it
    queue_id: str = "4F2A1"


def packet(command: bytes, data: bytes = b"") -> bytes:
    return struct.pack("!I", len(data) + 1) + command + data


def _strings(*values: str) -> bytes:
    return "".join(f"{value}\0" for value in values).encode()


def _events(delivery: Delivery) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Each is a command, its macros and its data."""
    queue_id = _strings("i", delivery.queue_id)
    login = _strings("{auth_authen}", delivery.user) if delivery.user else b""
    yield b"M", queue_id + login, _strings(f"<{delivery.sender}>")
    for recipient in delivery.recipients:
        yield b"R", queue_id + _strings("{rcpt_addr}", recipient), _strings(f"<{recipient}>")
    yield b"T", queue_id, b""
    text = delivery.raw.replace(b"\r\n", b"\n")
    at = text.find(b"\n") + 1 if text.startswith(b"From ") else 0
    while field := _FIELD.match(text, at):
        yield b"L", queue_id, b"%s\0%s\0" % (field[1], field[2].replace(b"\0", b""))
        at = field.end()
    yield b"N", queue_id, b""
    body = text[at:].removeprefix(b"\n").replace(b"\n", b"\r\n")
    for start in range(0, len(body), _CHUNK_BYTES):
        yield b"B", queue_id, body[start : start + _CHUNK_BYTES]
    yield b"E", queue_id, b""


def _writes(events: Iterator[tuple[bytes, bytes, bytes]], steps: int) -> list[bytes]:
    """A reply is due after each but the last, which can wait for the next write."""
    writes: list[list[bytes]] = [[]]
    for command, macros, data in events:
        unwanted, unanswered = _DECLINED[command]
        writes[-1].append(packet(b"D", command + macros))
        if not steps & unwanted:
            writes[-1].append(packet(command, data))
            if not steps & unanswered:
                writes.append([])
    return [b"".join(packets) for packets in writes]


@lru_cache(maxsize=20_000)  # so that a timed run spends little on the client
def message_writes(delivery: Delivery, steps: int) -> list[bytes]:
    return _writes(_events(delivery), steps)[:-1]


class MilterClient:
    """One SMTP session. `macros` are sent with the connection."""

    def __init__(
        self, address: Address, macros: dict[str, str] | None = None, offer: tuple[int, int, int] = _OFFER
    ) -> None:
        if isinstance(address, int):
            self.socket = socket.create_connection(("127.0.0.1", address), timeout=60)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(str(address))
        self._input = self.socket.makefile("rb")
        self.socket.sendall(packet(b"O", struct.pack("!III", *offer)))
        self.steps: int = struct.unpack_from("!I", self._reply()[1], 8)[0]

        known = {"j": "mx.site.example", "v": "Postfix", "_": "sender.example [192.0.2.1]"} | (macros or {})
        client = b"sender.example\x004\x9c\x40192.0.2.1\0"
        events = [
            (b"C", b"".join(_strings(*macro) for macro in known.items()), client),
            (b"H", b"", b"sender.example\0"),
        ]
        *answered, self.unsent = _writes(iter(events), self.steps)
        self.greeting = self._exchange(answered)

    def send(self, delivery: Delivery) -> list[Reply]:
        """The changes that the milter asks for, and last its decision."""
        first, *rest = message_writes(delivery, self.steps)
        replies = self._exchange([self.unsent + first, *rest])
        self.unsent = packet(b"A")
        return replies

    def replies(self) -> list[Reply]:
        replies = [self._reply()]
        while replies[-1][0] not in _FINAL_REPLIES:
            replies.append(self._reply())
        return replies

    def quit(self) -> None:
        self.socket.sendall(self.unsent + packet(b"Q"))
        self.close()

    def close(self) -> None:
        self._input.close()
        self.socket.close()

    def _exchange(self, writes: list[bytes]) -> list[Reply]:
        replies = []
        for write in writes:
            self.socket.sendall(write)
            replies = self.replies()
            if replies[-1][0] not in b"cs":
                break
        return replies

    def _reply(self) -> Reply:
        head = self._input.read(5)
        if len(head) < 5:
            raise UnavailableError("the milter closed the connection")
        return head[4:], self._input.read(int.from_bytes(head[:4]) - 1)


def rate(address: Address, messages: Sequence[bytes], seconds: float, connections: int) -> float:
    """Messages a second, each in a session of its own, as most mail comes."""
    deliveries = [Delivery(raw) for raw in messages]
    with closing(MilterClient(address)) as client:
        for delivery in deliveries:
            message_writes(delivery, client.steps)

    def keep_sending(first: int) -> int:
        sent = 0
        for delivery in cycle(deliveries[first::connections]):
            if time.perf_counter() > began + seconds:
                break
            client = MilterClient(address)
            if client.send(delivery)[-1][0] == b"t":
                raise UnavailableError("the milter deferred a message")
            client.quit()
            sent += 1
        return sent

    began = time.perf_counter()
    with ThreadPoolExecutor(connections) as threads:
        return sum(threads.map(keep_sending, range(connections))) / (time.perf_counter() - began)
