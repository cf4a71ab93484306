"""The keeper's end of `control_client`: it runs what shell commands ask of it."""

import pickle
import pkgutil
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import orjson

from bayesgate.errors import BayesgateError, UnavailableError
from bayesgate.log import log
from bayesgate.runtime.control_client import SOCKET_NAME, address_in
from bayesgate.runtime.listening import bind_unix
from bayesgate.runtime.rpc import Call, outcome_of
from bayesgate.settings import Settings


class ControlSocket:
    """Where several services share a folder, the first has the socket."""

    def __init__(self, settings: Settings, keeper: object, is_stopping: Callable[[float], bool]) -> None:
        self._keeper = keeper
        self._is_stopping = is_stopping
        self._path = settings.store / SOCKET_NAME
        self._facts = {"release": version("bayesgate"), "uses_postgresql": bool(settings.database_url)}
        self._listener: socket.socket | None = None
        try:
            with address_in(settings.store) as address:
                self._listener = bind_unix(address, 0o600)
        except UnavailableError as refusal:
            log("no_control_socket", cause=str(refusal), note="commands will open the store themselves")
        else:
            self._listener.listen()
            threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def close(self) -> None:
        if self._listener:
            with self._listener, suppress(OSError):
                self._path.unlink(missing_ok=True)
                self._listener.shutdown(socket.SHUT_RDWR)  # wakes the thread that accepts

    def _accept(self, listener: socket.socket) -> None:
        while True:
            try:
                threading.Thread(target=self._answer, args=(listener.accept()[0],), daemon=True).start()
            except OSError:  # closed, or out of descriptors for now
                if self._is_stopping(0.1):
                    return

    def _answer(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as calls, suppress(EOFError, OSError):
            connection.sendall(_line(self._facts))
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
