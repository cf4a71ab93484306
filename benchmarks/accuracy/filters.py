"""The two filters under test, each with a new database and its default settings."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final

import numpy as np

from app.errors import UnavailableError
from app.training.metrics import Scores
from benchmarks.accuracy.corpora import Mail, label_of, write_index

_BAYESGATE: Final = Path(sys.executable).with_name("bayesgate")
_ENVIRONMENT: Final = {name: value for name, value in os.environ.items() if not name.startswith("BAYESGATE_")}


def run_bayesgate(*arguments: str | Path) -> Any:
    command = [_BAYESGATE, *arguments, "--json"]
    done = subprocess.run(command, env=_ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        raise UnavailableError(f"bayesgate {arguments[0]} failed: {done.stderr[-500:]}")
    return json.loads(done.stdout)


def scores_of(mail: list[Mail], log_odds: list[float]) -> Scores:
    return Scores(np.array([message.is_spam for message in mail]), np.array(log_odds))


class Service:
    def __init__(self, connection: HTTPConnection, token: str) -> None:
        self._connection = connection
        self._headers = {"Authorization": f"Bearer {token}"}

    def verdict(self, message: Mail) -> Any:
        return self._post("/score", message.raw)

    def score(self, mail: list[Mail]) -> Scores:
        return scores_of(mail, [self.verdict(message)["log_odds"] for message in mail])

    def teach(self, mail: list[Mail]) -> None:
        for message in mail:
            self._post(f"/feedback?label={label_of(message.is_spam)}", message.raw)

    def _post(self, path: str, body: bytes) -> Any:
        self._connection.request("POST", path, body, self._headers)
        reply = self._connection.getresponse()
        if reply.status != 200:
            raise UnavailableError(f"POST {path} gave {reply.status}: {reply.read().decode()}")
        return json.load(reply)


@contextmanager
def service(*, starter: bool = False, trained_on: list[Mail] | None = None) -> Iterator[Service]:
    with TemporaryDirectory() as name:
        folder, token = Path(name), secrets.token_hex(16)
        store = ("--store", str(folder / "store"))
        if trained_on:
            run_bayesgate("train", "--index", write_index(trained_on, folder), "--activate", *store)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [str(_BAYESGATE), "serve", *store, "--port", str(port), *["--no-starter"] * (not starter)]
        environment = _ENVIRONMENT | {"BAYESGATE_ADMIN_TOKEN": token}
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
            closing(HTTPConnection("127.0.0.1", port)) as connection,
        ):
            try:
                while '"event":"serving"' not in (said := (folder / "log").read_text()):
                    if server.poll() is not None:
                        raise UnavailableError(f"the service did not start: {said[-500:]}")
                    time.sleep(0.05)
                yield Service(connection, token)
            finally:
                server.terminate()


def bogofilter_scores(taught: list[Mail], tested: list[Mail]) -> Scores:
    """Its scores only rank: they are not log odds."""
    with TemporaryDirectory() as folder:
        write_index(taught + tested, Path(folder))

        def run(option: str, numbers: list[int]) -> list[str]:
            names = "".join(f"{number}\n" for number in numbers)
            command = ["bogofilter", "--no-config-file", "-d", folder, option, "-b"]
            done = subprocess.run(command, input=names, cwd=folder, capture_output=True, text=True)
            if done.returncode > 2:  # 0 to 2 are verdicts
                raise UnavailableError(f"bogofilter failed: {done.stderr[-500:]}")
            return done.stdout.splitlines()

        for option, is_spam in (("-s", True), ("-n", False)):
            run(option, [number for number, message in enumerate(taught) if message.is_spam == is_spam])
        lines = run("-TT", list(range(len(taught), len(taught) + len(tested))))
    score_by_number = {int(line.split()[0]): float(line.split()[-1]) for line in lines}
    return scores_of(tested, [score_by_number[len(taught) + place] for place in range(len(tested))])
