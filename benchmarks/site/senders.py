"""What one user's history with an address does to the next mail in its name, real or forged.

The model stands still, so that only the history shows. Real mail is proven in one column of figures and
unproven in the others, where the bounds of `senders/trust.py` are also taken at nothing, half and double.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, pairwise
from typing import Final, NamedTuple

from bayesgate.mail import Reading, read_message
from bayesgate.odds import logit
from bayesgate.senders import history
from bayesgate.senders.authors import is_mass_mail
from bayesgate.senders.outgoing import Written, message_key
from bayesgate.senders.trust import Opinion, Trust
from bayesgate.tracked_dict import TrackedDict
from benchmarks.corpora import Corpus
from benchmarks.service import new_store
from benchmarks.site.filters import Bayesgate, embedded
from benchmarks.studies import Cells

_TRAINED, _TESTED = 1_000, 4_000
_PAIRS_OF_A_SENDER, _MOST_PAIRS = 5, 300
_SURE: Final = 0.99
# Few good senders are flagged twice, so real ones are moved up: the rescued message to these log odds.
_RESCUED_AT: Final = 5.0
_SCALES: Final = (0, 0.5, 1, 2)
_USER, _SENT = "user@site.example", b"<sent@site.example>"
_PITCHES: Final = (
    b"Our bank has changed, so please pay into the new account.",
    b"Please call me about this.",
)
_PROOF: Final = b"proven\n"  # marks the mail that really came from its address
_FIELD: Final = re.compile(rb"^[!-9;-~]+:.*\n(?:[ \t].*\n)*", re.MULTILINE)


class _Case(NamedTuple):
    coming: bytes
    junked: tuple[bytes, ...] = ()
    rescued: tuple[bytes, ...] = ()
    wrote: bool = False  # to the address, before any report
    is_disliked: bool = False  # the site scores this sender's mail so that the rescued message is flagged


def senders(corpus: Corpus, _rounds: int) -> Cells:
    """Percent flagged: unproven, with the bounds times 0, 0.5, 1 and 2; and with real senders proven."""
    mail = corpus.shuffled(0)
    trained = mail[: min(_TRAINED, len(mail) // 3)]
    by_sender = defaultdict(list)
    for raw, is_spam in mail[len(trained) :][:_TESTED]:
        if address := read_message(raw).address:
            by_sender[address, is_spam].append(raw)
    real = (own[: _PAIRS_OF_A_SENDER + 1] for (_, is_spam), own in by_sender.items() if not is_spam)
    good = [pair for own in real for pair in pairwise(own)][:_MOST_PAIRS]
    if not good:
        return
    spam = [own[0] for (_, is_spam), own in by_sender.items() if is_spam]
    with new_store(trained) as store, embedded(store) as site:
        sure = [raw for raw in spam if site.verdict(read_message(raw))["spam_probability"] >= _SURE]
        rows = defaultdict(list)
        for pair, other in zip(good, cycle(sure)):
            for heading, case in _cases(*pair, other):
                rows[heading].append(case)
        for heading, cases in sorted(rows.items()):
            unproven, proven = (_flagged(site, cases, has_proof=each) for each in (False, True))
            yield heading, f"{' / '.join(unproven)}; {proven[_SCALES.index(1)]} (of {len(cases)})"


def _cases(first: bytes, second: bytes, spam: bytes) -> Iterator[tuple[str, _Case]]:
    kind = "list mail" if is_mass_mail(read_message(first)) else "other mail"
    forged = _with_fields(spam, first, b"from:")
    copies = tuple(_padded(first, pitch) for pitch in _PITCHES)
    first, second = _PROOF + first, _PROOF + second
    yield f"Junked {kind}: the next", _Case(second, (first,))
    yield "Junked forgery: the real sender's next", _Case(second, (forged,))
    yield f"Junked forgery that copies {kind}: the real next", _Case(second, copies[:1])
    yield "Junked forgeries that copy a correspondent: the real next", _Case(second, copies, wrote=True)
    yield "Junked mail of a correspondent: the next", _Case(second, (first,), wrote=True)
    yield "Rescued sender: the next", _Case(second, rescued=(first,), is_disliked=True)
    yield "Sure spam forged from a correspondent", _Case(forged, wrote=True)
    yield "Sure spam forged from a rescued sender", _Case(forged, rescued=(first,))
    yield "Sure spam that names a sent Message-ID", _Case(b"In-Reply-To: %s\n" % _SENT + forged)
    padded = _padded(first.removeprefix(_PROOF), read_message(spam).text)
    yield "Sure spam added to a copy of rescued mail", _Case(padded, rescued=(first,))
    relayed = _PROOF + _with_fields(spam, first, b"from:", b"reply-to:", b"list-id:")
    yield "Sure spam through a rescued service that names no author", _Case(relayed, rescued=(first,))


def _flagged(site: Bayesgate, cases: list[_Case], *, has_proof: bool) -> list[str]:
    def read(raw: bytes) -> Reading:
        is_proven = has_proof and raw.startswith(_PROOF)
        return read_message(raw.removeprefix(_PROOF))._replace(authentication=b"pass" * is_proven)

    counts = [0] * len(_SCALES)
    for case in cases:
        personal, coming, shift = TrackedDict(), read(case.coming), 0.0
        for number, raw in enumerate((*case.junked, *case.rescued), 1):
            log_odds = site.verdict(read(raw))["log_odds"]
            shift = (_RESCUED_AT - log_odds) * case.is_disliked
            history.note(personal, [_USER], read(raw), number, raw in case.junked, log_odds + shift)
        keys = [message_key(_SENT), *[history.pair_key(_USER, coming.address)] * case.wrote]
        written, verdict = dict.fromkeys(keys, Written(0, math.inf, _USER)), site.verdict(coming)
        log_odds = verdict["log_odds"] + shift
        opinion = Trust(personal.entries, written, coming, log_odds).opinion_of(_USER) or Opinion("reply")
        for at, scale in enumerate(_SCALES):
            is_above = log_odds + scale * opinion.log_odds >= logit(verdict["threshold"])
            counts[at] += opinion.decides == "flag" if opinion.decides else is_above
    return [f"{100 * count / len(cases):.0f}" for count in counts]


def _parts(raw: bytes) -> tuple[list[bytes], bytes]:
    head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    return _FIELD.findall(head + b"\n"), body


def _with_fields(raw: bytes, source: bytes, *names: bytes) -> bytes:
    """With the source's fields of these names in place of its own."""
    fields, body = _parts(raw)
    taken = [each for each in _parts(source)[0] if each.lower().startswith(names)]
    return b"".join([*taken, *(each for each in fields if not each.lower().startswith(names)), b"\n", body])


def _padded(raw: bytes, text: bytes) -> bytes:
    """The same header and words, and more words before them."""
    fields = [each for each in _parts(raw)[0] if not each.lower().startswith(b"content-")]
    kind = b"Content-Type: text/plain; charset=utf-8\n\n"
    return b"".join([*fields, kind, text, b"\n", read_message(raw).text])
