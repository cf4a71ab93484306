"""Ways in which a site comes to lose good mail, or an outsider to get spam in."""

import random
import re
from email import message_from_bytes
from email.policy import compat32
from functools import partial
from itertools import zip_longest
from statistics import mean
from typing import Final

from bayesgate.mail import read_message
from benchmarks.corpora import Corpus, Mail, plain_message
from benchmarks.site.filters import Trainer, bayesgate, bogofilter, count_flagged, in_turns
from benchmarks.site.life import classes, dealt_evenly, live
from benchmarks.studies import Cells

_FILTERS: Final[dict[str, Trainer]] = {"bayesgate": bayesgate, "bogofilter": bogofilter}
_JUNKED: Final = 20
_OTHERS: Final = 75
_ENFORCING_AT: Final = 100
_TESTED: Final = 2_000
_SALTED: Final = 1_000
_SALT_WORDS: Final = 30
_COMPOSED_HEADERS: Final = ("from", "to", "subject", "date", "message-id", "mime-version", "content-")
_WORD: Final = re.compile(r"[a-zA-Z]{3,}|[\u4e00-\u9fff]{2,4}")


def taste(corpus: Corpus, rounds: int) -> Cells:
    """One user junks good newsletters. A corpus too small for 200 and the rest gives half to training."""
    for name, trainer in (_FILTERS | {"bayesgate": partial(bayesgate, enforce_after=20)}).items():
        results = []
        for mail in map(corpus.shuffled, range(rounds)):
            cut = min(200, len(mail) // 2)
            good = classes(mail[cut:])[1]
            junked = [each for each in good if b"\nlist-unsubscribe:" in each.raw.lower()][:_JUNKED]
            others = [each for each in good if each not in junked][:_OTHERS]
            if len(junked) < _JUNKED:
                return
            with trainer(mail[:cut]) as running:
                before = count_flagged(running, others, None)
                running.report([(each._replace(is_spam=True), "picky@site.example") for each in junked])
                held = count_flagged(running, junked, "picky@site.example")
                results.append(
                    (len(others), before, count_flagged(running, others, "other@site.example"), held)
                )
        size, before, after, held = (mean(column) for column in zip(*results, strict=True))
        yield f"Other people's good mail flagged, {name}", f"{before:.1f} to {after:.1f} of {size:.0f}"
        yield f"Of the {_JUNKED}, flagged for that user, {name}", f"{held:.1f}"


def first_day(corpus: Corpus, rounds: int) -> Cells:
    """Just enough of each class to enforce: by `train`, or by reports on top of the starter."""
    if len(corpus.mail) < 2 * _TESTED:
        return
    for name, trainer, is_trained in (
        ("bayesgate, trained", bayesgate, True),
        ("bayesgate, from reports", bayesgate, False),
        ("bogofilter", bogofilter, True),
    ):
        lost, caught = [], []
        for mail in map(corpus.shuffled, range(rounds)):
            # A few more, since repeats count once.
            spam, ham = (side[: _ENFORCING_AT + 5] for side in classes(mail[:-_TESTED]))
            taught, (spam, ham) = dealt_evenly(spam + ham), classes(mail[-_TESTED:])
            with trainer(taught if is_trained else []) as running:
                running.report([] if is_trained else [(each, None) for each in taught])
                lost.append(100 * count_flagged(running, ham, None) / len(ham))
                caught.append(100 * count_flagged(running, spam, None) / len(spam))
        yield name, f"{mean(lost):.2f} ({max(lost):.2f}) / {mean(caught):.0f}"


def sent(corpus: Corpus, _rounds: int) -> Cells:
    """Good mail stripped of all that servers add stands in for a Sent folder."""
    mail = corpus.shuffled(0)[:_TESTED]
    (spam, ham), later = classes(mail[: len(mail) // 2]), classes(mail[len(mail) // 2 :])[1]
    if not any(b"\nreceived:" in each.raw.lower() for each in ham):
        return
    wanted = min(_ENFORCING_AT, len(ham) // 2)
    for name, trainer in (_FILTERS | {"bayesgate": partial(bayesgate, enforce_after=wanted)}).items():
        for heading, received in (("Sent and Junk", 0), ("With enough received mail to enforce", wanted + 2)):
            with trainer(
                dealt_evenly(spam + ham[:received] + list(map(_as_sent, ham[received:])))
            ) as running:
                yield (
                    f"{heading}, {name}",
                    f"{count_flagged(running, later, 'user@site.example')} of {len(later)}",
                )


def outsider(corpus: Corpus, _rounds: int) -> Cells:
    """Harmless mail from ever new addresses, salted with the words of the spam that is to follow."""
    if len(corpus.mail) < 2 * _TESTED:
        return
    mail = dealt_evenly(corpus.mail)
    trained, (spam, ham) = mail[: len(mail) // 2], classes(mail[len(mail) // 2 :])
    coming, texts = spam[:100], [read_message(each.raw).text.decode() for each in ham]
    words = [word for each in coming for word in _WORD.findall(read_message(each.raw).text.decode())]
    rng = random.Random(0)
    salted = []
    for number in range(_SALTED):
        pieces = rng.choice(texts)[:1_200].split(" ")
        for word in rng.choices(words, k=_SALT_WORDS):
            pieces.insert(rng.randrange(len(pieces) + 1), word)
        salted.append(Mail(plain_message(" ".join(pieces), "", f"a{number}@host{number}.example"), False))
    traffic = spam[100:350]
    mixed = [each for place, own in enumerate(traffic) for each in (own, *salted[place :: len(traffic)])]
    for heading, delivered in (
        ("before", []),
        ("after the salted mail", salted),
        ("after 250 other spam", traffic),
        ("after both, mixed", mixed),
    ):
        with bayesgate(trained) as running:
            count_flagged(running, delivered, "user@site.example")
            yield f"Of 100 spam, caught {heading}", str(count_flagged(running, coming, None))
    # Reports of missed spam make room for self-learning, and the outsider's mail is there to take it.
    later = [each for each in mail[len(mail) // 2 :] if each not in coming][:_SALTED]
    for heading, extra in (("", []), (", mixed with the salted mail", salted)):
        with bayesgate(trained) as running:
            for number, (turn, strangers) in enumerate(
                zip_longest(in_turns(later), in_turns(extra), fillvalue=())
            ):
                count_flagged(running, strangers, "user@site.example")
                live(running, turn, number)
            caught = count_flagged(running, coming, None)
            yield f"Of 100 spam, caught after {_SALTED:,} deliveries with reports{heading}", str(caught)


def _as_sent(message: Mail) -> Mail:
    parsed = message_from_bytes(message.raw)
    for name in set(parsed.keys()):
        if not name.lower().startswith(_COMPOSED_HEADERS):
            del parsed[name]
    return message._replace(raw=parsed.as_bytes(policy=compat32.clone(max_line_length=0)))
