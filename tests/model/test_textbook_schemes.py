"""The textbook schemes, trained from the shell and asked over HTTP, beside scikit-learn."""

import math
import random

import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from tests.harness import Server
from tests.service.sample_mail import shell

WORDS = [first + second for first in "bcdfghklm" for second in "aeiou"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("schemes") / "store", "--no-starter", decay=1) as running:
        yield running


def train(server, spam, ham, *options):
    table = server.store.with_name("mail.csv")
    rows = [f"{label},{text}" for label, texts in (("spam", spam), ("ham", ham)) for text in texts]
    table.write_text("\n".join(["label,text", *rows]), "utf-8")
    shell(server, "train", "--csv", table, "--activate", "--force", *options)


def texts(seed, count, words):
    chance, weights = random.Random(seed), [1 / rank for rank in range(1, len(words) + 1)]
    return [" ".join(chance.choices(words, weights, k=chance.randint(8, 30))) for _ in range(count)]


SPAM, HAM = texts(1, 30, WORDS), texts(2, 50, WORDS[::-1])
PROBES = [*texts(3, 5, WORDS[::2]), "ba ba ba unknown", "wholly unknown"]


def assert_agrees(server, words, classifier, spam=SPAM, ham=HAM):
    classifier.fit(words.fit_transform(spam + ham), [True] * len(spam) + [False] * len(ham))
    expected = classifier.predict_log_proba(words.transform(PROBES)) @ [-1, 1]
    verdicts = [server.score(text, explain=3) for text in PROBES]
    assert [verdict["log_odds"] for verdict in verdicts] == pytest.approx(expected, abs=1e-9)
    for verdict in verdicts:
        parts = [each["weight"] for each in verdict["evidence"]]
        assert sum(parts) + verdict["prior_log_odds"] + verdict["other_log_odds"] == pytest.approx(
            verdict["log_odds"]
        )


@pytest.mark.parametrize(
    ("options", "words", "classifier"),
    [
        ("multinomial", CountVectorizer(), MultinomialNB()),
        (
            "multinomial --alpha 0.01 --word-pairs",
            CountVectorizer(ngram_range=(1, 2)),
            MultinomialNB(alpha=0.01),
        ),
        ("multinomial --min-df 12 --max-df 0.4", CountVectorizer(min_df=12, max_df=0.4), MultinomialNB()),
        ("multinomial --balance-classes", CountVectorizer(), MultinomialNB(fit_prior=False)),
        ("bernoulli", CountVectorizer(), BernoulliNB()),
        ("bernoulli --alpha 0.3 --min-df 12", CountVectorizer(min_df=12), BernoulliNB(alpha=0.3)),
        ("tfidf", TfidfVectorizer(), MultinomialNB()),
        ("tfidf --no-normalize-length --min-df 12", TfidfVectorizer(norm=None, min_df=12), MultinomialNB()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_agrees_with_scikit_learn(server, options, words, classifier):
    train(server, SPAM, HAM, "--scheme", *options.split())
    assert_agrees(server, words, classifier)


@pytest.mark.parametrize(("scheme", "kind"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)])
def test_a_report_counts_as_training_does_but_leaves_the_prior(server, scheme, kind):
    train(server, SPAM, HAM, "--scheme", scheme)
    classifier, report = kind(class_prior=[50 / 80, 30 / 80]), f"ba mu mu unknown {scheme}"
    receipt = server.report(report, "spam")
    assert_agrees(server, CountVectorizer(), classifier, [*SPAM, report])
    server.call("DELETE", f"/feedback/{receipt['id']}")
    assert_agrees(server, CountVectorizer(), classifier)


def test_the_multinomial_value_by_hand(server):
    train(server, ["aa aa bb", "aa bb bb"], ["aa bb"], "--scheme", "multinomial")
    assert server.score("aa bb")["spam_probability"] == pytest.approx(2 / 3, abs=1e-12)


def test_the_bernoulli_value_by_hand(server):
    spam = [f"{'prize' if number < 21 else 'hello'} n{number}" for number in range(25)]
    train(server, spam, ["hello"], "--scheme", "bernoulli")
    in_spam, in_ham = 22 / 27, 1 / 3
    gained = server.score("prize")["log_odds"] - server.score("unknown")["log_odds"]
    assert gained == pytest.approx(math.log(in_spam / in_ham) - math.log((1 - in_spam) / (1 - in_ham)))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "subject:sale|the|prizes|the prizes|代开|开发|发票"),
        ("--no-word-pairs --body-only", "the|prizes|代开|开发|发票"),
        ("--stemming", "subject:sale|the|prize|the prize|代开|开发|发票"),
        ("--stop-words stop.txt", "subject:sale|prizes|代开|开发|发票"),
        ("--jieba --no-word-pairs", "subject:sale|the|prizes|代|开发票"),
    ],
)
def test_a_version_is_scored_with_its_own_tokens(server, options, expected):
    stop_words = server.store.with_name("stop.txt")
    stop_words.write_text("# articles\nThe, a\n")
    train(server, SPAM, HAM, *(stop_words if word == "stop.txt" else word for word in options.split()))
    verdict = server.score("The prizes 代开发票", subject="Sale", explain="all")
    assert {each["token"] for each in verdict["evidence"]} == set(expected.split("|"))
    recorded = server.call("GET", f"/admin/models/{verdict['model_version']}")["settings"]["tokens"]
    assert bool(recorded["jieba_version"]) == ("--jieba" in options)


def test_only_the_strongest_of_the_commonest_tokens_count(server):
    train(server, SPAM, HAM, "--scheme", "multinomial", "--strongest", 2, "--max-features", 10)
    assert server.call("GET", "/admin/status")["tokens"] == 10
    assert len(server.score(" ".join(WORDS), explain=100)["evidence"]) == 2
