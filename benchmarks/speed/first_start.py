"""From a fresh copy of the last commit to the first score, by `make run`, beside release 0.2.0.

It installs from the index that pip is set to use, so the network counts.
"""

from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Final

from benchmarks.corpora import Corpus, Mail
from benchmarks.processes import free_port, running
from benchmarks.service import ENVIRONMENT, Service
from benchmarks.speed.release import LAST_COMMIT, unpack
from benchmarks.studies import Cells

# These would lend the copy this checkout's code, or its compiled code, or keep it from saving its own.
_NOT_PASSED_ON: Final = ("PYTHONPATH", "NUMBA_CACHE_DIR", "PYTHONDONTWRITEBYTECODE")


def _seconds_to_score(commit: str, message: Mail) -> float:
    environment = {name: value for name, value in ENVIRONMENT.items() if name not in _NOT_PASSED_ON}
    with TemporaryDirectory() as folder:
        unpack(commit, Path(folder))
        port, began = free_port(), perf_counter()
        command = ["make", "run", f"ARGS=--port {port}"]
        with (
            running(command, lambda log: '"event":"serving"' in log, cwd=folder, env=environment) as pid,
            closing(HTTPConnection("127.0.0.1", port)) as connection,
        ):
            Service(pid, port, connection).verdict(message)
            return perf_counter() - began


def beside_the_release(corpus: Corpus, rounds: int) -> Cells:
    commits = "HEAD", LAST_COMMIT
    turns = [[_seconds_to_score(each, corpus.mail[0]) for each in commits] for _ in range(rounds)]
    ours, theirs = map(median, zip(*turns, strict=True))
    yield f"Seconds, {LAST_COMMIT}'s, share", f"{ours:.0f}, {theirs:.0f}, {ours / theirs:.0%}"
