"""Studies of the first reports. Each draw shuffles the corpus, and keeps its end for testing."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise
from statistics import mean
from typing import Final

from bayesgate.training.metrics import Scores
from benchmarks.accuracy.figures import flagged, mean_and_worst, ranking_error
from benchmarks.accuracy.filters import bayesgate_scores, bogofilter_scores
from benchmarks.corpora import Corpus, Mail
from benchmarks.service import service
from benchmarks.studies import Cells

_TESTED: Final = 2_000
_MESSAGES: Final = (100, 200, 400)
_OF_EACH_CLASS: Final = (0, 25, 50, 100, 200)
_STARTERS_CORPUS: Final = "spamassassin"


def first_messages(corpus: Corpus, draws: int) -> Cells:
    errors = defaultdict(list)
    for mail in map(corpus.shuffled, range(draws)):
        taught, tested = mail[:-_TESTED], mail[-_TESTED:]
        for count in _MESSAGES:
            errors[count, "bogofilter"].append(ranking_error(bogofilter_scores(taught[:count], tested)))
        for start, count, scores in _stages(corpus, taught, tested, _MESSAGES):
            errors[count, start].append(ranking_error(scores))
    for (count, start), values in sorted(errors.items()):
        yield f"{count} messages, {start}", f"{mean(values):.2f}"


def enforcing(corpus: Corpus, draws: int) -> Cells:
    results = defaultdict(list)
    for mail in map(corpus.shuffled, range(draws)):
        ham, spam = ([each for each in mail[:-_TESTED] if each.is_spam == wanted] for wanted in (False, True))
        taught = list(chain.from_iterable(zip(ham, spam, strict=False)))
        for start, count, scores in _stages(
            corpus, taught, mail[-_TESTED:], tuple(2 * each for each in _OF_EACH_CLASS)
        ):
            results[start, count // 2].append(scores)
    for (start, count), runs in results.items():
        lost = mean_and_worst([flagged(scores, spam=False) for scores in runs], 1)
        yield f"{count} of each, {start}", f"{lost} / {mean(flagged(each, spam=True) for each in runs):.0f}"


def _stages(
    corpus: Corpus, taught: list[Mail], tested: list[Mail], counts: tuple[int, ...]
) -> Iterator[tuple[str, int, Scores]]:
    for starter in (False,) if corpus.name == _STARTERS_CORPUS else (False, True):
        with service(starter=starter) as running:
            for done, count in pairwise((0, *counts)):
                running.teach(taught[done:count])
                if count or starter:
                    yield (
                        "from the starter" if starter else "from empty",
                        count,
                        bayesgate_scores(running, tested),
                    )
