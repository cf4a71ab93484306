"""What users' outgoing mail tells: whose answers they expect, and whether a login sends spam.

The addresses that they wrote to, and the Message-IDs that they sent, are kept only as hashes. What the model
calls spam makes no correspondent. The model may be wrong, so each one that replaces it judges that mail anew.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Final, Literal, NamedTuple

from sqlalchemy import Connection

from bayesgate.clock import DAY, now, spelled
from bayesgate.mail import Reading
from bayesgate.names import folded_name, names_of
from bayesgate.senders.envelope import Envelope
from bayesgate.senders.history import pair_key
from bayesgate.store.queries import ledger
from bayesgate.store.schema import Entry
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
    r"unsub(?!s[^c])|\bopt[ -]?out|(?:remove|take) me (?:from|off)"
    r"|^\W*(?:re:\W*)?(?:remove(?: me)?|stop|leave)\W*$|退订|退訂|取消订阅|取消訂閱",
    re.IGNORECASE | re.MULTILINE,
)
_LEAVING_ADDRESS: Final = re.compile(r"unsub|opt-?out|(?:^|[-+.])(?:leave|remove)[-+.@]")

# A login is named once it has sent either of these. People forward a spam or two, to ask about it.
_SPAM_MESSAGES: Final = 5
_SPAM_RECIPIENTS: Final = 20
_MOST_NAMED: Final = 20
_MOST_KEPT_OF_A_RUN: Final = 200
_SURELY_SPAM: Final = 0.99  # good mail is seldom this high, even where the threshold is low


class Written(NamedTuple):
    revision: int
    until: float
    person: str  # to whom the answer will come


Judged = Literal["good", "doubtful", "spam"]


class Sent(NamedTuple):
    """What is to be remembered of one outgoing message."""

    login: str
    person: str
    keys: list[bytes]
    message: bytes  # empty if it has no Message-ID
    recipients: int
    judged: Judged
    reading: Reading | None  # unless it was judged good


class _Run(NamedTuple):
    """A login's spam, until a day passes without any."""

    messages: int = 0
    recipients: int = 0
    last_at: float = 0.0


def message_key(message_id: bytes) -> bytes:
    return pair_key("", message_id.strip(b"<>"))


def judged_by(verdict: Mapping[str, Any]) -> Judged:
    """A model that does not know the site yet accuses nobody."""
    if verdict["label"] == "ham":
        return "good"
    return "spam" if verdict["enforcing"] and verdict["spam_probability"] >= _SURELY_SPAM else "doubtful"


def sent_by(reading: Reading, envelope: Envelope, verdict: Mapping[str, Any]) -> Sent | None:
    """None for mail that is not surely spam, yet no sign that its sender wants to hear from anybody."""
    login, judged, count = folded_name(envelope.user), judged_by(verdict), len(envelope.recipients)
    asked = (reading.subject + b"\n" + reading.text.lstrip()[:_OPENING_BYTES]).decode(errors="ignore")
    is_personal = not (reading.automatic or count > _MOST_RECIPIENTS or _ASKS_TO_LEAVE.search(asked))
    # The answer comes to the sender's address; the login is all there is where that is empty.
    person = names_of(folded_name(envelope.sender) or login)[0]
    own = {person, login, reading.address.decode()}
    keys = [
        pair_key(person, address.encode())
        for address in dict.fromkeys(map(folded_name, envelope.recipients if is_personal else ()))
        if names_of(address)[0] not in own and not _LEAVING_ADDRESS.search(address.partition("@")[0] + "@")
    ]
    message = message_key(reading.message_id) if keys and reading.message_id else b""
    sent = Sent(login, person, keys, message, count, judged, None if judged == "good" else reading)
    return sent if keys or judged == "spam" else None


class Correspondents:
    """They belong to the site, so they survive switches."""

    def __init__(self) -> None:
        self.pruned_at = 0.0
        self._start_over(0)

    def _start_over(self, revokes_revision: int) -> None:
        self.index = TrackedDict()
        self.addresses: dict[str, dict[bytes, Written]] = defaultdict(dict)  # by login, the oldest first
        self._messages: dict[str, dict[bytes, Written]] = defaultdict(dict)
        self._runs: dict[str, _Run] = {}
        self._read_to, self._revokes_revision = 0, revokes_revision

    def catch_up(self, db: Connection, newest: int, revokes_revision: int) -> None:
        if revokes_revision != self._revokes_revision:
            self._start_over(revokes_revision)
        if newest != self._read_to:
            for entry in ledger.correspondence(db, first=self._read_to + 1, last=newest):
                self._take_in(entry)
            self._read_to = newest

    def has_room_for(self, sent: Sent) -> bool:
        """Token keys take room, so a stolen account's flood is only counted."""
        return sent.judged == "good" or self._run_of(sent.login, now()).messages < _MOST_KEPT_OF_A_RUN

    def _run_of(self, login: str, at: float) -> _Run:
        run = self._runs.get(login, _Run())
        return run if run.last_at > at - DAY else _Run()

    def spamming_logins(self) -> list[dict[str, Any]]:
        """Those that stand out, the busiest first. Any thread may ask."""
        return [
            {"user": login, **run._asdict(), "last_at": spelled(run.last_at)}
            for login, run in sorted(self._runs.copy().items(), key=lambda each: each[1], reverse=True)
            if run.last_at > now() - DAY
            if run.messages >= _SPAM_MESSAGES or run.recipients >= _SPAM_RECIPIENTS
        ][:_MOST_NAMED]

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
        detail = entry.detail or {}
        judged = None if entry.revoked_in else detail.get("judged", "good")
        if judged == "spam":
            run = self._run_of(entry.actor, entry.at)
            self._runs[entry.actor] = _Run(run.messages + 1, run.recipients + detail["recipients"], entry.at)
        if judged != "good":
            return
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
