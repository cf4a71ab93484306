"""The scores that the two filters under test give."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bayesgate.errors import UnavailableError
from bayesgate.training.metrics import Scores
from benchmarks.corpora import Mail, write_index
from benchmarks.service import Service


def scores_of(mail: list[Mail], log_odds: list[float]) -> Scores:
    return Scores(np.array([message.is_spam for message in mail]), np.array(log_odds))


def bayesgate_scores(running: Service, mail: list[Mail]) -> Scores:
    return scores_of(mail, [running.verdict(message)["log_odds"] for message in mail])


class Bogofilter:
    """Its scores run from 0 to 1, and only rank: they are not log odds."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._has_learned = False

    def scores(self, mail: list[Mail]) -> list[float]:
        if not self._has_learned:  # it has no database yet
            return [0.5] * len(mail)
        return [float(line.split()[-1]) for line in self._run("-TT", mail)]

    def teach(self, mail: list[Mail]) -> None:
        for option, is_spam in (("-s", True), ("-n", False)):
            if of_class := [message for message in mail if message.is_spam == is_spam]:
                self._run(option, of_class)
                self._has_learned = True

    def _run(self, option: str, mail: list[Mail]) -> list[str]:
        write_index(mail, self._folder)
        names = "".join(f"{number}\n" for number in range(len(mail)))
        command = ["bogofilter", "--no-config-file", "-d", ".", option, "-b"]
        done = subprocess.run(command, input=names, cwd=self._folder, capture_output=True, text=True)
        if done.returncode > 2:  # 0 to 2 are verdicts
            raise UnavailableError(f"bogofilter failed: {done.stderr[-500:]}")
        return done.stdout.splitlines()


@contextmanager
def bogofilter(taught: list[Mail]) -> Iterator[Bogofilter]:
    with TemporaryDirectory() as folder:
        peer = Bogofilter(Path(folder))
        peer.teach(taught)
        yield peer
