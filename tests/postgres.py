"""A real PostgreSQL of a test's own, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import psycopg

from benchmarks.processes import free_port
from tests.harness import children_of, eventually, require_program


class Postgres:
    def __init__(self):
        self._bin = (
            Path(require_program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
        )
        # PostgreSQL refuses to run as root, and pytest's folders are closed to other users.
        self._as_user = {"user": "nobody"} if os.geteuid() == 0 else {}
        self._folder = Path(tempfile.mkdtemp(prefix="bayesgate-postgres-"))
        if self._as_user:
            shutil.chown(self._folder, **self._as_user)
        self.port = free_port()
        self._names = (f"store{number}" for number in count())
        self._process = None

    def __enter__(self):
        setup = [
            self._bin / "initdb",
            "-D",
            self._folder,
            *"-U bayesgate -A trust -E UTF8 -N --locale=C".split(),
        ]
        subprocess.run(setup, check=True, capture_output=True, cwd="/", **self._as_user)
        self.start()
        return self

    def __exit__(self, *_):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
        shutil.rmtree(self._folder)

    def start(self):
        eventually(self._is_up, 60)

    def kill(self):
        """As a power cut does: the server and all its backends at once."""
        self._process.send_signal(signal.SIGSTOP)
        for pid in (*children_of(self._process.pid), self._process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._process.wait()

    def copy_to(self, folder):
        """A physical copy, as a snapshot of its disk would give."""
        command = [self._bin / "pg_basebackup", "-d", self._url("postgres"), "-D", folder, "-c", "fast", "-N"]
        subprocess.run(command, check=True, capture_output=True)

    def put_back(self, folder):
        self.kill()
        shutil.rmtree(self._folder)
        shutil.copytree(folder, self._folder)
        for path in (self._folder, *self._folder.rglob("*")) if self._as_user else ():
            shutil.chown(path, **self._as_user)
        self.start()

    def new_database(self, encoding="UTF8"):
        name = next(self._names)
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING {encoding}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://bayesgate@127.0.0.1:{self.port}/{name}"

    def _is_up(self):
        # It exits again while killed backends still hold its shared memory.
        if self._process is None or self._process.poll() is not None:
            address = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
            # Without syncs: a killed process loses nothing that it has written.
            command = [self._bin / "postgres", "-D", self._folder, "-F", *address]
            self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd="/", **self._as_user)
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True
