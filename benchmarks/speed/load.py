"""Put a server under load. A run in which any request fails is an error, not a figure."""

import secrets
import select
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile
from typing import Any, Final, NamedTuple

from bayesgate.errors import UnavailableError
from bayesgate.labels import label_of
from benchmarks.corpora import Mail
from benchmarks.service import TOKEN
from benchmarks.speed.sizes import SIZES

CONNECTIONS: Final = 8
NO_DAILY_CAPS: Final[dict[str, Any]] = {"reporter_daily_cap": 10**7, "feedback_daily_cap": 10**7}
_REPORTERS: Final = 100


class Run(NamedTuple):
    requests: float
    seconds: float
    p99_ms: float = 0.0

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def post(path: str, body: bytes, *headers: str) -> bytes:
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + body


def posts(path: str, mail: list[Mail], *headers: str) -> list[bytes]:
    return [post(path, message.raw, *headers) for message in mail]


def spamd_request(verb: bytes, body: bytes, fields: bytes = b"") -> bytes:
    return b"%s SPAMC/1.5\r\n%sContent-length: %d\r\n\r\n%s" % (verb, fields, len(body), body)


def new_reports(mail: list[Mail], token: str = TOKEN) -> list[bytes]:
    """wrk numbers each subject, so that no report is a duplicate."""
    return [
        post(
            f"/feedback?label={label_of(message.is_spam)}&reporter=user{number % _REPORTERS}",
            message.numbered("@" * 12).raw,
            f"Authorization: Bearer {token}",
        )
        for number, message in enumerate(mail)
    ]


def wrk(
    port: int, requests: Iterable[bytes], seconds: int | None = None, connections: int = CONNECTIONS
) -> Run:
    """On connections that stay open."""
    with NamedTemporaryFile() as file:
        file.writelines(b"%d\n%s" % (len(request), request) for request in requests)
        file.flush()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds or SIZES.seconds}s", "--timeout=60s"]
        command += ["-s", str(Path(__file__).with_name("cycle.lua")), f"http://127.0.0.1:{port}"]
        command += ["--", file.name, str(secrets.randbelow(9 * 10**11))]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    answered, microseconds, p99, failed = map(float, output.splitlines()[-1].split())
    if failed:
        raise UnavailableError(f"requests failed:\n{output}")
    return Run(answered, microseconds / 1e6, p99 / 1e3)


def connection_each(port: int, requests: list[bytes], expected: bytes) -> Run:
    """As mail servers do: connect, send, and read until the server closes. Replies must hold `expected`."""
    upcoming, answered = cycle(requests), 0
    under_way: dict[int, tuple[socket.socket, bytearray]] = {}
    began = time.perf_counter()
    with select.epoll() as poll:
        while (is_sending := time.perf_counter() - began < SIZES.seconds) or under_way:
            if is_sending and len(under_way) < CONNECTIONS:
                connection = socket.socket()
                connection.connect(("127.0.0.1", port))
                connection.sendall(next(upcoming))
                under_way[connection.fileno()] = connection, bytearray()
                poll.register(connection, select.EPOLLIN)
                continue
            for descriptor, _ in poll.poll():
                connection, reply = under_way[descriptor]
                if piece := connection.recv(65_536):
                    reply += piece
                    continue
                under_way.pop(descriptor)[0].close()
                if expected not in reply:
                    raise UnavailableError(f"a request failed: {bytes(reply[:200])!r}")
                answered += 1
    return Run(answered, time.perf_counter() - began)


class Runs(NamedTuple):
    """One load's runs, a round each. Its figures are medians."""

    each: Sequence[Run]

    @property
    def rate(self) -> float:
        return median(run.rate for run in self.each)

    @property
    def p99_ms(self) -> float:
        return median(run.p99_ms for run in self.each)

    def ratios_to(self, other: "Runs") -> list[float]:
        """Round by round, since the machine's speed may change from one round to the next."""
        return [ours.rate / theirs.rate for ours, theirs in zip(self.each, other.each, strict=True)]

    def times(self, other: "Runs") -> float:
        return median(self.ratios_to(other))


def in_turns(loads: Mapping[str, Callable[[], Run]], rounds: int) -> dict[str, Runs]:
    """Loads take turns, so that a slow spell of the machine falls on all of them."""
    runs = [{name: load() for name, load in loads.items()} for _ in range(rounds)]
    return {name: Runs([each[name] for each in runs]) for name in loads}
