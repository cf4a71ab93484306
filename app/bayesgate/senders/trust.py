"""Say what a recipient's own reports and outgoing mail mean for one message.

Anybody can write any From. So history decides only for mail whose From is proven, and whose author is the
one that the history is about. Otherwise it adds a bounded number of log odds, and a report adds them only
to mail that resembles the reported message.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Final, Literal, NamedTuple

from bayesgate.clock import now
from bayesgate.mail import Reading
from bayesgate.names import names_of
from bayesgate.senders.authors import Traits, is_mass_mail, is_relayed, traits_of
from bayesgate.senders.history import OwnReport, pair_key, sender_of
from bayesgate.senders.outgoing import Written, message_key


class Opinion(NamedTuple):
    reason: Literal["own_report", "correspondent", "reply"]
    log_odds: float = 0.0  # to be added to the score
    decides: Literal["accept", "flag"] | None = None


_JUNKED: Final = Opinion("own_report", decides="flag")
_RESCUED: Final = Opinion("own_report", decides="accept")
_CORRESPONDENT: Final = Opinion("correspondent", decides="accept")
# A junked newsletter, a copy, or mail of a kind that was junked twice. The site may find it surely good.
_UNWANTED: Final = Opinion("own_report", 20.0)
# A forgery may copy a real person's mail. This leaves mail at 0.01 below 0.8.
_LIKE_JUNKED: Final = Opinion("own_report", 6.0)
_LIKE_RESCUED: Final = Opinion("own_report", -12.0)
_WORDED_LIKE_RESCUED: Final = Opinion("own_report", -6.0)  # but it came another way
# An address is easy to guess, so this saves only mail that is barely flagged.
_WRITTEN_TO: Final = Opinion("correspondent", -3.0)
# A Message-ID is not, but list archives and stolen mailboxes give it away.
_REPLY: Final = Opinion("reply", -6.0)


class Trust:
    """One message, against each of its recipients' history in turn. `log_odds` is under the trained prior."""

    def __init__(
        self,
        reports: Mapping[bytes, tuple[OwnReport, ...]],
        written: Mapping[bytes, Written],
        reading: Reading,
        log_odds: float,
    ) -> None:
        self._reports, self._written, self._reading, self._log_odds = reports, written, reading, log_odds
        self._sender = sender_of(reading)
        self._traits: Traits | None = None
        self._answered: Sequence[Written] = ()
        if written and reading.references and reading.authentication != b"fail":
            self._answered = list(
                filter(None, map(written.get, map(message_key, reading.references.split())))
            )

    def opinion_of(self, recipient: str) -> Opinion | None:
        """`recipient` is folded."""
        names = names_of(recipient)
        found: set[tuple[int, Opinion]] = set()  # each with its revision
        for name in names:
            key = pair_key(name, self._sender)
            for report in self._reports.get(key, ()):
                if opinion := self._by_report(report):
                    found.add((report.id, opinion))
            written = self._written.get(key)
            # Stores of format 2 hold pairs for mail to oneself.
            if written and written.until > now() and self._sender != names[0].encode():
                is_proven = self._reading.authentication == b"pass" and not is_relayed(self._reading)
                found.add((written.revision, _CORRESPONDENT if is_proven else _WRITTEN_TO))
        for answered in self._answered:
            if answered.person in names and answered.until > now():
                found.add((answered.revision, _REPLY))
        return _settled(found) if found else None

    def _by_report(self, report: OwnReport) -> Opinion | None:
        if report.traits is None:
            return self._by_older_report(report)
        own = self._traits = self._traits or traits_of(self._reading)
        if own.author != report.traits.author:
            return None
        if report.is_spam:
            return self._by_junked(own, report.traits, self._is_in_reach(report))
        return _by_rescued(own, report.traits)

    def _by_junked(self, own: Traits, junked: Traits, is_in_reach: bool) -> Opinion | None:
        is_copy = own.text == junked.text
        if own.is_proven:
            # An unproven message may have been a forgery, and a proven one sent from a stolen account.
            return _JUNKED if junked.is_proven and (is_in_reach or is_copy) else None
        if is_copy:
            return _UNWANTED
        if own.route != junked.route:
            return None
        if is_mass_mail(self._reading):
            return _UNWANTED if is_in_reach or own.has_words_of(junked) else None
        return _LIKE_JUNKED if is_in_reach and own.has_words_of(junked) else None

    def _by_older_report(self, report: OwnReport) -> Opinion | None:
        """A table of format 2 does not say whether the reported message was proven, or what it was like."""
        is_proven = self._reading.authentication == b"pass"
        if is_relayed(self._reading) or not self._is_in_reach(report):
            return None
        if report.is_spam:
            return None if is_proven and not is_mass_mail(self._reading) else _UNWANTED
        return _RESCUED if is_proven else _LIKE_RESCUED

    def _is_in_reach(self, report: OwnReport) -> bool:
        return report.reaches_down_to is None or self._log_odds >= report.reaches_down_to


def _settled(found: set[tuple[int, Opinion]]) -> Opinion:
    """The strongest since the recipient last changed their mind."""
    newest_first = [opinion for _, opinion in sorted(found, key=itemgetter(0), reverse=True)]
    _, agreeing = next(groupby(newest_first, lambda each: each is _JUNKED or each.log_odds > 0))
    opinions = list(agreeing)
    opinions += [_UNWANTED] * (opinions.count(_LIKE_JUNKED) > 1)
    return max(opinions, key=lambda each: (bool(each.decides), abs(each.log_odds)))


def _by_rescued(own: Traits, rescued: Traits) -> Opinion | None:
    if rescued.is_proven:
        return _RESCUED if own.is_proven else None
    if not own.has_words_of(rescued):
        return None
    return _LIKE_RESCUED if own.route == rescued.route else _WORDED_LIKE_RESCUED
