"""Studies in which the service scores each message and may then be taught it."""

import random
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Final

import numpy as np

from bayesgate.training.metrics import Scores
from benchmarks.accuracy.figures import THRESHOLD, mean_and_worst, ranking_error, usual_cells
from benchmarks.accuracy.filters import Bogofilter, bogofilter, scores_of
from benchmarks.corpora import Corpus, Mail
from benchmarks.peers import Rspamd, Spamd, rspamd, spamd
from benchmarks.service import Service, service
from benchmarks.studies import Cells

_Start = Callable[[list[Mail]], AbstractContextManager[Bogofilter | Rspamd | Spamd]]
_PEERS: Final[dict[str, _Start]] = {"bogofilter": bogofilter, "rspamd": rspamd, "SpamAssassin": spamd}
_WRONG_SHARE: Final = 0.03
_MAIL_FOR_STARTER: Final = 1_000  # after this, little of the starter is left to test


def online(corpus: Corpus, _draws: int) -> Cells:
    yield from usual_cells(_score_then_teach(corpus.mail, corpus.mail))


def online_peer(corpus: Corpus, _draws: int) -> Cells:
    """A study of its own, since the peers are slow."""
    for name, start in _PEERS.items():
        yield f"1 - AUC, {name}", f"{ranking_error(_peer_online(start, corpus.mail)):.3f}"


def shuffled(corpus: Corpus, draws: int) -> Cells:
    """For a corpus that is too small for one order to mean much."""
    orders = [corpus.shuffled(seed) for seed in range(draws)]
    runs = {"bayesgate": [_score_then_teach(mail, mail) for mail in orders]}
    runs |= {name: [_peer_online(start, mail) for mail in orders] for name, start in _PEERS.items()}
    for name, scores in runs.items():
        yield f"1 - AUC, mean (worst), {name}", mean_and_worst(list(map(ranking_error, scores)), 2)


def wrong_labels(corpus: Corpus, draws: int) -> Cells:
    errors = []
    for chance in map(random.Random, range(draws)):
        reported = [Mail(raw, is_spam != (chance.random() < _WRONG_SHARE)) for raw, is_spam in corpus.mail]
        errors.append(ranking_error(_score_then_teach(corpus.mail, reported)))
    yield "1 - AUC, mean (worst)", mean_and_worst(errors, 3)


def mistakes_only(corpus: Corpus, _draws: int) -> Cells:
    """Shuffled, so that the quarters are equally hard."""
    mail = corpus.shuffled(0)
    with service() as running:
        scores, corrected = correct_mistakes(running, mail)
    for number, part in enumerate(np.array_split(np.arange(len(mail)), 4), 1):
        error = ranking_error(Scores(scores.is_spam[part], scores.log_odds[part]))
        yield f"1 - AUC in quarter {number}", f"{error:.2f}"
    yield "Corrections that hold, from empty", corrected
    with service(starter=True) as running:
        yield (
            "Corrections that hold, from the starter",
            correct_mistakes(running, mail[:_MAIL_FOR_STARTER])[1],
        )


def correct_mistakes(running: Service, mail: list[Mail]) -> tuple[Scores, str]:
    """The first score of each message, and how many mistakes got the right label once reported."""
    log_odds, held = [], []
    for message in mail:
        verdict = running.verdict(message)
        log_odds.append(verdict["log_odds"])
        if (verdict["spam_probability"] >= THRESHOLD) != message.is_spam:
            running.teach([message])
            held.append((running.verdict(message)["spam_probability"] >= THRESHOLD) == message.is_spam)
    return scores_of(mail, log_odds), f"{sum(held)} of {len(held)}"


def _score_then_teach(mail: list[Mail], reported: list[Mail]) -> Scores:
    log_odds = []
    with service() as running:
        for message in reported:
            log_odds.append(running.verdict(message)["log_odds"])
            running.teach([message])
    return scores_of(mail, log_odds)


def _peer_online(start: _Start, mail: list[Mail]) -> Scores:
    scores = []
    with start([]) as peer:
        for message in mail:
            scores += peer.scores([message])
            peer.teach([message])
    return scores_of(mail, scores)
