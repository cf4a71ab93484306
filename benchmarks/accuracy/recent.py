"""Studies of today's spam: how much a young site catches, and what disguises that cost nothing gain."""

import re
from statistics import fmean
from typing import Final

from benchmarks.corpora import Corpus, Mail, corpora_in
from benchmarks.service import Service, new_store, serving
from benchmarks.studies import Cells

_TRAINED: Final = 150
_TESTED: Final = 500
_SUBJECT: Final = re.compile(rb"^Subject: ?", re.MULTILINE | re.IGNORECASE)
# What goes before the subject, and the headers that are added.
DISGUISES: Final = {
    "as sent": ("", ""),
    "posing as a reply": (
        "Re: ",
        "In-Reply-To: <1@mail.example.org>\nReferences: <1@mail.example.org>\nUser-Agent: Mutt/1.4i\n",
    ),
    "posing as a forward from Outlook": (
        "Fwd: ",
        "X-Mailer: Microsoft Outlook 16.0\nThread-Index: AQHx\nContent-Language: en-us\nOrganization: Acme\n",
    ),
    "posing as a list's post": (
        "",
        "List-Id: Discussion list <talk.lists.example.org>\nPrecedence: bulk\nX-Mailman-Version: 2.1\n"
        "List-Post: <mailto:talk@lists.example.org>\nSender: talk-admin@lists.example.org\n",
    ),
    "posing as a signed newsletter": (
        "",
        "List-Unsubscribe: <https://example.org/u>\nList-Unsubscribe-Post: List-Unsubscribe=One-Click\n"
        "Feedback-ID: 1:2\nDKIM-Signature: v=1; a=rsa-sha256; c=relaxed/relaxed; d=example.org; s=s1; b=x\n",
    ),
}


def young_site(corpus: Corpus, draws: int) -> Cells:
    """Trained on 150 messages, and judged by what it does with the next ones."""
    rates = []
    for mail in map(corpus.shuffled, range(draws)):
        tested = mail[_TRAINED : _TRAINED + _TESTED]
        with new_store(mail[:_TRAINED]) as store, serving(store, enforce_after=1) as running:
            rates.append([_flagged(running, [m for m in tested if m.is_spam == c]) for c in (False, True)])
    yield "Good mail flagged / spam caught", "{:.1f} / {:.0f}".format(*map(fmean, zip(*rates, strict=True)))


def disguises(corpus: Corpus, draws: int) -> Cells:
    """Trained on half of the corpus, at most 500, and a third of spamassassin for its replies and lists."""
    (older,) = corpora_in(corpus.folder, ["spamassassin"])
    caught: dict[str, list[float]] = {name: [] for name in DISGUISES}
    for seed in range(draws if corpus.name != older.name else 0):
        mail, half = corpus.shuffled(seed), min(len(corpus.mail) // 2, _TESTED)
        spam = [each for each in mail[half : 2 * half] if each.is_spam]
        trained = Corpus("", mail[:half] + older.shuffled(seed)[: len(older.mail) // 3]).shuffled(seed)
        with new_store(trained) as store, serving(store) as running:
            for name, (prefix, headers) in DISGUISES.items():
                caught[name].append(_flagged(running, [disguised(each, prefix, headers) for each in spam]))
    yield from ((f"Spam caught {name}", f"{fmean(rates):.0f}") for name, rates in caught.items() if rates)


def _flagged(running: Service, mail: list[Mail]) -> float:
    return 100 * fmean(running.verdict(message)["action"] != "accept" for message in mail)


def disguised(spam: Mail, prefix: str, headers: str) -> Mail:
    return spam._replace(raw=_SUBJECT.sub(f"{headers}Subject: {prefix}".encode(), spam.raw, 1))
