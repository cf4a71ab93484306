"""The commands on files, each timed as a whole process, with the files in the page cache."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Final, NamedTuple

from bayesgate.errors import UnavailableError
from bayesgate.labels import label_of
from benchmarks.corpora import Corpus
from benchmarks.processes import Command
from benchmarks.service import BAYESGATE, ENVIRONMENT
from benchmarks.speed.sizes import SIZES
from benchmarks.studies import Cells

_FILES: Final = 60_000


class _Cost(NamedTuple):
    seconds: float
    megabytes: int  # at its peak, in the largest process


def _cost(command: Command, folder: Path, names: str = os.devnull, worst_status: int = 0) -> _Cost:
    """GNU time measures, since a child of this process would begin with its peak."""
    timed = ["/usr/bin/time", "--quiet", "--format=%M", "--output=peak", *command]
    with (folder / names).open() as listed, (folder / "output").open("w") as output:
        began = perf_counter()
        done = subprocess.run(timed, cwd=folder, env=ENVIRONMENT, stdin=listed, stdout=output, stderr=output)
    if done.returncode > worst_status:
        raise UnavailableError(f"{command[0]} failed: {(folder / 'output').read_text()[-500:]}")
    return _Cost(perf_counter() - began, int((folder / "peak").read_text()) // 1024)


@contextmanager
def _files(corpus: Corpus, count: int) -> Iterator[Path]:
    """The corpus over and over in `spam` and `ham`. Subjects differ, or `train` would drop the repeats."""
    with TemporaryDirectory() as name:
        folder, paths = Path(name), []
        for number, message in enumerate(islice(cycle(corpus.mail), count)):
            paths.append(f"{label_of(message.is_spam)}/{number}")
            (folder / paths[-1]).parent.mkdir(exist_ok=True)
            (folder / paths[-1]).write_bytes(message.numbered(number).raw)
        for start in ("spam", "ham", ""):
            (folder / f"{start}.list").write_text("".join(f"{p}\n" for p in paths if p.startswith(start)))
        os.sync()
        yield folder


def _train(folder: Path, store: str) -> _Cost:
    return _cost(
        [BAYESGATE, "train", "--spam", "spam", "--ham", "ham", "--activate", "--store", store], folder
    )


def _bogofilter(folder: Path, words: str, *options: str, names: str) -> float:
    return _cost(["bogofilter", "-C", "-d", words, "-b", *options], folder, names, worst_status=2).seconds


def _train_bogofilter(folder: Path, words: str) -> float:
    return _bogofilter(folder, words, "-s", names="spam.list") + _bogofilter(
        folder, words, "-n", names="ham.list"
    )


def _compared(turns: list[tuple[float, float]]) -> Cells:
    ours, theirs = map(median, zip(*turns, strict=True))
    yield (
        f"{SIZES.count(_FILES):,} files: seconds, bogofilter's, ratio",
        f"{ours:.1f}, {theirs:.1f}, {theirs / ours:.1f}",
    )


def train(corpus: Corpus, rounds: int) -> Cells:
    with _files(corpus, SIZES.count(_FILES)) as folder:
        turns = [
            (_train(folder, f"store{n}").seconds, _train_bogofilter(folder, f"words{n}"))
            for n in range(rounds)
        ]
    return _compared(turns)


def score(corpus: Corpus, rounds: int) -> Cells:
    with _files(corpus, SIZES.count(_FILES)) as folder:
        _train(folder, "store")
        _train_bogofilter(folder, "words")
        ours = [str(BAYESGATE), "score", "spam", "ham", "--store", "store"]
        turns = [
            (_cost(ours, folder).seconds, _bogofilter(folder, "words", "-T", names=".list"))
            for _ in range(rounds)
        ]
    return _compared(turns)


def commands(corpus: Corpus, _rounds: int) -> Cells:
    """At the corpus's size and at ten times that, which adds messages but hardly any words."""
    for times in (1, 10):
        with _files(corpus, times * len(corpus.mail)) as folder:
            evaluate = [str(BAYESGATE), "evaluate", "--spam", "spam", "--ham", "ham"]
            costs = {
                "`train`": _train(folder, "store"),
                "`evaluate`": _cost(evaluate, folder),
                "`score`": _cost([BAYESGATE, "score", "spam", "ham", "--store", "store"], folder),
                "`score` of one file": _cost(
                    [BAYESGATE, "score", "spam/0" if corpus.mail[0].is_spam else "ham/0", "--store", "store"],
                    folder,
                ),
            }
        for name, cost in costs.items():
            yield f"{name}, corpus x {times}", f"{cost.seconds:.1f} s, {cost.megabytes} MB"
