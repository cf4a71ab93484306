"""A site's life: train on the older quarter, and deliver the rest to users who report a few mistakes."""

import random
from collections.abc import Sequence
from functools import partial
from statistics import mean
from typing import Final

from benchmarks.corpora import Corpus, Mail
from benchmarks.site.filters import Filter, Trainer, bayesgate, bogofilter, in_turns
from benchmarks.studies import Cells

_USERS: Final = 50
_MISSED_SPAM_REPORTED: Final = 0.5
_FLAGGED_HAM_REPORTED: Final = 0.1  # few people read Junk
_LEAST_MESSAGES: Final = 2_000


def life(corpus: Corpus, rounds: int) -> Cells:
    if len(corpus.mail) < _LEAST_MESSAGES:
        return
    mail = dealt_evenly(corpus.mail)
    yield "bayesgate", _lives(bayesgate, mail, rounds)
    yield "bayesgate, plain `/score`", _lives(bayesgate, mail, rounds, has_recipients=False)
    yield "bogofilter", _lives(bogofilter, mail, rounds)


def hard_lives(corpus: Corpus, rounds: int) -> Cells:
    if len(corpus.mail) < _LEAST_MESSAGES:
        return
    mail = dealt_evenly(corpus.mail)
    spam, ham = classes(mail)
    mostly_spam = dealt_evenly(spam + ham[:: round(3 * len(ham) / len(spam))])
    for name, trainer in (("bayesgate", bayesgate), ("bogofilter", bogofilter)):
        yield f"Three quarters spam, {name}", _lives(trainer, mostly_spam, rounds)
        yield f"2% of the trained spam filed as good, {name}", _lives(trainer, mail, rounds, misfiled=0.02)
    yield "One user, bayesgate", _lives(bayesgate, mail, rounds, users=1)
    yield "No self-learning, bayesgate", _lives(partial(bayesgate, self_learning=False), mail, rounds)


def classes(mail: Sequence[Mail]) -> tuple[list[Mail], list[Mail]]:
    return [each for each in mail if each.is_spam], [each for each in mail if not each.is_spam]


def dealt_evenly(mail: Sequence[Mail]) -> list[Mail]:
    """Each class keeps its order, and both run from the first day to the last."""
    placed = [((place + 0.5) / len(side), each) for side in classes(mail) for place, each in enumerate(side)]
    return [each for _, each in sorted(placed, key=lambda pair: pair[0])]


def live(
    running: Filter, mail: Sequence[Mail], seed: int, *, users: int = _USERS, has_recipients: bool = True
) -> tuple[float, float]:
    """The percent of good mail flagged, and of spam caught."""
    rng, flagged = random.Random(seed), {True: 0, False: 0}
    for turn in in_turns(mail):
        owners = [f"user{rng.randrange(users)}@site.example" for _ in turn]
        verdicts = running.flags(
            [(m, to if has_recipients else None) for m, to in zip(turn, owners, strict=True)]
        )
        reports = []
        for message, owner, is_flagged in zip(turn, owners, verdicts, strict=True):
            flagged[message.is_spam] += is_flagged
            noticed = _MISSED_SPAM_REPORTED if message.is_spam else _FLAGGED_HAM_REPORTED
            if rng.random() < noticed and is_flagged != message.is_spam:
                reports.append((message, owner))
        running.report(reports)
    spam, ham = classes(mail)
    return 100 * flagged[False] / max(len(ham), 1), 100 * flagged[True] / max(len(spam), 1)


def _lives(
    trainer: Trainer,
    mail: list[Mail],
    rounds: int,
    *,
    users: int = _USERS,
    has_recipients: bool = True,
    misfiled: float = 0.0,
) -> str:
    results, quarter = [], len(mail) // 4
    for seed in range(rounds):
        rng = random.Random(seed)
        trained = [Mail(raw, is_spam and rng.random() >= misfiled) for raw, is_spam in mail[:quarter]]
        with trainer(trained) as running:
            results.append(live(running, mail[quarter:], seed, users=users, has_recipients=has_recipients))
    lost, caught = zip(*results, strict=True)
    return f"{mean(lost):.2f} / {mean(caught):.0f}"
