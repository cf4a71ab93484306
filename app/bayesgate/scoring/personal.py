"""What one recipient's own reports and outgoing mail say of a sender. Names and addresses are kept hashed."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Final, NamedTuple

from bayesgate.mail import Reading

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
