"""Read labelled mail on every core into a temporary file, from which it can be fetched in any order.

The file has no name and ends with the process. Memory holds a few dozen bytes a message.
"""

import fcntl
import math
import os
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from itertools import chain, repeat
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate import mail
from bayesgate.documents import with_documents
from bayesgate.errors import UnavailableError
from bayesgate.mail.reported import originals_of
from bayesgate.sources.batches import Workers
from bayesgate.sources.folders import folder_of
from bayesgate.sources.items import Message
from bayesgate.training.progress import Progress

Entries = NDArray[np.void]
Folders = Counter[tuple[bool | None, str]]  # by label and name

_ENTRY: Final = np.dtype(
    [
        ("identity", "S16"),
        ("time", "f8"),  # of receipt, or NaN
        ("crc", "u4"),
        ("is_spam", "?"),
        ("route", "u1"),
        ("size", "u4"),  # of the packed reading, which the message's name follows
        ("name_size", "u4"),
        ("start", "i8"),
    ]
)
# Dates outside 1980 to 2100 come from forgery or a clock that was never set.
_EARLIEST, _LATEST = 315_532_800, 4_102_444_800


class Route(IntEnum):
    """Of copies of a message, the one that comes first here is kept."""

    RECEIVED = 0
    UNKNOWN = 1  # bare text
    COMPOSED = 2  # it has an author's headers, and none of a mail server's
    SENT = 3  # it lay in a Sent folder


class Spool:
    """The workers begin at once, and the file lasts as long as they do. `shown` is whether bars are drawn."""

    def __init__(self, workers: Workers, authserv_id: str = "", *, shown: bool = True) -> None:
        self._file = workers.enter_context(tempfile.TemporaryFile(buffering=0)).fileno()  # noqa: SIM115
        self._authserv_id = authserv_id
        mail.warm_up()
        self._results = workers.then(self._written)
        self.progress = workers.enter_context(Progress(shown=shown))
        self.progress.begin("Reading", None)

    def wait(self) -> tuple[Entries, Folders]:
        """An entry for each message, and how many messages each folder gave."""
        entries, folders = bytearray(), Folders()
        for (more, their_folders), skipped in self._results:
            entries += more
            folders.update(their_folders)
            self.progress.skip(*skipped)
            self.progress.count(len(more) // _ENTRY.itemsize)
        return np.frombuffer(entries, _ENTRY), folders

    def packed(self, entries: Entries) -> list[bytes]:
        return list(map(os.pread, repeat(self._file), entries["size"].tolist(), entries["start"].tolist()))

    def name(self, entry: np.void) -> str:
        return os.fsdecode(os.pread(self._file, entry["name_size"], entry["start"] + entry["size"]))

    def _written(self, messages: list[Message]) -> tuple[bytes, Folders]:
        """A column at a time, so that each step's code stays in the processor's cache."""
        found = [(each, *read) for each in messages for read in readings_of(each, self._authserv_id)]
        sources, readings, raws = zip(*found, strict=True) if found else ((), (), ())
        packed, names = list(map(mail.pack, readings)), [os.fsencode(each.name) for each in sources]
        entries = np.zeros(len(found), _ENTRY)
        entries["identity"] = list(map(mail.identity, readings))
        entries["time"], entries["crc"] = list(map(_time_of, raws)), list(map(zlib.crc32, packed))
        entries["is_spam"] = [each.is_spam for each in sources]
        entries["route"] = list(map(_route_of, sources, readings))
        entries["size"], entries["name_size"] = list(map(len, packed)), list(map(len, names))
        sizes = entries["size"].astype(np.int64) + entries["name_size"]
        start = self._append(bytearray().join(chain(*zip(packed, names, strict=True))))
        entries["start"] = start + sizes.cumsum() - sizes
        return entries.tobytes(), Counter((each.is_spam, folder_of(each.name)) for each in messages)

    def _append(self, records: bytearray) -> int:
        """Gives where they start. Workers write for themselves, which spares sending all through a pipe."""
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX)
            start = os.lseek(self._file, 0, os.SEEK_END)
            while records:
                del records[: os.write(self._file, records)]
        except OSError as error:
            raise UnavailableError(
                f"cannot write to {tempfile.gettempdir()}: {error.strerror}; set TMPDIR to a folder with room"
            ) from None
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN)
        return start


def readings_of(message: Message, authserv_id: str = "") -> Iterator[tuple[mail.Reading, bytes]]:
    """What training learns from a labelled message, each with its bytes. A wrapper may hold several."""
    for raw, reading in originals_of(message.raw, authserv_id, is_spam=bool(message.is_spam)):
        # How the site's own users write says nothing about who sends mail to them.
        if reading.route == b"composed" or (message.sent and not message.is_spam and raw is message.raw):
            reading = reading._replace(origin=b"", route=b"composed")
        yield with_documents(reading, raw), raw


def _time_of(raw: bytes) -> float:
    time = mail.received_at(raw)
    return time if time and _EARLIEST < time < _LATEST else math.nan


def _route_of(message: Message, reading: mail.Reading) -> Route:
    if message.sent and reading.route == b"composed":  # not so a received message that was sent on
        return Route.SENT
    return Route[reading.route.decode().upper() or "UNKNOWN"]
