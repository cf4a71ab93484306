"""Run bayesgate as a user does, with a new store and default settings."""

import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final, NamedTuple

from bayesgate.errors import UnavailableError
from bayesgate.labels import label_of
from benchmarks.corpora import Mail, write_index
from benchmarks.processes import free_port, running

BAYESGATE: Final = Path(sys.executable).with_name("bayesgate")
TOKEN: Final = secrets.token_hex(16)
RELAY_TOKEN: Final = secrets.token_hex(16)
# Python runs as it does for users: it keeps its bytecode, and buffers its output.
_NOT_PASSED_ON: Final = ("BAYESGATE_", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")
ENVIRONMENT: Final = {
    name: value for name, value in os.environ.items() if not name.startswith(_NOT_PASSED_ON)
}


class Program(NamedTuple):
    command: list[str]
    environment: dict[str, str]


CURRENT: Final = Program([str(BAYESGATE)], ENVIRONMENT)


def run_bayesgate(*arguments: str | Path, program: Program = CURRENT) -> Any:
    done = subprocess.run(
        [*program.command, *arguments, "--json"], env=program.environment, capture_output=True, text=True
    )
    if done.returncode:
        raise UnavailableError(f"bayesgate {arguments[0]} failed: {done.stderr[-500:]}")
    return json.loads(done.stdout)


class Service:
    def __init__(self, pid: int, port: int, connection: HTTPConnection) -> None:
        self.pid, self.port, self._connection = pid, port, connection

    def verdict(self, message: Mail) -> Any:
        return self._request("POST", "/score", message.raw)

    def teach(self, mail: list[Mail]) -> None:
        for message in mail:
            self._request("POST", f"/feedback?label={label_of(message.is_spam)}", message.raw)

    def call(self, method: str, path: str, **fields: Any) -> Any:
        self._connection.close()  # it may have been idle past the service's time limit
        return self._request(method, path, json.dumps(fields).encode())

    def metrics(self) -> str:
        self._connection.close()
        return self._reply("GET", "/metrics", b"").decode()

    def _request(self, method: str, path: str, body: bytes) -> Any:
        return json.loads(self._reply(method, path, body))

    def _reply(self, method: str, path: str, body: bytes) -> bytes:
        self._connection.request(method, path, body, {"Authorization": f"Bearer {TOKEN}"})
        reply = self._connection.getresponse()
        if reply.status != 200:
            raise UnavailableError(f"{method} {path} gave {reply.status}: {reply.read().decode()}")
        return reply.read()


@contextmanager
def new_store(
    trained_on: list[Mail] | None = None, *options: str, program: Program = CURRENT
) -> Iterator[Path]:
    with TemporaryDirectory() as name:
        store = Path(name, "store")
        if trained_on:
            index = write_index(trained_on, Path(name))
            run_bayesgate(
                "train", "--index", index, "--activate", "--store", store, *options, program=program
            )
        yield store


@contextmanager
def serving(store: Path, program: Program = CURRENT, **settings: object) -> Iterator[Service]:
    port = free_port()
    settings |= {"admin_token": TOKEN, "feedback_token": RELAY_TOKEN}
    environment = program.environment | {
        f"BAYESGATE_{name.upper()}": str(value) for name, value in settings.items()
    }
    command = [*program.command, "serve", "--store", str(store), "--port", str(port)]
    with (
        running(command, lambda log: '"event":"serving"' in log, env=environment) as pid,
        closing(HTTPConnection("127.0.0.1", port)) as connection,
    ):
        yield Service(pid, port, connection)


@contextmanager
def service(*, starter: bool = False, trained_on: list[Mail] | None = None) -> Iterator[Service]:
    with new_store(trained_on) as store, serving(store, no_starter=not starter) as started:
        yield started
