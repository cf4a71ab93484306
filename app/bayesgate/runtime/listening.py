"""Bind the sockets that all workers share. They listen only once a worker can answer."""

import errno
import resource
import socket
import time
from pathlib import Path
from typing import Final

from bayesgate.errors import UnavailableError
from bayesgate.log import log
from bayesgate.settings import Settings

Sockets = list[list[socket.socket]]  # those of HTTP, of spamd and of the milter

# The workers of a service that was just killed may hold its port for a moment.
_PORT_WAIT_SECONDS: Final = 3
_RESERVED_DESCRIPTORS: Final = 128  # for the model, the event loop, listening, files and imports


def bind_all(settings: Settings) -> Sockets:
    return [
        _bind(settings.host, settings.port, None),
        _bind(settings.spamd_host or settings.host, settings.spamd_port, settings.spamd_socket),
        _bind(settings.milter_host or settings.host, settings.milter_port, settings.milter_socket),
    ]


def within_descriptor_limit(settings: Settings, sockets: Sockets) -> Settings:
    """Raise the limit on open files as far as the doors need, and where that is refused, let fewer in."""
    doors = sum(map(bool, sockets))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = doors * settings.max_connections + _RESERVED_DESCRIPTORS
    allowed = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    if allowed == needed:
        return settings
    fewer = max(1, (allowed - _RESERVED_DESCRIPTORS) // doors)
    log("few_descriptors", limit=allowed, max_connections=fewer, note="raise `ulimit -n` to allow more")
    return settings.model_copy(update={"max_connections": fewer})


def _bind(host: str, port: int | None, path: Path | None) -> list[socket.socket]:
    return ([] if port is None else [_bind_tcp(host, port)]) + ([_bind_unix(path)] if path else [])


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
        bound.close()
        raise UnavailableError(f"cannot listen on {path}: {error.strerror or error}") from None
    return bound


def address_of(bound: socket.socket) -> str:
    name = bound.getsockname()
    if bound.family == socket.AF_UNIX:
        return str(name)
    return f"[{name[0]}]:{name[1]}" if bound.family == socket.AF_INET6 else f"{name[0]}:{name[1]}"
