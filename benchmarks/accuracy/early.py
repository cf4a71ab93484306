"""The study of the first reports. Each draw shuffles the corpus, and keeps its end for testing."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import mean
from typing import Final

from bayesgate.training.metrics import Scores
from benchmarks.accuracy.figures import ranking_error
from benchmarks.accuracy.filters import bayesgate_scores, bogofilter, scores_of
from benchmarks.corpora import Corpus, Mail
from benchmarks.service import service
from benchmarks.studies import Cells

_TESTED: Final = 2_000
_MESSAGES: Final = (100, 200, 400)
_STARTERS_CORPUS: Final = "spamassassin"


def first_messages(corpus: Corpus, draws: int) -> Cells:
    if len(corpus.mail) < _TESTED + max(_MESSAGES):
        return
    errors = defaultdict(list)
    for mail in map(corpus.shuffled, range(draws)):
        taught, tested = mail[:-_TESTED], mail[-_TESTED:]
        for count in _MESSAGES:
            with bogofilter(taught[:count]) as peer:
                errors[count, "bogofilter"].append(ranking_error(scores_of(tested, peer.scores(tested))))
        for start, count, scores in _stages(corpus, taught, tested):
            errors[count, start].append(ranking_error(scores))
    for (count, start), values in sorted(errors.items()):
        yield f"{count} messages, {start}", f"{mean(values):.2f}"


def _stages(corpus: Corpus, taught: list[Mail], tested: list[Mail]) -> Iterator[tuple[str, int, Scores]]:
    for starter in (False,) if corpus.name == _STARTERS_CORPUS else (False, True):
        with service(starter=starter) as running:
            for done, count in pairwise((0, *_MESSAGES)):
                running.teach(taught[done:count])
                yield (
                    "from the starter" if starter else "from empty",
                    count,
                    bayesgate_scores(running, tested),
                )
