"""Studies of a model that `bayesgate train` makes from the older half of each class."""

import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

from bayesgate.mail import identity, read_message
from benchmarks.accuracy.figures import THRESHOLD, usual_cells
from benchmarks.accuracy.filters import bayesgate_scores
from benchmarks.accuracy.online import correct_mistakes
from benchmarks.corpora import Corpus, Mail, write_index
from benchmarks.service import run_bayesgate, service
from benchmarks.studies import Cells

_WORD: Final = re.compile("[a-z]{2,}|[\u4e00-\u9fff]{2}")
_OPTIONS: Final = (
    "",
    "--alpha 0.1",
    "--alpha 1",
    "--min-df 2",
    "--max-df 0.1",
    "--max-features 20000",
    "--strongest 30",
    "--stop-words FILE",
    "--stemming",
    "--no-word-pairs",
    "--body-only",
    "--no-normalize-length",
    "--balance-classes",
    "--jieba",
    "--scheme multinomial",
    "--scheme bernoulli",
    "--scheme tfidf",
)
_STOP_WORDS: Final = 100


def later_mail(corpus: Corpus, _draws: int) -> Cells:
    older, newer = halves(corpus)
    with service(trained_on=older) as running:
        yield from usual_cells(bayesgate_scores(running, newer))
        yield "Corrections that hold", correct_mistakes(running, newer)[1]


def options(corpus: Corpus, _draws: int) -> Cells:
    with TemporaryDirectory() as name:
        index, stop_words = write_index(corpus.mail, Path(name)), Path(name, "stop-words")
        stop_words.write_text("\n".join(_commonest(halves(corpus)[0], _STOP_WORDS)), "utf-8")
        for option in _OPTIONS:
            chosen = [stop_words if word == "FILE" else word for word in option.split()]
            report = run_bayesgate(
                "evaluate", "--index", index, "--holdout", "0.5", "--threshold", str(THRESHOLD), *chosen
            )
            lost = report["confusion"]["false_positives"] / report["tested"]["ham"]
            cell = f"{100 * report['one_minus_auc']:.3f} ({100 * lost:.2f})"
            yield f"`{option}`" if option else "Defaults", cell


def halves(corpus: Corpus) -> tuple[list[Mail], list[Mail]]:
    """The newer half leaves out what reads the same as an older message."""
    totals, seen = Counter(message.is_spam for message in corpus.mail), Counter[bool]()
    older: list[Mail] = []
    newer: list[Mail] = []
    for message in corpus.mail:
        seen[message.is_spam] += 1
        (older if 2 * seen[message.is_spam] <= totals[message.is_spam] else newer).append(message)
    learned = {identity(read_message(message.raw)) for message in older}
    return older, [message for message in newer if identity(read_message(message.raw)) not in learned]


def _commonest(mail: list[Mail], count: int) -> list[str]:
    words = Counter[str]()
    for message in mail:
        words.update(list(dict.fromkeys(_WORD.findall(read_message(message.raw).text.decode().lower()))))
    return [word for word, _ in words.most_common(count)]
