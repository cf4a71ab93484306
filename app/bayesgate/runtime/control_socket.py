"""The keeper's end of `control_client`. Of services that share a folder, commands reach the last started."""

import fcntl
import hmac
import os
import pickle
import secrets
import socket
import threading
from contextlib import suppress
from typing import Final

import orjson

from bayesgate.ledger.keeper import Keeper
from bayesgate.log import as_refusal, log
from bayesgate.operations import Operation
from bayesgate.runtime.control_client import LINE_BYTES, LOCK_NAME, Keys
from bayesgate.runtime.performing import perform_for_shell
from bayesgate.store.queries.ledger import Head

_PASSWORD_SECONDS: Final = 1
_JSON: Final = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY


class ControlSocket:
    def __init__(self, keeper: Keeper, stopping: threading.Event) -> None:
        self._keeper, self._stopping = keeper, stopping
        self._keys = Keys(*(secrets.token_hex(16).encode() for _ in Keys._fields))
        self._listener = socket.socket(socket.AF_UNIX)
        self._file = os.open(keeper.settings.store / LOCK_NAME, os.O_CREAT | os.O_RDWR, 0o600)
        fcntl.flock(self._file, fcntl.LOCK_SH)
        self._position, self._noted = "- 0", ""
        self.note(None, "it is still starting")

    def note(self, head: Head | None, trouble: str = "") -> None:
        """How far the service has read the ledger, and why it cannot read further."""
        if head:
            self._position = f"{head.history} {head.revision}"
        if (line := f"{self._position} {trouble}") != self._noted:
            with suppress(OSError):
                self._write_line(1, line.encode(errors="replace"))
                self._noted = line

    def listen(self) -> None:
        try:
            self._listener.bind(self._keys.address(self._keeper.settings.store))
            self._listener.listen()
            self._write_line(0, b" ".join(self._keys))
        except OSError as error:
            self._listener.close()
            log("no_control_socket", cause=error.strerror, note="commands will open the store themselves")
        else:
            threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # wakes the thread that accepts
        os.close(self._file)

    def _write_line(self, number: int, line: bytes) -> None:
        os.pwrite(self._file, line[:LINE_BYTES].ljust(LINE_BYTES), number * LINE_BYTES)

    def _accept(self) -> None:
        while True:
            try:
                self._admit(self._listener.accept()[0])
            except OSError:  # closed, out of descriptors for now, or a caller who said nothing
                if self._stopping.wait(0.01):
                    return

    def _admit(self, connection: socket.socket) -> None:
        """Anybody on the machine can connect, and a stranger gets no thread."""
        with connection:
            connection.settimeout(_PASSWORD_SECONDS)
            if hmac.compare_digest(connection.recv(len(self._keys.command)), self._keys.command):
                connection.settimeout(None)
                threading.Thread(target=self._answer, args=(connection.dup(),), daemon=True).start()

    def _answer(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as calls, suppress(EOFError, OSError):
            connection.sendall(self._keys.greeting(self._keeper.settings.database_url))
            while (asked := pickle.load(calls)) and not self._stopping.is_set():
                connection.sendall(self._reply_to(asked))

    def _reply_to(self, asked: Operation) -> bytes:
        try:
            return orjson.dumps({"result": perform_for_shell(self._keeper, asked)}, str, _JSON)
        except Exception as error:
            refusal = as_refusal(error)
            return orjson.dumps(
                {"refusal": [type(refusal).__name__, str(refusal), refusal.facts]}, str, _JSON
            )
