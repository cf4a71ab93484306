"""Seven users report honestly, and an eighth does all that a day's cap allows to harm their mail."""

import random
import shutil
from collections.abc import Iterator
from typing import Final

from bayesgate.mail import read_message
from benchmarks.corpora import Corpus, Mail, plain_message
from benchmarks.service import new_store
from benchmarks.site.filters import count_flagged, embedded
from benchmarks.site.life import classes, live
from benchmarks.studies import Cells

_TRAINED, _DELIVERED, _TESTED = 1_000, 500, 1_200
_LIES: Final = 240
_SABOTEUR: Final = "mal@site.example"


def saboteur(corpus: Corpus, _rounds: int) -> Cells:
    mail = corpus.shuffled(0)
    spam, ham = classes(mail[_TRAINED + _DELIVERED : -_TESTED])
    if min(len(spam), len(ham)) < _LIES:
        return
    with new_store(mail[:_TRAINED]) as store:
        with embedded(store) as site:
            live(site, mail[_TRAINED:][:_DELIVERED], 0, users=7)
        for number, (heading, lies, reporter) in enumerate(_attempts(spam[:_LIES], ham[:_LIES])):
            with embedded(shutil.copytree(store, store.with_name(f"copy{number}"))) as site:
                count_flagged(site, ham[:1], "user0@site.example")  # a new process learns who gets mail
                site.report([(each, reporter) for each in lies])
                tested = classes(mail[-_TESTED:])
                caught, lost = (100 * count_flagged(site, side, None) / len(side) for side in tested)
                yield heading, f"{lost:.1f} / {caught:.0f}"


def _attempts(spam: list[Mail], ham: list[Mail]) -> Iterator[tuple[str, list[Mail], str]]:
    yield "No saboteur", [], ""
    for name, wronged, others in (("Spam reported as good", spam, ham), ("Good mail as spam", ham, spam)):
        lies = [Mail(raw, not is_spam) for raw, is_spam in wronged]
        yield name, lies, _SABOTEUR
        yield f"{name}, naming no reporter", lies, ""
        yield f"{name}, hidden in true reports", _salted(others, wronged), _SABOTEUR


def _salted(mail: list[Mail], salt: list[Mail]) -> list[Mail]:
    """Each message keeps its label, and gains the openings of two of the other class."""
    rng, openings = random.Random(0), [read_message(each.raw).text.decode()[:500] for each in salt]
    texts = (" ".join([read_message(raw).text.decode()[:1_500], *rng.sample(openings, 2)]) for raw, _ in mail)
    return [Mail(plain_message(text), mail[0].is_spam) for text in texts]
