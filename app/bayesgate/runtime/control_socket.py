"""The keeper's end of `control_client`: it runs what shell commands ask of it."""

import hmac
import os
import pickle
import pkgutil
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Final

import orjson

from bayesgate.errors import BayesgateError
from bayesgate.log import log
from bayesgate.runtime.control_client import KEYS_NAME, Keys
from bayesgate.runtime.rpc import Call, outcome_of
from bayesgate.settings import Settings

_PASSWORD_SECONDS: Final = 1


class ControlSocket:
    """Where several services share a folder, commands reach the one that started last."""

    def __init__(self, settings: Settings, keeper: object, is_stopping: Callable[[float], bool]) -> None:
        self._keeper = keeper
        self._is_stopping = is_stopping
        self._keys = Keys(*(secrets.token_hex(16).encode() for _ in Keys._fields))
        self._facts = {"release": version("bayesgate"), "uses_postgresql": bool(settings.database_url)}
        self._listener = socket.socket(socket.AF_UNIX)
        try:
            self._listener.bind(self._keys.address(settings.store))
            self._listener.listen()
            # Written over the old ones, which needs no room on a full disk.
            with open(os.open(settings.store / KEYS_NAME, os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
                file.write(b" ".join(self._keys))
        except OSError as error:
            self._listener.close()
            log("no_control_socket", cause=error.strerror, note="commands will open the store themselves")
        else:
            threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # wakes the thread that accepts

    def _accept(self) -> None:
        while True:
            try:
                self._admit(self._listener.accept()[0])
            except OSError:  # closed, out of descriptors for now, or a caller who said nothing
                if self._is_stopping(0.01):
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
            connection.sendall(self._keys.service + _line(self._facts))
            while True:
                call: Call = (_run, pickle.load(calls), {})
                if self._is_stopping(0):
                    return
                outcome = outcome_of(self._keeper, call)
                if isinstance(outcome, BayesgateError):
                    outcome = _line({"refusal": [type(outcome).__name__, str(outcome), outcome.facts]})
                connection.sendall(outcome)


def _run(keeper: object, operation: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> bytes:
    return _line({"result": pkgutil.resolve_name(operation)(keeper, *arguments, **options)})


def _line(value: object) -> bytes:
    return orjson.dumps(value, default=str, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)
