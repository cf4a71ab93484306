"""The study of spam that carries some of the site's own good mail."""

import codecs
import email
import html
import quopri
import random
import re
from base64 import encodebytes
from email.message import Message
from typing import Final

import numpy as np

from benchmarks.accuracy.filters import bayesgate_scores, bogofilter
from benchmarks.accuracy.trained import halves
from benchmarks.corpora import Corpus, Mail
from benchmarks.service import service
from benchmarks.studies import Cells

_PADDING_BYTES: Final = 3_000
_FLAGGED_SHARE: Final = 0.01
_BODY_START: Final = re.compile(rb"<body\b[^>]*>", re.IGNORECASE)
_BODY_END: Final = re.compile(rb"</body\b", re.IGNORECASE)
_ENCODERS: Final = {"base64": encodebytes, "quoted-printable": quopri.encodestring}


def padding(corpus: Corpus, _draws: int) -> Cells:
    older, newer = halves(corpus)
    ham, spam = ([each for each in newer if each.is_spam == wanted] for wanted in (False, True))
    good, chance = _plain_text([each for each in older if not each.is_spam]), random.Random(0)
    kinds = [spam] + [[_padded(each, good, before, chance) for each in spam] for before in (False, True)]
    with service(trained_on=older) as running, bogofilter(older) as peer:
        for name, scores in (
            ("bogofilter", peer.scores),
            ("bayesgate", lambda mail: bayesgate_scores(running, mail).log_odds),
        ):
            bar = np.quantile(scores(ham), 1 - _FLAGGED_SHARE)
            yield name, " / ".join(f"{100 * np.mean(np.array(scores(mail)) > bar):.0f}" for mail in kinds)


def _plain_text(mail: list[Mail]) -> str:
    """With its links and quotations, as a spammer would paste it."""
    parts = (part for message in mail for part in email.message_from_bytes(message.raw).walk())
    plain = (part for part in parts if part.get_content_type() == "text/plain")
    return "\n".join(_content(part).decode(_charset(part), "ignore") for part in plain)


def _padded(spam: Mail, good: str, before: bool, chance: random.Random) -> Mail:
    message = email.message_from_bytes(spam.raw)
    for part in message.walk():
        if part.get_content_maintype() != "text":
            continue
        start, charset = chance.randrange(max(1, len(good) - _PADDING_BYTES)), _charset(part)
        text = (
            good[start : start + _PADDING_BYTES]
            .encode(charset, "ignore")[:_PADDING_BYTES]
            .decode(charset, "ignore")
        )
        content = _content(part)
        place = 0 if before else len(content)
        if part.get_content_subtype() == "html":
            text = f"<p>{html.escape(text)}</p>"
            if found := (_BODY_START if before else _BODY_END).search(content):
                place = found.end() if before else found.start()
        content = b"\n".join((content[:place], text.encode(charset, "ignore"), content[place:]))
        encode = _ENCODERS.get(str(part["Content-Transfer-Encoding"]).strip().lower(), bytes)
        part.set_payload(encode(content).decode("ascii", "surrogateescape"))
    return spam._replace(raw=message.as_bytes(policy=message.policy.clone(max_line_length=None)))


def _content(part: Message) -> bytes:
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def _charset(part: Message) -> str:
    try:
        return codecs.lookup(part.get_content_charset("utf-8")).name
    except (LookupError, ValueError):
        return "utf-8"
