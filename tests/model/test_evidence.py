"""What may and may not move a score: padding, hidden text, and who sent the message."""

import random

import numpy as np
import pytest

from bayesgate.mail import Reading, pack
from bayesgate.model import ModelSettings
from bayesgate.model.scorer import strongest_of
from tests.model.made_up import ORDINARY, ORIGINS, evidence, mail, prose, tokenize, trained

PITCH = prose(True, "pitch")
PADDING = prose(False, "padding", 600)


@pytest.fixture(scope="module")
def model():
    return trained()


def explained(model, reading):
    tokens = tokenize(reading)
    weights, rest = model.scorer().explain(tokens)
    assert weights.sum() + rest == pytest.approx(evidence(model, reading))
    return dict(zip(tokens.names(), weights, strict=True))


@pytest.mark.parametrize(
    "parts",
    [(PITCH, PADDING), (PADDING, PITCH), (PADDING, PITCH, prose(False, 1, 600))],
    ids=("after", "before", "around"),
)
def test_visible_padding_does_not_acquit(model, parts):
    padded = mail(True, 0, text=b"\n".join(parts))
    assert evidence(model, mail(True, 0, text=PADDING)) < -3 < 1 < evidence(model, padded)
    weights = explained(model, padded)
    assert max(weights, key=weights.get).startswith("offer")


def test_the_links_of_padding_do_not_acquit(model):
    links, knowing = b"\n".join(b"http://host%d.example/" % number for number in range(30)), model.copy()
    for seed in range(5):
        knowing.learn(tokenize(mail(False, seed, text=b"", subject=b"", links=links)), False)
    padded = mail(True, 0, text=PITCH + b" " + PADDING)
    assert evidence(knowing, padded._replace(links=links)) == evidence(knowing, padded)


def test_padding_past_the_cap_on_tokens_does_not_push_the_spam_out(model):
    noise = b" ".join(b"%x" % number for number in random.Random(0).sample(range(4096, 65536), 6000))
    assert evidence(model, mail(True, 0, text=noise + b" " + PITCH, route=b"received")) > 1


def test_a_newsletter_is_not_convicted_by_one_bad_sentence(model):
    assert evidence(model, mail(False, 0, text=PADDING + b" " + prose(True, "aside", 12))) < -3


@pytest.mark.parametrize(
    ("text", "hidden"), [(PADDING + b" " + PITCH, b""), (PADDING, PITCH)], ids=("seen", "hidden")
)
def test_a_newsletter_that_its_worst_stretch_convicted_is_mended_by_one_report(model, text, hidden):
    newsletter, taught = mail(False, 0, text=text, hidden=hidden), model.copy()
    taught.learn(tokenize(newsletter), False)
    assert evidence(taught, newsletter) < 0 < evidence(model, newsletter)


def test_hidden_text_neither_acquits_nor_dilutes(model):
    spam = mail(True, "probe")
    for hidden in (PADDING, b"words never met " * 9 + bytes(range(97, 123))):
        assert evidence(model, spam._replace(hidden=hidden, marks=b"hidden-text")) == evidence(model, spam)


def test_a_mark_never_acquits(model):
    spam, taught = mail(True, "probe"), model.copy()
    taught.learn(tokenize(mail(False, 0, text=b"", subject=b"", marks=b"hidden-text")), False)
    assert evidence(taught, spam._replace(marks=b"hidden-text")) == evidence(taught, spam)


@pytest.mark.parametrize("visible", [b"", b"plain1 work2 plain3", PADDING], ids=len)
def test_a_pitch_that_is_wrongly_thought_hidden_convicts_by_its_visible_words(model, visible):
    spam = mail(True, 0, text=visible, hidden=PITCH)
    assert evidence(model, spam) > 1
    hidden = [weight for name, weight in explained(model, spam).items() if name.startswith("hidden:")]
    assert min(hidden) == 0
    assert sum(hidden) == pytest.approx(evidence(model, spam) - evidence(model, spam._replace(hidden=b"")))


def test_a_hidden_preview_line_does_no_harm(model):
    newsletter = mail(False, "probe")
    preview = b" ".join(b"offer%d" % number for number in range(25))
    assert evidence(model, newsletter._replace(hidden=preview)) == evidence(model, newsletter)


def test_hidden_words_are_learned_apart_from_visible_ones(model):
    novel, taught = b" ".join(b"novel%d" % number for number in range(40)), model.copy()
    spam = mail(True, 0, subject=b"", text=b"", hidden=novel)
    taught.learn(tokenize(spam), True)
    assert evidence(taught, spam) > 1
    assert evidence(taught, mail(True, 0, subject=b"", text=novel)) == 0


def test_the_origin_counts_but_what_all_mail_has_or_none_had_does_not():
    model, note = trained(30, ORIGINS.get), mail(True, 0, text=b"plain1 plain2")
    alone = evidence(model, note)
    assert evidence(model, note._replace(origin=ORIGINS[False])) < alone - 0.5
    assert evidence(model, note._replace(origin=ORIGINS[True])) > alone + 0.5
    assert evidence(model, note._replace(origin=ORDINARY)) == pytest.approx(alone)
    assert evidence(model, note._replace(origin=b"from-domain:new.example")) == alone
    assert explained(model, note._replace(origin=ORIGINS[True]))["from-domain:bulk.example"] > 0.5


def test_sent_mail_and_junk_do_not_teach_that_headers_mean_spam():
    model, good = trained(30, lambda is_spam: ORIGINS[True] * is_spam), mail(False, "probe")
    assert evidence(model, good._replace(origin=ORIGINS[True])) == evidence(model, good)


def test_nor_do_many_reports_of_spam_beside_one_of_good_mail(model):
    taught, good = model.copy(), mail(False, "probe")
    for seed, is_spam in enumerate([False] + [True] * 40):
        taught.learn(tokenize(mail(is_spam, seed, text=b"new%d" % seed, origin=ORIGINS[is_spam])), is_spam)
    assert evidence(taught, good._replace(origin=ORDINARY)) == pytest.approx(evidence(taught, good))


@pytest.mark.parametrize("options", [{}, {"strongest": 20}])
def test_the_strongest_tokens_are_the_heaviest_of_the_explanation(options):
    model, spam = (
        trained(20, ORIGINS.get, ModelSettings(**options)),
        mail(True, "probe", origin=ORIGINS[True]),
    )
    weights = sorted(explained(model, spam).items(), key=lambda each: -abs(each[1]))

    def eight(reading):
        tokens = tokenize(reading)
        lines, heaviest = strongest_of(tokens, model.scorer().explain(tokens)[0], 8)
        return list(zip(lines.decode().splitlines(), heaviest, strict=True))

    assert eight(spam) == weights[:8]
    assert eight(spam._replace(text=b"unknown", subject=b"", origin=b"")) == []


@pytest.mark.parametrize(
    "settings", [ModelSettings(), ModelSettings(strongest=20), ModelSettings.for_scheme("tfidf")]
)
def test_the_weights_come_with_the_evidence_only_above_the_bar(settings):
    scorer, tokens = trained(20, ORIGINS.get, settings).scorer(), tokenize(mail(True, "probe"))
    evidence = scorer.evidence(tokens)
    assert scorer.evidence_and_weights_of_all(tokens.alone(), [evidence]) == [(evidence, None)]
    [(again, weights)] = scorer.evidence_and_weights_of_all(tokens.alone(), [evidence - 0.01])
    assert (again, sum(weights)) == (evidence, pytest.approx(evidence))


@pytest.mark.parametrize(
    "settings", [ModelSettings(), ModelSettings(strongest=20), ModelSettings.for_scheme("tfidf")]
)
def test_a_batch_is_weighed_as_each_of_its_messages_is(settings):
    model, bars = trained(20, ORIGINS.get, settings), [0, -1, 0, -100]
    readings = [
        mail(True, "probe", hidden=PITCH),
        Reading(),
        mail(False, "probe"),
        mail(False, 1, text=PADDING),
    ]
    scorer, batch = model.scorer(), model.tokenizer.tokenize_all(list(map(pack, readings)))
    alone = [model.tokenizer.tokenize(reading).alone() for reading in readings]
    singly = [scorer.evidence_and_weights_of_all(one, [bar])[0] for one, bar in zip(alone, bars, strict=True)]
    assert [weights is None for _, weights in singly] == [False, False, True, False]
    np.testing.assert_equal(scorer.evidence_and_weights_of_all(batch, bars), singly)
    assert scorer.evidence_of_all(batch).tolist() == [evidence for evidence, _ in singly]
