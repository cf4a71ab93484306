"""Debian's rspamd and spamd with only their Bayes filters and one worker, spamass-milter and a PostgreSQL.

Each has a configuration of its own, listens on loopback, and looks nothing up.
"""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final, NamedTuple

from platformdirs import user_cache_path

from bayesgate.errors import UnavailableError
from bayesgate.labels import label_of
from benchmarks.corpora import Mail
from benchmarks.processes import free_port, listens, running

_SPAMD_SETTINGS: Final = """
loadplugin Mail::SpamAssassin::Plugin::Check
loadplugin Mail::SpamAssassin::Plugin::Bayes
dns_available no
bayes_auto_learn 0
bayes_auto_expire 0
bayes_min_ham_num 1
bayes_min_spam_num 1
bayes_path {folder}/bayes
body BAYES_ANY eval:check_bayes('0.00', '1.00')
report _BAYES_
"""
# Neither spamd nor PostgreSQL will run as root.
_UNPRIVILEGED: Final[dict[str, Any]] = {"user": "nobody"} if os.geteuid() == 0 else {}


def _rspamd_settings(folder: str, redis: int, peer: "Rspamd", as_milter: bool) -> str:
    options = {
        "filters": "",
        "tempdir": folder,
        # Kept between runs, since compiling the list of domains takes rspamd a quarter of a minute.
        "hs_cache_dir": str(user_cache_path("bayesgate-benchmarks", ensure_exists=True)),
        "url_tld": "/usr/share/rspamd/effective_tld_names.dat",
        "words_decay": 600,
        "allow_raw_input": True,
        "history_rows": 10,
        "classify_headers": ["User-Agent", "X-Mailer", "Content-Type", "X-MimeOLE"],
        "dns": {"nameserver": [f"127.0.0.1:{redis}"]},
    }
    classifier = {
        "tokenizer": {"name": "osb"},
        "cache": {},
        "new_schema": True,
        "min_tokens": 11,
        "min_learns": 1,
        "backend": "redis",
        "servers": f"127.0.0.1:{redis}",
        "statfile": {"BAYES_HAM": {"spam": False}, "BAYES_SPAM": {"spam": True}},
    }
    workers: dict[str, Any] = {
        "normal": {"bind_socket": f"127.0.0.1:{peer.scanner}", "count": 1},
        "controller": {"bind_socket": f"127.0.0.1:{peer.controller}", "count": 1, "secure_ip": "127.0.0.1"},
    }
    if as_milter:
        scans_itself = {"local": {"default": True, "self_scan": True}}
        workers["rspamd_proxy"] = {
            "bind_socket": f"127.0.0.1:{peer.milter}",
            "count": 1,
            "milter": True,
            "upstream": scans_itself,
        }
    weights = {"BAYES_SPAM": {"weight": 1.0}, "BAYES_HAM": {"weight": -1.0}}
    return json.dumps(
        {
            "options": options,
            "logging": {"type": "console", "level": "error"},
            "actions": {"reject": 15, "add_header": 6},
            "group": {"statistics": {"symbols": weights}},
            "classifier": {"bayes": classifier},
            "worker": workers,
        }
    )


@contextmanager
def _home() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        if _UNPRIVILEGED:
            shutil.chown(folder, **_UNPRIVILEGED)
        yield Path(folder)


class Rspamd(NamedTuple):
    scanner: int
    controller: int
    milter: int  # open only if it was asked for

    def scores(self, mail: list[Mail]) -> list[float]:
        """From -1 to 1, and 0 with no verdict."""
        return [json.loads(self._posted(self.scanner, "/checkv2", message))["score"] for message in mail]

    def teach(self, mail: list[Mail]) -> None:
        for message in mail:
            self._posted(self.controller, f"/learn{label_of(message.is_spam)}", message)

    def _posted(self, port: int, path: str, message: Mail) -> bytes:
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("POST", path, message.raw)
            return connection.getresponse().read()


@contextmanager
def rspamd(taught: list[Mail], *, as_milter: bool = False) -> Iterator[Rspamd]:
    redis, peer = free_port(), Rspamd(free_port(), free_port(), free_port())
    with TemporaryDirectory() as folder:
        Path(folder, "rspamd.conf").write_text(_rspamd_settings(folder, redis, peer, as_milter))
        keep_counts = ["redis-server", "--bind", "127.0.0.1", "--port", str(redis), "--save", ""]
        filter_mail = ["rspamd", "-f", "-i", "-c", f"{folder}/rspamd.conf"]
        with (
            running(keep_counts, lambda _: listens(redis), cwd=folder),
            running(filter_mail, lambda _: listens(peer.controller) and listens(peer.scanner)),
        ):
            peer.teach(taught)
            if taught and not any(peer.scores(taught[:100])):
                raise UnavailableError("rspamd's Bayes filter gives no verdict")
            yield peer


def _spamc_options(port: int) -> list[str]:
    return ["-F", os.devnull, "-d", "127.0.0.1", "-p", str(port), "-s", "52428800"]


@contextmanager
def spamass_milter(spamd_port: int) -> Iterator[int]:
    port, spamc = free_port(), _spamc_options(spamd_port)
    command = ["/usr/sbin/spamass-milter", "-p", f"inet:{port}@127.0.0.1", "-m", "--", *spamc]
    with running(command, lambda _: listens(port)) as pid:
        try:
            yield port
        finally:
            os.kill(pid, signal.SIGKILL)  # libmilter takes five seconds to notice anything milder


class Spamd(NamedTuple):
    port: int

    def scores(self, mail: list[Mail]) -> list[float]:
        """Probabilities, to four decimals."""
        return [float(self._spamc(message, "--full").split()[-1]) for message in mail]

    def teach(self, mail: list[Mail]) -> None:
        for message in mail:
            self._spamc(message, f"--learntype={label_of(message.is_spam)}")

    def _spamc(self, message: Mail, option: str) -> bytes:
        command = ["spamc", *_spamc_options(self.port), "--no-safe-fallback", option]
        return subprocess.run(command, input=message.raw, capture_output=True, check=True).stdout


@contextmanager
def spamd(taught: list[Mail]) -> Iterator[Spamd]:
    peer = Spamd(free_port())
    with _home() as folder:
        (folder / "local.cf").write_text(_SPAMD_SETTINGS.format(folder=folder))
        command = ["/usr/sbin/spamd", "--local", f"--configpath={folder}", f"--siteconfigpath={folder}", "-x"]
        command += ["--allow-tell", "--syslog=null", "-m", "1", f"--listen=127.0.0.1:{peer.port}"]
        options = {"cwd": folder, "env": os.environ | {"HOME": str(folder)}, **_UNPRIVILEGED}
        with running(command, lambda _: listens(peer.port), **options):
            peer.teach(taught)
            yield peer


@contextmanager
def postgresql() -> Iterator[str]:
    """The URL of an empty database, with PostgreSQL's default durability."""
    port, programs = free_port(), max(Path("/usr/lib/postgresql").glob("*/bin"))
    with _home() as folder:
        options = {"cwd": folder, **_UNPRIVILEGED}
        create = [str(programs / "initdb"), "-D", ".", "-U", "bayesgate", "-E", "UTF8", "--locale=C"]
        subprocess.run(create, capture_output=True, check=True, **options)
        command = [str(programs / "postgres"), "-D", ".", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with running(command, lambda log: "ready to accept" in log, **options):
            yield f"postgresql://bayesgate@127.0.0.1:{port}/postgres"
