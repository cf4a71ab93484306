"""Run the real command and the real service for a test: in this process, or in processes of their own."""

import io
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, asynccontextmanager, chdir
from pathlib import Path
from unittest.mock import patch

import httpx
import pytest
from anyio.from_thread import start_blocking_portal

import bayesgate.log
from bayesgate.cli.main import main
from benchmarks.processes import free_port, listens

BAYESGATE = str(Path(sys.executable).with_name("bayesgate"))
ADMIN_TOKEN = "admin-token-for-tests"
FEEDBACK_TOKEN = "feedback-token-for-tests"

START_SECONDS = 240  # the first start compiles


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing, and CI must have it")
    pytest.skip(f"{what} is missing")


def require_program(name, *folders):
    """The program's path. `folders` are searched after PATH."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin", *map(str, folders)])
    return shutil.which(name, path=path) or missing(name)


def children_of(pid):
    listed = subprocess.run([require_program("pgrep"), "-P", str(pid)], capture_output=True)
    return [int(child) for child in listed.stdout.split()]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def environment(**settings):
    """The environment with exactly these BAYESGATE_* settings; None leaves one unset."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("BAYESGATE_")}
    return inherited | {f"BAYESGATE_{name.upper()}": str(v) for name, v in settings.items() if v is not None}


def run_cli(*arguments, check=True, input=None, cwd=None, **settings):
    """Runs the command in this process, and gives what `subprocess.run` would. Keywords are settings."""
    stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO((input or "").encode())), "utf-8")
    stdout, stderr = (
        io.TextIOWrapper(io.BytesIO(), "utf-8", errors, write_through=True)
        for errors in ("strict", "backslashreplace")
    )
    command, status = ["bayesgate", *map(str, arguments)], 0
    with (
        patch.dict(os.environ, environment(**settings), clear=True),
        patch.multiple(sys, argv=command, stdin=stdin, stdout=stdout, stderr=stderr),
        chdir(cwd or "."),
    ):
        try:
            main()
        except SystemExit as ended:
            status = ended.code or 0
        finally:
            if sys.modules.get("scipy") is None:  # the command hides it, and other tests need it
                sys.modules.pop("scipy", None)
    if isinstance(status, str):
        print(status, file=stderr)
        status = 1
    done = subprocess.CompletedProcess(
        command, status, *(out.buffer.getvalue().decode() for out in (stdout, stderr))
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def run_process(*arguments, check=True, input=None, cwd=None, **settings):
    """As `run_cli`, in a process of its own."""
    done = subprocess.run(
        [BAYESGATE, *map(str, arguments)],
        env=environment(**settings),
        input=input,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=START_SECONDS,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def eventually(condition, seconds=20):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class _Served:
    """`with Server(store, "--no-starter", enforce_after=0) as server:`; keywords are settings.

    `server.http` sends no token, `server.admin` the admin's and `server.relay` the feedback token.
    """

    def __init__(self, store, *arguments, **settings):
        self.store = Path(store)
        self.port = settings.pop("port", None) or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.arguments = [str(argument) for argument in arguments]
        self.settings = {"admin_token": ADMIN_TOKEN, "feedback_token": FEEDBACK_TOKEN} | settings
        self.http, self.admin, self.relay = (
            httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False)
            for headers in ({}, bearer(ADMIN_TOKEN), bearer(FEEDBACK_TOKEN))
        )

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        for client in (self.http, self.admin, self.relay):
            client.close()

    def restart(self):
        self.kill()
        return self.start()

    def score(self, text, **options):
        return self.call("POST", "/score", text=text, **options)

    def report(self, text, label, **options):
        return self.call("POST", "/feedback", text=text, label=label, **options)

    def call(self, method, path, **fields):
        """As the admin; it must succeed."""
        where = {"params": fields} if method == "GET" else {"json": fields or None}
        reply = self.admin.request(method, path, **where)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def listens(self):
        return listens(self.port)


class Server(_Served):
    """The service in threads of this process, with all its doors on real sockets.

    `server.service` is what the doors call, and `server.log` is all that this process logged while it ran.
    """

    log = ""

    def start(self):
        with patch("bayesgate.runtime.supervisor.serve") as serve:
            run_cli("serve", "--store", self.store, "--port", self.port, *self.arguments, **self.settings)
        with ExitStack() as running:
            _log_readers.append(self)
            running.callback(_log_readers.remove, self)
            self.portal = running.enter_context(start_blocking_portal(backend_options={"use_uvloop": True}))
            serving = self.portal.wrap_async_context_manager(_serving(*serve.call_args.args))
            self.service = running.enter_context(serving)
            self._running = running.pop_all()
        return self

    def stop(self):
        self._running.close()
        return 0

    kill = stop

    def flush(self):
        """Hand the keeper what waits in the worker."""
        self.portal.call(self.service.flush)


@asynccontextmanager
async def _serving(settings):
    from bayesgate.runtime.embedded import embedded_service
    from bayesgate.runtime.listening import bind_all
    from bayesgate.worker import open_doors

    with ExitStack() as bound:
        sockets = [list(map(bound.enter_context, door)) for door in bind_all(settings)]
        async with embedded_service(settings) as service, open_doors(service, sockets, grace_seconds=1):
            yield service


def _write_line(line, write=bayesgate.log.write_line):
    write(line)
    for server in _log_readers:
        server.log += line.decode()


_log_readers = []
bayesgate.log.write_line = _write_line


class ServerProcess(_Served):
    """`bayesgate serve` itself, for tests of workers, signals and kills."""

    launcher = ()  # a command that runs it

    @property
    def log_path(self):
        return self.store.with_name(f"{self.store.name}-{self.port}.log")

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def start(self):
        command = [BAYESGATE, "serve", "--store", str(self.store), "--port", str(self.port), *self.arguments]
        self.log_path.parent.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("ab") as log:
            starts = self.log.count('"event":"serving"')
            self.process = subprocess.Popen(
                [*self.launcher, *command], env=environment(**self.settings), stdout=log, stderr=log
            )
        try:
            eventually(lambda: self._starts() > starts, START_SECONDS)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()
        eventually(lambda: not self.listens())

    def workers(self):
        """The workers' process ids."""
        return children_of(self.process.pid)

    def _starts(self):
        assert self.process.poll() is None, self.log
        return self.log.count('"event":"serving"')
