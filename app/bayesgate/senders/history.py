"""Keep each user's reports by sender, with names and addresses hashed.

Nothing here reads a clock or a setting, so the same reports give the same history on every node.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from hashlib import blake2b
from itertools import islice
from typing import Any, Final, NamedTuple, TypeVar

from bayesgate.mail import Reading
from bayesgate.names import names_of
from bayesgate.senders.authors import is_mass_mail, is_proven, traits_of
from bayesgate.tracked_dict import TrackedDict
from bayesgate.tuning import SENDER_TRUST

Value = TypeVar("Value")

# Pairs of user and sender: about 120 MB. Changing these changes what a replay gives.
MOST_PAIRS: Final = 200_000
_DROPPED_AT_ONCE: Final = 1_000
_KEPT_FOR_A_PAIR: Final = 12  # one address may have many authors
_OPENING_BYTES: Final = 200
_EMPTY_HASH: Final = blake2b(digest_size=10)


class OwnReport(NamedTuple):
    """Those from tables of format 2 have only the first three fields."""

    id: int
    is_spam: bool
    # In log odds: mail beyond it is clearly better than this spam, or worse than this ham.
    reach: float | None
    parties: bytes = b""  # `name_key` of the user and of the sender, by which either can be erased
    traits: bytes = b""  # packed


def pair_key(person: str, sender: bytes) -> bytes:
    hashed = _EMPTY_HASH.copy()  # quicker than making one
    hashed.update(person.encode() + b"\0" + sender)
    return hashed.digest()


def name_key(name: str) -> bytes:
    return pair_key(name, b"")


def sender_of(reading: Reading) -> bytes:
    """The address in From. Mail that fails authentication has a history apart from its owner's."""
    if not reading.address:
        return opening_of(reading)
    return b"\0\0" + reading.address if reading.authentication == b"fail" else reading.address


def opening_of(reading: Reading) -> bytes:
    """Stands for a message's copies. Tables of format 2 keep reports on failing mail under it."""
    return b"\0".join((reading.subject, *reading.text[:_OPENING_BYTES].split()))


def note(
    personal: TrackedDict,
    people: Iterable[str],
    reading: Reading,
    report_id: int,
    is_spam: bool,
    log_odds: float,
    traits: bytes | None = None,
) -> None:
    """`log_odds` is the site's score of the message, under the trained prior."""
    traits, reach = traits or traits_of(reading).pack(), None
    # List mail that is proven, or surely good, was junked for taste, whatever its next issue scores.
    is_taste = is_spam and is_mass_mail(reading)
    if not (is_taste and (log_odds < -SENDER_TRUST.reach or is_proven(traits))):
        reach = round(log_odds - SENDER_TRUST.reach if is_spam else max(log_odds, 0) + SENDER_TRUST.reach, 2)
    for key, name in _keys(people, reading).items():
        parties = name_key(name) + name_key(reading.address.decode())
        reports = (*personal.entries.get(key, ()), OwnReport(report_id, is_spam, reach, parties, traits))
        # Proven mail is counted apart, so that reports on forgeries cannot push out those on the owner.
        oldest = [each for each in reports if is_proven(each.traits) == is_proven(traits)][:-_KEPT_FOR_A_PAIR]
        personal.put(key, tuple(each for each in reports if each not in oldest))
    # A spammer's address is seldom seen twice; a rescued sender's is.
    for key in overflow(personal.entries, MOST_PAIRS, lambda reports: reports[-1].is_spam):
        personal.put(key, None)


def forget(personal: TrackedDict, people: Iterable[str], reading: Reading, report_id: int) -> None:
    for key in _keys(people, reading):
        others = tuple(each for each in personal.entries.get(key, ()) if each.id != report_id)
        personal.put(key, others or None)


def agrees(
    personal: TrackedDict, people: Iterable[str], reading: Reading, is_spam: bool, ids: Collection[int] = ()
) -> bool:
    """Whether these people's last word on the sender is this label already, and each has one of any `ids`."""
    found = [personal.entries.get(key, ()) for key in _keys(people, reading)]
    has_one = not ids or all(any(each.id in ids for each in reports) for reports in found)
    return has_one and all(reports and reports[-1].is_spam == is_spam for reports in found)


def opinions(personal: TrackedDict) -> dict[bytes, list[tuple[bool, bytes]]]:
    """Equal where two histories say the same, whatever the ids of their reports."""
    return {
        key: [(each.is_spam, each.traits) for each in reports] for key, reports in personal.entries.items()
    }


def to_json(personal: TrackedDict) -> list[Any]:
    return [
        (key.hex(), *[(*each[:3], each.parties.hex(), each.traits.hex()) for each in reports])
        for key, reports in personal.entries.items()
    ]


def from_json(stored: Iterable[Any]) -> TrackedDict:
    return TrackedDict({bytes.fromhex(key): tuple(map(_loaded, reports)) for key, *reports in stored})


def overflow(entries: Mapping[bytes, Value], most: int, goes_first: Callable[[Value], bool]) -> list[bytes]:
    """The keys to drop from a dict that has outgrown `most`: the oldest, of one kind before the rest."""
    if len(entries) < most + _DROPPED_AT_ONCE:
        return []
    older_half = islice(entries, most // 2)
    return sorted(older_half, key=lambda key: not goes_first(entries[key]))[:_DROPPED_AT_ONCE]


def _keys(people: Iterable[str], reading: Reading) -> dict[bytes, str]:
    sender = sender_of(reading)
    return {pair_key(name, sender): name for name in (names_of(person)[0] for person in people)}


def _loaded(stored: list[Any]) -> OwnReport:
    id, is_spam, reach, *hashes = stored
    return OwnReport(id, is_spam, reach, *map(bytes.fromhex, hashes))
