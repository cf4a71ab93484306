"""Whatever is learned can be subtracted exactly, or is refused by name."""

import json

import pytest

from bayesgate.errors import ConflictError
from bayesgate.model import Model, ModelSettings, Trainer, train
from bayesgate.model.inspection import same
from bayesgate.model.learning import Amounts
from bayesgate.tokens import TOKENIZER_VERSION
from tests.model.made_up import ORIGINS, evidence, mail, prose, tokenize, trained

LONG = mail(
    False, 0, text=prose(False, 0, 400) + b" " + prose(True, 0), hidden=b"a preview", origin=ORIGINS[False]
)


@pytest.mark.parametrize("scheme", ["adaptive", "multinomial", "bernoulli", "tfidf"])
@pytest.mark.parametrize("is_spam", [True, False])
def test_a_lesson_is_unlearned_exactly_after_any_decay(scheme, is_spam):
    model = trained(20, ORIGINS.get, ModelSettings.for_scheme(scheme))
    model.decay(2.0**-29)
    for seed in range(4):  # so that the table is not swept empty
        model.learn(tokenize(mail(seed % 2 == 0, seed, origin=ORIGINS[seed % 2 == 0])), seed % 2 == 0)
    model.sweep()
    before, tokens = model.copy(), model.tokenizer.tokenize(LONG)
    lesson = json.loads(json.dumps(model.learn(tokens, is_spam, weight=0.7)))
    for each in (model, before):
        each.decay(0.3)
    assert model.totals.halvings and not same(model, before)
    model.unlearn(tokens, is_spam, lesson)
    assert same(model, before)


def test_so_is_what_good_mail_taught_of_its_worst_stretch():
    model = trained(20, ORIGINS.get)
    before, lesson = model.copy(), model.learn(tokenize(LONG), False)
    assert Amounts(*lesson).stretch_error > 0.05
    model.unlearn(tokenize(LONG), False, lesson)
    assert same(model, before)


def test_a_weight_scales_the_whole_lesson():
    whole, part = (Amounts(*trained(20).learn(tokenize(LONG), False, weight=each)) for each in (1.0, 0.25))
    amounts = ("messages", "each", "error", "stretch_error")
    assert part == whole._replace(**{name: getattr(whole, name) / 4 for name in amounts})


def test_a_lesson_of_another_tokenizer_is_refused():
    model = Model(ModelSettings())
    lesson = Amounts(*model.learn(tokenize(LONG), True))
    assert model.can_unlearn(lesson)
    foreign = lesson._replace(tokenizer=TOKENIZER_VERSION + 1)
    assert not model.can_unlearn(foreign)
    with pytest.raises(ConflictError, match="tokenizer"):
        model.unlearn(tokenize(LONG), True, foreign)
    assert model.messages == (1, 0)


def test_training_gives_each_score_from_before_the_message_was_learned():
    readings, trainer = [mail(True, 0), mail(False, 0), mail(True, 1)], Trainer(ModelSettings())
    examples = list(zip(map(tokenize, readings), (True, False, True), strict=True))
    trainer.learn(examples)
    scores = trainer.scores
    assert scores[0] == 0
    assert scores[2] == pytest.approx(evidence(train(ModelSettings(), examples[:2]), readings[2]))


def test_training_in_batches_gives_the_counts_of_one_message_at_a_time():
    examples = [(tokenize(mail(number % 3 == 0, number)), number % 3 == 0) for number in range(300)]
    # No message has this many tokens, but the option makes training take them one by one.
    batched, single = train(ModelSettings(), examples), train(ModelSettings(strongest=10**6), examples)
    assert batched.totals == single.totals and (batched.table.sums == single.table.sums).all()
    assert batched.table.names == single.table.names
    assert (batched.table.counts[: batched.size] == single.table.counts[: single.size]).all()
