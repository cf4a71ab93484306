"""Read labelled mail once, and keep each distinct message where it can be fetched in any order.

What was read goes to a temporary file that has no name and ends with the process; memory holds a few
dozen bytes a message. Which copy of a repeat is kept does not depend on the order of the inputs.
"""

import fcntl
import math
import os
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from enum import IntEnum
from functools import partial
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bayesgate import mail
from bayesgate.documents import with_documents
from bayesgate.errors import InvalidInputError, UnavailableError
from bayesgate.mail.reported import originals_of, without_tags
from bayesgate.sources.batches import in_parallel
from bayesgate.sources.folders import folder_of
from bayesgate.sources.inputs import Inputs
from bayesgate.sources.items import LeftOut, Message, RawMessage, Skipped, TextMessage, Unreadable
from bayesgate.tokens import Tokenizer, Tokens
from bayesgate.training.progress import Progress

Positions = NDArray[np.intp]
_Folder = tuple[bool | None, str]  # its label and its name

_ENTRY: Final = np.dtype(
    [
        ("identity", "S16"),
        ("time", "f8"),  # of receipt, or NaN
        ("crc", "u4"),
        ("is_spam", "?"),
        ("route", "u1"),
        ("size", "i8"),  # of its record in the spool
        ("start", "i8"),
    ]
)
# Dates outside 1980 to 2100 come from forgery or a clock that was never set.
_EARLIEST, _LATEST = 315_532_800, 4_102_444_800
_MESSAGES_A_TURN: Final = 128


class _Route(IntEnum):
    """Of copies of a message, the one that comes first here is kept."""

    RECEIVED = 0
    UNKNOWN = 1  # bare text
    COMPOSED = 2  # it has an author's headers, and none of a mail server's
    SENT = 3  # it lay in a Sent folder


_ROUTES: Final = {b"received": _Route.RECEIVED, b"composed": _Route.COMPOSED}


class Corpus:
    """Messages are known by their position. `digests`, `times`, `is_spam` and `is_sent` go by it."""

    def __init__(
        self, inputs: Inputs, spool: int, progress: Progress, jobs: int | None, authserv_id: str
    ) -> None:
        self.inputs = inputs
        self.progress = progress
        self._spool = spool
        self._skipped = Counter[type]()
        self._folders = Counter[_Folder]()
        entries = self._fill(jobs, authserv_id)
        self._sizes, self._starts = entries["size"], entries["start"]
        kept, disputed = _distinct(entries, inputs.in_arrival_order)
        for position in disputed:
            progress.skip(LeftOut(self.name(position), "the same message is given as spam and as ham"))
        self._disputed = len(disputed)
        self._repeats = len(entries) - len(kept) - len(disputed)
        self._sizes, self._starts = self._sizes[kept], self._starts[kept]
        self.digests: NDArray[np.uint64] = entries["identity"][kept].view("<u8")[::2]
        self.times: NDArray[np.float64] = entries["time"][kept]
        self.is_spam: NDArray[np.bool_] = entries["is_spam"][kept]
        self.is_sent = _never_received(entries["route"][kept], self.is_spam)

    def received(self, positions: Positions) -> Positions:
        return positions[~self.is_sent[positions]]

    def reading(self, position: int) -> mail.Reading:
        return mail.unpack(self._record(position).partition(b"\0")[2])

    def tokens_at(self, positions: Positions, tokenizer: Tokenizer) -> Iterator[tuple[int, Tokens]]:
        """Counts them as progress."""
        for start in range(0, len(positions), _MESSAGES_A_TURN):
            chosen = positions[start : start + _MESSAGES_A_TURN].tolist()
            yield from zip(chosen, map(tokenizer.tokenize, list(map(self.reading, chosen))), strict=True)
            self.progress.advance(len(chosen))

    def name(self, position: int) -> str:
        return os.fsdecode(self._record(position).partition(b"\0")[0])

    def classes(self, positions: Positions | None = None) -> dict[str, int]:
        labels = self.is_spam if positions is None else self.is_spam[positions]
        return {"spam": int(labels.sum()), "ham": int((~labels).sum())}

    def summary(self) -> dict[str, Any]:
        """What became of the input: every message or failed file is in one of the first six counts."""
        return self.classes() | {
            "repeats": self._repeats,
            "both_labels": self._disputed,
            "left_out": self._skipped[LeftOut],
            "unreadable": self._skipped[Unreadable],
            "sent": int(self.is_sent.sum()),
            "undated": int(np.isnan(self.times).sum()),
        }

    def folders(self) -> dict[str, dict[str, int]]:
        """For each label, how many messages were read from the folders of each name, most first."""
        counts = sorted(self._folders.items(), key=lambda each: (-each[1], each[0]))
        return {
            label: {name: count for (is_spam, name), count in counts if is_spam == (label == "spam")}
            for label in ("spam", "ham")
        }

    def date_range(self) -> list[str] | None:
        dated = self.times[~np.isnan(self.times)]
        if not len(dated):
            return None
        return [datetime.fromtimestamp(time, UTC).date().isoformat() for time in (dated.min(), dated.max())]

    def require_both_classes(self) -> None:
        counts = self.summary()
        if missing := [label for label in ("spam", "ham") if not counts[label]]:
            disputed = f"; {self._disputed:,} were left out for having both labels" if self._disputed else ""
            raise InvalidInputError(
                f"the input holds no {' and no '.join(missing)}, and both spam and ham are needed "
                f"(found {counts['spam']:,} spam and {counts['ham']:,} ham{disputed})"
            )

    def _record(self, position: int) -> bytes:
        return os.pread(self._spool, self._sizes.item(position), self._starts.item(position))

    def _fill(self, jobs: int | None, authserv_id: str) -> NDArray[np.void]:
        entries = bytearray()
        self.progress.begin("Reading", None)
        for outcome in in_parallel(partial(_spooled, self._spool, authserv_id), self.inputs.items(), jobs):
            if isinstance(outcome, Skipped):
                self._skipped[type(outcome)] += 1
                self.progress.skip(outcome)
            else:
                entries += outcome[0]
                self._folders.update(outcome[1])
                self.progress.advance(len(outcome[0]) // _ENTRY.itemsize)
        return np.frombuffer(entries, _ENTRY)


@contextmanager
def read_corpus(
    inputs: Inputs, jobs: int | None = None, authserv_id: str = "", *, shown: bool = True
) -> Iterator[Corpus]:
    """`shown` is whether progress is drawn."""
    with Progress(shown=shown) as progress, tempfile.TemporaryFile(buffering=0) as spool:
        yield Corpus(inputs, spool.fileno(), progress, jobs, authserv_id)


def readings_of(message: Message, authserv_id: str = "") -> list[tuple[mail.Reading, bytes | None]]:
    """What training learns from a labelled message, each with its bytes. A wrapper may hold several."""
    if isinstance(message, TextMessage):
        return [(without_tags(mail.read_text(message.text, message.subject, message.sender)), None)]
    found: list[tuple[mail.Reading, bytes | None]] = []
    for raw, reading in originals_of(message.raw, authserv_id, is_spam=bool(message.is_spam)):
        # How the site's own users write says nothing about who sends mail to them.
        if reading.route == b"composed" or (message.sent and not message.is_spam and raw is message.raw):
            reading = reading._replace(origin=b"", route=b"composed")
        found.append((with_documents(reading, raw), raw))
    return found


def _append(spool: int, records: bytes) -> int:
    """Gives where they start. The workers write for themselves, which spares sending all through a pipe."""
    try:
        fcntl.lockf(spool, fcntl.LOCK_EX)
        try:
            start = os.lseek(spool, 0, os.SEEK_END)
            while records:
                records = records[os.write(spool, records) :]
        finally:
            fcntl.lockf(spool, fcntl.LOCK_UN)
    except OSError as error:
        raise UnavailableError(
            f"cannot write to {tempfile.gettempdir()}: {error.strerror}; set TMPDIR to a folder with room"
        ) from None
    return start


def _spooled(spool: int, authserv_id: str, messages: list[Message]) -> tuple[bytes, Counter[_Folder]]:
    """Their entries, and the folders that they came from."""
    found = [(message, *each) for message in messages for each in readings_of(message, authserv_id)]
    packed = [mail.pack(reading) for _, reading, _ in found]
    records = [os.fsencode(each[0].name) + b"\0" + record for each, record in zip(found, packed, strict=True)]
    entries = np.empty(len(found), _ENTRY)
    entries["identity"] = [mail.identity(reading) for _, reading, _ in found]
    entries["time"] = [_time_of(raw) for _, _, raw in found]
    entries["crc"], entries["size"] = list(map(zlib.crc32, packed)), list(map(len, records))
    entries["is_spam"] = [message.is_spam for message, _, _ in found]
    entries["route"] = [_route_of(message, reading) for message, reading, _ in found]
    entries["start"] = _append(spool, b"".join(records)) + entries["size"].cumsum() - entries["size"]
    folders = ((each.is_spam, folder_of(each.name)) for each in messages if isinstance(each, RawMessage))
    return entries.tobytes(), Counter(folders)


def _time_of(raw: bytes | None) -> float:
    time = mail.received_at(raw) if raw else None
    return time if time and _EARLIEST < time < _LATEST else math.nan


def _route_of(message: Message, reading: mail.Reading) -> _Route:
    route = _ROUTES.get(reading.route, _Route.UNKNOWN)
    # Not so a received message that was sent on.
    is_sent = route == _Route.COMPOSED and isinstance(message, RawMessage) and message.sent
    return _Route.SENT if is_sent else route


def _never_received(routes: NDArray[np.uint8], is_spam: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Spam was all received. If it too mostly lacks a server's headers, then the corpus had them removed."""
    composed = routes == _Route.COMPOSED
    headers_tell = np.count_nonzero(routes == _Route.RECEIVED) > np.count_nonzero(composed & is_spam)
    return np.asarray(~is_spam & ((routes == _Route.SENT) | (composed & headers_tell)))


def _distinct(entries: NDArray[np.void], in_arrival_order: bool) -> tuple[Positions, Positions]:
    """The earliest copy of each message that has one label, and every copy of those that have both."""
    earliest = () if in_arrival_order else (entries["crc"], entries["time"])
    order = np.lexsort((*earliest, entries["route"]))
    _, firsts, message = np.unique(entries["identity"][order], return_index=True, return_inverse=True)
    is_spam = entries["is_spam"][order]
    disputed = np.isin(message, message[is_spam != is_spam[firsts][message]])
    return np.sort(order[firsts[~disputed[firsts]]]), order[disputed]
