"""The errors that a tuning of the scheme makes on a corpus, measured in-process on tokens made once."""

import random
from collections.abc import Iterable
from statistics import fmean
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesgate.mail import Reading, identity, read_message
from bayesgate.model import Model, ModelSettings, Trainer
from bayesgate.odds import logit, sigmoid
from bayesgate.scoring.threshold import threshold_from
from bayesgate.tokens import Tokenizer, Tokens
from bayesgate.training.metrics import FALSE_POSITIVE_COST, Scores
from bayesgate.tuning import SchemeTuning
from benchmarks.accuracy.figures import ranking_error
from benchmarks.accuracy.recent import DISGUISES, disguised
from benchmarks.corpora import Corpus

Examples = list[tuple[Tokens, bool]]

_WRONG_SHARE: Final = 0.03
_PADDING_BYTES: Final = 3_000
_YOUNG_SITES: Final = 8
_TRAINED_WHEN_YOUNG: Final = 150
_TESTED_WHEN_YOUNG: Final = 250
_CORRECTED: Final = 60
_STRANGE: Final = 200  # from each other corpus


class Sample(NamedTuple):
    mail: Examples  # in order of arrival; the next three are made of its newer half
    padded: Examples
    as_replies: Examples
    attached: Examples  # of both classes, with the text moved to an attachment
    strange: Examples  # good mail of the other corpora


def samples_of(corpora: list[Corpus], size: int) -> dict[str, Sample]:
    samples = {corpus.name: _sample_of(corpus, size) for corpus in corpora}
    for name, sample in samples.items():
        for other in sorted(samples.keys() - {name}):
            good = [each for each in samples[other].mail if not each[1]]
            sample.strange.extend(good[:: len(good) // _STRANGE + 1])
    return samples


def _sample_of(corpus: Corpus, size: int) -> Sample:
    """At most `size` distinct messages, and as many from each period as its share."""
    chance, tokenizer = random.Random(0), Tokenizer(ModelSettings().tokens)
    places = sorted(chance.sample(range(len(corpus.mail)), min(size, len(corpus.mail))))
    read = [(corpus.mail[at], read_message(corpus.mail[at].raw)) for at in places]
    read = list({identity(reading): (mail, reading) for mail, reading in read}.values())
    older, newer = read[: len(read) // 2], read[len(read) // 2 :]
    good = b"\n".join(reading.text for mail, reading in older if not mail.is_spam)

    def padded(reading: Reading) -> Reading:
        start = chance.randrange(max(1, len(good) - _PADDING_BYTES))
        padding = good[start : start + _PADDING_BYTES].decode(errors="ignore").encode()
        return reading._replace(text=b"\n".join(chance.sample([reading.text, padding], 2)))

    def examples(readings: Iterable[tuple[Reading, bool]]) -> Examples:
        return [(tokenizer.tokenize(reading), is_spam) for reading, is_spam in readings]

    replies = (disguised(mail, *DISGUISES["posing as a reply"]) for mail, _ in newer if mail.is_spam)
    return Sample(
        examples((reading, mail.is_spam) for mail, reading in read),
        examples((padded(reading), True) for mail, reading in newer if mail.is_spam),
        examples((read_message(mail.raw), True) for mail in replies),
        examples((each._replace(text=b"See the file.", hidden=each.text), m.is_spam) for m, each in newer),
        [],
    )


def errors_of(tuning: SchemeTuning, sample: Sample) -> dict[str, float]:
    """By study. A ranking's is 1 - AUC in thousandths; the rest are in percent, as `_Site` says."""
    mail, chance = sample.mail, random.Random(0)
    older, newer = mail[: len(mail) // 2], mail[len(mail) // 2 :]
    good = [each for each in newer if not each[1]]
    site, misled = (
        _Site(tuning, older),
        _Site(tuning, [(t, s != (chance.random() < _WRONG_SHARE)) for t, s in mail]),
    )
    young = []
    for _ in range(_YOUNG_SITES):
        drawn = chance.sample(mail, min(len(mail), _TRAINED_WHEN_YOUNG + _TESTED_WHEN_YOUNG))
        trained = min(_TRAINED_WHEN_YOUNG, len(drawn) * 3 // 4)
        new_site = _Site(tuning, drawn[:trained])
        young.append((new_site, new_site.scores(drawn[trained:])))
    errors = {
        "later mail": site.cost(site.scores(newer)),
        "padding": site.cost(site.scores(good + sample.padded)),
        "disguises": site.cost(site.scores(good + sample.as_replies)),
        "attachments": site.cost(site.scores(sample.attached)),
        "corrections": site.unmended(newer + sample.attached),
        "unfamiliar good mail": site.flagged(sample.strange),
        "young site": fmean(each.cost(scores) for each, scores in young),
        "young ranking": fmean(10 * ranking_error(scores) for _, scores in young),
    }
    site.trainer.learn(newer)
    for name, trainer in (("ranking", site.trainer), ("wrong labels", misled.trainer)):
        errors[name] = 10 * ranking_error(Scores(_labels(mail), np.array(trainer.scores)))
    return errors


def _labels(examples: Examples) -> NDArray[np.bool_]:
    return np.array([is_spam for _, is_spam in examples])


class _Site:
    """A trained model, and the threshold that would go live with it."""

    def __init__(self, tuning: SchemeTuning, examples: Examples) -> None:
        own = {name: value for name, value in tuning._asdict().items() if name in ModelSettings.model_fields}
        self.trainer = Trainer(ModelSettings.for_scheme(**own), tuning)
        self.trainer.learn(examples)
        self._model: Model = self.trainer.finish(goes_on=True)
        good = sorted(np.array(self.trainer.scores)[~_labels(examples)].tolist())
        self._bar = logit(threshold_from(good, prior=self._model.totals.prior).probability)

    def scores(self, examples: Examples) -> Scores:
        scorer = self._model.scorer()
        evidence = np.array([scorer.evidence(tokens) for tokens, _ in examples])
        return Scores(_labels(examples), evidence + logit(scorer.trained_prior))

    def cost(self, scores: Scores) -> float:
        """The percent of spam missed, plus ten times that of good mail flagged."""
        wrong = (scores.log_odds >= self._bar) != scores.is_spam
        return float(
            100 * (wrong[scores.is_spam].mean() + FALSE_POSITIVE_COST * wrong[~scores.is_spam].mean())
        )

    def flagged(self, examples: Examples) -> float:
        return float(100 * (self.scores(examples).log_odds >= self._bar).mean())

    def unmended(self, examples: Examples) -> float:
        """The percent left to the wrong label by one report, for the worst-scored mail of each class."""
        order, wrong = [examples[at] for at in np.argsort(self.scores(examples).log_odds)], []
        spam, good = [each for each in order if each[1]], [each for each in order if not each[1]]
        for tokens, is_spam in spam[: _CORRECTED // 2] + good[-_CORRECTED // 2 :]:
            lesson = self._model.add(tokens, is_spam)
            wrong.append(sigmoid((self._model.log_odds(tokens) - self._bar) * (-1 if is_spam else 1)))
            self._model.unlearn(tokens, is_spam, lesson)
        return 100 * fmean(wrong)
