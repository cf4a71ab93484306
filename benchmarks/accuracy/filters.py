"""The scores that the two filters under test give."""

import subprocess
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
