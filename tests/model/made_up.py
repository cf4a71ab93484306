"""Seeded readings in two made-up vocabularies that overlap, and a model that has learned them."""

import random

from bayesgate.mail import Reading
from bayesgate.model import ModelSettings, train
from bayesgate.tokens import Tokenizer

ORDINARY = b"header:Date header:To\nmime:text/plain"
ORIGINS = {True: ORDINARY + b"\nfrom-domain:bulk.example", False: ORDINARY + b"\nfrom-domain:work.example"}

tokenize = Tokenizer(ModelSettings().tokens).tokenize


def prose(is_spam, seed, length=60):
    chance = random.Random(f"{is_spam}{seed}")
    prefixes = chance.choices(("offer" if is_spam else "work", "plain"), k=length)
    return " ".join(f"{prefix}{chance.randrange(300)}" for prefix in prefixes).encode()


def mail(is_spam, seed, **fields):
    return Reading(**{"subject": b"Hello", "text": prose(is_spam, seed)} | fields)


def trained(each=150, origin_of=lambda _is_spam: b"", settings=None):
    classes = [(is_spam, seed) for seed in range(each) for is_spam in (True, False)]
    examples = (
        (tokenize(mail(is_spam, seed, origin=origin_of(is_spam))), is_spam) for is_spam, seed in classes
    )
    return train(settings or ModelSettings(), examples)


def evidence(model, reading):
    return model.scorer().evidence(tokenize(reading))
