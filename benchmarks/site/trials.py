"""How often the trial is right, over sound and flawed retrains, with either kind live.

The truth is how each model then does on later mail, which the trial never saw.
"""

import random
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

from bayesgate.operations import Activate, RollBack
from benchmarks.corpora import Corpus, Mail, write_index
from benchmarks.service import new_store, run_bayesgate
from benchmarks.site.filters import Bayesgate, count_flagged, embedded
from benchmarks.site.life import classes, dealt_evenly, live
from benchmarks.studies import Cells

_TRAINED, _DELIVERED, _LATER = 1_200, 800, 800
_SOUND: Final = ("usual", "twice the mail", "other mail")
# In percent of the spam missed, where a percent of the good mail flagged counts as ten. A candidate between
# the two is a matter of taste, and either result is right.
_NO_WORSE, _CLEARLY_WORSE = 5, 25


def trials(corpus: Corpus, rounds: int) -> Cells:
    if len(corpus.mail) < 2 * _TRAINED + _DELIVERED + _LATER:
        return
    for suffix, has_recent in (("", False), (", trained on the deliveries too", True)):
        found = Counter(each for seed in range(rounds) for each in _outcomes(corpus, seed, has_recent))
        for heading, truth, is_refused in (
            ("Bad candidates refused", "bad", True),
            ("Good candidates passed", "good", False),
            ("Between the two, refused", "", True),
        ):
            yield (
                heading + suffix,
                f"{found[truth, is_refused]} of {found[truth, True] + found[truth, False]}",
            )


def _outcomes(corpus: Corpus, seed: int, has_recent: bool) -> Iterator[tuple[str, bool]]:
    """The truth about each candidate, and whether the trial refused it."""
    rng, mail, count = random.Random(f"trials {seed}"), dealt_evenly(corpus.mail), 2 * _TRAINED
    mail = mail[rng.randrange(len(mail) - count - _DELIVERED - _LATER + 1) :]
    delivered, later = mail[count : count + _DELIVERED], mail[count + _DELIVERED :][:_LATER]
    with new_store() as trained:
        versions = candidates = _versions(trained, _retrains(mail[:count], [], rng))
        if has_recent:  # as when the operator trains on the mailboxes as they are today
            candidates = _versions(trained, _retrains(mail[:count], delivered, rng))
        for number, (name, version) in enumerate(versions.items()):
            with embedded(shutil.copytree(trained, trained.with_name(version))) as site:
                site.perform(Activate(version=version, force=True))
                if (number + seed) % 2:  # on every other site, nobody reports anything
                    site.flags([(each, f"user{rng.randrange(50)}@site.example") for each in delivered])
                else:
                    live(site, delivered, seed)
                before = _percent_wrong(site, later)
                for other in versions if name in _SOUND[:2] else _SOUND[:2]:
                    if other != name:
                        switch = Activate(version=candidates[other], keep_feedback=True, force=True)
                        is_refused = site.perform(switch)["check"]["result"] == "failed"
                        yield _truth(before, _percent_wrong(site, later)), is_refused
                        site.perform(RollBack())


def _versions(store: Path, retrains: dict[str, list[Mail]]) -> dict[str, str]:
    return {name: trained_version(store, mail) for name, mail in retrains.items()}


def _retrains(old: list[Mail], recent: list[Mail], rng: random.Random) -> dict[str, list[Mail]]:
    usual = rng.sample(old, _TRAINED) + recent
    junk, inbox = classes(usual)

    def refiled(wrongly: set[Mail]) -> list[Mail]:
        return [each._replace(is_spam=each.is_spam != (each in wrongly)) for each in usual]

    def without(folder: set[Mail]) -> list[Mail]:
        return [each for each in usual if each not in folder]

    return dict(zip(_SOUND, (usual, old + recent, rng.sample(old, _TRAINED) + recent), strict=True)) | {
        "labels swapped": refiled(set(usual)),
        "labels careless": refiled(set(rng.sample(usual, len(usual) // 7))),
        "a Junk folder left out": without(_folder(junk, 0.6, rng)),
        "a good folder left out": without(_folder(inbox, 0.6, rng)),
        "a Junk folder taken as good": refiled(_folder(junk, 0.35, rng)),
        "a good folder taken as Junk": refiled(_folder(inbox, 0.35, rng)),
    }


def _folder(mail: list[Mail], share: float, rng: random.Random) -> set[Mail]:
    """Mail of one kind: that which shares most words with some message."""
    words = set(rng.choice(mail).raw.split())

    def likeness(message: Mail) -> float:
        own = set(message.raw.split())
        return float(len(own & words) / len(own) ** 0.5)

    return set(sorted(mail, key=likeness, reverse=True)[: int(len(mail) * share)])


def trained_version(store: Path, mail: list[Mail]) -> str:
    with TemporaryDirectory() as folder:
        return str(
            run_bayesgate("train", "--index", write_index(mail, Path(folder)), "--store", store)["version"]
        )


def _percent_wrong(site: Bayesgate, mail: list[Mail]) -> tuple[float, float]:
    """Of the good mail, and of the spam."""
    spam, ham = classes(mail)
    return 100 * count_flagged(site, ham, None) / len(ham), 100 - 100 * count_flagged(site, spam, None) / len(
        spam
    )


def _truth(before: tuple[float, float], after: tuple[float, float]) -> str:
    """More spam caught never makes up for good mail."""
    harm = 10 * (after[0] - before[0]) + max(after[1] - before[1], 0)
    return "bad" if harm > _CLEARLY_WORSE else "good" if harm < _NO_WORSE else ""
