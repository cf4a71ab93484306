"""A shell command's way to the service that runs on its store. This module imports nothing heavy.

The service holds a lock on a file that only the store's owner can read, and notes there how to reach it.
Its socket is in Linux's abstract namespace, since a socket file would trouble those who copy the store.
Calls are those of `calls.py`, but a reply is JSON, so that a service can never run code in a root shell.
"""

import fcntl
import hashlib
import hmac
import os
import pickle
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final, NamedTuple

import orjson

from bayesgate import errors
from bayesgate.log import log
from bayesgate.operations import Answer, Operation

Perform = Callable[[Operation], Answer]

_LOCK_NAME: Final = "service.lock"
_NOTE_BYTES: Final = 1024  # always as many, so that a new note needs no new room on a full disk
_GREETING_SECONDS: Final = 2
_ANSWER_SECONDS: Final = 600
_FOLLOW_SECONDS: Final = 20
_LOOK_SECONDS: Final = 0.02
_JSON: Final = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
_REFUSALS: Final = {name: kind for name, kind in vars(errors).items() if name.endswith("Error")}


class Note(NamedTuple):
    """Of services that share a folder, commands reach the one that wrote it last."""

    socket_name: bytes
    command_password: bytes
    service_password: bytes
    database: bytes  # a digest of its URL
    history: bytes = b"-"  # with the revision, how far the service has read the ledger
    revision: bytes = b"0"
    trouble: bytes = b""

    @classmethod
    def of(cls, folder: Path) -> "Note | None":
        with suppress(OSError, TypeError):
            return cls._make((folder / _LOCK_NAME).read_bytes().split(b" ", len(cls._fields) - 1))
        return None

    def address(self, folder: Path) -> bytes:
        """A copy of the store has the same note, and must not reach the original's service."""
        found = folder.stat()
        return b"\0bayesgate-%d-%d-%s" % (found.st_dev, found.st_ino, self.socket_name)


@contextmanager
def running_service(folder: Path, database_url: str | None = None) -> Iterator[Perform | None]:
    """None if no service answers there, or if it uses another database than one that is given."""

    def perform(asked: Operation) -> Answer:
        connection.settimeout(_ANSWER_SECONDS)
        try:
            connection.sendall(pickle.dumps((0, asked)))
            refusal, *content = orjson.loads(replies.readline())
        except (OSError, ValueError):
            raise errors.UnavailableError(
                "the service did not answer; the change may still be made"
            ) from None
        if refusal:
            raise _REFUSALS.get(refusal, errors.BayesgateError)(*content)
        return dict(*content)

    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        note, is_ours = Note.of(folder), False
        if note and (not database_url or note.database == _digest(database_url)):
            with suppress(OSError):
                connection.settimeout(_GREETING_SECONDS)
                connection.connect(note.address(folder))
                connection.sendall(note.command_password)
                is_ours = replies.read(len(note.service_password)) == note.service_password
        yield perform if is_ours else None


def wait_for_service(folder: Path, history: str, revision: int) -> None:
    """Until the service on this folder, if there is one, has read the ledger so far."""
    deadline = time.monotonic() + _FOLLOW_SECONDS
    while _is_locked(folder / _LOCK_NAME):
        note = Note.of(folder)
        if note and note.history == history.encode() and int(note.revision) >= revision:
            return
        if time.monotonic() > deadline:
            cause = note and note.trouble.decode(errors="replace").strip()
            raise errors.UnavailableError(
                f"the change is stored, as revision {revision}, but the running service has NOT "
                f"taken it: {cause or 'it does not respond'}. Look at its log, or restart it"
            )
        time.sleep(_LOOK_SECONDS)


def json_reply(_number: int, result: object) -> bytes:
    """What a shell command is answered with."""
    if isinstance(result, errors.BayesgateError):
        return orjson.dumps([type(result).__name__, str(result), result.facts], str, _JSON)
    return orjson.dumps([None, result], str, _JSON)


class ControlSocket:
    """The service's end. It holds the lock until it is closed."""

    def __init__(self, folder: Path, database_url: str | None) -> None:
        self._folder, self._listener = folder, socket.socket(socket.AF_UNIX)
        self._file = os.open(folder / _LOCK_NAME, os.O_CREAT | os.O_RDWR, 0o600)
        fcntl.flock(self._file, fcntl.LOCK_SH)
        name, command, service = (os.urandom(16).hex().encode() for _ in range(3))
        self._noted = self._note = Note(name, command, service, _digest(database_url or ""))
        self.note(trouble="it is still starting")

    def note(self, **fields: object) -> None:
        spelled = {name: str(value).encode(errors="replace") for name, value in fields.items()}
        self._note = self._note._replace(**spelled)
        if self._note != self._noted:
            with suppress(OSError):
                os.pwrite(self._file, b" ".join(self._note)[:_NOTE_BYTES].ljust(_NOTE_BYTES), 0)
                self._noted = self._note

    def listen(self, attend: Callable[[socket.socket], None]) -> None:
        try:
            self._listener.bind(self._note.address(self._folder))
            self._listener.listen()
        except OSError as error:
            log("no_control_socket", cause=error.strerror, note="commands will open the store themselves")
        else:
            threading.Thread(target=self._accept, args=(attend,), daemon=True).start()

    def close(self) -> None:
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # wakes the thread that accepts
        os.close(self._file)

    def _accept(self, attend: Callable[[socket.socket], None]) -> None:
        """Anybody on the machine can connect, and only who has the password is attended."""
        password = self._note.command_password
        while self._listener.fileno() >= 0:
            try:
                with self._listener.accept()[0] as caller:
                    caller.settimeout(_GREETING_SECONDS / 2)
                    if hmac.compare_digest(caller.recv(len(password)), password):
                        caller.sendall(self._note.service_password)
                        caller.settimeout(None)
                        attend(caller.dup())
            except OSError:  # closed, out of descriptors for now, or a caller who said nothing
                time.sleep(_LOOK_SECONDS)


def _digest(database_url: str) -> bytes:
    return hashlib.sha256(os.fsencode(database_url)).hexdigest().encode()


def _is_locked(path: Path) -> bool:
    try:
        with suppress(FileNotFoundError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
