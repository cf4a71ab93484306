"""What can stand between a node and its database, on loopback."""

import os
import select
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

from benchmarks.processes import free_port, listens
from tests.harness import eventually, require_program


class Relay:
    """Passes connections on to a port. One that was silenced stays open on both sides for good."""

    def __init__(self, target):
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self._silenced = set()
        self._is_silent = False
        self.swallows = None  # a connection goes silent as its client sends these bytes

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def url(self, direct):
        return direct.replace(f":{self._target}/", f":{self.port}/") + "?sslmode=disable"

    @contextmanager
    def silent(self):
        """Silences the connections that are open, and those that are made meanwhile."""
        self._is_silent = True
        self._silenced.update(self._sockets)
        try:
            yield
        finally:
            self._is_silent = False

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._sockets.append(client)
                if not self._is_silent:
                    threading.Thread(target=self._pass_on, args=[client], daemon=True).start()

    def _pass_on(self, client):
        server = socket.socket()
        self._sockets.append(server)
        with suppress(OSError, ValueError):
            server.connect(("127.0.0.1", self._target))
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(1 << 16)
                if source is client and self.swallows and self.swallows in data:
                    self.swallows = None
                    return
                if client in self._silenced:
                    return
                if not data:
                    break
                (server if source is client else client).sendall(data)
        client.close()
        server.close()


@contextmanager
def pgbouncer(url, postgres_port, folder):
    """The URL through a PgBouncer in transaction mode, whose few sessions change hands all the time."""
    port = free_port()
    (folder / "users").write_text('"bayesgate" ""\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres_port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = trust\nauth_file = {folder / 'users'}\n"
        "pool_mode = transaction\ndefault_pool_size = 6\nserver_round_robin = 1\n"
    )
    as_user = ["-u", "nobody"] if os.geteuid() == 0 else []
    process = subprocess.Popen([require_program("pgbouncer"), "-q", *as_user, folder / "pgbouncer.ini"])
    try:
        eventually(lambda: listens(port))
        yield url.replace(f":{postgres_port}/", f":{port}/")
    finally:
        process.kill()
        process.wait()
