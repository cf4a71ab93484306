"""No tuned number changes unnoticed, and each of the scheme's reaches the kernels."""

import hashlib

import pytest

from bayesgate import tuning
from bayesgate.model import ModelSettings, Trainer
from tests.model.made_up import ORIGINS, mail, prose, tokenize

# Add a line for each new version, and leave the others.
DIGESTS = {1: "5eb6946cf174ebd1"}


def test_a_changed_number_needs_a_new_version():
    numbers = {name: value for name, value in vars(tuning).items() if name.isupper()}
    assert numbers.pop("TUNING_VERSION") == max(DIGESTS)
    assert hashlib.sha256(repr(sorted(numbers.items())).encode()).hexdigest()[:16] == DIGESTS[max(DIGESTS)]


def scores(scheme):
    own = {name: value for name, value in scheme._asdict().items() if name in ModelSettings.model_fields}
    trainer = Trainer(ModelSettings(**own), scheme)
    for number in range(90):
        is_spam = number % 3 == 0
        reading = mail(
            is_spam,
            number,
            subject=b"Re: " * (not is_spam) + prose(is_spam, number, 4),
            text=prose(is_spam, number, 2 * number) + b" " + prose(not is_spam, number, number % 40),
            hidden=prose(True, -number, number % 45),
            origin=ORIGINS[is_spam],
        )
        trainer.learn([(tokenize(reading), is_spam != (number % 25 == 24))])
    return trainer.scores


@pytest.mark.parametrize("name", tuning.SCHEME._fields)
def test_a_study_can_vary_each_number_of_the_scheme(name):
    varied = tuning.SCHEME._replace(**{name: getattr(tuning.SCHEME, name) / 4})
    assert scores(varied) != scores(tuning.SCHEME)
