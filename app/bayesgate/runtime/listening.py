"""Bind the sockets that all workers share. They listen only once a worker can answer."""

import errno
import socket
import time
from pathlib import Path
from typing import Final, NamedTuple

from bayesgate.errors import UnavailableError
from bayesgate.settings import Settings

# The workers of a service that was just killed may hold its port for a moment.
_PORT_WAIT_SECONDS: Final = 3


class Sockets(NamedTuple):
    http: socket.socket
    spamd: list[socket.socket]

    def addresses(self) -> dict[str, object]:
        return {"url": f"http://{_address(self.http)}", "spamd": [_address(bound) for bound in self.spamd]}


def bind_all(settings: Settings) -> Sockets:
    sockets = Sockets(_bind_tcp(settings.host, settings.port), [])
    if settings.spamd_port is not None:
        sockets.spamd.append(_bind_tcp(settings.spamd_host or settings.host, settings.spamd_port))
    if settings.spamd_socket:
        sockets.spamd.append(_bind_unix(settings.spamd_socket))
    return sockets


def _bind_tcp(host: str, port: int) -> socket.socket:
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    deadline = time.monotonic() + _PORT_WAIT_SECONDS
    while True:
        try:
            bound.bind((host, port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                raise UnavailableError(f"cannot listen on {host}:{port}: {error.strerror}") from None
            time.sleep(0.05)
        else:
            return bound


def _bind_unix(path: Path) -> socket.socket:
    bound = socket.socket(socket.AF_UNIX)
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            if path.is_socket() and probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()  # left by a service that is gone
        bound.bind(str(path))
        path.chmod(0o660)  # the mail server reaches it through its group
    except OSError as error:
        raise UnavailableError(f"cannot listen on {path}: {error.strerror or error}") from None
    return bound


def _address(bound: socket.socket) -> str:
    name = bound.getsockname()
    if bound.family == socket.AF_UNIX:
        return str(name)
    return f"[{name[0]}]:{name[1]}" if bound.family == socket.AF_INET6 else f"{name[0]}:{name[1]}"
