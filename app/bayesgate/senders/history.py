"""What one recipient's own reports and outgoing mail say of a sender. Names and addresses are kept hashed."""

from collections.abc import Callable, Iterable, Mapping
from hashlib import blake2b
from itertools import islice
from typing import Any, Final, NamedTuple, TypeVar

from bayesgate.mail import Reading
from bayesgate.tracked_dict import TrackedDict

_OPENING_BYTES: Final = 200
_EMPTY_HASH: Final = blake2b(digest_size=10)


class OwnReport(NamedTuple):
    id: int
    is_spam: bool
    # Spam borrows the addresses of real people. So a spam report reaches only the sender's mail that
    # scores above these log odds, which the real person's does not.
    reaches_down_to: float | None


class Correspondence(NamedTuple):
    revision: int
    at: float


def pair_key(person: str, sender: bytes) -> bytes:
    hashed = _EMPTY_HASH.copy()  # quicker than making one
    hashed.update(person.encode() + b"\0" + sender)
    return hashed.digest()


def names_of(recipient: str) -> tuple[str, ...]:
    """A folded address without its +tag, and the bare login under which its owner may report."""
    login, at, domain = recipient.partition("@")
    if "+" in login:
        login = login.partition("+")[0] or login
        recipient = f"{login}@{domain}"
    return (recipient, login) if at else (login,)


def sender_of(reading: Reading) -> bytes:
    """The address in From. Where there is none, or it is forged, the message stands only for its copies."""
    if reading.address and reading.authentication != b"fail":
        return reading.address
    return b"\0".join((reading.subject, *reading.text[:_OPENING_BYTES].split()))


def is_mass_mail(reading: Reading) -> bool:
    """Whether it says that it came from a list: the mail on which tastes differ."""
    return b"unsubscribe-domain:" in reading.origin or b"list-id:" in reading.headers


def own_report(
    personal: Mapping[bytes, tuple[OwnReport, ...]], names: tuple[str, ...], sender: bytes
) -> OwnReport | None:
    """The newest, under any of the recipient's names."""
    newest = None
    for name in names:
        if (reports := personal.get(pair_key(name, sender))) and (newest is None or reports[-1] > newest):
            newest = reports[-1]
    return newest


def last_written(
    correspondents: Mapping[bytes, Correspondence], names: tuple[str, ...], sender: bytes
) -> Correspondence | None:
    return max(filter(None, [correspondents.get(pair_key(name, sender)) for name in names]), default=None)


Value = TypeVar("Value")

# Pairs of user and sender: about 50 MB. Changing these changes what a replay gives.
MOST_PAIRS: Final = 200_000
_DROPPED_AT_ONCE: Final = 1_000
# So that forgetting a report brings back the one before it.
_KEPT_FOR_A_PAIR: Final = 4
# One sender's messages of one kind score within these log odds of each other.
_REACH: Final = 5.0


def note(
    personal: TrackedDict,
    people: Iterable[str],
    reading: Reading,
    report_id: int,
    is_spam: bool,
    log_odds: float,
) -> None:
    reach = round(log_odds - _REACH, 2) if is_spam and not is_mass_mail(reading) else None
    for key in _keys(people, reading):
        earlier = personal.entries.get(key, ())
        personal.put(key, (*earlier, OwnReport(report_id, is_spam, reach))[-_KEPT_FOR_A_PAIR:])
    # A spammer's address is seldom seen twice; a rescued sender's is.
    for key in overflow(personal.entries, MOST_PAIRS, lambda reports: reports[-1].is_spam):
        personal.put(key, None)


def forget(personal: TrackedDict, people: Iterable[str], reading: Reading, report_id: int) -> None:
    for key in _keys(people, reading):
        personal.put(
            key, tuple(each for each in personal.entries.get(key, ()) if each.id != report_id) or None
        )


def agrees(personal: TrackedDict, people: Iterable[str], reading: Reading, is_spam: bool) -> bool:
    """Whether these people's last word on the sender is this label already."""
    found = (personal.entries.get(key) for key in _keys(people, reading))
    return all(reports and reports[-1].is_spam == is_spam for reports in found)


def opinions(personal: TrackedDict) -> dict[bytes, bool]:
    return {key: reports[-1].is_spam for key, reports in personal.entries.items()}


def to_json(personal: TrackedDict) -> list[Any]:
    return [(key.hex(), *map(tuple, reports)) for key, reports in personal.entries.items()]


def from_json(stored: Iterable[Any]) -> TrackedDict:
    return TrackedDict(
        {bytes.fromhex(key): tuple(OwnReport(*each) for each in rest) for key, *rest in stored}
    )


def overflow(entries: Mapping[bytes, Value], most: int, goes_first: Callable[[Value], bool]) -> list[bytes]:
    """The keys to drop from a dict that has outgrown `most`: the oldest, of one kind before the rest."""
    if len(entries) < most + _DROPPED_AT_ONCE:
        return []
    older_half = islice(entries, most // 2)
    return sorted(older_half, key=lambda key: not goes_first(entries[key]))[:_DROPPED_AT_ONCE]


def _keys(people: Iterable[str], reading: Reading) -> list[bytes]:
    sender = sender_of(reading)
    return [pair_key(name, sender) for name in dict.fromkeys(names_of(person)[0] for person in people)]
