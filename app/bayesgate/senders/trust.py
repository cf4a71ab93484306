"""Say what a recipient's own reports and outgoing mail mean for one message.

Anybody can write any From. So history decides only for mail whose From is proven, and whose author is the
one that the history is about. Otherwise it adds a bounded number of log odds, and a report adds them only
to mail that resembles the reported message.
"""

from collections.abc import Mapping
from itertools import groupby, product
from operator import itemgetter
from typing import Final, Literal, NamedTuple

from bayesgate.clock import now
from bayesgate.mail import Reading
from bayesgate.names import names_of
from bayesgate.senders.authors import Traits, is_mass_mail, is_relayed, traits_of
from bayesgate.senders.history import OwnReport, opening_of, pair_key, sender_of
from bayesgate.senders.outgoing import Written, message_key
from bayesgate.tuning import SENDER_TRUST


class Opinion(NamedTuple):
    reason: Literal["own_report", "correspondent", "reply"]
    log_odds: float = 0.0  # to be added to the score
    decides: Literal["accept", "flag"] | None = None


_JUNKED: Final = Opinion("own_report", decides="flag")
_RESCUED: Final = Opinion("own_report", decides="accept")
_CORRESPONDENT: Final = Opinion("correspondent", decides="accept")
_UNWANTED: Final = Opinion("own_report", SENDER_TRUST.unwanted)
_LIKE_JUNKED: Final = Opinion("own_report", SENDER_TRUST.like_junked)
_LIKE_RESCUED: Final = Opinion("own_report", SENDER_TRUST.like_rescued)
_PARTLY_LIKE_RESCUED: Final = Opinion("own_report", SENDER_TRUST.partly_like_rescued)
_SENT_LIKE_RESCUED: Final = Opinion("own_report", SENDER_TRUST.sent_like_rescued)
_WRITTEN_TO: Final = Opinion("correspondent", SENDER_TRUST.written_to)
_REPLY: Final = Opinion("reply", SENDER_TRUST.reply)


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
        self._senders, self._is_proven = [sender_of(reading)], reading.authentication == b"pass"
        self._traits: Traits | None = None
        self._answered: list[Written] = []
        if reading.authentication == b"fail":
            self._senders.append(opening_of(reading))
        elif written and reading.references:
            self._answered += filter(None, map(written.get, map(message_key, reading.references.split())))

    def opinion_of(self, recipient: str) -> Opinion | None:
        """`recipient` is folded."""
        names, reports = names_of(recipient), list[OwnReport]()
        expected = [(each, _REPLY) for each in self._answered if each.person in names]
        for name, sender in product(names, self._senders):
            reports += self._reports.get(key := pair_key(name, sender), ())
            # Stores of format 2 hold pairs for mail to oneself.
            if (written := self._written.get(key)) and self._reading.address == sender != names[0].encode():
                is_theirs = self._is_proven and not is_relayed(self._reading)
                expected.append((written, _CORRESPONDENT if is_theirs else _WRITTEN_TO))
        if not (reports or expected):
            return None
        found = {(each.revision, opinion) for each, opinion in expected if each.until > now()}
        reported = {(each.id, opinion) for each in reports if (opinion := self._by_report(each))}
        against = {each for each in reported if _is_against(each[1])}
        # What she junked in a correspondent's name was more likely a forgery, or sent from a stolen account.
        is_meant = self._is_proven and len(against) > 1
        if found and not (is_meant or any(each.is_spam and self._is_copy(each) for each in reports)):
            reported -= against
        return _settled(found | reported) if found or reported else None

    def _by_report(self, report: OwnReport) -> Opinion | None:
        if not report.traits:
            return self._by_older_report(report)
        own = self._traits = self._traits or traits_of(self._reading)
        if own.author != (reported := Traits.unpack(report.traits)).author:
            return None
        return (self._by_junked if report.is_spam else self._by_rescued)(own, reported, report)

    def _by_junked(self, own: Traits, junked: Traits, report: OwnReport) -> Opinion | None:
        is_copy, is_in_reach = own.text == junked.text, self._is_in_reach(report)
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

    def _by_rescued(self, own: Traits, rescued: Traits, report: OwnReport) -> Opinion | None:
        is_in_reach = self._is_in_reach(report)
        if rescued.is_proven:
            return None if not own.is_proven else _RESCUED if is_in_reach else _PARTLY_LIKE_RESCUED
        is_sent_alike = is_in_reach and own.route == rescued.route
        if own.has_words_of(rescued):
            return _LIKE_RESCUED if is_sent_alike else _PARTLY_LIKE_RESCUED
        return _SENT_LIKE_RESCUED if is_sent_alike and own.route else None

    def _by_older_report(self, report: OwnReport) -> Opinion | None:
        """A table of format 2 does not say whether the reported message was proven, or what it was like."""
        if is_relayed(self._reading) or not self._is_in_reach(report):
            return None
        if report.is_spam:
            return None if self._is_proven and not is_mass_mail(self._reading) else _UNWANTED
        return _RESCUED if self._is_proven else _LIKE_RESCUED

    def _is_copy(self, report: OwnReport) -> bool:
        return bool(self._traits and report.traits and self._traits.text == Traits.unpack(report.traits).text)

    def _is_in_reach(self, report: OwnReport) -> bool:
        return report.reach is None or (self._log_odds >= report.reach) == report.is_spam


def _is_against(opinion: Opinion) -> bool:
    return opinion is _JUNKED or opinion.log_odds > 0


def _settled(found: set[tuple[int, Opinion]]) -> Opinion:
    """The strongest since the recipient last changed their mind."""
    newest_first = [opinion for _, opinion in sorted(found, key=itemgetter(0), reverse=True)]
    opinions = list(next(groupby(newest_first, _is_against))[1])
    opinions += [_UNWANTED] * (opinions.count(_LIKE_JUNKED) > 1)
    return max(opinions, key=lambda each: (bool(each.decides), abs(each.log_odds)))
