"""What users' outgoing mail tells: whose answers they expect, and whether a login sends spam.

The addresses that they wrote to, and the Message-IDs that they sent, are kept only as hashes.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from sqlalchemy import Connection

from bayesgate.clock import DAY, now, spelled
from bayesgate.mail import Reading
from bayesgate.names import folded_name, names_of
from bayesgate.senders.envelope import Envelope
from bayesgate.senders.history import pair_key
from bayesgate.store.queries import ledger
from bayesgate.store.queries.ledger import Entry
from bayesgate.tracked_dict import TrackedDict

ADDRESS_DAYS: Final = 400  # some people are written to once a year
MESSAGE_DAYS: Final = 30
# Of addresses, and again of messages. A user's oldest go first, and never anybody else's.
MOST_FOR_A_USER: Final = 5_000
# About 100 MB. Past this, a user who has more than a few gives up an old one for each new one.
_MOST_IN_ALL: Final = 400_000
_FEW: Final = 100
# Mail to more people than this is a circular.
_MOST_RECIPIENTS: Final = 100
_OPENING_BYTES: Final = 100
_ASKS_TO_LEAVE: Final = re.compile(
    r"unsub|opt[ -]?out|(?:remove|take) me (?:from|off)|^\W*(?:re:\W*)?(?:remove(?: me)?|stop|leave)\W*$"
    "|退订|退訂|取消订阅|取消訂閱",
    re.IGNORECASE | re.MULTILINE,
)
_LEAVING_ADDRESS: Final = re.compile(r"unsub|opt-?out|(?:^|[-+.])(?:leave|remove)[-+.@]")

# A login is named once it has sent either of these. People forward a spam or two, to ask about it.
_SPAM_MESSAGES: Final = 5
_SPAM_RECIPIENTS: Final = 20
_MOST_SPAMMING_LOGINS: Final = 1_000
_MOST_NAMED: Final = 20
_SURELY_SPAM: Final = 0.99  # good mail is seldom this high, even where the threshold is low


class Written(NamedTuple):
    revision: int
    until: float
    person: str  # to whom the answer will come


class Sent(NamedTuple):
    """What is to be remembered of one outgoing message."""

    login: str
    person: str
    keys: list[bytes]
    message: bytes  # empty if it has no Message-ID


class SentSpam(NamedTuple):
    login: str
    recipients: int


class _Run(NamedTuple):
    messages: int = 0
    recipients: int = 0
    last_at: float = 0.0


def message_key(message_id: bytes) -> bytes:
    return pair_key("", message_id.strip(b"<>"))


def sent_by(
    reading: Reading, envelope: Envelope, spam_probability: float, threshold: float
) -> Sent | SentSpam | None:
    """None for mail that is not surely spam, yet no sign that its sender wants to hear from anybody."""
    login = folded_name(envelope.user)
    if spam_probability >= threshold:
        return SentSpam(login, len(envelope.recipients)) if spam_probability >= _SURELY_SPAM else None
    asked = (reading.subject + b"\n" + reading.text.lstrip()[:_OPENING_BYTES]).decode(errors="ignore")
    if reading.automatic or len(envelope.recipients) > _MOST_RECIPIENTS or _ASKS_TO_LEAVE.search(asked):
        return None
    # The answer comes to the sender's address; the login is all there is where that is empty.
    person = names_of(folded_name(envelope.sender) or login)[0]
    own = {person, login, reading.address.decode()}
    keys = [
        pair_key(person, address.encode())
        for address in dict.fromkeys(map(folded_name, envelope.recipients))
        if names_of(address)[0] not in own and not _LEAVING_ADDRESS.search(address.partition("@")[0] + "@")
    ]
    return Sent(login, person, keys, reading.message_id and message_key(reading.message_id)) if keys else None


class Correspondents:
    """They belong to the site, so they survive switches."""

    _read_to: int

    def __init__(self) -> None:
        self.pruned_at = 0.0
        self._revokes_revision = 0
        self._start_over()

    def catch_up(self, db: Connection, newest: int, revokes_revision: int) -> None:
        known = self._revokes_revision
        # Reading them all again takes seconds on a large site, and most revokes take none.
        if known != revokes_revision and not ledger.spared_correspondents(db, known + 1, revokes_revision):
            self._start_over()
        self._revokes_revision = revokes_revision
        if newest != self._read_to:
            for entry in ledger.correspondence(db, first=self._read_to + 1, last=newest):
                self._take_in(entry)
            self._read_to = newest

    @classmethod
    def spent_among(cls, entries: Sequence[Entry]) -> set[int]:
        """The revisions of those that add nothing to the rest."""
        known, moment = cls(), now()
        for entry in entries:
            known._take_in(entry)
        in_use = {each.revision for each in known.index.entries.values() if each.until > moment}
        return {entry.revision for entry in entries} - in_use

    def _take_in(self, entry: Entry) -> None:
        """Its actor is the login, and its identity the address under which they wrote, if that was kept."""
        if entry.revoked_in:
            return
        detail = entry.detail or {}
        person = entry.identity.decode() if entry.identity else entry.actor
        messages = [detail["message"]] if detail.get("message") else []
        for own, keys, days in (
            (self.addresses[entry.actor], detail["keys"], ADDRESS_DAYS),
            (self._messages[entry.actor], messages, MESSAGE_DAYS),
        ):
            written = Written(entry.revision, entry.at + days * DAY, person)
            for key in map(bytes.fromhex, keys):
                own.pop(key, None)
                own[key] = written
                self.index.put(key, written)
                self._trim(own)

    def _trim(self, own: dict[bytes, Written]) -> None:
        most = MOST_FOR_A_USER if len(self.index.entries) <= _MOST_IN_ALL else max(len(own) - 1, _FEW)
        while own and (len(own) > most or next(iter(own.values())).until <= now()):
            key = next(iter(own))
            # Another login may have written under the same address since.
            if self.index.entries.get(key) is own.pop(key):
                self.index.put(key, None)

    def _start_over(self) -> None:
        self.index = TrackedDict()
        self.addresses: dict[str, dict[bytes, Written]] = defaultdict(dict)  # by login, the oldest first
        self._messages: dict[str, dict[bytes, Written]] = defaultdict(dict)
        self._read_to = 0


class OutgoingSpam:
    """One node's count for each login, which ends once a day has passed without spam from it."""

    def __init__(self) -> None:
        self._runs: dict[str, _Run] = {}  # the longest quiet first
        self._lock = threading.Lock()

    def count(self, sent: SentSpam) -> None:
        with self._lock:
            run = self._runs.pop(sent.login, _Run())
            run = run if run.last_at > now() - DAY else _Run()
            self._runs[sent.login] = _Run(run.messages + 1, run.recipients + sent.recipients, now())
            if len(self._runs) > _MOST_SPAMMING_LOGINS:
                del self._runs[next(iter(self._runs))]

    def logins(self) -> list[dict[str, Any]]:
        """Those that stand out, the busiest first."""
        with self._lock:
            runs = sorted(self._runs.items(), key=lambda each: each[1], reverse=True)
        return [
            {"user": login, **run._asdict(), "last_at": spelled(run.last_at)}
            for login, run in runs
            if run.last_at > now() - DAY
            if run.messages >= _SPAM_MESSAGES or run.recipients >= _SPAM_RECIPIENTS
        ][:_MOST_NAMED]
