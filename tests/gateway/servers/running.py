"""Run real mail programs with the files of deploy/, changed only in their ports and paths.

Each listens on loopback alone, looks nothing up in DNS, and has no way to deliver mail outward.
"""

import email
import os
import signal
import smtplib
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.harness import eventually

DEPLOY = Path(__file__).parents[3] / "deploy"
NOBODY = 65534
SENDER, RECIPIENT, CLIENT = "sender@sender.example", "nobody@site.example", "127.0.0.2"


def deployed(name, replacements=None):
    text = (DEPLOY / name).read_text()
    for old, new in (replacements or {}).items():
        assert old in text, f"deploy/{name} no longer holds {old}"
        text = text.replace(old, str(new))
    return text


class MailServer(NamedTuple):
    port: int
    inbox: Path
    log_in: object  # called with the SMTP client and a user's name

    def connect(self, client=CLIENT):
        return smtplib.SMTP("127.0.0.1", self.port, "sender.example", 60, (client, 0))

    def send(self, message, to=(RECIPIENT,), sender=SENDER, user=None, client=CLIENT):
        with self.connect(client) as smtp:
            smtp.ehlo()
            if user:
                self.log_in(smtp, user)
            smtp.sendmail(sender, to, message)

    def arrivals(self, count):
        """Take the messages out of the mailbox, which all recipients share."""
        eventually(lambda: len(list(self.inbox.glob("new/*"))) >= count)
        arrived = []
        for path in self.inbox.glob("new/*"):
            arrived.append(email.message_from_bytes(path.read_bytes()))
            path.unlink()
        return arrived

    def deliver(self, message, to=(RECIPIENT,), **envelope):
        """Send a message, and return it as it arrived."""
        self.send(message, to, **envelope)
        return self.arrivals(len(to))[0]


@contextmanager
def new_home(parent=None):
    """A folder that the servers' own users can enter, which pytest's folders are not."""
    if os.geteuid() != 0:
        pytest.skip("mail servers have to be started by root")
    with tempfile.TemporaryDirectory(prefix="bayesgate-", dir=parent) as name:
        home = Path(name)
        home.chmod(0o755)
        (home / "mail").mkdir()
        os.chown(home / "mail", NOBODY, NOBODY)
        try:
            yield home
        finally:
            for log in home.glob("*log"):
                print(log.read_text(errors="replace"))  # pytest shows it after a failure


@contextmanager
def running(home, command, ready, stop=signal.SIGTERM, **options):
    with (home / "output.log").open("ab") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **options)
    try:
        eventually(lambda: process.poll() is not None or ready(), 60)
        assert process.poll() is None, (home / "output.log").read_text()
        yield
    finally:
        # Until the process is reaped, its id cannot name anybody else's group.
        if process.returncode is None:
            os.killpg(process.pid, stop)
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise
